"""Determinants and inverses of sparse precision matrices, computed only when they are asked for."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, expand, to_dense
from hdglasso._base.resources import interruptible, require_memory, serial_blas

SMALL = 200  # a dense factorisation of this size is quicker than looking for structure


def cholesky_or_none(matrix: np.ndarray) -> np.ndarray | None:
    try:
        return interruptible(np.linalg.cholesky, matrix)
    except np.linalg.LinAlgError:
        return None


def symmetric_inverse(matrix: np.ndarray) -> np.ndarray:
    """Scaled to a unit diagonal first, so that very different units cost no accuracy."""
    scale = 1 / np.sqrt(matrix.diagonal())
    scale = np.outer(scale, scale)
    inverse = interruptible(_ext.invert_definite, np.multiply(matrix, scale, order="C"))
    inverse *= scale
    return inverse


def with_eigenvalues_above(correlations: np.ndarray, least: float) -> np.ndarray:
    """The smaller ones are raised, and the result is scaled back to a unit diagonal."""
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
    with serial_blas:
        if len(precision[2]) <= SMALL + 1:
            return symmetric_inverse(to_dense(precision))
        matrix = expand(precision)
        inverse = np.zeros(matrix.shape)
        for members in _groups(matrix):
            inverse[np.ix_(members, members)] = symmetric_inverse(matrix[:, members][members].toarray())
        return inverse


def _dense_log_determinant(matrix: np.ndarray) -> float:
    return interruptible(_ext.log_determinant, matrix.T if matrix.flags.f_contiguous else matrix)


def _sparse_log_determinant(matrix: sparse.csc_array) -> float:
    factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    if not ((pivots := factors.U.diagonal()) > 0).all():
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return float(np.log(pivots).sum())


def log_determinant(precision: Compressed) -> float:
    """Of a positive definite matrix. A sum of logarithms, so it never overflows."""
    if len(precision[2]) <= SMALL:
        return _dense_log_determinant(to_dense(precision))
    matrix, total = expand(precision), 0.0
    if matrix.nnz <= 4 * matrix.shape[0]:  # close to a forest, so the factors stay sparse
        return interruptible(_sparse_log_determinant, matrix)
    for members in _groups(matrix):
        block = matrix[:, members][members]
        if len(members) > 4000 and block.nnz < 12 * len(members):
            total += interruptible(_sparse_log_determinant, block)
        else:
            require_memory(16.0 * len(members) ** 2, f"the determinant of {len(members):,} connected variables")
            total += _dense_log_determinant(block.toarray())
    return total
