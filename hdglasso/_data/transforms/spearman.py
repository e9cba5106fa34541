"""Latent correlations from Spearman's rho."""

from typing import Any

import numpy as np

from hdglasso._base.citations import Bibliography, Citation
from hdglasso._data.transforms.ranks import RankTransform

LIU_2012 = Citation(
    short="Liu et al., 2012",
    full="Liu, Han, Yuan, Lafferty and Wasserman (2012). High-dimensional semiparametric Gaussian copula graphical "
    "models. Annals of Statistics 40.",
)


class Spearman(RankTransform):
    name = "spearman"
    is_pearson = False

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        return f"latent correlations 2 sin(πρ/6), from Spearman's ρ {cite(LIU_2012)}"

    def values(self) -> np.ndarray:
        return self.ranks

    def latent(self, correlations: np.ndarray) -> np.ndarray:
        return 2 * np.sin(np.pi / 6 * np.clip(correlations, -1, 1))
