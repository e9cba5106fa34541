"""From rows of data to S: missing values, rank transforms and standardisation.

It is one object so that every fold and resample can redo exactly what the full fit did.
"""

from dataclasses import dataclass

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_choice, check_flag
from hdglasso._ranks import CORRELATIONS, SCORES, column_ranks, kendall_tau, normal_scores
from hdglasso._resources import require_memory
from hdglasso._sample import SampleCovariance
from hdglasso._tables import Labels, name_columns

MISSING_ADVICE = '; pass missing="pairwise" or missing="complete" to use the rest'


def constant_columns(data: np.ndarray) -> np.ndarray:
    return ~(np.fmax.reduce(data, axis=0) > np.fmin.reduce(data, axis=0))


def reject_constant_columns(data: np.ndarray, labels: Labels | None, name: str = "data") -> None:
    if (flat := np.flatnonzero(constant_columns(data))).size:
        raise ValueError(
            f"{name} is constant in {name_columns(flat, labels)}, so its correlations are undefined; leave it out"
        )


def centered_rows(data: np.ndarray, standardize: bool) -> np.ndarray:
    """p x n rows whose products are the covariances (divisor n) or correlations. Missing values become 0."""
    rows = np.array(data.T, order="C")
    high, low = np.fmax.reduce(rows, axis=1), np.fmin.reduce(rows, axis=1)
    varies = high > low
    rows -= np.where(varies, high / 2 + low / 2, np.nan_to_num(low))[:, None]
    if standardize:  # first to about unit size, so that squares neither overflow nor vanish
        rows /= np.where(varies, high / 2 - low / 2, 1)[:, None]
    means = rows.mean(axis=1)
    if np.isnan(means).any():
        seen = ~np.isnan(rows)
        means = np.nansum(rows, axis=1) / np.maximum(seen.sum(axis=1), 1)
        rows = np.where(seen, rows, means[:, None])
    rows -= means[:, None]
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows)) if standardize else np.sqrt(len(data))
    rows /= np.where(varies, norms, 1)[:, None]
    return rows


def _pairwise(data: np.ndarray, standardize: bool, labels: Labels | None, strict: bool) -> np.ndarray:
    """Each pair's covariance or correlation, from the rows in which both are observed."""
    require_memory(48.0 * data.shape[1] ** 2, "pairwise covariances")
    seen = (~np.isnan(data)).T.astype(float)
    rows = centered_rows(data, standardize)
    counts = seen @ seen.T
    sums = rows @ seen.T
    products = rows @ rows.T - sums * sums.T / np.maximum(counts, 1)
    undefined = counts < 2
    if standardize:
        squares = rows**2 @ seen.T
        spread = squares - sums**2 / np.maximum(counts, 1)
        undefined |= (spread <= 1e-12 * squares) | (spread <= 1e-12 * squares).T
        divisor = np.sqrt(np.abs(spread * spread.T))
    else:
        divisor = counts / len(data)
    if strict and undefined.any():
        pair = np.unique(np.argwhere(undefined)[0])
        raise ValueError(f"data has too few rows in which {name_columns(pair, labels)} are observed together and vary")
    matrix = np.where(undefined, 0, products / np.where(undefined, 1, divisor))
    return np.clip(matrix, -1, 1) if standardize else matrix


@dataclass(frozen=True)
class Preparation:
    standardize: bool = True
    missing: str = "error"
    transform: str | None = None

    def __post_init__(self) -> None:
        check_flag("standardize", self.standardize)
        check_choice("missing", self.missing, ("error", "pairwise", "complete"))
        check_choice("transform", self.transform, (None, *SCORES, *CORRELATIONS))

    @property
    def gives_correlations(self) -> bool:
        return bool(self.standardize) or self.transform is not None

    def transformed(self, data: np.ndarray) -> np.ndarray:
        if self.transform is None:
            return data
        return normal_scores(data, self.transform) if self.transform in SCORES else column_ranks(data)

    def __call__(
        self, data: np.ndarray, labels: Labels | None, team: _ext.Team, *, strict: bool = True
    ) -> SampleCovariance:
        """Unless `strict`, as in a resample, a column that does not vary is uncorrelated with all others."""
        unit, n_samples = self.gives_correlations, len(data)
        if strict and unit:
            reject_constant_columns(data, labels)
        data = self.transformed(data)
        incomplete = self.missing == "pairwise" and bool(np.isnan(data).any())
        if incomplete:
            matrix = _pairwise(data, unit, labels, strict)
            n_samples = _mean_pairwise_count(data)
        else:
            rows = centered_rows(data, unit)
            variances = np.ones(len(rows)) if unit else np.einsum("ij,ij->i", rows, rows)
            if (huge := np.flatnonzero(~np.isfinite(variances))).size:
                raise ValueError(f"the variance of {name_columns(huge, labels)} overflows; rescale data")
            sample = SampleCovariance(variances, rows=rows, n_samples=n_samples, labels=labels)
            if self.transform not in CORRELATIONS:
                sample.store_if_small(team)
                return sample
            matrix = sample.stored(team)
        if self.transform == "spearman":
            matrix = 2 * np.sin(np.pi / 6 * matrix)
        elif self.transform == "kendall":
            matrix = np.sin(np.pi / 2 * kendall_tau(data))
        _ext.average_triangles(matrix)
        if unit:
            np.fill_diagonal(matrix, 1)
        return SampleCovariance.from_matrix(matrix, n_samples, labels)


def _mean_pairwise_count(data: np.ndarray) -> int:
    observed, p = (~np.isnan(data)).sum(axis=1), data.shape[1]
    return round((observed * (observed - 1)).sum() / (p * (p - 1))) if p > 1 else int(observed.sum())
