# Newton steps for the lasso of descent.pxi, with the signs held. The Cholesky factor is in single precision and may
# be that of an earlier Gram matrix: the caller measures what each step leaves, so that only its speed depends on it.

# The factor of a list of coefficients, position by position. One that has left stays there as a zero.
cdef struct Factor:
    Buffer memory
    float* rows
    float* inverse  # of the diagonal
    int size, width  # a size of 0 means that there is none
    int passes  # that coordinate descent last took instead

# One thread's scratch.
cdef struct Newton:
    double* gap  # by variable: minus the objective's derivative
    float* residual  # by position
    float* step

cdef int MOST_NEWTON_ROUNDS = 12  # signs may cycle
cdef float LEAST_PIVOT = 2e-6  # a smaller one is mostly rounding
cdef double NEWCOMER = 1e-30  # the size of a coefficient that only holds a sign


cdef Newton new_newton(Memory memory, Py_ssize_t size) except *:
    """Positions may outnumber the variables: one that has left can come again."""
    return Newton(memory.doubles(size), <float*>memory.doubles(size + 32), <float*>memory.doubles(size + 32))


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
    free(factor.memory.memory)
    factor.memory, factor.size, factor.width = Buffer(NULL, 0), 0, 0


cdef inline void drop_zeros(Entries* active) noexcept nogil:
    cdef Py_ssize_t a, kept = 0
    for a in range(active.count):
        active.index[kept], active.value[kept] = active.index[a], active.value[a]
        kept += active.value[a] != 0
    active.count = kept


cdef bint refactorize(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, int spare) noexcept nogil:
    """With room for `spare` more. False if the columns are too nearly dependent, or memory has run out."""
    drop_zeros(active)
    factor.size, factor.width = 0, round_up(active.count + spare, 16)
    factor.width += 16 * (factor.width % 256 == 0)  # a column would fall into few cache sets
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
    """Take in the next of the coefficients."""
    cdef Py_ssize_t a, n = factor.size, width = factor.width
    cdef const real* row = gram + active.index[n] * stride
    for a in range(n):
        column[a] = row[active.index[a]] if active.value[a] != 0 else 0
    memset(column + n, 0, 16 * sizeof(float))
    loops.solve_forward(factor.rows, width, factor.inverse, n, column)
    cdef double pivot = 1 - dot(column, column, round_up(n, 16))
    if not pivot > LEAST_PIVOT:
        return False
    for a in range(n if n % 16 == 0 else 0):
        memset(factor.rows + a * width + n, 0, 16 * sizeof(float))
    for a in range(n):
        factor.rows[a * width + n] = column[a]
    memset(factor.rows + n * width + n // 16 * 16, 0, 16 * sizeof(float))
    factor.inverse[n], factor.size = 1 / sqrt(pivot), n + 1
    return True


cdef bint update_factor(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, int spare,
                        Newton* newton) noexcept nogil:
    """Cover the coefficients that were added, or start afresh where that is quicker."""
    cdef int a, zeros = 0
    for a in range(factor.size):
        zeros += active.value[a] == 0
    if active.count <= factor.width and active.count - factor.size + zeros <= 4 + factor.size // 4:
        while 0 < factor.size < active.count and extend_factor(gram, stride, factor, active, newton.step):
            pass
    return factor.size == active.count or refactorize(gram, stride, factor, active, spare)


cdef inline void remove_coefficient(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, int position,
                                    float* residual) noexcept nogil:
    cdef const real* row = gram + active.index[position] * stride
    cdef double value = active.value[position]
    cdef int a
    active.value[position], residual[position] = 0, 0
    for a in range(active.count if fabs(value) > NEWCOMER else 0):
        if active.value[a] != 0:
            residual[a] += value * row[active.index[a]]
    loops.absorb_row(factor.rows, factor.width, factor.inverse, factor.size, position)


cdef bint take_newton_step(const real* gram, Py_ssize_t stride, Factor* factor, Entries* active, const real* penalty,
                           Newton* newton) noexcept nogil:
    """Close `newton.gap`, without the coefficients whose signs that would change. False if it is not finite."""
    cdef int a, n = active.count, removed = 1
    cdef float* step = newton.step
    cdef double* beta = active.value
    cdef double largest
    for a in range(n):
        newton.residual[a] = newton.gap[active.index[a]] if beta[a] != 0 else 0
    while removed:
        memcpy(step, newton.residual, n * sizeof(float))
        memset(step + n, 0, 16 * sizeof(float))
        loops.solve_forward(factor.rows, factor.width, factor.inverse, n, step)
        loops.solve_backward(factor.rows, factor.width, factor.inverse, n, step)
        if not max_abs(step, n) < 1e10:
            return False
        removed, largest = 0, INFINITY
        for a in range(n - 1, -1, -1):  # newcomers go first: they may be why older ones cross
            if (beta[a] + step[a]) * beta[a] < 0 and fabs(beta[a]) <= largest and penalty[active.index[a]] > 0:
                if fabs(beta[a]) == NEWCOMER:
                    largest = NEWCOMER
                remove_coefficient(gram, stride, factor, active, a, newton.residual)
                removed += 1
    for a in range(n):
        beta[a] += step[a] if beta[a] != 0 else 0
    return True
