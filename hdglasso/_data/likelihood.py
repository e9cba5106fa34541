"""The Gaussian likelihood of a precision matrix T: of a covariance, or of rows that may have gaps.

A row with gaps counts by the marginal law of its observed entries x. That can be had in two ways:

- from inv(T) on the observed variables, which is their covariance;
- from T on the missing variables, a block B. With zeros in the gaps of x, and v the entries of T x there, twice the
  log-likelihood is log det T - x' T x - log det B + v' inv(B) v, less its constant.

Each row takes the way that factorises the smaller block.
"""

from collections.abc import Iterable

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries, expand, to_dense
from hdglasso._base.linalg import SMALL, log_determinant, symmetric_inverse
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.sample import SampleCovariance

ENTRIES_PER_BATCH = 2**20  # of the blocks that are factorised together: more make fewer calls, and take more memory


def _large_fit(precision: Compressed, sample: SampleCovariance) -> float:
    values, rows, indptr = precision
    try:
        return log_determinant(precision) - float(values @ sample.screen.entries(rows, column_of_entries(indptr)))
    except np.linalg.LinAlgError:
        return -np.inf


def fits_to_covariance(sample: SampleCovariance, precisions: Iterable[Compressed]) -> np.ndarray:
    """log det T - tr(S T): twice the mean log-likelihood, less its constant. Minus infinity if T is indefinite."""
    with serial_blas:
        if sample.p <= SMALL:
            return _ext.small_gaussian_fits(sample.screen.source(), list(precisions))
        return np.array([_large_fit(precision, sample) for precision in precisions])


def _block_terms(matrix: np.ndarray, vectors: np.ndarray, masks: np.ndarray) -> tuple[float, float]:
    """Sums of log det B and of v' inv(B) v, where each row's mask cuts B from `matrix` and v from its vector."""
    volume = 0.0
    squares = 0.0
    sizes = masks.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        n_batches = min(len(alike), 1 + len(alike) * size**2 // ENTRIES_PER_BATCH)
        for rows in np.array_split(alike, n_batches):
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
    filled = np.where(missing, 0, rows)
    fit = 0.0
    with serial_blas:
        if missing.any():
            require_memory(24.0 * rows.shape[1] ** 2, "the likelihood of incomplete rows")
            dense = to_dense(precision)
            mostly_missing = missing.mean(axis=1) > 0.5
            if mostly_missing.any():
                fit -= sum(_block_terms(symmetric_inverse(dense), filled[mostly_missing], ~missing[mostly_missing]))
                filled = filled[~mostly_missing]
                missing = missing[~mostly_missing]
            pulls = filled @ dense
            volume, squares = _block_terms(dense, pulls, missing)
            fit += squares - volume
        else:
            pulls = filled @ expand(precision)
        return fit + len(filled) * log_determinant(precision) - float(np.vdot(pulls, filled))


def mean_log_likelihood(precision: Compressed, rows: np.ndarray) -> float:
    """The log-likelihood of the observed entries of centred rows, with its constant, per row."""
    constant = np.count_nonzero(~np.isnan(rows)) * np.log(2 * np.pi)
    return (fit_to_rows(precision, rows) - constant) / (2 * len(rows))
