"""From rows of data to S: missing values, rank transforms and standardisation.

It is one object so that every fold and resample can redo exactly what the full fit did.
"""

from dataclasses import dataclass

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_choice, check_flag
from hdglasso._missing import pairwise_covariance
from hdglasso._ranks import (
    CORRELATIONS,
    SCORES,
    column_ranks,
    kendall_tau,
    latent_correlations,
    normal_scores,
    quantiles_of_ranks,
)
from hdglasso._sample import SampleCovariance
from hdglasso._tables import Labels, name_columns
from hdglasso._units import Variables, require_workable, standardized

MISSING_ADVICE = '; pass missing="pairwise" or missing="complete" to use the rest'


def constant_columns(data: np.ndarray) -> np.ndarray:
    return ~(np.fmax.reduce(data, axis=0) > np.fmin.reduce(data, axis=0))


def reject_constant_columns(data: np.ndarray, labels: Labels | None, name: str = "data") -> None:
    if (flat := np.flatnonzero(constant_columns(data))).size:
        raise ValueError(
            f"{name} is constant in {name_columns(flat, labels)}, so its correlations are undefined; leave it out"
        )


def _center(data: np.ndarray, standardize: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centred rows, and each variable's mean and standard deviation (divisor n) over its observed values."""
    rows = np.array(data.T, order="C")
    high, low = np.fmax.reduce(rows, axis=1), np.fmin.reduce(rows, axis=1)
    varies = high > low
    # First to about unit size, exactly, so that sums and squares neither overflow nor vanish.
    exponents = np.clip(np.frexp(np.nan_to_num(np.fmax(high, -low)))[1], -1022, 1023)
    shrink, unit = np.ldexp(1.0, -exponents), np.ldexp(1.0, exponents)
    middle = np.nan_to_num((high * shrink + low * shrink) / 2)
    rows *= shrink[:, None]
    rows -= middle[:, None]
    means, counts = rows.mean(axis=1), np.full(len(rows), len(data))
    if np.isnan(means).any():
        seen = ~np.isnan(rows)
        counts = np.maximum(seen.sum(axis=1), 1)
        means = np.nansum(rows, axis=1) / counts
        rows = np.where(seen, rows, means[:, None])
    rows -= means[:, None]
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(varies, norms if standardize else np.sqrt(len(data)) * shrink, 1)[:, None]
    return rows, (middle + means) * unit, norms / np.sqrt(counts) * unit


def centered_rows(data: np.ndarray, standardize: bool) -> np.ndarray:
    """p x n rows whose products are the covariances (divisor n) or correlations. Missing values become 0."""
    return _center(data, standardize)[0]


def _ranks_among(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The rank that each held-out value would share with the training values."""
    ranks = np.empty_like(test)
    for j, column in enumerate(np.sort(train, axis=0).T):
        ranks[:, j] = (column.searchsorted(test[:, j]) + column.searchsorted(test[:, j], "right") + 1) / 2
    return np.where(np.isnan(test), np.nan, ranks)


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

    def as_training_saw(self, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Rows on the scale of the model that `train` gives. A column that is constant there becomes zero."""
        if self.transform is not None:
            counts, ranks = (~np.isnan(train)).sum(axis=0), (column_ranks(train), _ranks_among(train, rows))
            train, rows = (quantiles_of_ranks(some, counts, self.transform) for some in ranks)
        _, means, spreads = _center(train, True)
        if not self.gives_correlations:
            return rows - means
        return standardized(rows, means, np.where(spreads > 0, spreads, np.inf))

    def __call__(
        self, data: np.ndarray, labels: Labels | None, team: _ext.Team, *, strict: bool = True
    ) -> SampleCovariance:
        """Unless `strict`, as in a resample, a column that does not vary is uncorrelated with all others."""
        unit, overlap = self.gives_correlations, None
        if strict and unit:
            reject_constant_columns(data, labels)
        data = self.transformed(data)
        rows, means, spreads = _center(data, unit)
        scales = spreads if unit else np.ones(len(rows))
        variables = Variables(labels) if self.transform is not None else Variables(labels, means, scales)
        if not unit:
            with np.errstate(over="ignore"):
                require_workable(spreads**2, "the variance of data", labels, constant_columns(data))
        if self.missing == "pairwise" and not (observed := ~np.isnan(data.T)).all():
            matrix, overlap = pairwise_covariance(rows, observed, unit, labels, strict)
        else:
            variances = np.ones(len(rows)) if unit else np.einsum("ij,ij->i", rows, rows)
            sample = SampleCovariance(variances, rows=rows, n_samples=len(data), variables=variables)
            if self.transform not in CORRELATIONS:
                sample.store_if_small(team)
                return sample
            matrix = sample.stored(team)
        if self.transform == "spearman":
            matrix = latent_correlations(matrix)
        elif self.transform == "kendall":
            matrix = np.sin(np.pi / 2 * kendall_tau(data))
        _ext.average_triangles(matrix)
        if unit:
            np.fill_diagonal(matrix, 1)
        n_samples = len(data) if overlap is None else overlap.mean_count
        return SampleCovariance(
            matrix.diagonal().copy(), matrix=matrix, n_samples=n_samples, variables=variables, overlap=overlap
        )
