# LAPACK's factorisations of symmetric matrices, in place and without the GIL.
#
# LAPACK reads by columns, so the lower triangle that it is asked for is the upper one of these row-major arrays.

from scipy.linalg.cython_lapack cimport dpotrf, dpotri


cdef int factorize(double[:, ::1] matrix) except -1:
    """Overwrite one triangle by the Cholesky factor. Raises unless the matrix is positive definite."""
    cdef int size = side_of(matrix), failure
    with nogil:
        dpotrf(b"L", &size, &matrix[0, 0], &size, &failure)
    if failure:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return 0


def log_determinant(double[:, ::1] matrix):
    """The log-determinant of a positive definite matrix, which is overwritten."""
    cdef double total = 0
    cdef Py_ssize_t j
    factorize(matrix)
    for j in range(matrix.shape[0]):
        total += log(matrix[j, j])
    return 2 * total


def cholesky_factor(array):
    """Overwrites a definite matrix by its Cholesky factor, with zeros in the other triangle, and returns it."""
    cdef double[:, ::1] matrix = array
    cdef Py_ssize_t j
    factorize(matrix)
    for j in range(matrix.shape[0]):
        memset(&matrix[j, 0], 0, j * sizeof(double))
    return array


def invert_factor(array):
    """Overwrites a Cholesky factor by the inverse of the matrix that it came from, and returns that."""
    cdef double[:, ::1] matrix = array
    cdef int size = side_of(matrix), failure, j, k
    with nogil:
        dpotri(b"L", &size, &matrix[0, 0], &size, &failure)
        for j in range(size):
            for k in range(j):
                matrix[j, k] = matrix[k, j]
    return array


def invert_definite(array):
    """Overwrites a positive definite matrix by its inverse, and returns it."""
    factorize(array)
    return invert_factor(array)


cdef double small_gaussian_fit(const Covariance* s, const Compressed* precision, double* dense) noexcept nogil:
    """log det T - tr(S T), or minus infinity unless T is definite. `dense` is p x p scratch."""
    cdef int size = s.p, failure, j
    cdef int64_t at
    cdef double total = 0
    memset(dense, 0, size * size * sizeof(double))
    for j in range(size):
        for at in range(precision.start[j], precision.start[j + 1]):
            dense[j * size + precision.index[at]] = precision.value[at]
            total -= precision.value[at] * covariance_entry(s, j, precision.index[at])
    dpotrf(b"L", &size, dense, &size, &failure)
    if failure:
        return -INFINITY
    for j in range(size):
        total += 2 * log(dense[j * size + j])
    return total


def small_gaussian_fits(Source source, list precisions):
    """log det T - tr(S T) for each T, by dense factorisations; minus infinity unless it is definite."""
    cdef Py_ssize_t i, count = len(precisions)
    fits = np.empty(count)
    views = np.empty(count * sizeof(Compressed), np.uint8)
    cdef double[::1] out = fits
    cdef double[::1] dense = np.empty(source.s.p * source.s.p)
    cdef Compressed* view = <Compressed*>address(views)
    for i in range(count):
        view[i] = view_compressed(precisions[i], source.s.p, source.s.p)
    with nogil:
        for i in range(count):
            out[i] = small_gaussian_fit(&source.s, view + i, &dense[0])
    return fits
