"""Normal scores: the quantile of rank / n, kept out of the far tails."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso._base.citations import Bibliography
from hdglasso._data.transforms.shrinkage import LIU_2009, Shrinkage


@dataclass(frozen=True, eq=False)
class Truncation(Shrinkage):
    name = "truncation"

    threshold: float | None = None  # the probability that is cut off each tail; by default that of Liu et al. (2009)

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        return f"correlations of truncated normal scores {cite(LIU_2009)}"

    def quantiles(self, ranks: np.ndarray, n: np.ndarray | int) -> np.ndarray:
        from scipy.special import ndtri

        n = np.maximum(n, 2)
        tail = self.threshold or 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
        return ndtri(np.clip(ranks / n, tail, 1 - tail))
