# One lasso or square-root lasso on a correlation matrix R: solve on an active set, check every other
# coordinate, and repeat. Neighbourhood selection, TIGER and sparse coding all come here.

cdef double LEAST_SPREAD = 1e-5  # a residual with a smaller norm has vanished

cdef double WATCHED = 0.1  # a gradient within this share of lambda of its penalty enters with the violators
cdef double KEPT = 0.15  # and a zero stays in the active set while it is this near

cdef struct RegressionScratch:
    ActiveLasso work
    Entries active
    Entries gradients  # of the coordinates that may violate
    char* is_active  # zero between uses
    double* fit  # R @ beta, or where R is only implied, the response's data minus their fit
    double* limits
    const double* zeros
    SparseSum strong_sum
    double* strong_share  # of 1 + |beta|, by variable: the part whose correlations with it are listed


cdef RegressionScratch** new_regression_scratch(Memory memory, const Covariance* r, Team team) except NULL:
    cdef RegressionScratch** scratch = <RegressionScratch**>memory.zeros(team.board.threads, sizeof(void*))
    cdef Py_ssize_t rank, p = r.p
    for rank in range(team.board.threads):
        scratch[rank] = <RegressionScratch*>memory.zeros(1, sizeof(RegressionScratch))
        scratch[rank][0] = RegressionScratch(
            new_active_lasso(memory, p, team.workers + rank),
            fixed_entries(memory, 3 * p + 32),  # a factor keeps the places of those that have left
            fixed_entries(memory, p), <char*>memory.zeros(p, 1), memory.doubles(max(p, r.n)), memory.doubles(p),
            memory.doubles(p), new_sum(memory, p), memory.doubles(p)
        )
    return scratch


cdef struct Regression:
    const Covariance* r
    int response  # a variable of R, or -1 if `target` is given
    const double* target  # correlations with the response; NULL if R is only implied
    const double* weights  # or NULL
    const int* candidates  # or NULL for all variables
    int candidate_count
    bint square_root, non_negative
    Entries* active
    Lasso* lasso
    RegressionScratch* scratch
    double tol
    # Results. With `covered` false, the strong pairs were too few to check every coordinate.
    double spread, residual
    bint covered, fit_known


cdef inline void start_regression(Regression* q, RegressionScratch* scratch) noexcept nogil:
    q.scratch, q.active, q.lasso = scratch, &scratch.active, &scratch.work.lasso
    q.active.count = 0


cdef inline double target_of(const Regression* q, int k) noexcept nogil:
    return q.target[k] if q.target != NULL else covariance_entry(q.r, q.response, k)


cdef inline double penalty_of(const Regression* q, int k, double lam) noexcept nogil:
    return lam if q.weights == NULL else weighted(lam, q.weights[k])


cdef double largest_penalty(const Regression* q, double lam) noexcept nogil:
    """What an error in the residual norm is multiplied by. A square-root lasso pays no penalty above 1."""
    cdef double largest = 0
    cdef int a
    for a in range(q.active.count):
        largest = max(largest, penalty_of(q, q.active.index[a], lam))
    return min(largest, 1.0)


cdef void set_penalties(const Regression* q, double lam) noexcept nogil:
    cdef double* high = <double*>q.lasso.high
    cdef int a
    for a in range(q.active.count):
        high[a] = penalty_of(q, q.active.index[a], lam)
        (<double*>q.lasso.low)[a] = -INFINITY if q.non_negative else -high[a]


cdef bint gather_active(const Regression* q) noexcept nogil:
    """Set up the lasso, but for its penalties. False if memory has run out."""
    cdef Entries* active = q.active
    cdef int a, b, m = active.count
    cdef double* gram = open_lasso(<double*>NULL, q.lasso, m)
    cdef Py_ssize_t width = q.lasso.width
    if gram == NULL:
        return False
    for a in range(m):
        set_coordinate(q.lasso, a, target_of(q, active.index[a]), 0.0, active.value[a])
    if q.r.matrix != NULL:
        gather_gram(gram, width, q.r.matrix, q.r.p, active.index, m)
        return True
    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = covariance_entry(q.r, active.index[a], active.index[b])
    return True


cdef inline double residual_variance(const Lasso* lasso) noexcept nogil:
    cdef double* beta = <double*>lasso.beta
    return 1 - dot(beta, lasso.target, lasso.size) - dot(beta, lasso.pull, lasso.size) + dot(beta, beta, lasso.size)


cdef Status solve_square_root(Regression* q, double lam, double tol) noexcept nogil:
    """Find the lasso whose penalty is lam times its own residual norm.

    The squared norm is piecewise linear in the squared penalty, so secant steps end exactly.
    """
    cdef double least = LEAST_SPREAD * LEAST_SPREAD, low = 0, high = INFINITY
    cdef double guess = max(q.spread * q.spread, least), last_guess = -1, gap, last_gap = 0, following
    cdef double variance, accuracy = 0.3 * tol, penalty = largest_penalty(q, lam)
    cdef int attempt
    for attempt in range(100):
        set_penalties(q, lam * sqrt(guess))
        if solve_lasso(<double*>NULL, q.lasso, accuracy * sqrt(guess), 1) not in (SOLVED, STALLED):
            return DIVERGED
        variance = residual_variance(q.lasso)
        gap, q.spread = variance - guess, sqrt(max(variance, least))
        if penalty * fabs(gap) <= tol * guess or (guess == least and gap < 0):
            return SOLVED if variance > least else VANISHED
        low, high = (guess, high) if gap > 0 else (low, guess)
        if high < low * (1 + 1e-9):  # inexact solves have spoilt the bracket
            low, high, accuracy = 0, INFINITY, max(accuracy / 10, 1e-14)
        following = variance if last_guess < 0 else guess - gap * (guess - last_guess) / (gap - last_gap)
        if not max(low, guess / 100) < following < high or attempt % 8 == 7:
            following = guess / 10 if low == 0 and gap < 0 else guess * 4 if high > 2 else sqrt(low * high)
        last_guess, last_gap, guess = guess, gap, min(max(following, least), 1.0)
    return STALLED


cdef void list_from_matrix(Regression* q, double level) noexcept nogil:
    """List the coordinates whose gradient exceeds `level`, with that gradient."""
    cdef RegressionScratch* scratch = q.scratch
    cdef Entries* listed = &scratch.gradients
    cdef Terms* terms = &scratch.work.terms
    cdef int a, k, p = q.r.p
    if not q.fit_known:
        combine(scratch.fit, q.r.matrix, p, terms.index, terms.weight, terms.count, p)
    if q.weights == NULL:
        listed.count = list_outside(listed.index, scratch.fit, q.target, scratch.zeros, level, p)
    else:
        for k in range(p):
            scratch.limits[k] = weighted(level, q.weights[k])
        listed.count = list_outside(listed.index, scratch.fit, q.target, scratch.limits, 0, p)
    for a in range(listed.count):
        listed.value[a] = q.target[listed.index[a]] - scratch.fit[listed.index[a]]
    q.fit_known = True


cdef void list_from_strong_pairs(Regression* q, double lam) noexcept nogil:
    """List the coordinates whose gradient may exceed lam, given that other pairs are below the floor."""
    cdef const Compressed* strong = &q.r.strong
    cdef Terms* terms = &q.scratch.work.terms
    cdef SparseSum partial = q.scratch.strong_sum
    cdef double* weight = <double*>terms.weight
    cdef double* known = q.scratch.strong_share
    cdef int* listed = q.scratch.gradients.index
    cdef double total = 1 + sum_abs(weight, terms.count), floor = q.r.floor, factor
    cdef int a, k, row, count = 0
    cdef int64_t at
    q.covered = (floor + q.r.slack) * total <= lam
    if not q.covered:
        floor = (1 - WATCHED) * lam / total
    for a in range(terms.count + 1):
        row, factor = (terms.index[a], -weight[a]) if a < terms.count else (q.response, 1.0)
        for at in range(strong.start[row], strong.start[row + 1]):
            k = strong.index[at]
            known[k] = fabs(factor) + (known[k] if partial.reason[k] != UNLISTED else 0)
            add_entry(&partial, k, factor * strong.value[at])
    for a in range(partial.count):
        k = listed[count] = partial.index[a]
        count += fabs(partial.value[k]) + floor * (total - known[k]) + q.r.slack * total > lam
    clear_sum(&partial)
    q.scratch.gradients.count = count


cdef void list_gradients(Regression* q, double lam) noexcept nogil:
    cdef Entries* listed = &q.scratch.gradients
    cdef Terms* terms = &q.scratch.work.terms
    cdef double* residual = q.scratch.fit
    cdef Py_ssize_t a, b, k, n = q.r.n
    if q.candidates != NULL:
        listed.count = q.candidate_count
        memcpy(listed.index, q.candidates, listed.count * sizeof(int))
    elif q.r.matrix != NULL:
        list_from_matrix(q, (1 - WATCHED) * lam)
        return
    else:
        list_from_strong_pairs(q, lam)
    if q.r.matrix == NULL:
        combine(residual, q.r.data, n, terms.index, terms.weight, terms.count, n)
        for a in range(n):
            residual[a] = q.r.data[q.response * n + a] - residual[a]
    for a in range(listed.count):
        k = listed.index[a]
        if q.r.matrix == NULL:
            listed.value[a] = dot(residual, q.r.data + k * n, n)
            continue
        listed.value[a] = q.target[k]
        for b in range(terms.count):
            listed.value[a] -= (<double*>terms.weight)[b] * q.r.matrix[terms.index[b] * q.r.p + k]


cdef double admit_worst(Regression* q, double lam, double tol) noexcept nogil:
    """Returns the largest violation off the active set. Above tol, the set grows by the nearest."""
    cdef Entries* active = q.active
    cdef Entries* listed = &q.scratch.gradients
    cdef Entries* violators = &q.scratch.work.violators
    cdef char* is_active = q.scratch.is_active
    cdef int a, k
    cdef double worst = 0, violation
    list_gradients(q, lam)
    for a in range(active.count):
        is_active[active.index[a]] = True
    violators.count = 0
    for a in range(listed.count):
        k = listed.index[a]
        if k != q.response and not is_active[k] and not (q.non_negative and listed.value[a] < 0):
            violation = fabs(listed.value[a]) - penalty_of(q, k, lam)
            worst = max(worst, violation)
            if violation > -WATCHED * lam:
                push(violators, k, violation)
    for a in range(active.count):
        is_active[active.index[a]] = False
    if worst > tol:
        admit_violators(active, violators, 6 + active.count // 4, q.lasso.worker)
    return worst


cdef double active_violation(const Lasso* lasso) noexcept nogil:
    cdef double* beta = <double*>lasso.beta
    cdef double* high = <double*>lasso.high
    cdef double worst = 0, gradient
    cdef int a
    for a in range(lasso.size):
        gradient = (<double*>lasso.pull)[a] - beta[a]
        if beta[a] != 0:
            worst = larger(worst, fabs(gradient - copysign(high[a], beta[a])))
        else:
            worst = max(worst, max(gradient - high[a], (<double*>lasso.low)[a] - gradient))
    return worst


cdef inline double accuracy_at(const Regression* q, double lam) noexcept nogil:
    """A small penalty decides the support only if the solution is accurate beside it."""
    return min(q.tol, max(1e-3 * lam, 1e-12))


cdef Status solve_regression(Regression* q, double lam, int max_rounds) noexcept nogil:
    cdef Status status
    cdef double inside, outside, size
    cdef int m
    cdef double tol = accuracy_at(q, lam)
    q.residual, q.covered = INFINITY, True
    if q.fit_known:
        admit_worst(q, lam * q.spread, tol * q.spread)
    for _ in range(max_rounds):
        m = q.active.count
        if not gather_active(q) or (m > 64 and cancelled(q.lasso.worker)):
            return CANCELLED
        if q.square_root:
            status = solve_square_root(q, lam, tol)
        else:
            set_penalties(q, lam)
            status = solve_lasso(<double*>NULL, q.lasso, 0.9 * tol, 0)
        if status == DIVERGED or status == CANCELLED:
            return status
        if q.square_root and status != VANISHED:
            set_penalties(q, lam * q.spread)
        inside = active_violation(q.lasso)
        store_solution(<double*>NULL, q.lasso, q.active, &q.scratch.work.terms, KEPT * lam * q.spread)
        q.fit_known = q.fit_known and m == 0
        outside = admit_worst(q, lam * q.spread, 0.9 * tol * q.spread)
        size = 1 + sum_abs(q.active.value, q.active.count)
        q.residual = (larger(inside, outside) + 4 * DBL_EPSILON * size) / q.spread
        if q.square_root:  # the residual variance is a difference of large terms
            q.residual += largest_penalty(q, lam) * DBL_EPSILON * (size / q.spread) ** 2
        if outside <= 0.9 * tol * q.spread:
            return status if status == VANISHED else SOLVED if q.residual <= q.tol else STALLED
    return SOLVED if q.residual <= q.tol else EXHAUSTED
