# The lasso of every variable of a mixed graph on the others. A task is one response's whole path. At each lambda:
#
# 1. Choose the active set: the coordinates that are not zero or have no penalty, and the zeros that are near entering.
# 2. Take proximal Newton steps on it, each by the small dense lasso. A Hessian is kept for as long as it serves.
# 3. Compute every coordinate's gradient. Stop if none violates its condition, and otherwise go back to 1.
#
# Adding one number to a column's coefficients in all the classes of a multinomial changes no chance. Where there is no
# penalty to settle that, the first class keeps its zero.

cdef double NEAR_ENTRY = 0.85  # the share of its penalty that the gradient of an active zero must exceed

cdef struct GlmLasso:
    Glm* fit
    Curvature curvature
    Lasso lasso
    Buffer* hessian_memory
    bint is_formed  # whether the lasso holds a Hessian of the active set
    const double* factors  # of the penalty, by column: zero for a covariate, and negative for no predictor
    double level  # lambda times n
    # One value for each active coordinate.
    double* roots  # of the Hessian's diagonal
    double* reduced  # the gradient, once the intercepts are eliminated
    # One value for each output and column.
    double* all_values
    double* all_gradients
    char* is_entering
    Entries entering


cdef GlmLasso* new_glm_lasso(Memory memory, const MixedData* data, Worker* worker) except NULL:
    cdef GlmLasso* q = <GlmLasso*>memory.zeros(1, sizeof(GlmLasso))
    cdef Py_ssize_t most = data.q * data.most_outputs
    q.fit = new_glm(memory, data)
    q.curvature = new_curvature(memory, q.fit)
    q.lasso = new_lasso(memory, most, worker)
    q.hessian_memory = memory.buffer()
    q.roots = memory.doubles(most)
    q.reduced = memory.doubles(most)
    q.all_values = memory.doubles(most)
    q.all_gradients = memory.doubles(most)
    q.is_entering = <char*>memory.zeros(most, 1)
    q.entering = fixed_entries(memory, most)
    return q


cdef void choose_glm_coordinates(GlmLasso* q) noexcept nogil:
    """Step 1."""
    cdef Glm* fit = q.fit
    cdef Py_ssize_t a, c, k, at, width = fit.data.q
    cdef int n_kept = 0
    cdef bint is_free
    q.entering.count = 0
    for c in range(fit.outputs):
        for k in range(width):
            at = c * width + k
            if q.all_values[at] != 0:
                n_kept += 1
            elif q.factors[k] > 0 and fabs(q.all_gradients[at]) > NEAR_ENTRY * q.level * q.factors[k]:
                push(&q.entering, at, fabs(q.all_gradients[at]) / q.factors[k])
    keep_largest(&q.entering, FEWEST_LOGISTIC_ENTRANTS + LOGISTIC_ENTRANTS_PER_ACTIVE * n_kept)
    for a in range(q.entering.count):
        q.is_entering[q.entering.index[a]] = True

    a = 0
    for c in range(fit.outputs):
        for k in range(width):
            at = c * width + k
            is_free = q.factors[k] == 0 and (c > 0 or fit.family != MULTINOMIAL)
            if is_free or q.is_entering[at] or q.all_values[at] != 0:
                fit.active.column[a] = k
                fit.value[a] = q.all_values[at]
                fit.gradient[a] = q.all_gradients[at]
                fit.lasso[a] = 0 if is_free else q.level * q.factors[k]
                a += 1
            q.is_entering[at] = False
        fit.active.start[c + 1] = a
    fit.active.count = a
    q.is_formed = False


cdef bint open_glm_lasso(GlmLasso* q) noexcept nogil:
    """On the Hessian at the present fit. Returns False if memory has run out."""
    cdef Py_ssize_t a, b, m = q.fit.active.count
    cdef const double* hessian = active_hessian(&q.curvature, q.hessian_memory, 1)
    cdef double* gram = open_lasso(<double*>NULL, &q.lasso, m)
    if hessian == NULL or gram == NULL:
        out_of_memory(q.lasso.worker)
        return False
    memset(gram, 0, m * q.lasso.width * sizeof(double))
    for a in range(m):
        q.roots[a] = sqrt(max(hessian[a * m + a], LEAST_LOGISTIC_CURVATURE))
        for b in range(a):
            gram[a * q.lasso.width + b] = gram[b * q.lasso.width + a] = hessian[a * m + b] / (q.roots[a] * q.roots[b])
    q.is_formed = True
    return True


cdef bint propose_glm_step(GlmLasso* q, double accuracy) noexcept nogil:
    """Solve the quadratic model until no gradient is off by more than `accuracy`. Returns False if that fails."""
    cdef Glm* fit = q.fit
    cdef Lasso* lasso = &q.lasso
    cdef double* beta = <double*>lasso.beta
    cdef int a, m = fit.active.count
    reduce_gradient(&q.curvature, q.reduced)
    if m > 0:
        # With a target of zero the pull is -gram @ beta, from which follows the target that gives this gradient.
        for a in range(m):
            set_coordinate(lasso, a, 0.0, fit.lasso[a] / q.roots[a], fit.value[a] * q.roots[a])
        refresh_pull(beta, lasso)
        for a in range(m):
            (<double*>lasso.target)[a] = beta[a] - (<double*>lasso.pull)[a] + q.reduced[a] / q.roots[a]
        if solve_lasso(beta, lasso, accuracy / max_abs(q.roots, m), 1) not in (SOLVED, STALLED):
            return False
    for a in range(m):
        fit.step[a] = beta[a] / q.roots[a] - fit.value[a]
    let_intercepts_follow(&q.curvature)
    return True


cdef void fit_active_glm(GlmLasso* q, double goal, Worker* worker) noexcept nogil:
    """Step 2."""
    cdef double last_violation, accuracy, violation = glm_violation(q.fit)
    cdef bint is_newton_step, has_moved
    for _ in range(MOST_LOGISTIC_STEPS):
        if violation <= goal or cancelled(worker):
            return
        is_newton_step = not q.is_formed
        if is_newton_step and not open_glm_lasso(q):
            return
        accuracy = max(STEP_SHARE_OF_VIOLATION * violation, STEP_SHARE_OF_TOL * goal)
        if q.fit.family == GAUSSIAN:  # the model is exact
            accuracy = STEP_SHARE_OF_TOL * goal
        has_moved = propose_glm_step(q, accuracy) and search_glm_step(q.fit) > 0
        if is_newton_step and not has_moved:
            return
        last_violation = violation
        violation = glm_violation(q.fit)
        if violation > HESSIAN_KEPT_BELOW * last_violation:
            q.is_formed = False


cdef void gather_all_coordinates(GlmLasso* q) noexcept nogil:
    """Bring `all_values` and `all_gradients` up to date with the fit."""
    cdef const Glm* fit = q.fit
    cdef Py_ssize_t a, c, width = fit.data.q, n = fit.data.n
    for c in range(fit.outputs):
        dot_rows(q.all_gradients + c * width, fit.data.x, n, q.curvature.counting, width, fit.error + c * n, n)
        for a in range(fit.active.start[c], fit.active.start[c + 1]):
            q.all_values[c * width + fit.active.column[a]] = fit.value[a]


cdef double violation_of_zeros(const GlmLasso* q) noexcept nogil:
    """Step 3."""
    cdef Py_ssize_t c, k, width = q.fit.data.q
    cdef double worst = 0
    for c in range(q.fit.outputs):
        for k in range(width):
            if q.factors[k] >= 0 and q.all_values[c * width + k] == 0:
                worst = larger(worst, fabs(q.all_gradients[c * width + k]) - q.level * q.factors[k])
    return worst


cdef Status solve_glm_lasso(GlmLasso* q, double goal, int max_rounds, double* violation, Worker* worker) noexcept nogil:
    """At the present `level`, from the present fit, until `violation` is at most the goal."""
    cdef double inside, outside
    for _ in range(max_rounds):
        choose_glm_coordinates(q)
        fit_active_glm(q, goal / q.fit.outputs, worker)  # a first class's free gradient is minus the others' sum
        gather_all_coordinates(q)
        inside = glm_violation(q.fit)
        outside = violation_of_zeros(q) + allowance_for_strata(q.fit)
        violation[0] = larger(inside, outside)
        if cancelled(worker):
            return CANCELLED
        if violation[0] <= goal:
            return SOLVED
        if not inside <= goal / q.fit.outputs:
            return STALLED
    return EXHAUSTED


cdef struct GlmLassoJob:
    GlmLasso** by_thread
    const Response* responses
    const double* factors  # by response and column
    const double* lambdas
    Py_ssize_t n_responses, n_lambdas, n_terms
    double tol
    int max_rounds
    double* intercepts  # by lambda and row of y
    Entries* coefficients  # likewise
    Outcome* outcomes  # by lambda and response


cdef bint report_glm_lasso(const GlmLasso* q, GlmLassoJob* job, Py_ssize_t slot) noexcept nogil:
    """Write the outputs' coefficients and intercepts, from this slot on. Returns False if memory has run out."""
    cdef const Glm* fit = q.fit
    cdef const int* start = fit.active.start
    cdef Entries own
    cdef int c
    for c in range(fit.outputs):
        job.intercepts[slot + c] = first_intercept(fit, c)
        own = Entries(fit.active.column + start[c], fit.value + start[c], start[c + 1] - start[c], 0)
        if not copy_nonzeros(&own, job.coefficients + slot + c):
            return False
    return True


cdef void glm_lasso_path(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for one response: its regression at every lambda, each started from the last."""
    cdef GlmLassoJob* job = <GlmLassoJob*>context
    cdef GlmLasso* q = job.by_thread[worker.rank]
    cdef Py_ssize_t step, n = q.fit.data.n
    cdef double violation = 0
    cdef Status status
    report_done(worker, <double>index / job.n_responses)
    begin_glm(q.fit, job.responses[index])
    refresh_glm(q.fit)
    q.factors = job.factors + index * q.fit.data.q
    memset(q.all_values, 0, q.fit.outputs * q.fit.data.q * sizeof(double))
    gather_all_coordinates(q)
    q.level = INFINITY  # the covariates come first, so that no predictor enters at the top lambda
    choose_glm_coordinates(q)
    fit_active_glm(q, STEP_SHARE_OF_TOL * n * job.tol / q.fit.outputs, worker)
    gather_all_coordinates(q)
    for step in range(job.n_lambdas):
        q.level = n * job.lambdas[step]
        status = solve_glm_lasso(q, n * accuracy_beside(job.tol, job.lambdas[step]), job.max_rounds, &violation, worker)
        job.outcomes[step * job.n_responses + index] = Outcome(
            status=<int>status, covered=True, residual=violation / n, spread=0, intercept=0, loss=q.fit.loss / n)
        if not report_glm_lasso(q, job, step * job.n_terms + job.responses[index].first):
            status = out_of_memory(worker)
        if status == CANCELLED:
            return


def mixed_paths(MixedColumns columns, const int[:, ::1] responses, const double[:, ::1] factors,
                const double[::1] lambdas, double tol, int max_rounds, Team team):
    """Fit each response's lasso along decreasing lambdas. `factors` has its row of penalty factors, by column.

    Returns `Regressions`, whose columns go by lambda and row of y, and whose outcomes by lambda and response; and the
    first stratum's intercepts, by lambda and row of y.
    """
    cdef MixedData data = columns.for_responses(responses)
    cdef Py_ssize_t rank, count = responses.shape[0], n_lambdas = lambdas.shape[0]
    require(factors.shape[0] == count and factors.shape[1] == data.q and n_lambdas > 0, "penalties of other sizes")
    cdef Memory memory = Memory()
    cdef GlmLasso** by_thread = <GlmLasso**>memory.zeros(team.board.threads, sizeof(void*))
    for rank in range(team.board.threads):
        by_thread[rank] = new_glm_lasso(memory, &data, team.workers + rank)
    cdef EntryLists coefficients = EntryLists(n_lambdas * columns.n_terms)
    outcomes = np.zeros((n_lambdas, count), OUTCOME)
    intercepts = np.zeros((n_lambdas, columns.n_terms))
    cdef GlmLassoJob job = GlmLassoJob(
        by_thread=by_thread, responses=<const Response*>&responses[0, 0], factors=&factors[0, 0], lambdas=&lambdas[0],
        n_responses=count, n_lambdas=n_lambdas, n_terms=columns.n_terms, tol=tol, max_rounds=max_rounds,
        intercepts=<double*>address(intercepts), coefficients=coefficients.lists, outcomes=<Outcome*>address(outcomes))
    team.run(glm_lasso_path, &job, count)
    return Regressions(coefficients.joined(0, n_lambdas * columns.n_terms), outcomes), intercepts
