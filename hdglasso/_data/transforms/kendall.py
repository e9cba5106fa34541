"""Latent correlations from Kendall's tau."""

from itertools import combinations

import numpy as np

from hdglasso._data.transforms.spearman import Spearman


class Kendall(Spearman):
    """Its noise is that of Spearman's rho, which `latent` keeps."""

    name = "kendall"

    def matrix(self, pearson: np.ndarray) -> np.ndarray:
        return np.sin(np.pi / 2 * kendall_tau(self.ranks))


def kendall_tau(ranks: np.ndarray) -> np.ndarray:
    """Tau-b of every pair of columns, over the rows in which both are observed; 0 where undefined."""
    n, p = ranks.shape
    if n > 4000:  # sorting each pair beats forming all n^2 signs
        return _kendall_by_sorting(ranks)
    incomplete = np.isnan(ranks).any()
    ranks = ranks.astype(np.float32)
    agreement, untied = np.zeros((p, p)), np.zeros((p, p) if incomplete else (p, 1))
    step = max(1, 2048 // n)
    for first in range(1, n, step):
        signs = np.sign(np.vstack([ranks[:row] - ranks[row] for row in range(first, min(first + step, n))]))
        seen = ~np.isnan(signs)
        signs[~seen] = 0
        agreement += signs.T @ signs  # sums of a few thousand signs are exact in float32
        untied += np.abs(signs).T @ seen.astype(np.float32) if incomplete else np.abs(signs).sum(axis=0)[:, None]
    return agreement / np.sqrt(np.maximum(untied * untied.T, 1))


def _kendall_by_sorting(ranks: np.ndarray) -> np.ndarray:
    from scipy.stats import kendalltau

    tau, seen = np.eye(ranks.shape[1]), ~np.isnan(ranks)
    for j, k in combinations(range(len(tau)), 2):
        both = seen[:, j] & seen[:, k]
        tau[j, k] = tau[k, j] = kendalltau(ranks[both, j], ranks[both, k]).statistic if both.sum() > 1 else 0
    return np.nan_to_num(tau)
