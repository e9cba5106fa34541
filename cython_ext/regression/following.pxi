# Follows one regression down a path by Newton steps. R never changes, so one factor serves all lambdas.

cdef int FEWEST_TO_FOLLOW = 8  # coefficients; coordinate descent is as quick on fewer

# One thread's scratch.
cdef struct Follower:
    Newton newton
    Factor* factor
    double* earlier_fit  # at `earlier_lam`, the last but one; and in a first round, the fit expected
    double earlier_lam, last_lam


cdef inline bint can_follow(const Regression* q, const Follower* follower) noexcept nogil:
    if follower.factor.size > 0:
        return True
    return q.fit_known and q.active.count >= FEWEST_TO_FOLLOW and q.candidates == NULL and not q.square_root


cdef void expect_fit(const Regression* q, Follower* follower, double lam) noexcept nogil:
    """The path is piecewise linear, so its last piece tells which variables are about to enter."""
    cdef double* expected = follower.earlier_fit
    cdef double* fit = q.scratch.fit
    cdef double step = follower.earlier_lam - follower.last_lam
    cdef double reach = min((follower.last_lam - lam) / step, 2.0) if step > 0 else 0
    cdef Py_ssize_t k
    for k in range(q.r.p):
        expected[k] = fit[k] + reach * (fit[k] - expected[k])


cdef double measure_gaps(Regression* q, Follower* follower, const double* expected, double margin) noexcept nogil:
    """Admit the variables that `expected` puts beyond their penalties. Returns the largest violation."""
    cdef Entries* active = q.active
    cdef Entries* violators = &q.scratch.work.violators
    cdef const double* penalty = q.scratch.limits
    cdef char* is_active = q.scratch.is_active
    cdef double worst = 0, excess
    cdef int a, k, listed = list_outside(violators.index, expected, q.target, penalty, 0, q.r.p)
    for a in range(active.count):
        is_active[active.index[a]] |= active.value[a] != 0
    violators.count = 0
    for a in range(listed):
        k = violators.index[a]
        excess = fabs(q.target[k] - expected[k]) - penalty[k]
        if not is_active[k]:
            worst = max(worst, excess)
            if excess > margin:
                push(violators, k, excess)
    keep_largest(violators, 6 + active.count // 4)
    for a in range(violators.count):
        k = violators.index[a]
        push(active, k, copysign(NEWCOMER, q.target[k] - expected[k]))
    for a in range(active.count):
        k = active.index[a]
        is_active[k] = False
        if active.value[a] != 0:
            follower.newton.gap[k] = q.target[k] - q.scratch.fit[k] - copysign(penalty[k], active.value[a])
            worst = larger(worst, fabs(follower.newton.gap[k]))
    return worst


cdef bint follow_regression(Regression* q, Follower* follower, double lam, int max_rounds) noexcept nogil:
    """False if the active-set method must take over."""
    cdef const double* r = q.r.matrix
    cdef Terms* terms = &q.scratch.work.terms
    cdef double worst, tol = 0.9 * accuracy_at(q, lam)
    cdef Py_ssize_t k, p = q.r.p
    for k in range(p):
        q.scratch.limits[k] = penalty_of(q, k, lam)
    q.scratch.limits[q.response] = INFINITY
    if follower.factor.size == 0:
        drop_zeros(q.active)
        follower.earlier_lam = follower.last_lam
    expect_fit(q, follower, lam)
    measure_gaps(q, follower, follower.earlier_fit, tol)
    memcpy(follower.earlier_fit, q.scratch.fit, p * sizeof(double))
    follower.earlier_lam = follower.last_lam
    for _ in range(min(MOST_NEWTON_ROUNDS, max_rounds)):
        if q.active.count > 256 and cancelled(q.lasso.worker):
            break
        if not (update_factor(r, p, follower.factor, q.active, 16 + q.active.count // 2, &follower.newton)
                and take_newton_step(r, p, follower.factor, q.active, q.scratch.limits, &follower.newton)):
            break
        list_terms(<double*>NULL, q.active, terms)
        combine(q.scratch.fit, r, p, terms.index, terms.weight, terms.count, p)
        worst = measure_gaps(q, follower, q.scratch.fit, tol)
        q.residual = worst + 4 * DBL_EPSILON * (1 + sum_abs(q.active.value, q.active.count))
        if worst <= tol and q.residual <= q.tol:
            q.covered = True
            return True
    drop_zeros(q.active)
    follower.factor.size, q.fit_known = 0, False
    return False


cdef Status advance_regression(Regression* q, Follower* follower, double lam, int max_rounds) noexcept nogil:
    cdef bint followed = can_follow(q, follower) and follow_regression(q, follower, lam, max_rounds)
    follower.last_lam = lam
    return SOLVED if followed else solve_regression(q, lam, max_rounds)
