"""Sparse matrices in the form that the kernels take and give."""

import numpy as np
from scipy import sparse

# (data, indices, indptr) by column, typed float64, int32 and int64. Cheaper to make than a SciPy array.
Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]


def compress(matrix: sparse.sparray | np.ndarray) -> Compressed:
    csc = sparse.csc_array(matrix)
    return (csc.data.astype(float, copy=False), csc.indices.astype(np.intc, copy=False), csc.indptr.astype(np.int64))


def compress_dense(matrix: np.ndarray) -> Compressed:
    """What `compress` gives, without SciPy's overhead."""
    columns, rows = np.nonzero(matrix.T)
    indptr = columns.searchsorted(np.arange(matrix.shape[1] + 1)).astype(np.int64)
    return matrix[rows, columns], rows.astype(np.intc), indptr


def expand(compressed: Compressed) -> sparse.csc_array:
    """A square array that shares the data and the indices."""
    data, indices, indptr = compressed
    n_columns = len(indptr) - 1
    narrow = indptr.astype(np.intc) if indptr[-1] < 2**31 else indptr
    return sparse.csc_array((data, indices, narrow), shape=(n_columns, n_columns))


def check_compressed(compressed: Compressed) -> None:
    """For a square matrix from a file. SciPy and the kernels trust these numbers, and would read anywhere."""
    data, indices, indptr = compressed
    has_types = (data.dtype, indices.dtype, indptr.dtype) == (np.float64, np.intc, np.int64)
    if not (has_types and data.ndim == indices.ndim == indptr.ndim == 1 and len(indptr) > 1):
        raise ValueError("a sparse matrix has arrays of the wrong type")
    if not (indptr[0] == 0 and (np.diff(indptr) >= 0).all() and indptr[-1] == len(indices) == len(data)):
        raise ValueError("a sparse matrix has columns that do not fit its entries")
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(indptr) - 1:
        raise ValueError("a sparse matrix has a row that does not exist")


def column_of_entries(indptr: np.ndarray) -> np.ndarray:
    return np.arange(len(indptr) - 1, dtype=np.intc).repeat(indptr[1:] - indptr[:-1])


def to_dense(compressed: Compressed) -> np.ndarray:
    data, indices, indptr = compressed
    dense = np.zeros((len(indptr) - 1,) * 2)
    dense[indices, column_of_entries(indptr)] = data
    return dense


def entries_of(matrix: sparse.sparray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.empty(0)  # SciPy would answer with a sparse array


def embed(block: sparse.sparray, members: np.ndarray, p: int) -> sparse.csc_array:
    """A p x p matrix that is `block` at these rows and columns, and zero elsewhere."""
    entries = block.tocoo()
    return sparse.csc_array((entries.data, (members[entries.row], members[entries.col])), shape=(p, p))


def off_diagonal(matrix: sparse.sparray) -> sparse.csc_array:
    result = sparse.csc_array(matrix - sparse.diags_array(matrix.diagonal()))
    result.eliminate_zeros()
    return result


def scale_entries(matrix: sparse.csc_array, by_row: np.ndarray, by_column: np.ndarray) -> sparse.csc_array:
    """Keeps a symmetric matrix exactly so, if the two factors are the same."""
    factors = by_row[matrix.indices] * by_column.repeat(np.diff(matrix.indptr))
    return sparse.csc_array((matrix.data * factors, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def pattern(matrix: sparse.csc_array) -> sparse.csc_array:
    ones = np.ones(matrix.nnz, np.int32)
    return sparse.csc_array((ones, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def pair_codes(ones: np.ndarray, others: np.ndarray, p: int) -> np.ndarray:
    """One number for each unordered pair of p variables: the lower end times p, plus the higher."""
    return np.minimum(ones, others) * np.int64(p) + np.maximum(ones, others)


def distinct_pairs(ones: np.ndarray, others: np.ndarray, p: int) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the higher ends of these unordered pairs, each once and in rising order."""
    codes = np.sort(pair_codes(ones, others, p))
    heads, tails = np.divmod(codes[np.diff(codes, prepend=-1) > 0], p)  # several times quicker than np.unique
    return heads.astype(np.intc), tails.astype(np.intc)
