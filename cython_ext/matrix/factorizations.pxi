# LAPACK's factorisations of symmetric matrices, in place and without the GIL.
#
# LAPACK reads by columns, so the lower triangle that it is asked for is the upper one of these row-major arrays.

from scipy.linalg.cython_lapack cimport dpotrf, dpotri, dsygvx

cdef enum:
    MATRIX_TIMES_METRIC = 2  # the kind of eigenproblem, as dsygvx numbers them
    EIGEN_WORK_ROWS = 72  # dsygvx needs 8, and uses more to work in blocks
    EIGEN_INTEGER_ROWS = 5  # as dsygvx requires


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


cdef void invert_factor(double[:, ::1] matrix) noexcept:
    """Overwrite a Cholesky factor by the inverse of the matrix that it came from, in both triangles."""
    cdef int size = matrix.shape[0], failure, j, k
    with nogil:
        dpotri(b"L", &size, &matrix[0, 0], &size, &failure)
        for j in range(size):
            for k in range(j):
                matrix[j, k] = matrix[k, j]


def invert_definite(array):
    """Overwrites a positive definite matrix by its inverse, and returns it."""
    cdef double[:, ::1] matrix = array
    factorize(matrix)
    invert_factor(matrix)
    return array


def eigenpairs_above_one(double[:, ::1] matrix, double[:, ::1] metric):
    """The eigenvalues of matrix @ metric that exceed 1, their vectors, and the metric's log-determinant.

    The values rise, and the vectors have length 1 in the metric. The matrix is spoilt, and the metric is overwritten
    by its inverse.
    """
    cdef int size = side_of(matrix)
    cdef int kind = MATRIX_TIMES_METRIC
    cdef int room = EIGEN_WORK_ROWS * size
    cdef int unused = 1, count = 0, failure
    cdef double low = 1, high = 1e300  # the range of the eigenvalues wanted
    cdef double accuracy = 0  # LAPACK's default
    require(side_of(metric) == size, "a metric of another size")
    cdef Memory memory = Memory()
    cdef double[::1] values = np.empty(size)
    cdef double[:, ::1] vectors = np.empty((size, size))
    cdef double* work = memory.doubles(room)
    cdef int* integer_work = memory.ints(EIGEN_INTEGER_ROWS * size)
    cdef int* unconverged = memory.ints(size)
    with nogil:
        dsygvx(&kind, b"V", b"V", b"L", &size, &matrix[0, 0], &size, &metric[0, 0], &size, &low, &high, &unused,
               &unused, &accuracy, &count, &values[0], &vectors[0, 0], &size, work, &room, integer_work, unconverged,
               &failure)
    if failure > size:  # a vector that is merely inexact shows in the certificate
        raise np.linalg.LinAlgError("the metric is not positive definite")
    volume = 2 * np.log(np.asarray(metric).diagonal()).sum()
    invert_factor(metric)
    return np.asarray(values)[:count], np.asarray(vectors)[:count].T, volume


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
