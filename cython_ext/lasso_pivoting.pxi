# An exact active-set method for the lasso of lasso.pxi. It keeps a Cholesky factor of the support's
# Gram matrix, so its cost does not depend on conditioning, and it copes with collinear columns.

cdef double DEPENDENT = 1e-13  # a smaller pivot means that the column adds no rank
cdef double INDEFINITE = -1e-7

cdef struct Pivoting:
    const double* gram
    double* factor  # lower triangle, one row for each entry of worker.support
    Py_ssize_t width
    int rank, size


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


cdef void drop_from_support(Pivoting* state, Worker* worker, int position) noexcept nogil:
    """Delete a row of the factor, and restore its shape by Givens rotations."""
    cdef int a, b
    cdef double length, cosine, sine, x
    cdef double* row
    worker.beta[worker.support[position]] = 0
    state.rank -= 1
    for a in range(position, state.rank):
        worker.support[a] = worker.support[a + 1]
        row = state.factor + a * state.width
        memcpy(row, row + state.width, (a + 2) * sizeof(double))
    for a in range(position, state.rank):
        row = state.factor + a * state.width + a
        length = sqrt(row[0] * row[0] + row[1] * row[1])
        cosine, sine = row[0] / length, row[1] / length
        for b in range(a, state.rank):
            x = row[0]
            row[0], row[1] = cosine * x + sine * row[1], cosine * row[1] - sine * x
            row += state.width


cdef inline double downhill(Worker* worker, int k) noexcept nogil:
    """Minus the objective's derivative in a coordinate of the support."""
    return worker.pull[k] - worker.beta[k] - (worker.high[k] if worker.sign[k] > 0 else worker.low[k])


cdef int advance_to_crossing(Worker* worker, int count, double step) noexcept nogil:
    """Move along worker.direction by `step`, or until a sign would change; returns that position or -1."""
    cdef int a, k, first = -1
    for a in range(count):
        k = worker.support[a]
        if worker.direction[a] * worker.sign[k] < 0 and worker.low[k] < worker.high[k]:
            if fabs(worker.beta[k]) < step * fabs(worker.direction[a]):
                step, first = fabs(worker.beta[k] / worker.direction[a]), a
    if step < INFINITY:
        for a in range(count):
            worker.beta[worker.support[a]] += step * worker.direction[a]
    return first


cdef Status add_to_support(Pivoting* state, Worker* worker, int k) noexcept nogil:
    """Extend the factor. A dependent column gives a flat direction, which ends where a coefficient does."""
    cdef int a, rank, first
    cdef double pivot, slope, way
    cdef double* row
    while True:  # each round drops a coordinate
        rank = state.rank
        row = state.factor + rank * state.width
        worker.support[rank] = k
        for a in range(rank):
            row[a] = state.gram[k * state.width + worker.support[a]]
        solve_lower(state.factor, state.width, rank, row)
        pivot = 1 - dot(row, row, rank)
        if pivot > DEPENDENT:
            row[rank] = sqrt(pivot)
            state.rank += 1
            return SOLVED
        solve_upper(state.factor, state.width, rank, row)
        if not pivot > INDEFINITE * (1 + dot(row, row, rank)):
            return DIVERGED
        row[rank], slope = -1, 0
        for a in range(rank + 1):
            slope += row[a] * downhill(worker, worker.support[a])
        # On level ground, go the way that removes the newcomer.
        way = copysign(1, slope) if fabs(slope) > 1e-12 * sum_abs(row, rank + 1) else worker.sign[k]
        for a in range(rank + 1):
            worker.direction[a] = way * row[a]
        first = advance_to_crossing(worker, rank + 1, INFINITY)
        if first < 0 and way != worker.sign[k]:
            return DIVERGED
        if first < 0:  # an unpenalised newcomer: the support absorbs it
            advance_to_crossing(worker, rank + 1, fabs(worker.beta[k]))
        if first < 0 or first == rank:
            worker.beta[k] = 0
            return SOLVED
        drop_from_support(state, worker, first)
        refresh_pull(state.gram, worker, state.size)


cdef Status pivot_lasso(const double* gram, Worker* worker, int m, double tol) noexcept nogil:
    cdef Pivoting state = Pivoting(gram, NULL, lasso_width(<double*>gram, m), 0, m)
    cdef int a, k, first, entering, previous = -1
    cdef double worst, violation
    state.factor = <double*>reserve(&worker.factor, (m + 1) * state.width * sizeof(double))
    if state.factor == NULL:
        return out_of_memory(worker)
    for k in range(m):
        if worker.beta[k] != 0:
            worker.sign[k], a = copysign(1, worker.beta[k]), state.rank
            if add_to_support(&state, worker, k) != SOLVED:
                return DIVERGED
            if state.rank <= a:
                refresh_pull(gram, worker, m)
            if k % 64 == 63 and cancelled(worker):
                return CANCELLED
    for _ in range(100 + 20 * m):
        if m > 64 and cancelled(worker):
            return CANCELLED
        refresh_pull(gram, worker, m)
        for a in range(state.rank):
            worker.direction[a] = downhill(worker, worker.support[a])
        solve_lower(state.factor, state.width, state.rank, worker.direction)
        solve_upper(state.factor, state.width, state.rank, worker.direction)
        first = advance_to_crossing(worker, state.rank, 1)
        if first >= 0:
            drop_from_support(&state, worker, first)
            continue
        refresh_pull(gram, worker, m)
        worst, entering = tol, -1
        for a in range(state.rank):
            worker.mark[worker.support[a]] ^= 2
        for k in range(m):
            violation = max(worker.pull[k] - worker.high[k], worker.low[k] - worker.pull[k])
            if violation > worst and not worker.mark[k] & 2:
                worst, entering = violation, k
        for a in range(state.rank):
            worker.mark[worker.support[a]] ^= 2
        if entering < 0:
            return SOLVED
        if entering == previous:  # rounding alone keeps it out
            return STALLED
        previous, worker.sign[entering] = entering, copysign(1, worker.pull[entering])
        if add_to_support(&state, worker, entering) != SOLVED:
            return DIVERGED
    refresh_pull(gram, worker, m)
    return STALLED
