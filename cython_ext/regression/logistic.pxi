# l1-penalised logistic regressions of each binary variable on the others, by proximal Newton steps
# on an active set. The predictors have mean 0 and variance 1; the intercept is free.

cdef struct Logistic:
    const double* x  # p x n
    const float* rough_x  # the same, for Hessians and screening
    const signed char* signs  # p x n: 1 for a one, and -1 for a zero
    Py_ssize_t p, n
    int response
    Entries active
    ActiveLasso work
    Buffer* hessian_memory
    double intercept, loss, lam, tol, residual
    double total_weight  # the intercept's curvature
    # One value for each sample.
    double* eta
    double* error  # y - probability
    double* change
    float* rough_error
    # One value for each variable.
    double* rough_gradient  # its size, in single precision
    char* is_active  # zero between uses
    # One value for each active variable.
    double* gradient
    double* center
    double* curvature  # the root of the Hessian's diagonal
    double* step


cdef double logistic_loss(Logistic* q, double length) noexcept nogil:
    """The mean loss at eta + length * change; leaves that point's errors in q.error."""
    cdef const signed char* y = q.signs + q.response * q.n
    cdef double total = 0, product = 1, sign, margin, small
    cdef Py_ssize_t i
    for i in range(q.n):
        sign = y[i]
        margin = sign * (q.eta[i] + length * q.change[i])
        small = exp(-fabs(margin))
        q.error[i] = sign * (small if margin > 0 else 1) / (1 + small)
        total += (fabs(margin) - margin) / 2
        product *= 1 + small
        if i % 512 == 511:  # one logarithm serves many samples
            total, product = total + log(product), 1
    return (total + log(product)) / q.n


cdef double* form_hessian(Logistic* q, Worker* worker) noexcept nogil:
    """The Hessian on the active set, with the intercept eliminated and a unit diagonal.

    Single precision is enough: it steers the steps, while the gradient decides where they end.
    """
    cdef int a, b, m = q.active.count
    cdef double* gram = open_lasso(<double*>NULL, &q.work.lasso, m)
    cdef Py_ssize_t i, n = q.n, width = q.work.lasso.width
    cdef float* roots = <float*>reserve(q.hessian_memory, ((m + 1) * n + m * m) * sizeof(float))
    if gram == NULL or roots == NULL:
        out_of_memory(worker)
        return NULL
    cdef float* rows = roots + n
    cdef float* products = rows + m * n
    for i in range(n):
        roots[i] = sqrt(max(fabs(q.error[i]) * (1 - fabs(q.error[i])), 1e-12) / n)
    q.total_weight = dot(roots, roots, n)
    for a in range(m):
        q.center[a] = loops.weigh_and_center(rows + a * n, q.rough_x + q.active.index[a] * n, roots,
                                             q.total_weight, n)
    for a in range(0, m, 64):
        multiply(products + a * m, rows + a * n, n, rows, n, True, min(64, m - a), min(a + 64, m), n, m)
    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        q.curvature[a] = sqrt(products[a * m + a] * (1 + 1e-5) + 1e-30)  # the margin outweighs rounding
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = products[a * m + b] / (q.curvature[a] * q.curvature[b])
    return gram


cdef double logistic_violation(Logistic* q, double* intercept_gradient) noexcept nogil:
    cdef Entries* active = &q.active
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(q.n):
        total += q.error[i]
    intercept_gradient[0] = total / q.n
    cdef double worst = fabs(intercept_gradient[0])
    for i in range(active.count):
        q.gradient[i] = dot(q.x + active.index[i] * q.n, q.error, q.n) / q.n
        worst = larger(worst, fabs(q.gradient[i] - copysign(q.lam, active.value[i])) if active.value[i] != 0
                       else fabs(q.gradient[i]) - q.lam)
    return worst


cdef double newton_step(Logistic* q, double intercept_gradient, double tol) noexcept nogil:
    """Take a step with backtracking, and return its length: 0 if none lowers the objective."""
    cdef Entries* active = &q.active
    cdef Lasso* lasso = &q.work.lasso
    cdef double* beta = <double*>lasso.beta
    cdef int a, m = active.count
    cdef Py_ssize_t i
    cdef double shift = intercept_gradient / q.total_weight, length = 1, loss, rise
    for a in range(m):
        set_coordinate(lasso, a, 0.0, q.lam / q.curvature[a], active.value[a] * q.curvature[a])
    refresh_pull(beta, lasso)
    for a in range(m):
        (<double*>lasso.target)[a] = (beta[a] - (<double*>lasso.pull)[a]
                                      + (q.gradient[a] - q.center[a] * intercept_gradient) / q.curvature[a])
    if solve_lasso(beta, lasso, tol, 1) not in (SOLVED, STALLED):
        return 0
    for a in range(m):
        q.step[a] = beta[a] / q.curvature[a] - active.value[a]
        shift -= q.center[a] * q.step[a]
    combine(q.change, q.x, q.n, active.index, q.step, m, q.n)
    for i in range(q.n):
        q.change[i] += shift
    for _ in range(40):
        loss = logistic_loss(q, length)
        rise = loss - q.loss
        for a in range(m):
            rise += q.lam * (fabs(active.value[a] + length * q.step[a]) - fabs(active.value[a]))
        if rise <= 1e-14:
            q.loss, q.intercept = loss, q.intercept + length * shift
            for a in range(m):
                active.value[a] += length * q.step[a]
            for i in range(q.n):
                q.eta[i] += length * q.change[i]
            return length
        length /= 2
    logistic_loss(q, 0)
    return 0


cdef double fit_active_logistic(Logistic* q, double tol, Worker* worker) noexcept nogil:
    """Returns the violation reached. A Hessian is kept for as long as it converges fast."""
    cdef double* gram = NULL
    cdef double violation = INFINITY, previous, intercept_gradient, length = 1
    for _ in range(200):
        previous, violation = violation, logistic_violation(q, &intercept_gradient)
        if violation <= tol or length == 0 or cancelled(worker):
            break
        if gram == NULL or length < 1 or violation > 0.3 * previous:
            gram = form_hessian(q, worker)
            if gram == NULL:
                break
        length = newton_step(q, intercept_gradient, max(0.02 * violation, 0.2 * tol))
    return violation


cdef void screen_gradients(Logistic* q) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(q.n):
        q.rough_error[i] = q.error[i]
    for i in range(q.p):
        q.rough_gradient[i] = fabs(dot(q.rough_x + i * q.n, q.rough_error, q.n)) / q.n


cdef double admit_predictors(Logistic* q, double level, bint always) noexcept nogil:
    """Returns the largest violation off the active set. If there is one, all above `level` enter."""
    cdef Entries* active = &q.active
    cdef Entries* entering = &q.work.violators
    cdef int a, k, kept = 0
    cdef double worst = 0, size, slack = (q.n / 32 + 8) * FLT_EPSILON
    for a in range(active.count):
        if active.value[a] != 0 or q.rough_gradient[active.index[a]] > level:
            q.is_active[active.index[a]] = 1
            active.index[kept], active.value[kept] = active.index[a], active.value[a]
            kept += 1
    active.count, entering.count = kept, 0
    for k in range(q.p):
        size = q.rough_gradient[k]
        if not q.is_active[k] and k != q.response:
            if not always and size > q.lam - slack:
                size = fabs(dot(q.x + k * q.n, q.error, q.n)) / q.n
                worst = max(worst, size - q.lam)
            if size > level:
                push(entering, k, size)
        q.is_active[k] = 0
    if always or worst > q.tol:
        admit_violators(active, entering, 40 + 2 * kept, q.work.lasso.worker)
    return worst


cdef Status solve_logistic(Logistic* q, int max_rounds, Worker* worker) noexcept nogil:
    cdef double inside, outside
    admit_predictors(q, (1 - WATCHED) * q.lam, True)
    for _ in range(max_rounds):
        inside = fit_active_logistic(q, q.tol, worker)
        screen_gradients(q)
        outside = admit_predictors(q, (1 - WATCHED) * q.lam, False)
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
    double tol
    int max_rounds
    Entries* coefficients
    Outcome* outcomes


cdef void logistic_path(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef LogisticJob* job = <LogisticJob*>context
    cdef Logistic* q = job.by_thread[worker.rank]
    cdef Py_ssize_t i, slot, ones = 0
    cdef Status status
    q.active.count, q.response = 0, job.responses[index]
    for i in range(q.n):
        ones += q.signs[q.response * q.n + i] > 0
    q.intercept = log(<double>ones / (q.n - ones))
    for i in range(q.n):
        q.eta[i], q.change[i] = q.intercept, 0
    q.loss = logistic_loss(q, 0)
    screen_gradients(q)
    for i in range(job.n_lambdas):
        slot = i * job.count + index
        q.lam = job.lambdas[slot]
        q.tol = min(job.tol, max(1e-3 * q.lam, 1e-12))
        status = solve_logistic(q, job.max_rounds, worker)
        job.outcomes[slot] = Outcome(<int>status, True, q.residual, 0, q.intercept, q.loss)
        if not copy_nonzeros(&q.active, job.coefficients + slot):
            status = out_of_memory(worker)
        if status == CANCELLED:
            return


def logistic_paths(const double[:, ::1] x, const float[:, ::1] rough_x, const signed char[:, ::1] signs,
                   const int[::1] responses, const double[:, ::1] lambdas, double tol, int max_rounds, Team team):
    """Like `regression_paths`, with a column of lambdas for each response."""
    cdef Py_ssize_t count = responses.shape[0], p = x.shape[0], n = x.shape[1], rank
    require(rough_x.shape[0] == signs.shape[0] == p and rough_x.shape[1] == signs.shape[1] == n
            and lambdas.shape[1] == count, "binary data of other sizes")
    require_below(&responses[0], count, p)
    cdef Memory memory = Memory()
    cdef EntryLists coefficients = EntryLists(count * lambdas.shape[0])
    outcomes = np.zeros((lambdas.shape[0], count), OUTCOME)
    cdef LogisticJob job = LogisticJob(<Logistic**>memory.zeros(team.board.threads, sizeof(void*)), &responses[0],
                                       &lambdas[0, 0], count, lambdas.shape[0], tol, max_rounds, coefficients.lists,
                                       <Outcome*>address(outcomes))
    cdef Logistic* q
    for rank in range(team.board.threads):
        q = job.by_thread[rank] = <Logistic*>memory.zeros(1, sizeof(Logistic))
        q.x, q.rough_x, q.signs, q.p, q.n = &x[0, 0], &rough_x[0, 0], &signs[0, 0], p, n
        q.active, q.work = fixed_entries(memory, p), new_active_lasso(memory, p, team.workers + rank)
        q.hessian_memory, q.is_active = memory.buffer(), <char*>memory.zeros(p, 1)
        q.eta, q.error, q.change = memory.doubles(n), memory.doubles(n), memory.doubles(n)
        q.rough_error, q.rough_gradient = <float*>memory.zeros(n, sizeof(float)), memory.doubles(p)
        q.gradient, q.center = memory.doubles(p), memory.doubles(p)
        q.curvature, q.step = memory.doubles(p), memory.doubles(p)
    team.run(logistic_path, &job, count)
    return by_lambda(coefficients, outcomes)
