"""Latent correlations from Kendall's tau."""

from itertools import combinations

import numpy as np

from hdglasso import _ext
from hdglasso._data.transforms.levels import Levels
from hdglasso._data.transforms.spearman import Spearman
from hdglasso._data.transforms.ties import latent_of_tied

FEW_TIES = 0.01  # as a share of the pairs of rows; the sine then inflates a correlation by at most half of that


class Kendall(Spearman):
    """Its noise is that of Spearman's rho, which `latent` keeps."""

    name = "kendall"

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        tau, levels = kendall_tau(self.ranks), Levels(self.train)
        latent = np.sin(np.pi / 2 * tau)
        tied_pairs = levels.sum_by_column(levels.shares**2) - 1 / np.maximum(self.counts, 1)
        if (tied := np.flatnonzero(tied_pairs > FEW_TIES)).size:
            latent[tied] = latent_of_tied(tau, levels, tied)
            latent[:, tied] = latent[tied].T
        return latent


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
