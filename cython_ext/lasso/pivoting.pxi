# An exact active-set method for the lasso of descent.pxi. It keeps a Cholesky factor of the support's
# Gram matrix, so its cost does not depend on conditioning, and it copes with collinear columns.

cdef double DEPENDENT = 1e-13  # a smaller pivot means that the column adds no rank
cdef double INDEFINITE = -1e-7  # a pivot below this is no rounding error


cdef Pivoting new_pivoting(Memory memory, Py_ssize_t most) except *:
    return Pivoting(0, memory.ints(most + 1), <char*>memory.zeros(most, 1), memory.doubles(most),
                    memory.doubles(most + 1), NULL, memory.buffer())


cdef inline void solve_lower(const double* factor, Py_ssize_t width, int rank, double* x) noexcept nogil:
    cdef int a
    for a in range(rank):
        x[a] = (x[a] - dot(factor + a * width, x, a)) / factor[a * width + a]


cdef inline void solve_upper(const double* factor, Py_ssize_t width, int rank, double* x) noexcept nogil:
    cdef int a, b
    cdef double value
    for a in range(rank - 1, -1, -1):
        value = x[a] / factor[a * width + a]
        x[a] = value
        for b in range(a):
            x[b] -= value * factor[a * width + b]


cdef void drop_from_support(Lasso* lasso, int position) noexcept nogil:
    """Delete a row of the factor, and restore its shape by Givens rotations."""
    cdef Pivoting* state = &lasso.pivoting
    cdef int a, b
    cdef double length, cosine, sine, x
    cdef double* row
    (<double*>lasso.beta)[state.support[position]] = 0
    state.rank -= 1
    for a in range(position, state.rank):
        state.support[a] = state.support[a + 1]
        row = state.factor + a * lasso.width
        memcpy(row, row + lasso.width, (a + 2) * sizeof(double))
    for a in range(position, state.rank):
        row = state.factor + a * lasso.width + a
        length = sqrt(row[0] * row[0] + row[1] * row[1])
        cosine, sine = row[0] / length, row[1] / length
        for b in range(a, state.rank):
            x = row[0]
            row[0], row[1] = cosine * x + sine * row[1], cosine * row[1] - sine * x
            row += lasso.width


cdef inline double downhill(Lasso* lasso, int k) noexcept nogil:
    """Minus the objective's derivative in a coordinate of the support."""
    cdef double* penalty = <double*>(lasso.high if lasso.pivoting.sign[k] > 0 else lasso.low)
    return (<double*>lasso.pull)[k] - (<double*>lasso.beta)[k] - penalty[k]


cdef int advance_to_crossing(Lasso* lasso, int count, double step) noexcept nogil:
    """Move along state.direction by `step`, or until a sign would change; returns that position or -1."""
    cdef Pivoting* state = &lasso.pivoting
    cdef double* beta = <double*>lasso.beta
    cdef int a, k, first = -1
    for a in range(count):
        k = state.support[a]
        if state.direction[a] * state.sign[k] < 0 and (<double*>lasso.low)[k] < (<double*>lasso.high)[k]:
            if fabs(beta[k]) < step * fabs(state.direction[a]):
                step, first = fabs(beta[k] / state.direction[a]), a
    if step < INFINITY:
        for a in range(count):
            beta[state.support[a]] += step * state.direction[a]
    return first


cdef Status add_to_support(Lasso* lasso, int k) noexcept nogil:
    """Extend the factor. A dependent column gives a flat direction, which ends where a coefficient does."""
    cdef Pivoting* state = &lasso.pivoting
    cdef double* beta = <double*>lasso.beta
    cdef int a, rank, first
    cdef double pivot, slope, way
    cdef double* row
    while True:  # each round drops a coordinate
        rank = state.rank
        row = state.factor + rank * lasso.width
        state.support[rank] = k
        for a in range(rank):
            row[a] = (<double*>lasso.gram)[k * lasso.width + state.support[a]]
        solve_lower(state.factor, lasso.width, rank, row)
        pivot = 1 - dot(row, row, rank)
        if pivot > DEPENDENT:
            row[rank] = sqrt(pivot)
            state.rank += 1
            return SOLVED
        solve_upper(state.factor, lasso.width, rank, row)
        if not pivot > INDEFINITE * (1 + dot(row, row, rank)):
            return DIVERGED
        row[rank], slope = -1, 0
        for a in range(rank + 1):
            slope += row[a] * downhill(lasso, state.support[a])
        # On level ground, go the way that removes the newcomer.
        way = copysign(1, slope) if fabs(slope) > 1e-12 * sum_abs(row, rank + 1) else state.sign[k]
        for a in range(rank + 1):
            state.direction[a] = way * row[a]
        first = advance_to_crossing(lasso, rank + 1, INFINITY)
        if first < 0 and way != state.sign[k]:
            return DIVERGED
        if first < 0:  # an unpenalised newcomer: the support absorbs it
            advance_to_crossing(lasso, rank + 1, fabs(beta[k]))
        if first < 0 or first == rank:
            beta[k] = 0
            return SOLVED
        drop_from_support(lasso, first)
        refresh_pull(<double*>NULL, lasso)


cdef Status pivot_lasso(Lasso* lasso, double tol) noexcept nogil:
    cdef Pivoting* state = &lasso.pivoting
    cdef double* beta = <double*>lasso.beta
    cdef double* pull = <double*>lasso.pull
    cdef int m = lasso.size, a, k, first, entering, previous = -1
    cdef double worst, violation
    state.rank, state.factor = 0, <double*>reserve(state.factor_memory, (m + 1) * lasso.width * sizeof(double))
    if state.factor == NULL:
        return out_of_memory(lasso.worker)
    for k in range(m):
        if beta[k] != 0:
            state.sign[k], a = copysign(1, beta[k]), state.rank
            if add_to_support(lasso, k) != SOLVED:
                return DIVERGED
            if state.rank <= a:
                refresh_pull(<double*>NULL, lasso)
            if k % 64 == 63 and cancelled(lasso.worker):
                return CANCELLED
    for _ in range(100 + 20 * m):
        if m > 64 and cancelled(lasso.worker):
            return CANCELLED
        refresh_pull(<double*>NULL, lasso)
        for a in range(state.rank):
            state.direction[a] = downhill(lasso, state.support[a])
        solve_lower(state.factor, lasso.width, state.rank, state.direction)
        solve_upper(state.factor, lasso.width, state.rank, state.direction)
        first = advance_to_crossing(lasso, state.rank, 1)
        if first >= 0:
            drop_from_support(lasso, first)
            continue
        refresh_pull(<double*>NULL, lasso)
        worst, entering = tol, -1
        memset(state.in_support, 0, m)
        for a in range(state.rank):
            state.in_support[state.support[a]] = True
        for k in range(m):
            violation = max(pull[k] - (<double*>lasso.high)[k], (<double*>lasso.low)[k] - pull[k])
            if violation > worst and not state.in_support[k]:
                worst, entering = violation, k
        if entering < 0:
            return SOLVED
        if entering == previous:  # rounding alone keeps it out
            return STALLED
        previous, state.sign[entering] = entering, copysign(1, pull[entering])
        if add_to_support(lasso, entering) != SOLVED:
            return DIVERGED
    refresh_pull(<double*>NULL, lasso)
    return STALLED
