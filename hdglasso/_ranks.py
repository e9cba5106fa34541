"""Ranks, normal scores and Kendall's tau. Missing values stay missing."""

from itertools import combinations

import numpy as np

SCORES = ("shrinkage", "truncation")
CORRELATIONS = ("spearman", "kendall")


def column_ranks(data: np.ndarray) -> np.ndarray:
    """From 1, with ties averaged."""
    from scipy.stats import rankdata

    return rankdata(data, axis=0, nan_policy="omit" if np.isnan(data).any() else "propagate")


def quantiles_of_ranks(
    ranks: np.ndarray, n: np.ndarray | int, method: str, threshold: float | None = None
) -> np.ndarray:
    from scipy.special import ndtri

    if method != "truncation":
        return ndtri(ranks / (n + 1))
    n = np.maximum(n, 2)
    tail = 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n))) if threshold is None else threshold
    return ndtri(np.clip(ranks / n, tail, 1 - tail))


def normal_scores(
    data: np.ndarray, method: str, threshold: float | None = None, *, count_missing: bool = False
) -> np.ndarray:
    """Each column has unit standard deviation (divisor n - 1) unless it is constant, and is not centred."""
    observed = (~np.isnan(data)).sum(axis=0)
    scores = quantiles_of_ranks(column_ranks(data), len(data) if count_missing else observed, method, threshold)
    deviations = scores - np.nansum(scores, axis=0) / np.maximum(observed, 1)
    spread = np.sqrt(np.nansum(deviations**2, axis=0) / np.maximum(observed - 1, 1))
    return scores / np.where(spread > 1e-12, spread, 1)


def latent_correlations(spearman: np.ndarray) -> np.ndarray:
    """Those of the Gaussian variables that have these rank correlations."""
    return 2 * np.sin(np.pi / 6 * spearman)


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
