"""Tests of single entries of a precision matrix. Memory is a few p x p matrices."""

import numpy as np
from scipy.special import ndtr

from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.centering import centered_rows, reject_constant_columns
from hdglasso._data.input import Input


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


def entry_p_values(given: Input, precision: np.ndarray, rank_based: bool, wald: bool) -> np.ndarray:
    """Two-sided, for a precision matrix on the correlation scale."""
    reject_constant_columns(given.rows, given.labels)
    require_memory(100.0 * given.p**2, f"inference on {given.p:,} variables")
    with serial_blas:
        z = _rank_based_z(given.rows, precision, wald) if rank_based else _debiased_z(given.rows, precision)
    return 2 * ndtr(-np.abs(z))
