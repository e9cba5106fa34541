# The symmetric sparse precision matrix of a set of regressions, and the proof that it is definite.

cdef struct Assembly:
    double* diagonal  # of T, which the caller fills
    int* lengths
    double* total  # zero between uses
    # For the tests of definiteness.
    double* residual
    double* direction
    double* product
    const int* counting
    Buffer* factor


cdef Assembly new_assembly(Memory memory, Py_ssize_t size) except *:
    return Assembly(memory.doubles(size), memory.ints(size), memory.doubles(size), memory.doubles(size),
                    memory.doubles(size), memory.doubles(size), new_counting(memory, size), memory.buffer())


cdef void load_regression(Entries* column, const Compressed* precision, int variable, const int* position,
                          const int* component, const double* scale, Worker* worker) noexcept nogil:
    """A variable's scaled regression, from a precision matrix; within its component, if those are given."""
    cdef int a, k, own = variable if position == NULL else position[variable]
    cdef double diagonal = 1
    cdef int64_t at
    column.count = 0
    if precision.start == NULL:
        return
    if not make_room(column, precision.start[variable + 1] - precision.start[variable]):
        out_of_memory(worker)
        return
    for at in range(precision.start[variable], precision.start[variable + 1]):
        k = precision.index[at]
        if k == variable:
            diagonal = precision.value[at]
        elif position == NULL:
            push(column, k, precision.value[at])
        elif component[k] == component[variable]:
            push(column, position[k], precision.value[at])
    for a in range(column.count):
        column.value[a] *= -scale[own] / (diagonal * scale[column.index[a]])


cdef bint symmetrize(const Entries* columns, Entries* precision, int size, double negligible, Assembly* scratch,
                     Worker* worker) noexcept nogil:
    """Average the two values that the regressions give each pair. False if memory has run out."""
    cdef int j, k, a, kept
    cdef int* count = scratch.lengths
    cdef double* total = scratch.total
    cdef const double* diagonal = scratch.diagonal
    cdef double half
    cdef Entries* column
    for j in range(size):
        count[j] = 1 + columns[j].count
    for j in range(size):
        for a in range(columns[j].count):
            count[columns[j].index[a]] += 1
    for j in range(size):
        if not make_room(precision + j, count[j]):
            out_of_memory(worker)
            return False
        precision[j].count = 0
        push(precision + j, j, diagonal[j])
    for j in range(size):
        for a in range(columns[j].count):
            k, half = columns[j].index[a], -0.5 * columns[j].value[a] * diagonal[j]
            push(precision + j, k, half)
            push(precision + k, j, half)
    for j in range(size):
        column, kept = precision + j, 1
        for a in range(1, column.count):
            total[column.index[a]] += column.value[a]
        for a in range(1, column.count):
            k = column.index[a]
            column.index[kept], column.value[kept] = k, total[k]
            kept += fabs(total[k]) > negligible
            total[k] = 0
        column.count = kept
    return True


cdef bint cholesky_succeeds(const Entries* precision, int size, Assembly* scratch, Worker* worker) noexcept nogil:
    cdef Py_ssize_t width = round_up(size, 4), start
    cdef double* factor = <double*>reserve(scratch.factor, size * width * sizeof(double))
    cdef double* row
    cdef int j, a
    cdef double pivot
    if factor == NULL:
        out_of_memory(worker)
        return False
    for j in range(size):  # rows of the upper factor; what lies left of the diagonal is never used
        row, start = factor + j * width, j // 4 * 4
        for a in range(j):
            scratch.direction[a] = -factor[a * width + j]
        combine(row + start, factor + start, width, scratch.counting, scratch.direction, j, width - start)
        for a in range(precision[j].count):
            if precision[j].index[a] >= j:
                row[precision[j].index[a]] += precision[j].value[a]
        if not row[j] > 0 or (size > 256 and cancelled(worker)):
            return False
        pivot = 1 / sqrt(row[j])
        for a in range(start, width):
            row[a] = row[a] * pivot if a >= j else 0
    return True


cdef inline double sparse_dot(const Entries* entries, const double* x) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t a
    for a in range(0, entries.count - 1, 2):
        even += entries.value[a] * x[entries.index[a]]
        odd += entries.value[a + 1] * x[entries.index[a + 1]]
    if entries.count % 2:
        even += entries.value[entries.count - 1] * x[entries.index[entries.count - 1]]
    return even + odd


cdef Status test_curvature(const Entries* precision, int size, int steps, Assembly* scratch,
                           Worker* worker) noexcept nogil:
    """Conjugate gradients from a pseudo-random vector.

    While every curvature is positive, the residual keeps its whole component along any eigenvector
    whose eigenvalue is not. So convergence leaves such an eigenvector a chance of about 1e-8.
    """
    cdef double* residual = scratch.residual
    cdef double* direction = scratch.direction
    cdef double* product = scratch.product
    cdef uint64_t state = 0x9E3779B97F4A7C15ULL
    cdef double length, previous, curvature
    cdef int j
    for j in range(size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        residual[j] = direction[j] = <double>(state >> 11) / 4503599627370496.0 - 1
    length = dot(residual, residual, size)
    for _ in range(steps):
        for j in range(size):
            product[j] = sparse_dot(precision + j, direction)
        curvature = dot(direction, product, size)
        if not curvature > 0 or cancelled(worker):
            return DIVERGED
        for j in range(size):
            residual[j] -= length / curvature * product[j]
        previous, length = length, dot(residual, residual, size)
        if length < CURVATURE_RESIDUAL:
            return SOLVED
        for j in range(size):
            direction[j] = residual[j] + length / previous * direction[j]
    return STALLED


cdef bint is_definite(const Entries* precision, int size, Assembly* scratch, Worker* worker) noexcept nogil:
    """By diagonal dominance if possible; else by the cheaper of conjugate gradients and Cholesky."""
    cdef int j
    cdef double stored = 0, steps
    cdef bint dominant = True
    cdef Status status
    for j in range(size):
        stored += precision[j].count + 8
        dominant = dominant and sum_abs(precision[j].value, precision[j].count) < DOMINANCE * precision[j].value[0]
    if dominant:
        return True
    steps = min(<double>size * size * size / (16 * stored), 1e6)  # as dear as a factorisation
    if steps > 100:
        status = test_curvature(precision, size, <int>steps, scratch, worker)
        if status != STALLED:
            return status == SOLVED
    return cholesky_succeeds(precision, size, scratch, worker)
