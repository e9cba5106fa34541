# The covariances of a resample, from the rows of the whole data. A row that is drawn several times is read once.

from scipy.linalg.cython_blas cimport dsyrk

cdef double LEAST_DRAWN_VARIANCE = 1e-4  # of the mean square; a smaller one has lost too many digits to the mean

cdef enum:
    GATHERED_ENTRIES = 4096  # are multiplied at once, while they are in the nearest cache


cdef void add_drawn_products(const double* rows, Py_ssize_t n, int p, const int* counts, double* gathered,
                             double* products) noexcept nogil:
    """Fill the lower triangle for the p variables and then a constant, whose products are their sums."""
    cdef int k, n_gathered = 0, width = p + 1, room = GATHERED_ENTRIES // width + 1
    cdef Py_ssize_t i
    cdef double root, one = 1
    for i in range(n):
        if counts[i]:
            root = sqrt(counts[i])
            for k in range(p):
                gathered[n_gathered * width + k] = root * rows[i * p + k]
            gathered[n_gathered * width + p] = root
            n_gathered += 1
        if n_gathered == room or (n_gathered and i == n - 1):
            dsyrk(b"U", b"N", &width, &n_gathered, &one, gathered, &width, &one, products, &width)
            n_gathered = 0


cdef bint center_products(const double* products, int p, bint standardize, double* spreads,
                          double* matrix) noexcept nogil:
    cdef int j, k, width = p + 1
    cdef const double* sums = products + p * width
    cdef double covariance, n = sums[p]
    for j in range(p):
        for k in range(j, -1, -1):
            covariance = (products[j * width + k] - sums[j] * sums[k] / n) / n
            if k == j:
                if not covariance > LEAST_DRAWN_VARIANCE * products[j * width + j] / n:
                    return False
                spreads[j] = sqrt(covariance)
            if standardize:
                covariance = 1 if k == j else covariance / (spreads[j] * spreads[k])
            matrix[j * p + k] = matrix[k * p + j] = covariance
    return True


def drawn_covariances(const double[:, ::1] rows, const int64_t[::1] drawn, const int64_t[::1] first_drawn,
                      bint standardize):
    """For each resample of the centred `rows`, its S with the divisor n; NaN where a variable hardly varies.

    Resample i has the rows listed from first_drawn[i] to the next. Call it with BLAS on one thread.
    """
    cdef Py_ssize_t i, at, n = rows.shape[0], count = first_drawn.shape[0] - 1
    cdef int p = rows.shape[1]
    require(n > 0 and 0 < p <= GATHERED_ENTRIES and count > 0, "resamples of nothing")
    require(first_drawn[0] == 0 and first_drawn[count] == drawn.shape[0], "resamples of another length")
    for i in range(count):
        require(first_drawn[i] < first_drawn[i + 1], "an empty resample")
    cdef Memory memory = Memory()
    cdef int* counts = memory.ints(n)
    cdef double* gathered = memory.doubles(GATHERED_ENTRIES + p + 1)
    cdef double* products = memory.doubles((p + 1) * (p + 1))
    cdef double* spreads = memory.doubles(p)
    result = np.empty((count, p, p))
    cdef double* matrices = <double*>address(result)
    cdef bint is_inside = True
    with nogil:
        for at in range(drawn.shape[0]):
            is_inside &= 0 <= drawn[at] < n
        for i in range(count * is_inside):
            memset(counts, 0, n * sizeof(int))
            memset(products, 0, (p + 1) * (p + 1) * sizeof(double))
            for at in range(first_drawn[i], first_drawn[i + 1]):
                counts[drawn[at]] += 1
            add_drawn_products(&rows[0, 0], n, p, counts, gathered, products)
            if not center_products(products, p, standardize, spreads, matrices + i * p * p):
                for at in range(p * p):
                    matrices[i * p * p + at] = NAN
    require(is_inside, "a resample of other rows")
    return result
