# Between a precision matrix T and its regressions, for dense and sparse storage alike; and the proof that T is
# definite.
#
# The regression of variable j on the others has the coefficients beta_k = -T_kj / T_jj. `load_regression` reads those
# from a T, to start the sweeps. `symmetrize` goes back: each pair gets a value from both its regressions, and the two
# agree only at the solution, so they are averaged. A column of that T holds its diagonal first, and then the rest in
# no order.
#
# `is_definite` tries diagonal dominance, then conjugate gradients, then a Cholesky factorisation: the cheapest first.

cdef enum:
    CHOLESKY_ALIGNMENT = 4  # rows begin and end at multiples of this, which suits the vector loops
    LARGEST_UNPOLLED_CHOLESKY = 256  # a smaller one is too quick to check for Ctrl-C
    # A rough model of the two tests' costs, in entries of T read. It only chooses between them.
    COLUMN_OVERHEAD = 8  # of each column in a step of conjugate gradients
    CUBE_PER_ENTRY = 16  # a factorisation costs size^3 over this
    FEWEST_CURVATURE_STEPS = 100  # fewer are unlikely to converge
    MOST_CURVATURE_STEPS = 1000000  # keeps their number within an int

cdef struct Assembly:
    double* diagonal  # of T, which the caller fills
    int* lengths  # of its columns, before equal pairs are merged
    double* total  # zero between uses
    # For the tests of definiteness.
    double* residual
    double* direction
    double* product
    const int* counting  # 0, 1, 2, ...
    Buffer* factor


cdef Assembly new_assembly(Memory memory, Py_ssize_t size) except *:
    return Assembly(diagonal=memory.doubles(size), lengths=memory.ints(size), total=memory.doubles(size),
                    residual=memory.doubles(size), direction=memory.doubles(size), product=memory.doubles(size),
                    counting=new_counting(memory, size), factor=memory.buffer())


cdef void load_regression(Entries* column, const Compressed* precision, int variable, const int* position,
                          const int* component, const double* scale, Worker* worker) noexcept nogil:
    """Set `column` to a variable's scaled regression in this precision matrix, or to zero if there is none.

    Given `position` and `component`, it keeps to the variable's component, and its indices and `scale` go by position.
    """
    cdef int a, k
    cdef int own = variable if position == NULL else position[variable]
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
    # Make room for the diagonal, a column's own coefficients, and the others' coefficients on it.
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
    # Each coefficient gives half of its pair's value, in both triangles.
    for j in range(size):
        for a in range(columns[j].count):
            k = columns[j].index[a]
            half = -0.5 * columns[j].value[a] * diagonal[j]
            push(precision + j, k, half)
            push(precision + k, j, half)
    # Add the halves. A pair's second entry finds its total cleared, and is dropped like a negligible one.
    for j in range(size):
        column = precision + j
        kept = 1
        for a in range(1, column.count):
            total[column.index[a]] += column.value[a]
        for a in range(1, column.count):
            k = column.index[a]
            column.index[kept] = k
            column.value[kept] = total[k]
            kept += fabs(total[k]) > negligible
            total[k] = 0
        column.count = kept
    return True


cdef bint cholesky_succeeds(const Entries* precision, int size, Assembly* scratch, Worker* worker) noexcept nogil:
    """Whether every pivot of a dense Cholesky factorisation is positive."""
    cdef Py_ssize_t start, width = round_up(size, CHOLESKY_ALIGNMENT)
    cdef double* factor = <double*>reserve(scratch.factor, size * width * sizeof(double))
    cdef double* row
    cdef int j, a
    cdef double pivot
    if factor == NULL:
        out_of_memory(worker)
        return False
    for j in range(size):  # rows of the upper factor; what lies left of the diagonal is never used
        row = factor + j * width
        start = j - j % CHOLESKY_ALIGNMENT
        for a in range(j):
            scratch.direction[a] = -factor[a * width + j]
        combine(row + start, factor + start, width, scratch.counting, scratch.direction, j, width - start)
        for a in range(precision[j].count):
            if precision[j].index[a] >= j:
                row[precision[j].index[a]] += precision[j].value[a]
        if not row[j] > 0 or (size > LARGEST_UNPOLLED_CHOLESKY and cancelled(worker)):
            return False
        pivot = 1 / sqrt(row[j])
        for a in range(start, width):
            row[a] = row[a] * pivot if a >= j else 0
    return True


cdef inline double sparse_dot(const Entries* entries, const double* x) noexcept nogil:
    cdef double even = 0, odd = 0  # two sums, so that each addition need not wait for the last
    cdef Py_ssize_t a
    for a in range(0, entries.count - 1, 2):
        even += entries.value[a] * x[entries.index[a]]
        odd += entries.value[a + 1] * x[entries.index[a + 1]]
    if entries.count % 2:
        even += entries.value[entries.count - 1] * x[entries.index[entries.count - 1]]
    return even + odd


cdef void fill_pseudo_randomly(double* x, int size) noexcept nogil:
    """Uniform on [-1, 1), and the same at every call: the top 53 bits of a linear congruential generator."""
    cdef uint64_t state = 0x9E3779B97F4A7C15ULL
    cdef int j
    for j in range(size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        x[j] = <double>(state >> 11) * DBL_EPSILON - 1


cdef Status test_curvature(const Entries* precision, int size, int steps, Assembly* scratch,
                           Worker* worker) noexcept nogil:
    """Conjugate gradients from a pseudo-random vector: SOLVED if T is definite, DIVERGED if not, STALLED if unknown.

    While every curvature is positive, the residual keeps its whole component along any eigenvector
    whose eigenvalue is not. So convergence leaves such an eigenvector a chance of about 1e-8.
    """
    cdef double* residual = scratch.residual
    cdef double* direction = scratch.direction
    cdef double* product = scratch.product
    cdef double length, previous, curvature
    cdef int j
    fill_pseudo_randomly(residual, size)
    memcpy(direction, residual, size * sizeof(double))
    length = dot(residual, residual, size)
    for _ in range(steps):
        for j in range(size):
            product[j] = sparse_dot(precision + j, direction)
        curvature = dot(direction, product, size)
        if not curvature > 0 or cancelled(worker):
            return DIVERGED
        for j in range(size):
            residual[j] -= length / curvature * product[j]
        previous = length
        length = dot(residual, residual, size)
        if length < CURVATURE_RESIDUAL:
            return SOLVED
        for j in range(size):
            direction[j] = residual[j] + length / previous * direction[j]
    return STALLED


cdef bint is_definite(const Entries* precision, int size, Assembly* scratch, Worker* worker) noexcept nogil:
    """Whether T is positive definite: by diagonal dominance, or else by the cheaper of the two other tests."""
    cdef int j
    cdef double stored = 0, steps
    cdef bint dominant = True
    cdef Status status
    for j in range(size):
        stored += precision[j].count + COLUMN_OVERHEAD
        dominant = dominant and sum_abs(precision[j].value, precision[j].count) < DOMINANCE * precision[j].value[0]
    if dominant:
        return True
    steps = <double>size * size * size / (CUBE_PER_ENTRY * stored)  # as dear as a factorisation
    steps = min(steps, <double>MOST_CURVATURE_STEPS)
    if steps > FEWEST_CURVATURE_STEPS:
        status = test_curvature(precision, size, <int>steps, scratch, worker)
        if status != STALLED:
            return status == SOLVED
    return cholesky_succeeds(precision, size, scratch, worker)
