# Follows one lasso of linear.pxi down a path by Newton steps (lasso/newton.pxi). R never changes, so one Cholesky
# factor serves all lambdas. It needs a stored R, and every variable as a candidate. At each lambda:
#
# 1. Extend the last piece of the path to this lambda, and admit the variables that would violate there.
# 2. Update the factor, take a Newton step, and compute the new fit R @ beta.
# 3. Measure every variable's violation from that fit. Stop if all are small; otherwise admit the worst and go to 2.
#
# If that fails, the factor is dropped and the active-set method takes over from the present coefficients. While there
# is a factor, the active set's order is the factor's, and `fit` is known. The residual always comes from the fit in
# double precision, and never from the factor.

cdef int FEWEST_TO_FOLLOW = 8  # coefficients; coordinate descent is as quick on fewer
cdef double FARTHEST_FORECAST = 2  # in lengths of the last step in lambda; far ahead, the path will have bent

cdef enum:
    LARGEST_UNPOLLED_FOLLOWER = 256  # a larger active set pauses for Ctrl-C in each round
    # A new factor has room for a block more, and for a share of its size. Room costs memory, and saves factorisations.
    ACTIVE_PER_SPARE_POSITION = 2

# One thread's scratch.
cdef struct Follower:
    Newton newton
    Factor* factor
    double* earlier_fit  # at `earlier_lam`; during step 1, the fit expected
    double earlier_lam  # the last but one
    double last_lam


cdef inline bint can_follow(const Regression* q, const Follower* follower) noexcept nogil:
    """Whether Newton steps apply to this regression, and are worth their factor."""
    if follower.factor.size > 0:
        return True
    return q.fit_known and q.active.count >= FEWEST_TO_FOLLOW and q.candidates == NULL and not q.square_root


cdef void expect_fit(const Regression* q, Follower* follower, double lam) noexcept nogil:
    """Overwrite `earlier_fit` by the fit expected at lam. The path is piecewise linear, so this extends its end."""
    cdef double* expected = follower.earlier_fit
    cdef double* fit = q.scratch.fit
    cdef double last_step = follower.earlier_lam - follower.last_lam
    cdef double reach = 0
    cdef Py_ssize_t k
    if last_step > 0:
        reach = min((follower.last_lam - lam) / last_step, FARTHEST_FORECAST)
    for k in range(q.r.p):
        expected[k] = fit[k] + reach * (fit[k] - expected[k])


cdef double measure_gaps(Regression* q, Follower* follower, const double* expected, double margin) noexcept nogil:
    """Prepare a Newton step, and return the largest violation.

    Admits the variables that the `expected` fit puts more than `margin` beyond their penalties. Then sets the gap of
    every non-zero coefficient from the present fit.
    """
    cdef Entries* active = q.active
    cdef Entries* violators = &q.scratch.work.violators
    cdef const double* penalty = q.scratch.limits
    cdef char* is_active = q.scratch.is_active
    cdef double excess, worst = 0
    cdef int a, k
    cdef int listed = list_outside(violators.index, expected, q.target, penalty, 0, q.r.p)
    for a in range(active.count):  # a variable that left and came again has two positions
        is_active[active.index[a]] |= active.value[a] != 0

    violators.count = 0
    for a in range(listed):
        k = violators.index[a]
        excess = fabs(q.target[k] - expected[k]) - penalty[k]
        if not is_active[k]:
            worst = max(worst, excess)
            if excess > margin:
                push(violators, k, excess)
    keep_largest(violators, most_regression_entrants(active))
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
    """Solve at this lambda by Newton steps. False if the active-set method must take over."""
    cdef const double* r = q.r.matrix
    cdef Terms* terms = &q.scratch.work.terms
    cdef double aim = REGRESSION_AIM * accuracy_beside(q.tol, lam)
    cdef double worst
    cdef Py_ssize_t k, p = q.r.p
    cdef int spare
    for k in range(p):
        q.scratch.limits[k] = penalty_of(q, k, lam)
    q.scratch.limits[q.response] = INFINITY  # so that it never enters
    if follower.factor.size == 0:
        drop_zeros(q.active)
        follower.earlier_lam = follower.last_lam  # no earlier fit is on record, so expect no change

    # Step 1.
    expect_fit(q, follower, lam)
    measure_gaps(q, follower, follower.earlier_fit, aim)
    memcpy(follower.earlier_fit, q.scratch.fit, p * sizeof(double))
    follower.earlier_lam = follower.last_lam

    for _ in range(min(MOST_NEWTON_ROUNDS, max_rounds)):
        if q.active.count > LARGEST_UNPOLLED_FOLLOWER and cancelled(q.lasso.worker):
            break

        # Step 2.
        spare = FACTOR_BLOCK + q.active.count // ACTIVE_PER_SPARE_POSITION
        if not update_factor(r, p, follower.factor, q.active, spare, &follower.newton):
            break
        if not take_newton_step(r, p, follower.factor, q.active, q.scratch.limits, &follower.newton):
            break
        list_terms(<double*>NULL, q.active, terms)
        combine(q.scratch.fit, r, p, terms.index, terms.weight, terms.count, p)

        # Step 3.
        worst = measure_gaps(q, follower, q.scratch.fit, aim)
        q.residual = worst + gradient_rounding(1 + sum_abs(q.active.value, q.active.count))
        if worst <= aim and q.residual <= q.tol:
            q.covered = True
            return True

    drop_zeros(q.active)
    follower.factor.size = 0
    q.fit_known = False
    return False


cdef Status advance_regression(Regression* q, Follower* follower, double lam, int max_rounds) noexcept nogil:
    """Solve at the path's next lambda: by Newton steps where they work, and else by the active-set method."""
    cdef bint has_followed = False
    if can_follow(q, follower):
        has_followed = follow_regression(q, follower, lam, max_rounds)
    follower.last_lam = lam
    if has_followed:
        return SOLVED
    return solve_regression(q, lam, max_rounds)
