# The leading eigenpairs of A @ B, where A is symmetric and B is definite with the Cholesky factor L.
#
# They come from the symmetric matrix L' A L, which has the same eigenvalues. LAPACK's dsygvx takes the same steps, but
# on one thread. Here the product is shared out, and the caller is free to invert B beside the eigenproblem.
# As in factorizations.pxi, all is said of LAPACK's columns, which are the rows of these arrays.

from scipy.linalg.cython_blas cimport dsymm, dtrmm, dtrsm
from scipy.linalg.cython_lapack cimport dsyevx

cdef enum:
    COLUMNS_IN_PANEL = 64  # of L' A L; narrower ones share out more evenly, but multiply more slowly
    EIGEN_WORK_ROWS = 72  # dsyevx needs 8, and uses more to work in blocks
    EIGEN_INTEGER_ROWS = 5  # as dsyevx requires

cdef struct Congruence:
    int size
    double* matrix
    double* factor
    double* out


cdef void multiply_panel(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Some columns of L' A L, from the diagonal down. L is zero above it, so no earlier row or column takes part."""
    cdef Congruence* job = <Congruence*>context
    cdef int first = index * COLUMNS_IN_PANEL
    cdef int height = job.size - first
    cdef int width = min(COLUMNS_IN_PANEL, height)
    cdef Py_ssize_t corner = first * (<Py_ssize_t>job.size + 1)
    cdef double one = 1, zero = 0
    dsymm(b"L", b"L", &height, &width, &one, job.matrix + corner, &job.size, job.factor + corner, &job.size, &zero,
          job.out + corner, &job.size)
    dtrmm(b"L", b"L", b"T", b"N", &height, &width, &one, job.factor + corner, &job.size, job.out + corner, &job.size)


def congruence(double[:, ::1] matrix, double[:, ::1] factor, Team team):
    """One triangle of L' A L, for `eigenpairs_above_one`. The factor is from `cholesky_factor`."""
    cdef int size = side_of(matrix)
    require(side_of(factor) == size, "a factor of another size")
    out = np.empty((size, size))
    cdef Congruence job = Congruence(size, &matrix[0, 0], &factor[0, 0], <double*>address(out))
    team.run(multiply_panel, &job, pieces_of(size, COLUMNS_IN_PANEL))
    return out


def eigenpairs_above_one(double[:, ::1] congruent, double[:, ::1] factor):
    """The eigenvalues of A @ B that exceed 1, rising, and their vectors, of length 1 in the metric B.

    It takes L' A L, which is spoilt, and L.
    """
    cdef int size = side_of(congruent)
    cdef int room = EIGEN_WORK_ROWS * size
    cdef int unused = 1, count = 0
    cdef int failure  # a vector that is inexact shows in the certificate
    cdef double low = 1, high = 1e300  # the range of the eigenvalues wanted
    cdef double accuracy = 0  # LAPACK's default
    cdef double one = 1
    require(side_of(factor) == size, "a factor of another size")
    cdef Memory memory = Memory()
    cdef double[::1] values = np.empty(size)
    cdef double[:, ::1] vectors = np.empty((size, size))
    cdef double* work = memory.doubles(room)
    cdef int* integer_work = memory.ints(EIGEN_INTEGER_ROWS * size)
    cdef int* unconverged = memory.ints(size)
    with nogil:
        dsyevx(b"V", b"V", b"L", &size, &congruent[0, 0], &size, &low, &high, &unused, &unused, &accuracy, &count,
               &values[0], &vectors[0, 0], &size, work, &room, integer_work, unconverged, &failure)
        dtrsm(b"L", b"L", b"T", b"N", &size, &count, &one, &factor[0, 0], &size, &vectors[0, 0], &size)
    return np.asarray(values)[:count], np.asarray(vectors)[:count].T
