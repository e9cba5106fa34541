# l1-penalised logistic regressions of each binary variable on the others, by proximal Newton steps
# on an active set. The predictors have mean 0 and variance 1; the intercept is free.

cdef struct Logistic:
    const double* x  # p x n
    const float* rough_x  # the same, for Hessians and screening
    Py_ssize_t p, n
    int response
    Entries* active
    double intercept, loss, lam, tol, residual
    double total_weight  # the intercept's curvature
    # One value for each sample.
    double* eta
    double* error  # y - probability
    double* change
    # One value for each active variable.
    double* gradient
    double* center
    double* curvature  # the root of the Hessian's diagonal
    double* step


cdef double logistic_loss(Logistic* q, double length) noexcept nogil:
    """The mean loss at eta + length * change; leaves that point's errors in q.error."""
    cdef const double* y = q.x + q.response * q.n
    cdef double total = 0, product = 1, sign, margin, small
    cdef Py_ssize_t i
    for i in range(q.n):
        sign = copysign(1, y[i])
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
    cdef Py_ssize_t i, n = q.n, width = lasso_width(<double*>NULL, m)
    cdef double* gram = open_lasso(<double*>NULL, worker, m)
    cdef float* roots = <float*>reserve(&worker.tile, ((m + 1) * n + m * m) * sizeof(float))
    if gram == NULL or roots == NULL:
        out_of_memory(worker)
        return NULL
    cdef float* rows = roots + n
    cdef float* products = rows + m * n
    for i in range(n):
        roots[i] = sqrt(max(fabs(q.error[i]) * (1 - fabs(q.error[i])), 1e-12) / n)
    q.total_weight = dot(roots, roots, n)
    for a in range(m):
        q.center[a] = weigh_and_center(rows + a * n, q.rough_x + q.active.index[a] * n, roots, q.total_weight, n)
    for a in range(0, m, 64):
        multiply(products + a * m, rows + a * n, n, rows, n, True, min(64, m - a), min(a + 64, m), n, m)
    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        q.curvature[a] = sqrt(products[a * m + a] * (1 + 1e-5) + 1e-30)  # the margin outweighs rounding
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = products[a * m + b] / (q.curvature[a] * q.curvature[b])
    return gram


cdef double logistic_violation(Logistic* q, double* intercept_gradient) noexcept nogil:
    cdef Entries* active = q.active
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


cdef double newton_step(Logistic* q, const double* gram, double intercept_gradient, double tol,
                        Worker* worker) noexcept nogil:
    """Take a step with backtracking, and return its length: 0 if none lowers the objective."""
    cdef Entries* active = q.active
    cdef int a, m = active.count
    cdef Py_ssize_t i
    cdef double shift = intercept_gradient / q.total_weight, length = 1, loss, rise
    for a in range(m):
        set_coordinate(worker, a, 0.0, q.lam / q.curvature[a], active.value[a] * q.curvature[a])
    refresh_pull(gram, worker, m)
    for a in range(m):
        worker.target[a] = (worker.beta[a] - worker.pull[a]
                            + (q.gradient[a] - q.center[a] * intercept_gradient) / q.curvature[a])
    if solve_lasso(gram, worker, m, tol, 1) not in (SOLVED, STALLED):
        return 0
    for a in range(m):
        q.step[a] = worker.beta[a] / q.curvature[a] - active.value[a]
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
        length = newton_step(q, gram, intercept_gradient, max(0.02 * violation, 0.2 * tol), worker)
    return violation


cdef void screen_gradients(const Logistic* q, Worker* worker) noexcept nogil:
    """Leave every predictor's |gradient|, in single precision, in worker.row."""
    cdef float* error = <float*>q.change
    cdef Py_ssize_t i
    for i in range(q.n):
        error[i] = q.error[i]
    for i in range(q.p):
        worker.row[i] = fabs(dot(q.rough_x + i * q.n, error, q.n)) / q.n
    memset(q.change, 0, q.n * sizeof(double))


cdef double admit_predictors(Logistic* q, double level, bint always, Worker* worker) noexcept nogil:
    """Returns the largest violation off the active set. If there is one, all above `level` enter."""
    cdef Entries* active = q.active
    cdef int a, k, count = 0, kept = 0
    cdef double worst = 0, size, slack = (q.n / 32 + 8) * FLT_EPSILON
    for a in range(active.count):
        if active.value[a] != 0 or worker.row[active.index[a]] > level:
            worker.mark[active.index[a]] = 1
            active.index[kept], active.value[kept] = active.index[a], active.value[a]
            kept += 1
    active.count = kept
    for k in range(q.p):
        size = worker.row[k]
        if not worker.mark[k] and k != q.response:
            if not always and size > q.lam - slack:
                size = fabs(dot(q.x + k * q.n, q.error, q.n)) / q.n
                worst = max(worst, size - q.lam)
            worker.outside[count], worker.weight[count] = k, size
            count += size > level
        worker.mark[k] = 0
    if always or worst > q.tol:
        for a in range(keep_largest(worker.outside, worker.weight, count, 40 + 2 * kept)):
            push(active, worker.outside[a], 0)
    return worst


cdef Status solve_logistic(Logistic* q, int max_rounds, Worker* worker) noexcept nogil:
    cdef double inside, outside
    admit_predictors(q, 0.9 * q.lam, True, worker)
    for _ in range(max_rounds):
        inside = fit_active_logistic(q, q.tol, worker)
        screen_gradients(q, worker)
        outside = admit_predictors(q, 0.9 * q.lam, False, worker)
        q.residual = larger(inside, outside)
        if cancelled(worker):
            return CANCELLED
        if outside <= q.tol:
            return SOLVED if inside <= q.tol else STALLED
    return EXHAUSTED


cdef struct LogisticJob:
    Logistic template
    const int* responses
    const double* lambdas  # by lambda, then by response
    Py_ssize_t count, n_lambdas
    int max_rounds
    Entries* coefficients
    double* figures  # status, residual, intercept, mean loss


cdef void logistic_path(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef LogisticJob* job = <LogisticJob*>context
    cdef Logistic q = job.template
    cdef Entries active = Entries(<int*>worker.extra, worker.extra + q.p, 0, q.p)
    cdef Py_ssize_t i, slot, ones = 0
    cdef Status status
    q.eta = <double*>reserve(&worker.stage, (3 * q.n + 4 * q.p) * sizeof(double))
    if q.eta == NULL:
        out_of_memory(worker)
        return
    q.error, q.change, q.gradient = q.eta + q.n, q.eta + 2 * q.n, q.eta + 3 * q.n
    q.center, q.curvature, q.step = q.gradient + q.p, q.gradient + 2 * q.p, q.gradient + 3 * q.p
    q.active, q.response = &active, job.responses[index]
    for i in range(q.n):
        ones += q.x[q.response * q.n + i] > 0
    q.intercept = log(<double>ones / (q.n - ones))
    for i in range(q.n):
        q.eta[i], q.change[i] = q.intercept, 0
    q.loss = logistic_loss(&q, 0)
    screen_gradients(&q, worker)
    for i in range(job.n_lambdas):
        slot = i * job.count + index
        q.lam = job.lambdas[slot]
        q.tol = min(job.template.tol, max(1e-3 * q.lam, 1e-12))
        status = solve_logistic(&q, job.max_rounds, worker)
        job.figures[4 * slot], job.figures[4 * slot + 1] = <int>status, q.residual
        job.figures[4 * slot + 2], job.figures[4 * slot + 3] = q.intercept, q.loss
        if status == CANCELLED or not copy_nonzeros(&active, job.coefficients + slot):
            if status != CANCELLED:
                out_of_memory(worker)
            return


def logistic_paths(const double[:, ::1] x, const float[:, ::1] rough_x, const int[::1] responses,
                   const double[:, ::1] lambdas, double tol, int max_rounds, Team team):
    """Like `regression_paths`, with (status, residual, intercept, mean loss) as the figures."""
    cdef Py_ssize_t count = responses.shape[0], step
    cdef EntryLists coefficients = EntryLists(count * lambdas.shape[0])
    figures = np.empty((lambdas.shape[0], count, 4))
    cdef LogisticJob job
    memset(&job, 0, sizeof(job))
    job.template.x, job.template.rough_x, job.template.tol = &x[0, 0], &rough_x[0, 0], tol
    job.template.p, job.template.n, job.max_rounds = x.shape[0], x.shape[1], max_rounds
    job.responses, job.count, job.n_lambdas = &responses[0], count, lambdas.shape[0]
    job.lambdas, job.coefficients, job.figures = &lambdas[0, 0], coefficients.lists, <double*>address(figures)
    team.run(logistic_path, &job, count)
    return [coefficients.joined(step * count, count) for step in range(job.n_lambdas)], figures
