# LAPACK's Cholesky routines, in place and without the GIL.

from scipy.linalg.cython_lapack cimport dpotrf, dpotri


cdef int factorize(double[:, ::1] matrix) except -1:
    cdef int size = matrix.shape[0], failure
    with nogil:
        dpotrf(b"L", &size, &matrix[0, 0], &size, &failure)
    if failure:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return 0


def log_determinant(double[:, ::1] matrix):
    """Of a positive definite matrix, which is overwritten."""
    cdef double total = 0
    cdef Py_ssize_t j
    factorize(matrix)
    for j in range(matrix.shape[0]):
        total += log(matrix[j, j])
    return 2 * total


def invert_definite(array):
    """Overwrites a positive definite matrix by its inverse, and returns it."""
    cdef double[:, ::1] matrix = array
    cdef int size = matrix.shape[0], failure, j, k
    factorize(matrix)
    with nogil:
        dpotri(b"L", &size, &matrix[0, 0], &size, &failure)
        for j in range(size):
            for k in range(j):
                matrix[j, k] = matrix[k, j]
    return array
