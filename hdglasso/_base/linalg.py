"""Tests of definiteness, and the determinants and inverses of dense and sparse precision matrices."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, expand, to_dense
from hdglasso._base.resources import interruptible, require_memory, serial_blas
from hdglasso._base.sparse_factor import affordable_factor

SMALL = 200  # a dense factorisation of this size is quicker than looking for structure
FOREST_FILL = 4  # non-zeros in a column, on average; so close to a forest, splitting it first gains nothing
# Rough times, which choose between a dense factorisation and a sparse one.
DENSE_SECONDS_PER_CUBE = 1e-11
ORDERING_SECONDS_PER_ENTRY = 6e-6
INVERSION_OVER_FACTORIZATION = 2
ZERO_EIGENVALUE = 1e-9  # of a correlation matrix: rounding can take a zero this far below zero


def cholesky_or_none(matrix: np.ndarray) -> np.ndarray | None:
    """The lower Cholesky factor, or None unless the matrix is positive definite."""
    try:
        return interruptible(np.linalg.cholesky, matrix)
    except np.linalg.LinAlgError:
        return None


def eigenvalues_exceed(covariance: np.ndarray, least: float) -> bool:
    """Whether every eigenvalue of the matching correlation matrix is above `least`.

    With `-ZERO_EIGENVALUE`, this tests whether the matrix is semidefinite up to rounding, in any units.
    """
    shifted = covariance.copy()
    np.fill_diagonal(shifted, (1 - least) * covariance.diagonal())
    return cholesky_or_none(shifted) is not None


def symmetric_inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a definite matrix, scaled to a unit diagonal first so that uneven units cost no accuracy."""
    scale = 1 / np.sqrt(matrix.diagonal())
    scale = np.outer(scale, scale)
    inverse = interruptible(_ext.invert_definite, np.multiply(matrix, scale, order="C"))
    inverse *= scale
    return inverse


def with_unit_diagonal(covariance: np.ndarray) -> np.ndarray:
    """The correlations of this covariance matrix."""
    spreads = np.sqrt(covariance.diagonal())
    correlations = covariance / np.outer(spreads, spreads)
    np.fill_diagonal(correlations, 1)
    return correlations


def with_eigenvalues_above(correlations: np.ndarray, least: float) -> np.ndarray:
    """Raises the eigenvalues below `least` to it, and scales the result back to a unit diagonal."""
    values, vectors = interruptible(np.linalg.eigh, correlations)
    root = vectors * np.sqrt(np.maximum(values, least))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return root @ root.T


def _groups(matrix: sparse.csc_array) -> Iterator[np.ndarray]:
    """Sets of variables with no entry between them: whole components, the small ones bundled."""
    _, component = connected_components(matrix, directed=False)
    order = np.argsort(component, kind="stable")
    first = 0
    for end in np.cumsum(np.bincount(component)):
        if end - first >= SMALL // 2 or end == len(order):
            yield order[first:end]
            first = end


def inverse_of_sparse(precision: Compressed) -> np.ndarray:
    """The dense inverse of a sparse definite matrix, computed a few components at a time."""
    with serial_blas:
        _, _, indptr = precision
        if len(indptr) - 1 <= SMALL:
            return symmetric_inverse(to_dense(precision))
        matrix = expand(precision)
        inverse = np.zeros(matrix.shape)
        for members in _groups(matrix):
            inverse[np.ix_(members, members)] = symmetric_inverse(matrix[:, members][members].toarray())
        return inverse


def _dense_log_determinant(matrix: np.ndarray) -> float:
    if matrix.flags.f_contiguous:  # it is symmetric, so its transpose is the same matrix in C order
        matrix = matrix.T
    return interruptible(_ext.log_determinant, matrix)


def _sparse_log_determinant(matrix: sparse.csc_array) -> float | None:
    """None where a dense factorisation is likely to be quicker."""
    size = matrix.shape[0]
    dense_seconds = DENSE_SECONDS_PER_CUBE * size**3
    if dense_seconds < ORDERING_SECONDS_PER_ENTRY * matrix.nnz and matrix.nnz > FOREST_FILL * size:
        return None
    edges = sparse.triu(matrix, 1, format="coo")
    most_seconds = INVERSION_OVER_FACTORIZATION * dense_seconds
    with serial_blas:
        factor = affordable_factor(size, edges.row, edges.col, most_seconds, 0, _ext.Team())
        if factor is None:
            return None
        result = factor.log_determinant(np.concatenate([matrix.diagonal(), edges.data]))
    if result is None:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return result


def _log_determinant_of_group(matrix: sparse.csc_array) -> float:
    if matrix.shape[0] >= SMALL and (result := _sparse_log_determinant(matrix)) is not None:
        return result
    require_memory(16.0 * matrix.shape[0] ** 2, f"the determinant of {matrix.shape[0]:,} connected variables")
    return _dense_log_determinant(matrix.toarray())


def log_determinant(precision: Compressed) -> float:
    """The log-determinant of a positive definite matrix. It is a sum of logarithms, so it never overflows."""
    _, _, indptr = precision
    if len(indptr) - 1 < SMALL:
        return _dense_log_determinant(to_dense(precision))
    matrix = expand(precision)
    if matrix.nnz <= FOREST_FILL * matrix.shape[0] and (result := _sparse_log_determinant(matrix)) is not None:
        return result
    return sum(_log_determinant_of_group(matrix[:, members][members]) for members in _groups(matrix))
