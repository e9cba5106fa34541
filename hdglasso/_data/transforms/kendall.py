"""Latent correlations from Kendall's tau."""

from itertools import combinations
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.citations import Bibliography
from hdglasso._data.transforms.levels import Levels
from hdglasso._data.transforms.spearman import LIU_2012, Spearman
from hdglasso._data.transforms.ties import latent_of_tied

FEW_TIES = 0.01  # as a share of the pairs of rows; the sine then inflates a correlation by at most half of that
MOST_ROWS_FOR_SIGNS = 4000  # with more, sorting each pair of columns beats forming the signs of all pairs of rows
SIGNS_PER_PRODUCT = 2048  # pairs of rows in one matrix product: more make fewer calls, and take more memory


class Kendall(Spearman):
    """The sine of Kendall's tau, or for a column with ties the correlation whose expected tau it is.

    It inherits `values` and `latent` from `Spearman`, since its sampling noise is that of Spearman's rho.
    """

    name = "kendall"

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        return f"latent correlations from Kendall's τ, allowing for ties {cite(LIU_2012)}"

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        tau = kendall_tau(self.ranks, self.weights)
        levels = Levels(self.train, self.weights)
        latent = np.sin(np.pi / 2 * tau)
        rows_apart = self.counts
        if self.weights is not None and (self.weights % 1).any():  # such a row is no set of tied ones
            rows_apart = rows_apart / np.mean(self.weights**2)
        tied_pairs = levels.sum_by_column(levels.shares**2) - 1 / np.maximum(rows_apart, 1)
        tied = np.flatnonzero(tied_pairs > FEW_TIES)
        if tied.size:
            latent[tied] = latent_of_tied(tau, levels, tied)
            latent[:, tied] = latent[tied].T
        return latent


def kendall_tau(ranks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Tau-b of every pair of columns, over the rows in which both are observed; 0 where undefined."""
    n, p = ranks.shape
    if n > MOST_ROWS_FOR_SIGNS and weights is None:
        return _kendall_by_sorting(ranks)
    incomplete = np.isnan(ranks).any()
    if weights is None:
        ranks = ranks.astype(np.float32)  # in which sums of a few thousand signs are exact
    agreement = np.zeros((p, p))  # concordant less discordant pairs of rows
    # The pairs of rows that differ in column j and are observed in column k. Without gaps, k makes no difference.
    untied = np.zeros((p, p) if incomplete else (p, 1))
    step = max(1, SIGNS_PER_PRODUCT // n)
    for first in range(1, n, step):
        rows = range(first, min(first + step, n))
        signs = np.sign(np.vstack([ranks[:row] - ranks[row] for row in rows]))
        seen = ~np.isnan(signs)
        signs[~seen] = 0
        weighted = signs
        if weights is not None:
            weighted = signs * np.concatenate([weights[:row] * weights[row] for row in rows])[:, None]
        agreement += weighted.T @ signs
        if incomplete:
            untied += np.abs(weighted).T @ seen.astype(signs.dtype)
        else:
            untied += np.abs(weighted).sum(axis=0)[:, None]
    return agreement / np.sqrt(np.maximum(untied * untied.T, 1))


def _kendall_by_sorting(ranks: np.ndarray) -> np.ndarray:
    from scipy.stats import kendalltau

    tau = np.eye(ranks.shape[1])
    seen = ~np.isnan(ranks)
    for j, k in combinations(range(len(tau)), 2):
        both = seen[:, j] & seen[:, k]
        if both.sum() > 1:
            tau[j, k] = tau[k, j] = kendalltau(ranks[both, j], ranks[both, k]).statistic
    return np.nan_to_num(tau)
