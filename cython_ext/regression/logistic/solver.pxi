# Solves a logistic lasso (fit.pxi) at one lambda, from its solution at the last:
#
# 1. If a predictor outside the active set violates at the new lambda, choose that set anew. It takes in a few that will
#    enter later, so that it and its Hessian last for several lambdas of a fine grid.
# 2. Take proximal quasi-Newton steps (model.pxi) on the active set.
# 3. Compute the other gradients in single precision, and again in double those that may violate. Stop if none does;
#    otherwise choose the active set anew, and go back to 2.
#
# Single precision only steers and screens: the residual comes from gradients in double.

cdef enum:
    MOST_LOGISTIC_STEPS = 200  # of a search that has stopped making progress
    # A larger active set makes each Hessian dearer, and saves rounds.
    FEWEST_LOGISTIC_ENTRANTS = 40  # that a round may admit,
    LOGISTIC_ENTRANTS_PER_ACTIVE = 2  # with so many more for each that is active
    EARLY_LOGISTIC_ENTRANTS = 8  # the most that are admitted before they are near to entering
    # The allowance for rounding in a single-precision gradient, in epsilons: a few, and one for every so many samples.
    FEWEST_GRADIENT_EPSILONS = 8
    SAMPLES_PER_GRADIENT_EPSILON = 16

cdef double EARLY_ENTRY = 0.75  # the share of lambda that the gradient of such an early entrant must exceed
cdef double HESSIAN_KEPT_BELOW = 0.3  # the share of the violation that a step may leave, if its Hessian is to be kept
cdef double SHORTEST_STRIDE = 1e-3  # of log(lambda); the drift in a shorter one is lost among other errors
cdef double LONGEST_STRIDE = 0.3  # and in a longer one it is far from steady
# Each step's lasso is solved to the square of the violation, within these shares of it and of tol. Finer lassos take
# longer, and save steps.
cdef double STEP_SHARE_OF_VIOLATION = 0.02
cdef double STEP_SHARE_OF_TOL = 0.2

# One thread's regression, with its scratch.
cdef struct Logistic:
    LogisticFit fit
    LogisticModel model
    double tol, residual
    double stride  # the fall in log(lambda) that the next step makes, or 0 if it is to allow for no drift
    Entries outside  # the predictors that are not active, with the sizes of their gradients
    bint is_screened  # whether those belong to the present fit
    float* rough_error
    # Scratch for choosing the active set.
    Entries entering
    char* is_chosen  # by variable; zero between uses
    double* chosen_value  # likewise


cdef Logistic* new_logistic(Memory memory, const LogisticData* data, Worker* worker) except NULL:
    cdef Py_ssize_t most_active = data.p + data.n_covariates
    cdef Logistic* q = <Logistic*>memory.zeros(1, sizeof(Logistic))
    q.fit = new_logistic_fit(memory, data)
    q.model = new_logistic_model(memory, data, worker)
    q.outside = fixed_entries(memory, data.p)
    q.rough_error = <float*>memory.zeros(data.n, sizeof(float))
    q.entering = fixed_entries(memory, data.p)
    q.is_chosen = <char*>memory.zeros(most_active, 1)
    q.chosen_value = memory.doubles(most_active)
    return q


cdef double take_logistic_step(Logistic* q, double tol) noexcept nogil:
    """Take the model's step and learn from it. Returns its length: 0 if none lowers the objective.

    Only a true Newton step is worth shortening. Any other makes way for one.
    """
    cdef LogisticModel* model = &q.model
    cdef double length = 0
    if propose_step(model, &q.fit, q.stride, tol):
        length = search_logistic_step(&q.fit, MOST_LOGISTIC_HALVINGS if model.is_exact and q.stride == 0 else 1)
    if length == 1:
        measure_fall(model, &q.fit)
        if q.stride > 0:
            note_drift(model, &q.fit, q.stride)
        update_hessian(model)
    else:
        model.is_formed = False
    q.stride = 0
    q.is_screened = False
    return length


cdef double fit_active_logistic(Logistic* q, Worker* worker) noexcept nogil:
    """Step 2. Returns the violation reached."""
    cdef double violation = logistic_violation(&q.fit)
    cdef double last_violation, step_tol
    cdef bint is_newton_step
    for _ in range(MOST_LOGISTIC_STEPS):
        if violation <= q.tol or cancelled(worker):
            break
        if not q.model.is_formed and not form_hessian(&q.model, &q.fit):
            break
        is_newton_step = q.model.is_exact and q.stride == 0
        step_tol = max(min(violation, STEP_SHARE_OF_VIOLATION) * violation, STEP_SHARE_OF_TOL * q.tol)
        if take_logistic_step(q, step_tol) == 0 and is_newton_step:
            break
        last_violation = violation
        violation = logistic_violation(&q.fit)
        if violation > max(HESSIAN_KEPT_BELOW * last_violation, q.tol):
            q.model.is_formed = False
    return violation


cdef void screen_outside(Logistic* q) noexcept nogil:
    """Bring the sizes of the gradients outside the active set up to date, in single precision."""
    cdef const LogisticData* data = q.fit.data
    cdef Entries* outside = &q.outside
    cdef Py_ssize_t a
    if q.is_screened or outside.count == 0:
        return
    narrow(q.rough_error, q.fit.error, data.n)
    dot_rows(outside.value, data.rough_x, data.n, outside.index, outside.count, q.rough_error, data.n)
    for a in range(outside.count):
        outside.value[a] = fabs(outside.value[a]) / data.n
    q.is_screened = True


cdef double outside_violation(Logistic* q) noexcept nogil:
    """Step 3: the largest violation outside the active set."""
    cdef const LogisticData* data = q.fit.data
    cdef Entries* outside = &q.outside
    cdef double slack = (FEWEST_GRADIENT_EPSILONS + data.n // SAMPLES_PER_GRADIENT_EPSILON) * FLT_EPSILON
    cdef double worst = 0
    cdef Py_ssize_t a
    screen_outside(q)
    for a in range(outside.count):
        if outside.value[a] > q.fit.lam - slack:  # single precision cannot clear it
            outside.value[a] = fabs(dot(data.x + outside.index[a] * data.n, q.fit.error, data.n)) / data.n
            worst = max(worst, outside.value[a] - q.fit.lam)
    return worst


cdef void gather_active_set(Logistic* q) noexcept nogil:
    """Make active the non-zero coefficients, the covariates and the `entering`. The other predictors go outside."""
    cdef const LogisticData* data = q.fit.data
    cdef Entries* active = &q.fit.active
    cdef int a, k
    for a in range(active.count):
        q.is_chosen[active.index[a]] = active.value[a] != 0
        q.chosen_value[active.index[a]] = active.value[a]
    for a in range(q.entering.count):
        q.is_chosen[q.entering.index[a]] = True
    active.count = 0
    q.outside.count = 0
    for k in range(data.p + data.n_covariates):
        if q.is_chosen[k] or k >= data.p:
            push(active, k, q.chosen_value[k])
        elif k != q.fit.response:
            push(&q.outside, k, 0)
        q.is_chosen[k] = False
        q.chosen_value[k] = 0
    q.is_screened = False
    q.model.is_formed = False
    compute_active_gradients(&q.fit)


cdef void choose_active_set(Logistic* q) noexcept nogil:
    """Keep the non-zero coefficients, and add the zeros with the largest gradients, which must have been screened."""
    cdef LogisticFit* fit = &q.fit
    cdef Entries* entering = &q.entering
    cdef double near = (1 - WATCHED) * fit.lam
    cdef double early = EARLY_ENTRY * fit.lam
    cdef int a, n_kept = 0, n_kept_zeros = 0, n_near = 0
    entering.count = 0
    for a in range(fit.active.count):
        if fit.active.value[a] != 0 or fit.active.index[a] >= fit.data.p:
            n_kept += 1
        elif fabs(fit.gradient[a]) > early:
            push(entering, fit.active.index[a], fabs(fit.gradient[a]))
            n_kept_zeros += fabs(fit.gradient[a]) > near
    for a in range(q.outside.count):
        if q.outside.value[a] > early:
            push(entering, q.outside.index[a], q.outside.value[a])
    for a in range(entering.count):
        n_near += entering.value[a] > near
    cdef int most = n_kept_zeros + FEWEST_LOGISTIC_ENTRANTS + LOGISTIC_ENTRANTS_PER_ACTIVE * (n_kept + n_kept_zeros)
    keep_largest(entering, min(n_near + EARLY_LOGISTIC_ENTRANTS, most))
    gather_active_set(q)


cdef void lower_lambda(Logistic* q, double lam) noexcept nogil:
    """Step 1."""
    cdef double stride = log(q.fit.lam / lam)
    q.stride = stride if SHORTEST_STRIDE < stride < LONGEST_STRIDE else 0
    q.fit.lam = lam
    screen_outside(q)
    if q.outside.count > 0 and max_abs(q.outside.value, q.outside.count) > lam:
        choose_active_set(q)


cdef Status solve_logistic(Logistic* q, int max_rounds, Worker* worker) noexcept nogil:
    """Steps 2 and 3."""
    cdef double inside, outside
    for _ in range(max_rounds):
        inside = fit_active_logistic(q, worker)
        outside = outside_violation(q)
        q.residual = larger(inside, outside)
        if cancelled(worker):
            return CANCELLED
        if outside <= q.tol:
            return SOLVED if inside <= q.tol else STALLED
        choose_active_set(q)
    return EXHAUSTED
