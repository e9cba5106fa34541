"""Weighted least squares of each variable on the covariates and, where the design asks, on a mean for each subject."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.errors import option
from hdglasso._base.resources import serial_blas
from hdglasso._data.centering import center
from hdglasso._data.design import Design
from hdglasso._data.tables import Labels, labels_at, name_columns

NEGLIGIBLE = 1e-6  # of a spread; a smaller part of it is rounding, as float32 storage leaves it
FEWEST_ROWS_LEFT = 3  # the degrees of freedom of a correlation that is not 1 or -1, with its mean


class Basis(NamedTuple):
    """Uncorrelated combinations of the covariates. One that repeats others, or the subjects, adds none."""

    combinations: np.ndarray  # k x r
    weighted: np.ndarray  # n x r; its products with a variable are that variable's slopes on the combinations

    @property
    def rank(self) -> int:
        return self.weighted.shape[1]


def covariate_basis(design: Design, n: int) -> Basis:
    if design.covariates is None or n == 0:
        return Basis(np.zeros((0 if design.covariates is None else design.covariates.shape[1], 0)), np.zeros((n, 0)))
    roots = np.ones((n, 1)) if design.relative_weights is None else np.sqrt(design.relative_weights)[:, None]
    rows, _, spreads = center(design.covariates, True, design.relative_weights)
    standard = design.within_subjects(rows.T / roots) * roots
    with serial_blas:
        left, values, right = np.linalg.svd(standard, full_matrices=False)
    kept = values > NEGLIGIBLE
    lengths = np.where(spreads > 0, spreads, np.inf) * np.sqrt(n)
    return Basis(right[kept].T / values[kept] / lengths[:, None], left[:, kept] * roots)


def _alike_in_gaps(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The observed rows, and the columns, of each set of columns that have the same gaps."""
    seen = ~np.isnan(values.T)
    _, firsts, kinds = np.unique(np.packbits(seen, axis=1), axis=0, return_index=True, return_inverse=True)
    for kind, first in enumerate(firsts.tolist()):
        yield np.flatnonzero(seen[first]), np.flatnonzero(kinds.ravel() == kind)


class Adjustment:
    """Fitted to n x p training values, each column on its observed rows. It can be applied to any rows."""

    def __init__(self, values: np.ndarray, design: Design) -> None:
        self.n_slopes = 0
        self._slopes = None
        if design.covariates is None:
            return
        self._origin = design.covariates.mean(axis=0)
        self._slopes = np.zeros((len(self._origin), values.shape[1]))
        if np.isnan(values).any():
            for rows, columns in _alike_in_gaps(values):
                self._slopes[:, columns] = self._fit(values[np.ix_(rows, columns)], design.take(rows))
        else:
            self._slopes[:] = self._fit(values, design)

    def _fit(self, values: np.ndarray, design: Design) -> np.ndarray:
        basis = covariate_basis(design, len(values))
        self.n_slopes = max(self.n_slopes, basis.rank)
        with serial_blas:
            return basis.combinations @ (basis.weighted.T @ (values - values[:1]))

    def without_covariates(self, values: np.ndarray, design: Design) -> np.ndarray:
        """As the values would be if every row had the mean covariates of the training rows."""
        if self._slopes is None:
            return values
        with serial_blas:
            return values - (design.covariates - self._origin) @ self._slopes

    def residuals(self, values: np.ndarray, design: Design) -> np.ndarray:
        """But for a constant in each column."""
        return design.within_subjects(self.without_covariates(values, design))


def is_explained(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each column, whether it varies, and all that is left of it is rounding."""

    def half_range(matrix: np.ndarray) -> np.ndarray:
        return np.fmax.reduce(matrix) / 2 - np.fmin.reduce(matrix) / 2

    return half_range(residuals) < NEGLIGIBLE * half_range(values)


def reject_explained(columns: np.ndarray, design: Design, labels: Labels | None) -> None:
    if not len(columns):
        return
    named = name_columns(columns, labels)
    remedy = advice.get().drop_columns(labels_at(columns, labels))
    if design.is_within:
        how = " once the covariates are allowed for" if design.covariates is not None else ""
        raise ValueError(
            f"data does not vary within subjects in {named}{how}; {remedy}, or pass {option('variation', 'between')}"
        )
    if design.covariates is None:
        raise ValueError(f"all subjects have the same mean in {named}; {remedy}")
    raise ValueError(f"the covariates determine {named}, so nothing is left of it; {remedy}")


def require_freedom(design: Design, n_rows: int, n_slopes: int) -> None:
    """Refuse a design that uses up the rows."""
    if design.is_plain or design.size(n_rows, n_slopes) >= FEWEST_ROWS_LEFT:
        return
    units = f"{design.n_subjects:,} subjects" if design.is_between else f"{n_rows:,} rows"
    costs = []
    if design.is_within:
        costs.append(f"the means of {design.n_subjects:,} subjects")
    if n_slopes:
        costs.append(f"{n_slopes:,} slopes on {', '.join(design.covariate_names)}")
    if design.weights is not None:
        costs.append("their unequal weights")
    given = f", given {' and '.join(costs)}" if costs else ""
    raise ValueError(f"the {units} are worth fewer than {FEWEST_ROWS_LEFT}{given}, which is too few for a graph")
