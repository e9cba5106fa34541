# The logistic lasso of a binary variable y on the others x, which have mean 0 and variance 1:
#
#     minimise  mean(log(1 + exp(eta)) - y * eta) + lam * sum(|beta|),    where eta = intercept + x @ beta.
#
# The mean is weighted. Covariates are further rows of x, which have no penalty and are always active. With several
# strata, each has an intercept. Those are kept at their best, so the objective is a function of beta alone.
#
# This file has the present fit and the passes over its rows. model.pxi finds the steps, solver.pxi takes them, and
# paths.pxi is the entry point.
#
# Between steps, `eta`, `error`, `loss` and `gradient` belong to the present coefficients, and `active` holds all the
# non-zero ones, in rising order. A "gradient" here is mean(x * error), which is minus the derivative of the loss.

cdef enum:
    MOST_LOGISTIC_HALVINGS = 40

cdef double LOSS_ROUNDING = 1e-14  # a step may raise the objective by this much

# What all the regressions share.
cdef struct LogisticData:
    const double* x  # the p variables and then the covariates, by n rows
    const float* rough_x  # the same, for Hessians and screening
    const signed char* signs  # p x n: 1 for a one, and -1 for a zero
    const double* weights  # positive, with a mean of 1
    Strata strata
    Py_ssize_t p, n, n_covariates

cdef struct LogisticFit:
    const LogisticData* data
    int response
    Entries active
    double lam, loss
    double intercept  # if there is one stratum
    double intercept_violation  # the sum of the sizes of all the intercepts' gradients
    # One value for each row.
    double* signed_weights  # the weights times the response's signs
    double* eta
    double* error  # y - probability, times the weight
    double* change  # of eta, in a whole step, but for the intercept's part
    double* trial_eta  # scratch
    # One value for each active variable, and then one for the intercept, which is zero if there are several.
    double* gradient
    double* step
    Terms moving  # scratch for the non-zero steps


cdef LogisticFit new_logistic_fit(Memory memory, const LogisticData* data) except *:
    cdef Py_ssize_t n = data.n, most_active = data.p + data.n_covariates
    return LogisticFit(
        data=data, response=0, active=fixed_entries(memory, most_active), lam=0, loss=0, intercept=0,
        intercept_violation=0, signed_weights=memory.doubles(n), eta=memory.doubles(n), error=memory.doubles(n),
        change=memory.doubles(n), trial_eta=memory.doubles(n), gradient=memory.doubles(most_active + 1),
        step=memory.doubles(most_active + 1),
        moving=Terms(index=memory.ints(most_active), weight=memory.doubles(most_active), count=0))


cdef inline double active_penalty(const LogisticFit* fit, Py_ssize_t a) noexcept nogil:
    """That of the active set's entry a."""
    return fit.lam if fit.active.index[a] < fit.data.p else 0


cdef inline double mean_logistic_loss(LogisticFit* fit, const double* eta) noexcept nogil:
    """The loss at these log odds. Leaves their errors in `fit.error`."""
    return loops.logistic_loss(fit.error, eta, fit.signed_weights, fit.data.n) / fit.data.n


cdef void settle_strata(LogisticFit* fit) noexcept nogil:
    """If there are several intercepts, bring them to their best, with the errors and the loss."""
    cdef const LogisticData* data = fit.data
    if data.strata.count > 1:
        fit.loss = settle_intercepts(fit.eta, fit.error, fit.loss * data.n, fit.signed_weights, data.strata,
                                     fit.trial_eta) / data.n


cdef void compute_active_gradients(LogisticFit* fit) noexcept nogil:
    """From the errors, those of the active set and of the intercepts."""
    cdef const LogisticData* data = fit.data
    cdef const int* start = data.strata.start
    cdef int a, s, m = fit.active.count
    cdef double of_intercept = 0
    dot_rows(fit.gradient, data.x, data.n, fit.active.index, m, fit.error, data.n)
    for a in range(m):
        fit.gradient[a] /= data.n
    fit.intercept_violation = 0
    for s in range(data.strata.count):
        of_intercept = sum_of(fit.error + start[s], start[s + 1] - start[s]) / data.n
        fit.intercept_violation += fabs(of_intercept)
    fit.gradient[m] = of_intercept if data.strata.count == 1 else 0


cdef double logistic_violation(const LogisticFit* fit) noexcept nogil:
    """The largest violation of the conditions of the intercepts and the active set."""
    cdef double violation, worst = fit.intercept_violation
    cdef Py_ssize_t a
    for a in range(fit.active.count):
        if fit.active.value[a] != 0:
            violation = fabs(fit.gradient[a] - copysign(active_penalty(fit, a), fit.active.value[a]))
        else:
            violation = fabs(fit.gradient[a]) - active_penalty(fit, a)
        worst = larger(worst, violation)
    return worst


cdef void compute_change(LogisticFit* fit) noexcept nogil:
    """What the slopes' `step` does to eta."""
    cdef Entries steps = Entries(fit.active.index, fit.step, fit.active.count, fit.active.count)
    list_terms(fit.step, &steps, &fit.moving)
    combine(fit.change, fit.data.x, fit.data.n, fit.moving.index, <double*>fit.moving.weight, fit.moving.count,
            fit.data.n)


cdef double search_logistic_step(LogisticFit* fit, int most_trials) noexcept nogil:
    """Move by `step` and `change`, halved until the objective does not rise. Returns the length, or else 0."""
    cdef Entries* active = &fit.active
    cdef double loss, rise, length = 1
    cdef Py_ssize_t a, m = active.count
    for _ in range(most_trials):
        loops.add_multiple(fit.trial_eta, fit.eta, fit.change, fit.step[m], length, fit.data.n)
        loss = mean_logistic_loss(fit, fit.trial_eta)
        rise = loss - fit.loss
        for a in range(m):
            rise += active_penalty(fit, a) * (fabs(active.value[a] + length * fit.step[a]) - fabs(active.value[a]))
        if rise <= LOSS_ROUNDING:
            fit.eta, fit.trial_eta = fit.trial_eta, fit.eta
            fit.loss = loss
            fit.intercept += length * fit.step[m]
            for a in range(m):
                active.value[a] += length * fit.step[a]
            settle_strata(fit)
            compute_active_gradients(fit)
            return length
        length /= 2
    mean_logistic_loss(fit, fit.eta)  # to put the errors back
    return 0
