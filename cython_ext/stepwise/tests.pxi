# Tests of the pairs of a Gaussian graph, from each variable's regression on its neighbours. S holds correlations.
#
# A pair (j, k) has two ends. End j tests the partial correlation of j and k given j's other neighbours.
# If the graph holds j's true neighbours, that is a valid test of the pair, as is that of end k. They differ in power:
# given all the other leaves of a hub, one leaf tells little more of it, but given nothing else, the hub tells much of
# the leaf. With
#
#     a^2 = var(k | j's other neighbours) / var(k | k's other neighbours),
#
# and b likewise from the other end, a weak edge shifts the two z in the ratio a : b, and without an edge their
# correlation is 1 / (a b). Their most powerful combination therefore has the weights a - 1/a and b - 1/b.

from libc.math cimport M_PI, M_SQRT1_2, erfc

cdef double LEAST_VARIANCE_LEFT = 1e-8  # of a variable given others; less means that they determine it
cdef double LARGEST_CORRELATION = 1 - 1e-12  # so that z stays finite
cdef double LEAST_END_WEIGHT = 0.1  # added to both weights, which are noisy where they are small
cdef double LARGEST_EXACT_Z = 30  # beyond it, the normal tail would underflow

cdef enum PairState:
    NO_EDGE
    EDGE
    FORCED_EDGE

# One end of a pair. The variances are those given the node's neighbours other than the partner.
cdef struct End:
    int partner
    int pair
    double z
    double own_variance, partner_variance
    double coefficient  # of the partner in the node's regression
    bint is_mute  # the node has too many neighbours to test anything

cdef struct Pairs:
    const Covariance* s
    Py_ssize_t count
    const int* heads
    const int* tails
    const double* rows  # each pair's effective sample size
    unsigned char* states
    double* correlations
    End* ends  # node by node
    int64_t* first_end  # of each node
    int64_t* places  # of each pair's two ends: its head's, and its tail's
    int* degrees


cdef bint factor_neighbours(const Covariance* s, const int* near, int d, double* factor) noexcept nogil:
    """The lower Cholesky factor of S among these d variables. False if they determine each other."""
    cdef int a, b, c
    cdef double entry
    for a in range(d):
        for b in range(a + 1):
            entry = covariance_entry(s, near[a], near[b])
            for c in range(b):
                entry -= factor[a * d + c] * factor[b * d + c]
            if b < a:
                factor[a * d + b] = entry / factor[b * d + b]
            elif entry > LEAST_VARIANCE_LEFT:
                factor[a * d + a] = sqrt(entry)
            else:
                return False
    return True


cdef void solve_rows_forward(const double* factor, int d, double* rows, Py_ssize_t width, double* sums,
                             int* numbers) noexcept nogil:
    """rows = inv(factor) @ rows, for d rows of this width. `sums` is a row of scratch; `numbers` gets 0 to d - 1."""
    cdef int a
    cdef Py_ssize_t i
    cdef double weight
    cdef double* row
    for a in range(d):
        numbers[a] = a
        row = rows + a * width
        combine(sums, rows, width, numbers, factor + a * d, a, width)
        weight = 1 / factor[a * d + a]
        for i in range(width):
            row[i] = (row[i] - sums[i]) * weight


cdef inline void finish_end(End* end, double covariance, double rows, int n_given) noexcept nogil:
    """The z of the partial covariance. The end's two variances become unbiased.

    It is Wallace's normal equivalent of Student's t. Unlike Fisher's z, that holds far into the tail with few rows.
    """
    cdef double r, freedom = rows - 3 - n_given
    end.is_mute = freedom < 1 or not end.own_variance > LEAST_VARIANCE_LEFT
    end.z = 0
    if end.is_mute or not end.partner_variance > LEAST_VARIANCE_LEFT:
        return
    r = covariance / sqrt(end.own_variance * end.partner_variance)
    r = max(-LARGEST_CORRELATION, min(r, LARGEST_CORRELATION))
    end.z = sqrt(-log(1 - r * r) * (freedom + 0.5)) * (1 if r > 0 else -1)
    end.own_variance /= freedom + 2
    end.partner_variance /= freedom + 2


cdef void test_ends_of(const Pairs* pairs, int j, Buffer* buffer, Worker* worker) noexcept nogil:
    """Regress variable j on its neighbours, and test each of its ends."""
    cdef End* ends = pairs.ends + pairs.first_end[j]
    cdef Py_ssize_t i, m = pairs.first_end[j + 1] - pairs.first_end[j]
    cdef int a, d = pairs.degrees[j]
    # `solved` has a column for each end, and a last one for j. A neighbour's column is a unit vector, and any other
    # holds that variable's correlations with the neighbours.
    cdef Py_ssize_t width = m + 1
    cdef double* factor = <double*>reserve(buffer, (d * (d + width + 1) + 2 * width) * sizeof(double))
    if factor == NULL:
        out_of_memory(worker)
        return
    cdef double* solved = factor + d * d
    cdef double* squares = solved + d * width
    cdef double* products = squares + width
    cdef int* near = <int*>(products + width)
    cdef int* columns = near + d  # of the neighbours
    cdef double* row
    cdef double unexplained, coefficient
    cdef bint is_stored = pairs.s.matrix != NULL

    a = 0
    for i in range(m):
        ends[i].coefficient = 0
        if pairs.states[ends[i].pair] != NO_EDGE:
            near[a] = ends[i].partner
            columns[a] = i
            a += 1
    if not factor_neighbours(pairs.s, near, d, factor):
        for i in range(m):
            ends[i].is_mute = True
            ends[i].z = 0
        return
    for a in range(d):
        row = solved + a * width
        row[m] = covariance_entry(pairs.s, near[a], j)
        for i in range(m):
            # A stored entry costs less than the test whether it is needed.
            if is_stored or pairs.states[ends[i].pair] == NO_EDGE:
                row[i] = covariance_entry(pairs.s, near[a], ends[i].partner)
        for i in range(d):
            row[columns[i]] = i == a
    solve_rows_forward(factor, d, solved, width, squares, near)  # the neighbours are no longer needed

    memset(squares, 0, width * sizeof(double))
    for a in range(d):
        row = solved + a * width
        loops.add_products(squares, row, row, width)
        factor[a] = row[m]  # the factor is no longer needed either
    combine(products, solved, width, near, factor, d, width)
    unexplained = 1 - squares[m]
    for i in range(m):
        if pairs.states[ends[i].pair] == NO_EDGE:
            ends[i].own_variance = unexplained
            ends[i].partner_variance = 1 - squares[i]
            finish_end(ends + i, pairs.correlations[ends[i].pair] - products[i], pairs.rows[ends[i].pair], d)
        else:  # its square is a diagonal entry of the neighbours' inverse, and its product is its coefficient
            coefficient = products[i]
            ends[i].coefficient = coefficient
            ends[i].partner_variance = 1 / squares[i]
            ends[i].own_variance = max(unexplained, 0) + coefficient * coefficient / squares[i]
            finish_end(ends + i, coefficient / squares[i], pairs.rows[ends[i].pair], d - 1)


cdef inline double weight_of_end(const End* end, const End* other) noexcept nogil:
    cdef double a = sqrt(max(end.partner_variance / other.own_variance, 1))
    return a - 1 / a + LEAST_END_WEIGHT


cdef inline double combined_z(const End* one, const End* other) noexcept nogil:
    """The weighted mean of the two ends' z. Its variance is at most 1, however they correlate."""
    if one.is_mute or other.is_mute:
        return one.z + other.z
    cdef double first = weight_of_end(one, other)
    cdef double second = weight_of_end(other, one)
    return (first * one.z + second * other.z) / (first + second)


cdef inline double surprise_of(double z) noexcept nogil:
    """Minus the logarithm of the two-sided p-value."""
    z = fabs(z)
    if z < LARGEST_EXACT_Z:
        return -log(erfc(z * M_SQRT1_2))
    return z * z / 2 + log(z * sqrt(M_PI / 2))


# Bounds on the surprise, which settle most pairs for a fraction of its cost.

cdef inline double least_surprise(double z) noexcept nogil:
    return z * z / 2


cdef inline double most_surprise(double z) noexcept nogil:
    return z * z / 2 + fabs(z) * sqrt(2 / M_PI)
