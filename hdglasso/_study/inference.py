"""Tests of single entries of a precision matrix. Memory is a few p x p matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from hdglasso._base.linalg import symmetric_inverse
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.centering import center, centered_rows, reject_constant_columns
from hdglasso._data.rows import Rows

# A precision matrix implies a variance for each variable. On the correlation scale these are about 1, or 1 + lambda.
USUAL_MISFIT = np.log(2.5)  # a median misfit of the log-variances up to this suggests that scale
MOST_MISFIT = np.log(10)  # a single one beyond this rules it out
CLEARLY_LESS = 0.5  # the ratio of two scatters that decides between two readings of the units
SOLVER_NOISE = 1e-3  # smaller differences of log-variances or of correlations may be a solver's inexactness
RIDGE = 1e-9  # added to the correlations' diagonal, so that collinear columns have an inverse
WIDE_RIDGE = 1e-2  # the same with no more rows than columns, where any column is fitted exactly by the others


def _scaled(matrix: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """diag(factors) @ matrix @ diag(factors), one side at a time, since the factors' products may overflow."""
    return matrix * factors[:, None] * factors


@dataclass(frozen=True)
class ImpliedVariances:
    """The logarithms of the variances that a precision matrix implies: by its inverse, and at the least and most."""

    by_inverse: np.ndarray
    least: np.ndarray
    most: np.ndarray

    def scatter(self, log_variances: np.ndarray | float) -> float:
        """How far they are from being proportional to these variances."""
        return float(np.std(self.by_inverse - log_variances)) + SOLVER_NOISE

    def misfits(self, log_variances: np.ndarray | float) -> np.ndarray:
        """How far each of these variances lies outside its range."""
        if self.scatter(log_variances) < 2 * SOLVER_NOISE:  # as for a graphical lasso, whose inverse can be trusted
            return np.abs(self.by_inverse - log_variances)
        return np.abs(log_variances - np.clip(log_variances, self.least, self.most))

    def follow(self, log_variances: np.ndarray) -> bool:
        """Whether they are more like these variances than like the ones of a correlation matrix."""
        if self.scatter(log_variances) < CLEARLY_LESS * self.scatter(0):
            return True
        if self.scatter(0) < CLEARLY_LESS * self.scatter(log_variances):
            return False
        # The variances are too alike for their pattern to tell, so their size must.
        return bool(np.median(self.misfits(0)) > max(USUAL_MISFIT, np.median(self.misfits(log_variances))))


def _diagonal_penalty(precision: np.ndarray, fitted: np.ndarray, correlations: np.ndarray) -> float:
    """The lambda on the diagonal of a graphical lasso, from the correlations that it fitted; 0 for other estimates.

    On its edges such a fit has (1 + lambda) * fitted = correlations + lambda * sign(precision).
    """
    edges = np.triu(precision, 1) != 0
    gaps = (fitted - correlations)[edges]
    slopes = (np.sign(precision) - fitted)[edges]
    if not slopes.any():
        return 0.0
    lam = float(gaps @ slopes / (slopes @ slopes))
    if lam < 0 or np.abs(gaps - lam * slopes).max() > SOLVER_NOISE:
        return 0.0
    return lam


def _on_correlation_scale(precision: np.ndarray, data: np.ndarray) -> np.ndarray:
    """A precision matrix in any units, as one for the standardised data. One that is so already is left as it is."""
    n, p = data.shape
    rows, _, spreads = center(data, True)
    correlations = rows @ rows.T
    roots = np.sqrt(precision.diagonal())
    partial = _scaled(precision, 1 / roots)  # free of units, so that its inverse cannot overflow
    try:
        inverse = symmetric_inverse((partial + partial.T) / 2)
    except np.linalg.LinAlgError:  # an estimate that is put together from regressions can be indefinite
        inverse = np.eye(p)

    # A variance is the residual variance 1 / T_jj times an inflation: at least 1, and at most that of least squares.
    log_residuals = -2 * np.log(roots)
    inflations = inverse.diagonal()
    ridge = RIDGE if n > p else WIDE_RIDGE
    most_inflations = np.maximum(inflations, symmetric_inverse(correlations + ridge * np.eye(p)).diagonal())
    implied = ImpliedVariances(
        by_inverse=log_residuals + np.log(inflations), least=log_residuals, most=log_residuals + np.log(most_inflations)
    )
    units = spreads if implied.follow(2 * np.log(spreads)) else np.ones(p)
    if implied.misfits(2 * np.log(units)).max() <= MOST_MISFIT:
        return _scaled(precision, units)

    # The units are unknown, so each variable is measured by the variance that the precision itself implies.
    lam = _diagonal_penalty(partial, _scaled(inverse, inflations**-0.5), correlations)
    return _scaled(partial, np.sqrt(inflations)) / (1 + lam)


def _debiased_z(data: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The de-biased graphical lasso, for Gaussian data."""
    rows, variances = centered_rows(data, True), precision.diagonal()
    debiased = 2 * precision - precision @ (rows @ rows.T) @ precision
    return np.sqrt(len(data)) * debiased / np.sqrt(np.outer(variances, variances) + precision**2)


def _concordance(data: np.ndarray, row: np.ndarray) -> np.ndarray:
    """One row's mean agreement in sign with the others, as an angle."""
    signs = np.sign(row - data)
    return np.pi / 2 * (signs.T @ signs) / (len(data) - 1)


def _rank_based_z(data: np.ndarray, precision: np.ndarray, wald: bool) -> np.ndarray:
    """The score or Wald statistic built on Kendall's tau-a."""
    n, t = len(data), precision
    angles = sum((_concordance(data, row) for row in data), np.zeros_like(t)) / n
    correlation = np.sin(angles)
    np.fill_diagonal(correlation, 1)
    slope = np.sqrt(1 - correlation**2)
    squares = sum(((t.T @ (slope * (angles - _concordance(data, row))) @ t) ** 2 for row in data), np.zeros_like(t))
    sandwich = t.T @ correlation @ t
    with np.errstate(divide="ignore", invalid="ignore"):  # a lone variable's own entry has no spread
        if wald:
            both = t @ correlation + correlation @ t
            statistic = (t * both - sandwich) / (both - 1)
        else:  # the sandwich with entry (j, k) of t set to zero
            own = (t.T @ correlation).diagonal()
            statistic = sandwich - t * own[:, None] + np.diag(t.diagonal() * (t.diagonal() - own))
        return np.sqrt(n) * statistic / (2 * np.sqrt(squares / n))


def entry_p_values(given: Rows, precision: np.ndarray, rank_based: bool, wald: bool) -> np.ndarray:
    """Two-sided, for a precision matrix in any units."""
    reject_constant_columns(given.rows, given.labels)
    require_memory(100.0 * given.p**2, f"inference on {given.p:,} variables")
    with serial_blas:
        precision = _on_correlation_scale(precision, given.rows)
        z = _rank_based_z(given.rows, precision, wald) if rank_based else _debiased_z(given.rows, precision)
    return 2 * ndtr(-np.abs(z))
