# An exact active-set method for the lasso of descent.pxi, in double precision. Its cost does not depend on
# conditioning, and it copes with collinear columns.
#
# 1. Take the non-zero coordinates as the support, and factorise their Gram matrix.
# 2. Move towards the minimum on the support with its signs held. If a coordinate reaches zero on the way, drop it and
#    repeat.
# 3. At that minimum, add the coordinate that violates its condition most, and go back to 2. If none does, stop.
#
# Between steps, beta is zero off the support, the support's columns are independent, and `factor` is the Cholesky
# factor of their Gram matrix. No step raises the objective beyond rounding.

cdef double DEPENDENT = 1e-13  # a smaller pivot means that the column adds no rank
cdef double INDEFINITE = -1e-7  # a pivot below this is no rounding error
cdef double LEVEL_SLOPE = 1e-12  # over a direction's 1-norm; a smaller slope along it is taken for rounding

cdef enum:
    # A limit on steps 2 and 3, in case rounding makes them cycle.
    SPARE_PIVOTS = 100
    PIVOTS_PER_COORDINATE = 20
    PIVOTING_POLL_SIZE = 64  # coordinates; less work than on so many is too short to pause for Ctrl-C


cdef Pivoting new_pivoting(Memory memory, Py_ssize_t most) except *:
    """Room to pivot on up to `most` coordinates. The factor is allocated when it is needed."""
    return Pivoting(
        rank=0, support=memory.ints(most + 1), in_support=<char*>memory.zeros(most, 1), sign=memory.doubles(most),
        direction=memory.doubles(most + 1), factor=NULL, factor_memory=memory.buffer())


cdef inline void solve_lower(const double* factor, Py_ssize_t width, int rank, double* x) noexcept nogil:
    """Overwrite x by inv(L) @ x, for the lower triangle L in `factor`."""
    cdef int a
    for a in range(rank):
        x[a] = (x[a] - dot(factor + a * width, x, a)) / factor[a * width + a]


cdef inline void solve_upper(const double* factor, Py_ssize_t width, int rank, double* x) noexcept nogil:
    """Overwrite x by inv(L') @ x, for the lower triangle L in `factor`."""
    cdef int a, b
    cdef double value
    for a in range(rank - 1, -1, -1):
        value = x[a] / factor[a * width + a]
        x[a] = value
        for b in range(a):
            x[b] -= value * factor[a * width + b]


cdef void drop_from_support(Lasso* lasso, int position) noexcept nogil:
    """Set the coordinate at this position of the support to zero, and delete its row of the factor."""
    cdef Pivoting* state = &lasso.pivoting
    cdef int a, b
    cdef double length, cosine, sine, left, right
    cdef double* row
    (<double*>lasso.beta)[state.support[position]] = 0
    state.rank -= 1
    for a in range(position, state.rank):
        state.support[a] = state.support[a + 1]
        row = state.factor + a * lasso.width
        memcpy(row, row + lasso.width, (a + 2) * sizeof(double))
    # Each row that moved up has an entry above the diagonal, which a Givens rotation removes.
    for a in range(position, state.rank):
        row = state.factor + a * lasso.width + a
        length = sqrt(row[0] * row[0] + row[1] * row[1])
        cosine = row[0] / length
        sine = row[1] / length
        for b in range(a, state.rank):
            left = row[0]
            right = row[1]
            row[0] = cosine * left + sine * right
            row[1] = cosine * right - sine * left
            row += lasso.width


cdef inline double downhill(Lasso* lasso, int k) noexcept nogil:
    """Minus the objective's derivative in a coordinate of the support."""
    cdef double* penalty = <double*>lasso.low
    if lasso.pivoting.sign[k] > 0:
        penalty = <double*>lasso.high
    return (<double*>lasso.pull)[k] - (<double*>lasso.beta)[k] - penalty[k]


cdef int advance_to_crossing(Lasso* lasso, int count, double step) noexcept nogil:
    """Move the first `count` of the support along `direction`: by `step`, or until a penalised one reaches zero.

    Returns that one's position, or -1 if there is none. An infinite step that nothing stops is not taken.
    """
    cdef Pivoting* state = &lasso.pivoting
    cdef double* beta = <double*>lasso.beta
    cdef int a, k, crossing = -1
    cdef bint is_penalized
    for a in range(count):
        k = state.support[a]
        if state.direction[a] * state.sign[k] < 0:
            is_penalized = (<double*>lasso.low)[k] < (<double*>lasso.high)[k]
            if is_penalized and fabs(beta[k]) < step * fabs(state.direction[a]):
                step = fabs(beta[k] / state.direction[a])
                crossing = a
    if step < INFINITY:
        for a in range(count):
            beta[state.support[a]] += step * state.direction[a]
    return crossing


cdef Status add_to_support(Lasso* lasso, int k) noexcept nogil:
    """Add coordinate k, whose sign is set, to the support and the factor.

    If its column depends on the support's, there is a direction along which the fit stays the same. Beta then moves
    that way until k or another coordinate is zero, and that one is left out. DIVERGED if the lasso is unbounded.
    """
    cdef Pivoting* state = &lasso.pivoting
    cdef double* beta = <double*>lasso.beta
    cdef int a, rank, crossing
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

        # Write column k in terms of the support's. With -1 for k itself, that is the flat direction.
        solve_upper(state.factor, lasso.width, rank, row)
        if not pivot > INDEFINITE * (1 + dot(row, row, rank)):
            return DIVERGED
        row[rank] = -1
        slope = 0
        for a in range(rank + 1):
            slope += row[a] * downhill(lasso, state.support[a])
        if fabs(slope) > LEVEL_SLOPE * sum_abs(row, rank + 1):
            way = copysign(1, slope)
        else:  # on level ground, go the way that removes the newcomer
            way = state.sign[k]
        for a in range(rank + 1):
            state.direction[a] = way * row[a]

        crossing = advance_to_crossing(lasso, rank + 1, INFINITY)
        if crossing < 0:
            if way != state.sign[k]:  # downhill for ever
                return DIVERGED
            advance_to_crossing(lasso, rank + 1, fabs(beta[k]))  # an unpenalised newcomer: the support absorbs it
        if crossing < 0 or crossing == rank:
            beta[k] = 0
            return SOLVED
        drop_from_support(lasso, crossing)
        refresh_pull(<double*>NULL, lasso)


cdef Status factorize_support(Lasso* lasso) noexcept nogil:
    """Step 1: make the non-zero coordinates the support, but for those that depend on others."""
    cdef Pivoting* state = &lasso.pivoting
    cdef double* beta = <double*>lasso.beta
    cdef int k, rank_before
    state.rank = 0
    state.factor = <double*>reserve(state.factor_memory, (lasso.size + 1) * lasso.width * sizeof(double))
    if state.factor == NULL:
        return out_of_memory(lasso.worker)
    for k in range(lasso.size):
        if beta[k] == 0:
            continue
        state.sign[k] = copysign(1, beta[k])
        rank_before = state.rank
        if add_to_support(lasso, k) != SOLVED:
            return DIVERGED
        if state.rank <= rank_before:  # the column was dependent, so beta has moved
            refresh_pull(<double*>NULL, lasso)
        if (k + 1) % PIVOTING_POLL_SIZE == 0 and cancelled(lasso.worker):
            return CANCELLED
    return SOLVED


cdef int worst_outside_support(Lasso* lasso, double tol) noexcept nogil:
    """The coordinate off the support that violates its condition most, or -1 if none does by more than `tol`."""
    cdef Pivoting* state = &lasso.pivoting
    cdef double* pull = <double*>lasso.pull
    cdef double violation, worst = tol
    cdef int a, k, chosen = -1
    memset(state.in_support, 0, lasso.size)
    for a in range(state.rank):
        state.in_support[state.support[a]] = True
    for k in range(lasso.size):
        violation = max(pull[k] - (<double*>lasso.high)[k], (<double*>lasso.low)[k] - pull[k])
        if violation > worst and not state.in_support[k]:
            worst = violation
            chosen = k
    return chosen


cdef Status pivot_lasso(Lasso* lasso, double tol) noexcept nogil:
    """Solve the lasso from its present beta, whose pull must be up to date."""
    cdef Pivoting* state = &lasso.pivoting
    cdef int a, crossing, entering, last_entered = -1
    cdef Status status = factorize_support(lasso)
    if status != SOLVED:
        return status
    for _ in range(SPARE_PIVOTS + PIVOTS_PER_COORDINATE * lasso.size):
        if lasso.size > PIVOTING_POLL_SIZE and cancelled(lasso.worker):
            return CANCELLED

        # Step 2: Newton's step on the support.
        refresh_pull(<double*>NULL, lasso)
        for a in range(state.rank):
            state.direction[a] = downhill(lasso, state.support[a])
        solve_lower(state.factor, lasso.width, state.rank, state.direction)
        solve_upper(state.factor, lasso.width, state.rank, state.direction)
        crossing = advance_to_crossing(lasso, state.rank, 1)
        if crossing >= 0:
            drop_from_support(lasso, crossing)
            continue

        # Step 3.
        refresh_pull(<double*>NULL, lasso)
        entering = worst_outside_support(lasso, tol)
        if entering < 0:
            return SOLVED
        if entering == last_entered:  # rounding alone keeps it out
            return STALLED
        last_entered = entering
        state.sign[entering] = copysign(1, (<double*>lasso.pull)[entering])
        if add_to_support(lasso, entering) != SOLVED:
            return DIVERGED
    refresh_pull(<double*>NULL, lasso)
    return STALLED
