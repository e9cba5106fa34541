"""Latent correlations from Spearman's rho."""

import numpy as np

from hdglasso._data.transforms.ranks import RankTransform


class Spearman(RankTransform):
    name, is_pearson = "spearman", False

    def values(self) -> np.ndarray:
        return self.ranks

    def latent(self, correlations: np.ndarray) -> np.ndarray:
        return 2 * np.sin(np.pi / 6 * np.clip(correlations, -1, 1))
