# Newton steps for a lasso whose Gram matrix has a unit diagonal. With the signs held, the objective is quadratic, and
# its minimum lies at beta + inv(gram) @ gap, where the gap is minus the derivative. In each round:
#
# 1. The caller measures the gaps, and appends each entering variable with the size NEWCOMER and its sign.
# 2. `update_factor` extends the Cholesky factor to those, or computes it afresh.
# 3. `take_newton_step` solves for the step. Coefficients that would change sign become zero, and it solves again.
#
# Position a of the factor belongs to entry a of the active set. A coefficient that has left keeps its position, as a
# zero, until the factor is computed afresh. The factor is in single precision and may be that of an earlier Gram
# matrix: the caller measures what each step leaves, so only its speed depends on the factor.

cdef struct Factor:
    Buffer memory
    float* rows  # of the upper triangle
    float* inverse  # of the diagonal
    int size, width  # a size of 0 means that there is none
    int passes  # that coordinate descent last took instead

# One thread's scratch.
cdef struct Newton:
    double* gap  # by variable: minus the objective's derivative
    float* residual  # by position
    float* step

cdef enum:
    FACTOR_BLOCK = 16  # floats in the widest vector register; the loops read whole blocks, so these are zero-padded
    SPARE_POSITIONS = 2 * FACTOR_BLOCK
    CACHE_ALIASING_WIDTH = 256  # with rows a multiple of this apart, a column would fall into few cache sets
    # A factor is extended while its new and its vacated positions number at most a few, plus a share of its size.
    # Extending is dearer for each row than factorising, and vacated positions slow every solve.
    FEW_FACTOR_CHANGES = 4
    POSITIONS_PER_FACTOR_CHANGE = 4

cdef int MOST_NEWTON_ROUNDS = 12  # signs may cycle
cdef float LEAST_PIVOT = 2e-6  # a smaller one is mostly rounding
cdef double NEWCOMER = 1e-30  # the size of a coefficient that only holds a sign
cdef double RUNAWAY_NEWTON_STEP = 1e10  # so long a step means that the factor is of no use


cdef Newton new_newton(Memory memory, Py_ssize_t size) except *:
    """One thread's scratch, for `size` variables.

    Positions may outnumber the variables, since one that has left can come again. So the floats get a double's room.
    """
    return Newton(gap=memory.doubles(size), residual=<float*>memory.doubles(size + SPARE_POSITIONS),
                  step=<float*>memory.doubles(size + SPARE_POSITIONS))


cdef class Factors:
    """Owns `count` factors."""

    cdef Factor* each
    cdef Py_ssize_t count

    def __cinit__(self, Py_ssize_t count):
        self.each = <Factor*>calloc(count + 1, sizeof(Factor))
        if self.each == NULL:
            raise MemoryError()
        self.count = count

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.count):
            free(self.each[i].memory.memory)
        free(self.each)


cdef inline void forget_factor(Factor* factor) noexcept nogil:
    """Empty the factor, and give back its memory."""
    free(factor.memory.memory)
    factor.memory = Buffer(NULL, 0)
    factor.size = 0
    factor.width = 0


cdef inline void drop_zeros(Entries* active) noexcept nogil:
    """Remove the zeros from the active set. That moves the others, so any factor of it is void."""
    cdef Py_ssize_t a, kept = 0
    for a in range(active.count):  # without branches, as in `list_terms`
        active.index[kept] = active.index[a]
        active.value[kept] = active.value[a]
        kept += active.value[a] != 0
    active.count = kept


cdef bint refactorize(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, int spare) noexcept nogil:
    """Compute the factor of the non-zero coefficients afresh, with room for `spare` more.

    False if the columns are too nearly dependent, or memory has run out.
    """
    drop_zeros(active)
    factor.size = 0
    factor.width = round_up(active.count + spare, FACTOR_BLOCK)
    if factor.width % CACHE_ALIASING_WIDTH == 0:
        factor.width += FACTOR_BLOCK
    factor.inverse = <float*>reserve(&factor.memory, (factor.width + 1) * <size_t>factor.width * sizeof(float))
    if factor.inverse == NULL:
        return False
    factor.rows = factor.inverse + factor.width
    gather_upper(factor.rows, factor.width, gram, stride, active.index, active.count)
    if loops.factorize_upper(factor.rows, factor.width, factor.inverse, active.count, LEAST_PIVOT) == active.count:
        factor.size = active.count
    return factor.size > 0


cdef bint extend_factor(const real* gram, Py_ssize_t stride, Factor* factor, const Entries* active,
                        float* column) noexcept nogil:
    """Extend the factor to the next entry of the active set. False if that is too nearly dependent on the others."""
    cdef Py_ssize_t a, n = factor.size, width = factor.width
    cdef Py_ssize_t last_block = n // FACTOR_BLOCK * FACTOR_BLOCK
    cdef const real* row = gram + active.index[n] * stride
    for a in range(n):
        column[a] = row[active.index[a]] if active.value[a] != 0 else 0
    memset(column + n, 0, FACTOR_BLOCK * sizeof(float))
    loops.solve_forward(factor.rows, width, factor.inverse, n, column)
    cdef double pivot = 1 - dot(column, column, round_up(n, FACTOR_BLOCK))
    if not pivot > LEAST_PIVOT:
        return False
    if n == last_block:  # the new column opens a block, which the loops will read whole
        for a in range(n):
            memset(factor.rows + a * width + n, 0, FACTOR_BLOCK * sizeof(float))
    for a in range(n):
        factor.rows[a * width + n] = column[a]
    memset(factor.rows + n * width + last_block, 0, FACTOR_BLOCK * sizeof(float))
    factor.inverse[n] = 1 / sqrt(pivot)
    factor.size = n + 1
    return True


cdef bint update_factor(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, int spare,
                        Newton* newton) noexcept nogil:
    """Make the factor cover the whole active set, by extending it or afresh. False if neither works."""
    cdef int a, changes = active.count - factor.size
    for a in range(factor.size):
        changes += active.value[a] == 0
    if active.count <= factor.width and changes <= FEW_FACTOR_CHANGES + factor.size // POSITIONS_PER_FACTOR_CHANGE:
        while 0 < factor.size < active.count:
            if not extend_factor(gram, stride, factor, active, newton.step):
                break
    if factor.size == active.count:
        return True
    return refactorize(gram, stride, factor, active, spare)


cdef inline void remove_coefficient(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, int position,
                                    float* residual) noexcept nogil:
    """Set a coefficient to zero, and take it out of the factor. The others' residuals gain what it explained."""
    cdef const real* row = gram + active.index[position] * stride
    cdef double value = active.value[position]
    cdef int a
    active.value[position] = 0
    residual[position] = 0
    if fabs(value) > NEWCOMER:
        for a in range(active.count):
            if active.value[a] != 0:
                residual[a] += value * row[active.index[a]]
    loops.absorb_row(factor.rows, factor.width, factor.inverse, factor.size, position)


cdef bint take_newton_step(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, const real* penalty,
                           Newton* newton) noexcept nogil:
    """Close `newton.gap`, without the penalised coefficients whose signs that would change.

    False if the step is not finite, or all but so.
    """
    cdef int a, n = active.count
    cdef float* step = newton.step
    cdef double* beta = active.value
    cdef double largest_removed
    cdef bint crosses, has_removed = True
    for a in range(n):
        newton.residual[a] = newton.gap[active.index[a]] if beta[a] != 0 else 0
    while has_removed:
        memcpy(step, newton.residual, n * sizeof(float))
        memset(step + n, 0, FACTOR_BLOCK * sizeof(float))
        loops.solve_forward(factor.rows, factor.width, factor.inverse, n, step)
        loops.solve_backward(factor.rows, factor.width, factor.inverse, n, step)
        if not max_abs(step, n) < RUNAWAY_NEWTON_STEP:
            return False
        # Newcomers stand last, and may be why older coefficients cross. So once one goes, the older ones wait.
        has_removed = False
        largest_removed = INFINITY
        for a in range(n - 1, -1, -1):
            crosses = (beta[a] + step[a]) * beta[a] < 0
            if crosses and fabs(beta[a]) <= largest_removed and penalty[active.index[a]] > 0:
                if fabs(beta[a]) == NEWCOMER:
                    largest_removed = NEWCOMER
                remove_coefficient(gram, stride, factor, active, a, newton.residual)
                has_removed = True
    for a in range(n):
        beta[a] += step[a] if beta[a] != 0 else 0
    return True
