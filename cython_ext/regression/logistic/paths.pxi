# The entry point for the logistic lasso of every binary variable on the others. A task is one response's whole path.
#
# A path starts from nothing that another has left, so the results do not depend on which thread takes which task.

cdef struct LogisticJob:
    Logistic** by_thread
    const double* lambdas  # by lambda, then by response
    Py_ssize_t n_lambdas
    Compressed start  # null pointers if the paths start from empty regressions
    const double* start_intercepts
    double tol
    int max_rounds
    # By lambda, then by response.
    Entries* coefficients
    Outcome* outcomes


cdef double log_odds_of_response(const LogisticFit* fit) noexcept nogil:
    cdef double ones = 0, zeros = 0
    cdef Py_ssize_t i
    for i in range(fit.data.n):
        ones += max(fit.signed_weights[i], 0)
        zeros += max(-fit.signed_weights[i], 0)
    return log(ones / zeros)


cdef void start_logistic_path(Logistic* q, const LogisticJob* job, int response, Worker* worker) noexcept nogil:
    """Start from the job's `start`, or else from the best fit without the other variables."""
    cdef LogisticFit* fit = &q.fit
    cdef const LogisticData* data = fit.data
    fit.response = response
    weigh_signs(fit.signed_weights, data.signs + response * data.n, data.weights, data.n)
    fit.active.count = 0
    if job.start.start == NULL:
        fit.intercept = log_odds_of_response(fit)
    else:
        push_column(&fit.active, &job.start, response)
        fit.intercept = job.start_intercepts[response]
    combine(fit.change, data.x, data.n, fit.active.index, fit.active.value, fit.active.count, data.n)
    memset(fit.eta, 0, data.n * sizeof(double))
    loops.add_multiple(fit.eta, fit.eta, fit.change, fit.intercept, 1, data.n)
    fit.loss = mean_logistic_loss(fit, fit.eta)
    settle_strata(fit)

    fit.lam = job.lambdas[response]
    q.tol = job.tol
    q.stride = 0
    q.entering.count = 0
    memset(q.model.drift, 0, (data.p + data.n_covariates + 1) * sizeof(double))
    gather_active_set(q)
    if data.n_covariates > 0 and job.start.start == NULL:  # so that no predictor enters at the top lambda
        fit_active_logistic(q, worker)


cdef void logistic_path(void* context, Py_ssize_t response, Worker* worker) noexcept nogil:
    """The task for one response: its regression at every lambda, each started from the last."""
    cdef LogisticJob* job = <LogisticJob*>context
    cdef Logistic* q = job.by_thread[worker.rank]
    cdef Py_ssize_t step, slot, p = q.fit.data.p
    cdef Status status
    report_done(worker, <double>response / p)
    start_logistic_path(q, job, response, worker)
    for step in range(job.n_lambdas):
        slot = step * p + response
        q.tol = accuracy_beside(job.tol, job.lambdas[slot])
        lower_lambda(q, job.lambdas[slot])
        status = solve_logistic(q, job.max_rounds, worker)
        job.outcomes[slot] = Outcome(status=<int>status, covered=True, residual=q.residual, spread=0,
                                     intercept=q.fit.intercept, loss=q.fit.loss)
        if not copy_nonzeros(&q.fit.active, job.coefficients + slot):
            status = out_of_memory(worker)
        if status == CANCELLED:
            return


def logistic_paths(const double[:, ::1] x, const float[:, ::1] rough_x, const signed char[:, ::1] signs,
                   const double[::1] weights, const int[::1] starts, const double[:, ::1] lambdas, double tol,
                   int max_rounds, tuple start, const double[::1] start_intercepts, Team team):
    """Fit a logistic regression of each variable on the others, along decreasing lambdas.

    `x`, `rough_x`, `signs` and `weights` are as in `LogisticData`, and `starts` as in `Strata`. `lambdas` and `start`
    have a column for each response, and `start_intercepts` an entry; the last two are None for a start from no
    predictors. Returns one `Regressions`, whose sorted columns and whose outcomes go by lambda, and then by response.
    """
    cdef Py_ssize_t rank, p = signs.shape[0], n = x.shape[1], n_lambdas = lambdas.shape[0]
    require(rough_x.shape[0] == x.shape[0] >= p and rough_x.shape[1] == signs.shape[1] == weights.shape[0] == n
            and lambdas.shape[1] == p and n_lambdas > 0, "binary data of other sizes")
    cdef LogisticData data = LogisticData(
        x=&x[0, 0], rough_x=&rough_x[0, 0], signs=&signs[0, 0], weights=&weights[0], strata=view_strata(starts, n), p=p,
        n=n, n_covariates=x.shape[0] - p)
    cdef const double* intercepts = NULL
    if start is not None:
        require(start_intercepts is not None and start_intercepts.shape[0] == p, "a start without its intercepts")
        intercepts = &start_intercepts[0]

    cdef Memory memory = Memory()
    cdef Logistic** by_thread = <Logistic**>memory.zeros(team.board.threads, sizeof(void*))
    for rank in range(team.board.threads):
        by_thread[rank] = new_logistic(memory, &data, team.workers + rank)

    cdef EntryLists coefficients = EntryLists(n_lambdas * p)
    outcomes = np.zeros((n_lambdas, p), OUTCOME)
    cdef LogisticJob job = LogisticJob(
        by_thread=by_thread, lambdas=&lambdas[0, 0], n_lambdas=n_lambdas, start=view_compressed(start, x.shape[0], p),
        start_intercepts=intercepts, tol=tol, max_rounds=max_rounds, coefficients=coefficients.lists,
        outcomes=<Outcome*>address(outcomes))
    team.run(logistic_path, &job, p)
    return Regressions(coefficients.joined(0, n_lambdas * p), outcomes)
