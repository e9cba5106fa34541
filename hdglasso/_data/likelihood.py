"""The Gaussian likelihood of a precision matrix: of a covariance, or of rows that may have gaps."""

from collections.abc import Iterable

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries, expand, to_dense
from hdglasso._base.linalg import SMALL, log_determinant, symmetric_inverse
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.sample import SampleCovariance

ENTRIES_PER_BATCH = 2**20


def _large_fit(precision: Compressed, sample: SampleCovariance) -> float:
    values, rows, indptr = precision
    try:
        return log_determinant(precision) - float(values @ sample.entries(rows, column_of_entries(indptr)))
    except np.linalg.LinAlgError:
        return -np.inf


def fits_to_covariance(sample: SampleCovariance, precisions: Iterable[Compressed]) -> np.ndarray:
    """log det T - tr(S T): twice the mean log-likelihood, less its constant. Minus infinity if T is indefinite."""
    with serial_blas:
        if sample.p <= SMALL:
            return _ext.small_gaussian_fits(sample.source(), list(precisions))
        return np.array([_large_fit(precision, sample) for precision in precisions])


def _block_terms(matrix: np.ndarray, vectors: np.ndarray, masks: np.ndarray) -> tuple[float, float]:
    """Sums of log det B and of v' inv(B) v, where each row's mask cuts B from `matrix` and v from its vector."""
    volume, squares, sizes = 0.0, 0.0, masks.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * size**2 // ENTRIES_PER_BATCH)):
            index = np.nonzero(masks[rows])[1].reshape(-1, size)
            factors = np.linalg.cholesky(matrix[index[:, :, None], index[:, None, :]])
            solved = vectors[rows[:, None], index]
            for k in range(size):  # forward substitution, in all the rows at once
                solved[:, k] -= np.einsum("ij,ij->i", factors[:, k, :k], solved[:, :k])
                solved[:, k] /= factors[:, k, k]
            volume += 2 * np.log(factors.diagonal(0, 1, 2)).sum()
            squares += np.vdot(solved, solved)
    return volume, squares


def fit_to_rows(precision: Compressed, rows: np.ndarray) -> float:
    """Twice the log-likelihood of the observed entries of centred rows, less its constant."""
    missing = np.isnan(rows)
    filled, fit = np.where(missing, 0, rows), 0.0
    with serial_blas:
        if missing.any():
            require_memory(24.0 * rows.shape[1] ** 2, "the likelihood of incomplete rows")
            # A row's marginal law comes from whichever is smaller: T on its gaps, or inv(T) on the rest.
            dense, mostly_missing = to_dense(precision), missing.mean(axis=1) > 0.5
            if mostly_missing.any():
                fit -= sum(_block_terms(symmetric_inverse(dense), filled[mostly_missing], ~missing[mostly_missing]))
                filled, missing = filled[~mostly_missing], missing[~mostly_missing]
            pulls = filled @ dense
            volume, squares = _block_terms(dense, pulls, missing)
            fit += squares - volume
        else:
            pulls = filled @ expand(precision)
        return fit + len(filled) * log_determinant(precision) - float(np.vdot(pulls, filled))


def mean_log_likelihood(precision: Compressed, rows: np.ndarray) -> float:
    return (fit_to_rows(precision, rows) - np.count_nonzero(~np.isnan(rows)) * np.log(2 * np.pi)) / (2 * len(rows))
