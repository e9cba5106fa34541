"""Normal scores: the quantile of rank / n, kept out of the far tails."""

from dataclasses import dataclass

import numpy as np

from hdglasso._data.transforms.shrinkage import Shrinkage


@dataclass(frozen=True, eq=False)
class Truncation(Shrinkage):
    name = "truncation"

    threshold: float | None = None

    def quantiles(self, ranks: np.ndarray, n: np.ndarray | int) -> np.ndarray:
        from scipy.special import ndtri

        n = np.maximum(n, 2)
        tail = self.threshold or 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
        return ndtri(np.clip(ranks / n, tail, 1 - tail))
