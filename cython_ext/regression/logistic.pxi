# The logistic lasso of each binary variable y on the others x, which have mean 0 and variance 1:
#
#     minimise  mean(log(1 + exp(eta)) - y * eta) + lam * sum(|beta|),    where eta = intercept + x @ beta.
#
# The mean may be weighted. Covariates are further rows of x, which have no penalty and are always active. With several
# strata, each has an intercept. Those are kept at their best, so the objective is a function of beta alone.
#
# Each response's path is one task. At each lambda:
#
# 1. Admit the predictors whose gradient at the last solution is near or beyond lambda.
# 2. Take proximal Newton steps on the active set. Each solves a lasso (lasso/descent.pxi) on the quadratic model, and
#    is halved until the objective does not rise.
# 3. Compute all gradients in single precision, and again in double those that may violate. Stop if none does;
#    otherwise admit the worst, and go back to 2.
#
# Between steps, `eta`, `error` and `loss` belong to the present coefficients, and `active` holds all the non-zero ones.
# Single precision only steers and screens: the residual comes from gradients in double. A "gradient" here is
# mean(x * error), which is minus the derivative of the loss.

cdef enum:
    SAMPLES_PER_LOGARITHM = 512  # each factor is at most 2, so the product of so many cannot overflow
    HESSIAN_STRIP = 64  # rows for each BLAS call; narrower strips waste less above the diagonal, and take more calls
    # Limits on a search that has stopped making progress.
    MOST_LOGISTIC_STEPS = 200
    MOST_LOGISTIC_HALVINGS = 40
    # A larger active set makes each Hessian dearer, and saves rounds.
    FEWEST_LOGISTIC_ENTRANTS = 40  # that a round may admit,
    LOGISTIC_ENTRANTS_PER_ACTIVE = 2  # with so many more for each that is active
    # The allowance for rounding in a single-precision gradient, in epsilons: a few, and one for every so many samples.
    FEWEST_GRADIENT_EPSILONS = 8
    SAMPLES_PER_GRADIENT_EPSILON = 32

cdef double HESSIAN_MARGIN = 1e-5  # raises the diagonal by this share, which outweighs rounding in single precision
cdef double LEAST_LOGISTIC_CURVATURE = 1e-30  # so that nothing is divided by zero
cdef double LOSS_ROUNDING = 1e-14  # a step may raise the objective by this much
cdef double HESSIAN_KEPT_BELOW = 0.3  # the share of the violation that a step may leave, if its Hessian is to be kept
# Each step's lasso is solved to a share of the violation, or else of tol. Finer lassos take longer, and save steps.
cdef double STEP_SHARE_OF_VIOLATION = 0.02
cdef double STEP_SHARE_OF_TOL = 0.2

# One thread's regression, with its scratch.
cdef struct Logistic:
    const double* x  # the p variables and then the covariates, by n rows
    const float* rough_x  # the same, for Hessians and screening
    const signed char* signs  # p x n: 1 for a one, and -1 for a zero
    const double* weights  # positive, with a mean of 1
    bint is_weighted  # whether they are not all 1
    Strata strata
    Py_ssize_t p, n, n_covariates
    int response
    Entries active
    ActiveLasso work
    Buffer* hessian_memory
    double loss, lam, tol, residual
    double intercept  # if there is one stratum
    double total_weight  # the curvature of the last stratum's intercept
    # One value for each sample.
    double* eta
    double* error  # y - probability, times the weight
    double* change  # of eta, in a whole step
    float* rough_error
    float* roots  # of the Hessian's weights
    # One value for each variable and covariate.
    double* rough_gradient  # its size, in single precision
    char* is_active  # a variable's is zero between uses
    # One value for each active variable.
    double* gradient
    double* center  # its mean in the last stratum, weighted as in the Hessian
    double* curvature  # the root of the Hessian's diagonal
    double* step


cdef inline double active_penalty(const Logistic* q, Py_ssize_t a) noexcept nogil:
    """That of the active set's entry a."""
    return q.lam if q.active.index[a] < q.p else 0


cdef double weighted_logistic_loss(Logistic* q, double length) noexcept nogil:
    """`logistic_loss` for unequal weights, where each sample needs its own logarithm."""
    cdef const signed char* y = q.signs + q.response * q.n
    cdef double margin, small, total = 0
    cdef Py_ssize_t i
    for i in range(q.n):
        margin = y[i] * (q.eta[i] + length * q.change[i])
        small = exp(-fabs(margin))
        q.error[i] = q.weights[i] * y[i] * chance_of_miss(margin, small)
        total += q.weights[i] * loss_of_row(margin, small)
    return total / q.n


cdef double logistic_loss(Logistic* q, double length) noexcept nogil:
    """The mean loss at eta + length * change. Leaves that point's errors in `q.error`.

    A sample's loss is max(-margin, 0) + log(1 + exp(-|margin|)), in which nothing can overflow.
    """
    if q.is_weighted:
        return weighted_logistic_loss(q, length)
    cdef const signed char* y = q.signs + q.response * q.n
    cdef double total = 0
    cdef double product = 1  # of the terms whose logarithm is not yet in the total
    cdef double sign, margin, small
    cdef Py_ssize_t i
    for i in range(q.n):
        sign = y[i]
        margin = sign * (q.eta[i] + length * q.change[i])
        small = exp(-fabs(margin))
        q.error[i] = sign * chance_of_miss(margin, small)
        total += (fabs(margin) - margin) / 2
        product *= 1 + small
        if (i + 1) % SAMPLES_PER_LOGARITHM == 0:
            total += log(product)
            product = 1
    return (total + log(product)) / q.n


cdef void settle_strata(Logistic* q) noexcept nogil:
    """Bring the strata's intercepts to their best, with the errors and the loss."""
    settle_intercepts(q.eta, q.signs + q.response * q.n, q.weights, q.strata)
    q.loss = logistic_loss(q, 0)


cdef void weigh_active_rows(Logistic* q, float* rows) noexcept nogil:
    """Write the active predictors, centred within each stratum and times the roots of the Hessian's weights."""
    cdef Py_ssize_t a, s, i, first, size, n = q.n
    if q.is_weighted:
        for i in range(n):
            q.roots[i] = sqrt(q.weights[i] * variance_of_row(fabs(q.error[i]) / q.weights[i]) / n)
    else:
        for i in range(n):
            q.roots[i] = sqrt(variance_of_row(fabs(q.error[i])) / n)
    for s in range(q.strata.count):
        first = q.strata.start[s]
        size = q.strata.start[s + 1] - first
        q.total_weight = max(dot(q.roots + first, q.roots + first, size), LEAST_LOGISTIC_CURVATURE)
        for a in range(q.active.count):
            q.center[a] = loops.weigh_and_center(rows + a * n + first, q.rough_x + q.active.index[a] * n + first,
                                                 q.roots + first, q.total_weight, size)


cdef void center_change(Logistic* q) noexcept nogil:
    """Let each stratum's intercept follow the step, as the Hessian has assumed."""
    cdef double weight, total, mean
    cdef Py_ssize_t s, i
    for s in range(q.strata.count):
        total = mean = 0
        for i in range(q.strata.start[s], q.strata.start[s + 1]):
            weight = <double>q.roots[i] * q.roots[i]
            total += weight
            mean += weight * q.change[i]
        mean /= max(total, LEAST_LOGISTIC_CURVATURE)
        for i in range(q.strata.start[s], q.strata.start[s + 1]):
            q.change[i] -= mean


cdef double* form_hessian(Logistic* q, Worker* worker) noexcept nogil:
    """Open the lasso on the active set's Hessian, with the intercepts eliminated and a unit diagonal.

    Returns its Gram matrix, or NULL if memory has run out. Single precision is enough: the Hessian steers the steps,
    while the gradient decides where they end.
    """
    cdef int a, b, end, m = q.active.count
    cdef double* gram = open_lasso(<double*>NULL, &q.work.lasso, m)
    cdef Py_ssize_t n = q.n, width = q.work.lasso.width
    cdef float* rows = <float*>reserve(q.hessian_memory, (m * n + m * m) * sizeof(float))  # m x n
    if gram == NULL or rows == NULL:
        out_of_memory(worker)
        return NULL
    cdef float* products = rows + m * n  # m x m, of which the lower triangle is computed

    weigh_active_rows(q, rows)
    a = 0
    while a < m:
        end = min(a + HESSIAN_STRIP, m)
        multiply(products + a * m, rows + a * n, n, rows, n, True, end - a, end, n, m)
        a = end

    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        q.curvature[a] = sqrt(products[a * m + a] * (1 + HESSIAN_MARGIN) + LEAST_LOGISTIC_CURVATURE)
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = products[a * m + b] / (q.curvature[a] * q.curvature[b])
    return gram


cdef double logistic_violation(Logistic* q, double* intercept_gradient) noexcept nogil:
    """Compute the gradients of the intercepts and the active set, and return their largest violation.

    That of the intercepts is the sum of their gradients' sizes. Several are settled, so their step needs no gradient.
    """
    cdef Entries* active = &q.active
    cdef Py_ssize_t s, i, a
    cdef double violation, total = 0, worst = 0
    for s in range(q.strata.count):
        total = 0
        for i in range(q.strata.start[s], q.strata.start[s + 1]):
            total += q.error[i]
        worst += fabs(total) / q.n
    intercept_gradient[0] = total / q.n if q.strata.count == 1 else 0
    for a in range(active.count):
        q.gradient[a] = dot(q.x + active.index[a] * q.n, q.error, q.n) / q.n
        if active.value[a] != 0:
            violation = fabs(q.gradient[a] - copysign(active_penalty(q, a), active.value[a]))
        else:
            violation = fabs(q.gradient[a]) - active_penalty(q, a)
        worst = larger(worst, violation)
    return worst


cdef double search_logistic_step(Logistic* q, double intercept_step) noexcept nogil:
    """Move by `q.step`, halved until the objective does not rise. Returns the length taken, or 0 if none will do."""
    cdef Entries* active = &q.active
    cdef double loss, rise, length = 1
    cdef Py_ssize_t i, a
    for _ in range(MOST_LOGISTIC_HALVINGS):
        loss = logistic_loss(q, length)
        rise = loss - q.loss
        for a in range(active.count):
            rise += active_penalty(q, a) * (fabs(active.value[a] + length * q.step[a]) - fabs(active.value[a]))
        if rise <= LOSS_ROUNDING:
            q.loss = loss
            q.intercept += length * intercept_step
            for a in range(active.count):
                active.value[a] += length * q.step[a]
            for i in range(q.n):
                q.eta[i] += length * q.change[i]
            if q.strata.count > 1:
                settle_strata(q)
            return length
        length /= 2
    logistic_loss(q, 0)  # to put the errors back
    return 0


cdef double newton_step(Logistic* q, double intercept_gradient, double tol) noexcept nogil:
    """Take a proximal Newton step with the present Hessian. Returns its length: 0 if none lowers the objective."""
    cdef Entries* active = &q.active
    cdef Lasso* lasso = &q.work.lasso
    cdef double* beta = <double*>lasso.beta
    cdef double* target = <double*>lasso.target
    cdef double* pull = <double*>lasso.pull
    cdef double centered_gradient
    cdef int a, m = active.count
    cdef Py_ssize_t i

    # The lasso's coordinates are the coefficients times their curvatures. With a target of zero its pull is
    # -gram @ beta, from which follows the target that gives it the loss's own gradient.
    for a in range(m):
        set_coordinate(lasso, a, 0.0, active_penalty(q, a) / q.curvature[a], active.value[a] * q.curvature[a])
    refresh_pull(beta, lasso)
    for a in range(m):
        centered_gradient = q.gradient[a] - q.center[a] * intercept_gradient
        target[a] = beta[a] - pull[a] + centered_gradient / q.curvature[a]
    if solve_lasso(beta, lasso, tol, 1) not in (SOLVED, STALLED):
        return 0

    for a in range(m):
        q.step[a] = beta[a] / q.curvature[a] - active.value[a]
    combine(q.change, q.x, q.n, active.index, q.step, m, q.n)
    if q.strata.count > 1:
        center_change(q)
        return search_logistic_step(q, 0)
    cdef double intercept_step = intercept_gradient / q.total_weight
    for a in range(m):
        intercept_step -= q.center[a] * q.step[a]
    for i in range(q.n):
        q.change[i] += intercept_step
    return search_logistic_step(q, intercept_step)


cdef double fit_active_logistic(Logistic* q, double tol, Worker* worker) noexcept nogil:
    """Step 2: solve on the active set, and return the violation reached. A Hessian is kept while it converges fast."""
    cdef double* gram = NULL
    cdef double violation = INFINITY
    cdef double length = 1
    cdef double last_violation, intercept_gradient
    for _ in range(MOST_LOGISTIC_STEPS):
        last_violation = violation
        violation = logistic_violation(q, &intercept_gradient)
        if violation <= tol or length == 0 or cancelled(worker):
            break
        if gram == NULL or length < 1 or violation > HESSIAN_KEPT_BELOW * last_violation:
            gram = form_hessian(q, worker)
            if gram == NULL:
                break
        length = newton_step(q, intercept_gradient, max(STEP_SHARE_OF_VIOLATION * violation, STEP_SHARE_OF_TOL * tol))
    return violation


cdef void screen_gradients(Logistic* q) noexcept nogil:
    """Compute the size of every variable's gradient, in single precision."""
    cdef Py_ssize_t i, k
    for i in range(q.n):
        q.rough_error[i] = q.error[i]
    for k in range(q.p):
        q.rough_gradient[k] = fabs(dot(q.rough_x + k * q.n, q.rough_error, q.n)) / q.n


cdef double admit_predictors(Logistic* q, double level, bint is_new_lambda) noexcept nogil:
    """Drop the active zeros whose gradient is below `level`, and return the largest violation off the active set.

    If that exceeds tol, the largest gradients above `level` enter. At a new lambda they enter in any case, and no
    violation is measured.
    """
    cdef Entries* active = &q.active
    cdef Entries* entering = &q.work.violators
    cdef double slack = (FEWEST_GRADIENT_EPSILONS + q.n // SAMPLES_PER_GRADIENT_EPSILON) * FLT_EPSILON
    cdef double size, worst = 0
    cdef int a, k, kept = 0
    for a in range(active.count):
        k = active.index[a]
        if k >= q.p or active.value[a] != 0 or q.rough_gradient[k] > level:
            q.is_active[k] = True
            active.index[kept] = k
            active.value[kept] = active.value[a]
            kept += 1
    active.count = kept

    entering.count = 0
    for k in range(q.p):
        if not q.is_active[k] and k != q.response:
            size = q.rough_gradient[k]
            if not is_new_lambda and size > q.lam - slack:  # single precision cannot clear it
                size = fabs(dot(q.x + k * q.n, q.error, q.n)) / q.n
                worst = max(worst, size - q.lam)
            if size > level:
                push(entering, k, size)
        q.is_active[k] = False
    if is_new_lambda or worst > q.tol:
        admit_violators(active, entering, FEWEST_LOGISTIC_ENTRANTS + LOGISTIC_ENTRANTS_PER_ACTIVE * kept,
                        q.work.lasso.worker)
    return worst


cdef Status solve_logistic(Logistic* q, int max_rounds, Worker* worker) noexcept nogil:
    """Solve at `q.lam` from the present coefficients, whose gradients must have been screened."""
    cdef double level = (1 - WATCHED) * q.lam
    cdef double inside, outside
    admit_predictors(q, level, is_new_lambda=True)
    for _ in range(max_rounds):
        inside = fit_active_logistic(q, q.tol, worker)
        screen_gradients(q)
        outside = admit_predictors(q, level, is_new_lambda=False)
        q.residual = larger(inside, outside)
        if cancelled(worker):
            return CANCELLED
        if outside <= q.tol:
            return SOLVED if inside <= q.tol else STALLED
    return EXHAUSTED


cdef struct LogisticJob:
    Logistic** by_thread
    const int* responses
    const double* lambdas  # by lambda, then by response
    Py_ssize_t count, n_lambdas
    Compressed start  # null pointers if the paths start from empty regressions
    const double* start_intercepts
    double tol
    int max_rounds
    # By lambda, then by response.
    Entries* coefficients
    Outcome* outcomes


cdef void start_without_predictors(Logistic* q) noexcept nogil:
    """Start from the best intercept, which is the response's log odds."""
    cdef double ones = 0, zeros = 0
    cdef Py_ssize_t i
    for i in range(q.n):
        ones += q.weights[i] * (q.signs[q.response * q.n + i] > 0)
        zeros += q.weights[i] * (q.signs[q.response * q.n + i] < 0)
    q.active.count = 0
    q.intercept = log(ones / zeros)
    for i in range(q.n):
        q.eta[i] = q.intercept


cdef void start_from_coefficients(Logistic* q, const Compressed* start, Py_ssize_t column,
                                  double intercept) noexcept nogil:
    """Start from this column of `start`, and this intercept."""
    cdef Py_ssize_t i
    q.active.count = 0
    push_column(&q.active, start, column)
    q.intercept = intercept
    combine(q.eta, q.x, q.n, q.active.index, q.active.value, q.active.count, q.n)
    for i in range(q.n):
        q.eta[i] += intercept


cdef void admit_covariates(Logistic* q) noexcept nogil:
    """Make active those that the start lacks."""
    cdef Py_ssize_t a, k
    memset(q.is_active + q.p, 0, q.n_covariates)
    for a in range(q.active.count):
        if q.active.index[a] >= q.p:
            q.is_active[q.active.index[a]] = True
    for k in range(q.p, q.p + q.n_covariates):
        if not q.is_active[k]:
            push(&q.active, k, 0)


cdef void logistic_path(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for one response: its regression at every lambda, each started from the last."""
    cdef LogisticJob* job = <LogisticJob*>context
    cdef Logistic* q = job.by_thread[worker.rank]
    cdef Py_ssize_t step, slot
    cdef Status status
    q.response = job.responses[index]
    if job.start.start == NULL:
        start_without_predictors(q)
    else:
        start_from_coefficients(q, &job.start, index, job.start_intercepts[index])
    memset(q.change, 0, q.n * sizeof(double))
    if q.strata.count > 1:
        settle_strata(q)
    else:
        q.loss = logistic_loss(q, 0)
    admit_covariates(q)
    if q.n_covariates > 0 and job.start.start == NULL:  # so that no predictor enters at the top lambda
        fit_active_logistic(q, job.tol, worker)
    screen_gradients(q)
    for step in range(job.n_lambdas):
        slot = step * job.count + index
        q.lam = job.lambdas[slot]
        q.tol = accuracy_beside(job.tol, q.lam)
        status = solve_logistic(q, job.max_rounds, worker)
        job.outcomes[slot] = Outcome(status=<int>status, covered=True, residual=q.residual, spread=0,
                                     intercept=q.intercept, loss=q.loss)
        if not copy_nonzeros(&q.active, job.coefficients + slot):
            status = out_of_memory(worker)
        if status == CANCELLED:
            return


cdef Logistic* new_logistic(Memory memory, Py_ssize_t p, Py_ssize_t n_covariates, Py_ssize_t n,
                            Worker* worker) except NULL:
    """One thread's scratch, for p variables and n samples. The caller points it at the data."""
    cdef Py_ssize_t most_active = p + n_covariates
    cdef Logistic* q = <Logistic*>memory.zeros(1, sizeof(Logistic))
    q.p = p
    q.n = n
    q.n_covariates = n_covariates
    q.active = fixed_entries(memory, most_active)
    q.work = new_active_lasso(memory, most_active, worker)
    q.hessian_memory = memory.buffer()
    q.eta = memory.doubles(n)
    q.error = memory.doubles(n)
    q.change = memory.doubles(n)
    q.rough_error = <float*>memory.zeros(n, sizeof(float))
    q.roots = <float*>memory.zeros(n, sizeof(float))
    q.rough_gradient = memory.doubles(most_active)
    q.is_active = <char*>memory.zeros(most_active, 1)
    q.gradient = memory.doubles(most_active)
    q.center = memory.doubles(most_active)
    q.curvature = memory.doubles(most_active)
    q.step = memory.doubles(most_active)
    return q


def logistic_paths(const double[:, ::1] x, const float[:, ::1] rough_x, const signed char[:, ::1] signs,
                   const double[::1] weights, const int[::1] starts, const int[::1] responses,
                   const double[:, ::1] lambdas, double tol, int max_rounds, tuple start,
                   const double[::1] start_intercepts, Team team):
    """Fit a logistic regression of each response on the other variables, along decreasing lambdas.

    `x`, `rough_x`, `signs` and `weights` are as in `Logistic`, and `starts` as in `Strata`. `lambdas` and `start` have
    a column for each response, and `start_intercepts` an entry; the last two are None for a start from no predictors.
    Returns `Regressions` for each lambda: the compressed coefficients, and each response's outcome.
    """
    cdef Py_ssize_t rank, count = responses.shape[0], p = signs.shape[0], n = x.shape[1]
    require(rough_x.shape[0] == x.shape[0] >= p and rough_x.shape[1] == signs.shape[1] == weights.shape[0] == n
            and lambdas.shape[1] == count, "binary data of other sizes")
    cdef Strata strata = view_strata(starts, n)
    cdef bint is_weighted = (np.asarray(weights) != 1).any()
    require_below(&responses[0], count, p)
    cdef const double* intercepts = NULL
    if start is not None:
        require(start_intercepts is not None and start_intercepts.shape[0] == count, "a start without its intercepts")
        intercepts = &start_intercepts[0]

    cdef Memory memory = Memory()
    cdef Logistic** by_thread = <Logistic**>memory.zeros(team.board.threads, sizeof(void*))
    for rank in range(team.board.threads):
        by_thread[rank] = new_logistic(memory, p, x.shape[0] - p, n, team.workers + rank)
        by_thread[rank].x = &x[0, 0]
        by_thread[rank].rough_x = &rough_x[0, 0]
        by_thread[rank].signs = &signs[0, 0]
        by_thread[rank].weights = &weights[0]
        by_thread[rank].is_weighted = is_weighted
        by_thread[rank].strata = strata

    cdef EntryLists coefficients = EntryLists(count * lambdas.shape[0])
    outcomes = np.zeros((lambdas.shape[0], count), OUTCOME)
    cdef LogisticJob job = LogisticJob(
        by_thread=by_thread, responses=&responses[0], lambdas=&lambdas[0, 0], count=count, n_lambdas=lambdas.shape[0],
        start=view_compressed(start, x.shape[0], count), start_intercepts=intercepts, tol=tol, max_rounds=max_rounds,
        coefficients=coefficients.lists, outcomes=<Outcome*>address(outcomes))
    team.run(logistic_path, &job, count)
    return by_lambda(coefficients, outcomes)
