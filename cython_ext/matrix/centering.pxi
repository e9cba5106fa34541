# Centring and scaling that hold for numbers of any size, with gaps or without.

from libc.math cimport frexp, ldexp

cdef enum:
    TRANSPOSED_SIDE = 16  # rows of the data that are read at once, so that whole cache lines are written


cdef void copy_transposed(const double[:, :] data, double* rows) noexcept nogil:
    cdef Py_ssize_t i, j, first = 0, n = data.shape[0]
    cdef Py_ssize_t side = n if data.strides[0] == sizeof(double) else TRANSPOSED_SIDE
    while first < n:
        for j in range(data.shape[1]):
            for i in range(first, min(first + side, n)):
                rows[j * n + i] = data[i, j]
        first += side


cdef inline double power_of_two_above(double size) noexcept nogil:
    cdef int exponent = 0
    frexp(size, &exponent)
    return ldexp(1, max(-1022, min(1023, exponent)))


cdef void center_row(double* row, Py_ssize_t n, const double* weights, const double* roots, bint standardize,
                     double* mean_out, double* spread_out) noexcept nogil:
    """Each gap takes the mean, and so becomes 0. `roots` are those of the weights."""
    cdef Py_ssize_t i, n_gaps = 0
    cdef double low = INFINITY, high = -INFINITY, total = n
    for i in range(n):
        low = row[i] if row[i] < low else low
        high = row[i] if row[i] > high else high
        n_gaps += row[i] != row[i]
    if n_gaps == n:
        low = high = 0
    # First to about unit size, exactly, so that sums and squares neither overflow nor vanish.
    cdef double unit = power_of_two_above(max(high, -low)), shrink = 1 / unit
    # Subtracting the middle of the range before the mean keeps the digits of a column that lies far from zero.
    cdef double middle = (high * shrink + low * shrink) / 2, mean = 0
    for i in range(n):
        row[i] = row[i] * shrink - middle
    if n_gaps:
        total = 0
        for i in range(n):
            if row[i] == row[i]:
                total += weights[i]
                mean += weights[i] * row[i]
    else:
        mean = dot(row, weights, n)
    total = total or 1
    mean /= total
    for i in range(n):
        row[i] = (row[i] - mean) * roots[i] if row[i] == row[i] else 0
    cdef double norm = sqrt(dot(row, row, n)), factor = 1 / norm if standardize else unit / sqrt(n)
    if high > low and norm > 0:
        for i in range(n):
            row[i] *= factor
    mean_out[0] = (middle + mean) * unit
    spread_out[0] = norm / sqrt(total) * unit


def center_columns(const double[:, :] data, bint standardize, const double[::1] weights):
    """The centred columns as p x n rows, with each one's mean and standard deviation. `weights` have a mean of 1."""
    cdef Py_ssize_t j, n = data.shape[0], p = data.shape[1]
    require(weights.shape[0] == n > 0, "weights of another number")
    cdef const double[::1] roots = np.sqrt(weights)
    result = np.empty((p, n)), np.empty(p), np.empty(p)
    cdef double* rows = <double*>address(result[0])
    cdef double* means = <double*>address(result[1])
    cdef double* spreads = <double*>address(result[2])
    with nogil:
        copy_transposed(data, rows)
        for j in range(p):
            center_row(rows + j * n, n, &weights[0], &roots[0], standardize, means + j, spreads + j)
    return result
