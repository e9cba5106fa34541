# One lasso or square-root lasso on a correlation matrix R: solve on an active set, check every other
# coordinate, and repeat. Neighbourhood selection, TIGER and sparse coding all come here.

cdef double LEAST_SPREAD = 1e-5  # a residual with a smaller norm has vanished

cdef struct Regression:
    const Covariance* r
    int response  # a variable of R, or -1 if `target` is given
    const double* target  # correlations with the response; NULL if R is only implied
    const double* weights  # or NULL
    const int* candidates  # or NULL for all variables
    int candidate_count
    bint square_root, non_negative
    Entries* active
    double tol
    # Results. With `covered` false, the strong pairs were too few to check every coordinate.
    double spread, residual
    bint covered, fit_known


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


cdef void set_penalties(const Regression* q, double lam, Worker* worker) noexcept nogil:
    cdef int a
    for a in range(q.active.count):
        worker.high[a] = penalty_of(q, q.active.index[a], lam)
        worker.low[a] = -INFINITY if q.non_negative else -worker.high[a]


cdef double* gather_active(const Regression* q, Worker* worker) noexcept nogil:
    cdef Entries* active = q.active
    cdef int a, b, m = active.count
    cdef Py_ssize_t width = lasso_width(<double*>NULL, m)
    cdef double* gram = open_lasso(<double*>NULL, worker, m)
    if gram == NULL:
        return NULL
    for a in range(m):
        worker.target[a], worker.beta[a] = target_of(q, active.index[a]), active.value[a]
    if q.r.matrix != NULL:
        gather_gram(gram, width, q.r.matrix, q.r.p, active.index, m)
        return gram
    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = covariance_entry(q.r, active.index[a], active.index[b])
    return gram


cdef inline double residual_variance(Worker* worker, int m) noexcept nogil:
    return (1 - dot(worker.target, worker.beta, m) - dot(worker.pull, worker.beta, m)
            + dot(worker.beta, worker.beta, m))


cdef Status solve_square_root(Regression* q, const double* gram, double lam, double tol,
                              Worker* worker) noexcept nogil:
    """Find the lasso whose penalty is lam times its own residual norm.

    The squared norm is piecewise linear in the squared penalty, so secant steps end exactly.
    """
    cdef double least = LEAST_SPREAD * LEAST_SPREAD, low = 0, high = INFINITY
    cdef double guess = max(q.spread * q.spread, least), last_guess = -1, gap, last_gap = 0, following
    cdef double variance, accuracy = 0.3 * tol, penalty = largest_penalty(q, lam)
    cdef int attempt, m = q.active.count
    for attempt in range(100):
        set_penalties(q, lam * sqrt(guess), worker)
        if solve_lasso(gram, worker, m, accuracy * sqrt(guess), 1) not in (SOLVED, STALLED):
            return DIVERGED
        variance = residual_variance(worker, m)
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


cdef void form_residual(const Regression* q, int nonzero, Worker* worker) noexcept nogil:
    """worker.row = the response's data minus its fit."""
    cdef Py_ssize_t i, n = q.r.n
    combine(worker.row, q.r.data, n, worker.picked, worker.weight, nonzero, n)
    for i in range(n):
        worker.row[i] = q.r.data[q.response * n + i] - worker.row[i]


cdef int list_from_matrix(Regression* q, double level, int nonzero, Worker* worker) noexcept nogil:
    """List in worker.outside the coordinates whose gradient exceeds `level`, with it in worker.direction."""
    cdef int a, k, count, p = q.r.p
    cdef double* bound = worker.dense
    if not q.fit_known:
        combine(worker.row, q.r.matrix, p, worker.picked, worker.weight, nonzero, p)
    if q.weights != NULL:
        bound = worker.spare_row
        for k in range(p):
            bound[k] = weighted(level, q.weights[k])
    count = list_outside(worker.outside, worker.row, q.target, bound, level if q.weights == NULL else 0, p)
    for a in range(count):
        worker.direction[a] = q.target[worker.outside[a]] - worker.row[worker.outside[a]]
    q.fit_known = True
    return count


cdef int list_from_strong_pairs(Regression* q, double lam, int nonzero, Worker* worker) noexcept nogil:
    """List the coordinates whose gradient may exceed lam, given that other pairs are below the floor."""
    cdef const Compressed* strong = &q.r.strong
    cdef double total = 1 + sum_abs(worker.weight, nonzero), floor = q.r.floor, factor
    cdef double* known = worker.spare_row
    cdef int a, k, row, touched = 0, count = 0
    cdef int64_t at
    q.covered = (floor + q.r.slack) * total <= lam
    if not q.covered:
        floor = 0.9 * lam / total
    for a in range(nonzero + 1):
        row, factor = (worker.picked[a], -worker.weight[a]) if a < nonzero else (q.response, 1.0)
        for at in range(strong.start[row], strong.start[row + 1]):
            k = strong.index[at]
            known[k] = fabs(factor) + (known[k] if worker.mark[k] else 0)
            touched = add_entry(worker, touched, k, factor * strong.value[at])
    for a in range(touched):
        k = worker.outside[count] = worker.touched[a]
        count += fabs(worker.dense[k]) + floor * (total - known[k]) + q.r.slack * total > lam
    clear_sum(worker, touched)
    return count


cdef int list_gradients(Regression* q, double lam, int nonzero, Worker* worker) noexcept nogil:
    cdef int a, b, k, count = q.candidate_count
    if q.candidates != NULL:
        memcpy(worker.outside, q.candidates, count * sizeof(int))
    elif q.r.matrix != NULL:
        return list_from_matrix(q, 0.9 * lam, nonzero, worker)
    else:
        count = list_from_strong_pairs(q, lam, nonzero, worker)
    if q.r.matrix == NULL:
        form_residual(q, nonzero, worker)
    for a in range(count):
        k = worker.outside[a]
        if q.r.matrix == NULL:
            worker.direction[a] = dot(worker.row, q.r.data + k * q.r.n, q.r.n)
            continue
        worker.direction[a] = q.target[k]
        for b in range(nonzero):
            worker.direction[a] -= worker.weight[b] * q.r.matrix[worker.picked[b] * q.r.p + k]
    return count


cdef double admit_worst(Regression* q, double lam, double tol, Worker* worker) noexcept nogil:
    """Returns the largest violation off the active set. Above tol, the set grows by the nearest."""
    cdef Entries* active = q.active
    cdef int a, k, nonzero = 0, kept = 0, count
    cdef double worst = 0, gradient
    for a in range(active.count):
        worker.picked[nonzero], worker.weight[nonzero] = active.index[a], active.value[a]
        nonzero += active.value[a] != 0
    count = list_gradients(q, lam, nonzero, worker)
    for a in range(active.count):
        worker.mark[active.index[a]] = 1
    for a in range(count):
        k, gradient = worker.outside[a], worker.direction[a]
        if k != q.response and not worker.mark[k] and not (q.non_negative and gradient < 0):
            worker.outside[kept], worker.weight[kept] = k, fabs(gradient) - penalty_of(q, k, lam)
            worst = max(worst, worker.weight[kept])
            kept += worker.weight[kept] > -0.1 * lam
    for a in range(active.count):
        worker.mark[active.index[a]] = 0
    if worst > tol:
        admit_violators(active, worker, kept, 6 + active.count // 4)
    return worst


cdef double active_violation(int m, Worker* worker) noexcept nogil:
    cdef double worst = 0, gradient
    cdef int a
    for a in range(m):
        gradient = worker.pull[a] - worker.beta[a]
        if worker.beta[a] != 0:
            worst = larger(worst, fabs(gradient - copysign(worker.high[a], worker.beta[a])))
        else:
            worst = max(worst, max(gradient - worker.high[a], worker.low[a] - gradient))
    return worst


cdef Status solve_regression(Regression* q, double lam, int max_rounds, Worker* worker) noexcept nogil:
    cdef Status status
    cdef double* gram
    cdef double inside, outside, size
    cdef int m
    # A small penalty decides the support only if the solution is accurate beside it.
    cdef double tol = min(q.tol, max(1e-3 * lam, 1e-12))
    q.residual, q.covered = INFINITY, True
    if q.fit_known:
        admit_worst(q, lam * q.spread, tol * q.spread, worker)
    for _ in range(max_rounds):
        gram, m = gather_active(q, worker), q.active.count
        if gram == NULL or (m > 64 and cancelled(worker)):
            return CANCELLED
        if q.square_root:
            status = solve_square_root(q, gram, lam, tol, worker)
        else:
            set_penalties(q, lam, worker)
            status = solve_lasso(gram, worker, m, 0.9 * tol, 0)
        if status == DIVERGED or status == CANCELLED:
            return status
        if q.square_root and status != VANISHED:
            set_penalties(q, lam * q.spread, worker)
        inside = active_violation(m, worker)
        store_solution(<double*>NULL, q.active, worker, 0.15 * lam * q.spread)
        q.fit_known = q.fit_known and m == 0
        outside = admit_worst(q, lam * q.spread, 0.9 * tol * q.spread, worker)
        size = 1 + sum_abs(q.active.value, q.active.count)
        q.residual = (larger(inside, outside) + 4 * DBL_EPSILON * size) / q.spread
        if q.square_root:  # the residual variance is a difference of large terms
            q.residual += largest_penalty(q, lam) * DBL_EPSILON * (size / q.spread) ** 2
        if outside <= 0.9 * tol * q.spread:
            return status if status == VANISHED else SOLVED if q.residual <= q.tol else STALLED
    return SOLVED if q.residual <= q.tol else EXHAUSTED
