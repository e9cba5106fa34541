# Alternates between the two blocks of blocks.pxi, until both are stationary at once. Each round:
#
# 1. Form E'E / n from the slopes.
# 2. Measure how far both blocks are from their conditions. If they seem to be within tol, invert T afresh, since the
#    running inverse gathers rounding, and measure again. Only that certificate can declare a fit SOLVED.
# 3. Update each row of T, and then each variable's slopes, unless it is already far better than the worst.

cdef double LEAST_UNEXPLAINED = 1e-8  # of a variable's variance; with less, the objective is falling without bound
cdef double VAR_INNER_SHARE = 0.1  # of the last violation: a row solved more exactly is only solved again
cdef double VAR_ROUNDINGS = 16  # the allowance for rounding, in units of its first-order estimate

cdef enum:
    ROUNDS_PER_INVERSION = 32
    LARGEST_UNPOLLED_VAR = 64  # earlier variables; the rows of such a fit are too quick to poll for Ctrl-C after each

cdef struct VarOutcome:
    Status status
    int rounds
    double residual
    double log_likelihood  # log det T - tr(T E'E) / n

# The fits at one lam, each with its own kappa, slopes and T.
cdef struct VarJob:
    VarFit** fits  # by thread
    const double* kappas
    double* slopes
    double* precisions
    VarOutcome* outcomes
    double lam, tol
    int max_rounds

VarSolutions = namedtuple("VarSolutions", "statuses rounds residuals log_likelihoods")


cdef inline bint row_cancelled(VarFit* fit) noexcept nogil:
    return fit.moments.q > LARGEST_UNPOLLED_VAR and cancelled(fit.worker)


cdef bint form_residual_covariance(VarFit* fit) noexcept nogil:
    """E'E = E'Y - E'X B. False if some variable is predicted all but exactly, or after Ctrl-C."""
    cdef const Moments* moments = fit.moments
    cdef Py_ssize_t j, k, p = moments.p, q = moments.q
    cdef double entry
    for k in range(p):
        for j in range(k + 1):
            entry = moments.yy[k * p + j] - dot(fit.slopes + k * q, moments.yx + j * q, q)
            entry -= dot(fit.leftover + k * q, fit.slopes + j * q, q)
            fit.s[k * p + j] = entry
            fit.s[j * p + k] = entry
        if not fit.s[k * p + k] > LEAST_UNEXPLAINED * moments.yy[k * p + k] or row_cancelled(fit):
            return False
        fit.deviations[k] = sqrt(fit.s[k * p + k])
    return True


cdef double invert_var_precision(VarFit* fit) noexcept nogil:
    """Make W afresh. Returns log det T, or minus infinity if T is not definite or is growing without bound."""
    cdef int j, k, failure, p = fit.moments.p
    cdef double total = 0
    memcpy(fit.w, fit.precision, <size_t>p * p * sizeof(double))
    dpotrf(b"L", &p, fit.w, &p, &failure)
    if failure:
        return -INFINITY
    for j in range(p):
        if not fit.precision[j * p + j] * fit.moments.yy[j * p + j] < 1 / LEAST_UNEXPLAINED:
            return -INFINITY
        total += 2 * log(fit.w[j * p + j])
    dpotri(b"L", &p, fit.w, &p, &failure)
    for j in range(p):
        for k in range(j):
            fit.w[j * p + k] = fit.w[k * p + j]
    return total


cdef double var_violation(VarFit* fit) noexcept nogil:
    cdef Py_ssize_t k
    cdef double worst = 0
    for k in range(fit.moments.p):
        worst = larger(worst, larger(violation_of_links(fit, k), violation_of_effects(fit, k)))
        if row_cancelled(fit):
            return INFINITY
    return worst


cdef double var_rounding(const VarFit* fit) noexcept nogil:
    """What a violation must add: the moments' rounding grows with the slopes, and T multiplies it."""
    cdef Py_ssize_t k, p = fit.moments.p, q = fit.moments.q
    cdef double slopes = 0, precision = 0
    for k in range(p):
        slopes = larger(slopes, sum_abs(fit.slopes + k * q, q))
        precision = larger(precision, sum_abs(fit.precision + k * p, p))
    return VAR_ROUNDINGS * DBL_EPSILON * precision * (p + (1 + slopes) ** 2)


cdef Status go_var_round(VarFit* fit, double tol) noexcept nogil:
    """Step 3. Returns SOLVED unless the fit has to be given up."""
    cdef Py_ssize_t k
    for k in range(fit.moments.p):
        if violation_of_links(fit, k) > tol and update_links(fit, k, tol) == DIVERGED:
            return DIVERGED
        if row_cancelled(fit):
            return CANCELLED
    for k in range(fit.moments.p):
        if violation_of_effects(fit, k) > tol and update_effects(fit, k, tol) == DIVERGED:
            return DIVERGED
        if row_cancelled(fit):
            return CANCELLED
    return SOLVED


cdef Status alternate(VarFit* fit, double tol, int max_rounds, VarOutcome* outcome) noexcept nogil:
    cdef Py_ssize_t k, p = fit.moments.p
    cdef double log_determinant, rounding, violation = INFINITY
    cdef bint is_due
    cdef Status status
    for k in range(p):
        refresh_leftover(fit, k)
    while not cancelled(fit.worker):
        if not form_residual_covariance(fit):
            return DIVERGED
        is_due = outcome.rounds % ROUNDS_PER_INVERSION == 0 or outcome.rounds == max_rounds
        if not is_due:
            violation = var_violation(fit)
        if is_due or not violation > tol:
            log_determinant = invert_var_precision(fit)
            if not log_determinant > -INFINITY:
                return DIVERGED
            violation = var_violation(fit)
            rounding = var_rounding(fit)
            outcome.residual = violation + rounding
            outcome.log_likelihood = log_determinant - dot(fit.precision, fit.s, p * p)
            if outcome.residual <= tol:
                return SOLVED
            if not violation > rounding:
                return STALLED
            if outcome.rounds == max_rounds:
                return EXHAUSTED
        status = go_var_round(fit, VAR_INNER_SHARE * violation)
        if status != SOLVED:
            return status
        outcome.rounds += 1
    return CANCELLED


cdef void var_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef VarJob* job = <VarJob*>context
    cdef VarFit* fit = job.fits[worker.rank]
    fit.lam = job.lam
    fit.kappa = job.kappas[index]
    fit.slopes = job.slopes + index * fit.moments.p * fit.moments.q
    fit.precision = job.precisions + index * fit.moments.p * fit.moments.p
    job.outcomes[index].status = alternate(fit, job.tol, job.max_rounds, job.outcomes + index)


def solve_var(const double[:, ::1] yy, const double[:, ::1] yx, const double[:, ::1] xx, double lam,
              const double[::1] kappas, double[:, :, ::1] slopes, double[:, :, ::1] precisions, double tol,
              int max_rounds, Team team):
    """For each kappa, go on from its own slopes and definite precision matrix, and change those in place."""
    cdef Py_ssize_t i, p = yx.shape[0], q = yx.shape[1], count = kappas.shape[0]
    require(0 < p <= q and p * p < 2**31 and count > 0 and max_rounds >= 0, "a VAR of an impossible size")
    require(yy.shape[0] == yy.shape[1] == p and xx.shape[0] == xx.shape[1] == q, "moments of other sizes")
    require(slopes.shape[0] == precisions.shape[0] == count and slopes.shape[2] == q
            and slopes.shape[1] == precisions.shape[1] == precisions.shape[2] == p, "starts of other sizes")
    cdef Memory memory = Memory()
    cdef Moments moments = Moments(p=p, q=q, yy=&yy[0, 0], yx=&yx[0, 0], xx=&xx[0, 0], spreads=memory.doubles(q))
    for i in range(q):
        require(xx[i, i] > 0, "an earlier variable without variance")
        moments.spreads[i] = sqrt(xx[i, i])
    cdef VarJob job = VarJob(
        fits=<VarFit**>memory.zeros(team.board.threads, sizeof(void*)), kappas=&kappas[0], slopes=&slopes[0, 0, 0],
        precisions=&precisions[0, 0, 0], outcomes=<VarOutcome*>memory.zeros(count, sizeof(VarOutcome)), lam=lam,
        tol=tol, max_rounds=max_rounds
    )
    for i in range(team.board.threads if count > 1 else 1):  # a single task runs on the leader
        job.fits[i] = new_var_fit(memory, &moments, team.workers + i)
    team.run(var_task, &job, count)
    return VarSolutions(
        [<int>job.outcomes[i].status for i in range(count)],
        [job.outcomes[i].rounds for i in range(count)],
        np.array([job.outcomes[i].residual for i in range(count)]),
        np.array([job.outcomes[i].log_likelihood for i in range(count)]),
    )
