# Many regressions at once, a task each: every variable's path, or every signal's code.

cdef struct PathsJob:
    Regression template
    const int* responses
    const double* lambdas
    Py_ssize_t count, n_lambdas
    Compressed start, candidates
    int max_rounds
    # By lambda, then by response.
    Entries* coefficients
    double* figures  # status, residual, spread, covered


cdef bint copy_nonzeros(const Entries* active, Entries* out) noexcept nogil:
    cdef Py_ssize_t a
    if not make_room(out, active.count):
        return False
    for a in range(active.count):
        if active.value[a] != 0:
            push(out, active.index[a], active.value[a])
    return True


cdef void regress_path(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef PathsJob* job = <PathsJob*>context
    cdef Regression q = job.template
    cdef Entries active = Entries(<int*>worker.extra, worker.extra + q.r.p, 0, q.r.p)
    cdef Py_ssize_t step, slot
    cdef int64_t at
    cdef Status status
    q.active, q.response = &active, job.responses[index]
    if q.r.matrix != NULL:
        q.target = q.r.matrix + q.response * q.r.p
    if q.r.weights != NULL:
        q.weights = q.r.weights + q.response * q.r.p
    if job.candidates.start != NULL:
        q.candidates = job.candidates.index + job.candidates.start[q.response]
        q.candidate_count = job.candidates.start[q.response + 1] - job.candidates.start[q.response]
    if job.start.start != NULL:
        for at in range(job.start.start[index], job.start.start[index + 1]):
            push(&active, job.start.index[at], job.start.value[at])
    for step in range(job.n_lambdas):
        status, slot = solve_regression(&q, job.lambdas[step], job.max_rounds, worker), step * job.count + index
        job.figures[4 * slot], job.figures[4 * slot + 1] = <int>status, q.residual
        job.figures[4 * slot + 2], job.figures[4 * slot + 3] = q.spread, q.covered
        if not copy_nonzeros(&active, job.coefficients + slot):
            status = out_of_memory(worker)
        if status == DIVERGED or status == VANISHED or status == CANCELLED:
            return


def regression_paths(Source source, const int[::1] responses, const double[::1] lambdas, bint square_root,
                     double tol, int max_rounds, tuple start, tuple candidates, Team team):
    """Regress each response on the other variables, along decreasing lambdas.

    `start` has a column for each response and `candidates` one for each variable; either may be None.
    Returns the compressed coefficients for each lambda, and an array by lambda and response of
    (status, residual, residual norm, whether every coordinate was checked).
    """
    cdef Py_ssize_t count = responses.shape[0], step
    cdef EntryLists coefficients = EntryLists(count * lambdas.shape[0])
    figures = np.full((lambdas.shape[0], count, 4), float(CANCELLED))
    cdef PathsJob job
    memset(&job, 0, sizeof(job))
    job.template.r, job.template.tol, job.template.spread = &source.s, tol, 1
    job.template.square_root, job.max_rounds = square_root, max_rounds
    job.responses, job.count, job.lambdas, job.n_lambdas = &responses[0], count, &lambdas[0], lambdas.shape[0]
    job.start, job.candidates = view_compressed(start), view_compressed(candidates)
    job.coefficients, job.figures = coefficients.lists, <double*>address(figures)
    team.run(regress_path, &job, count)
    return [coefficients.joined(step * count, count) for step in range(job.n_lambdas)], figures


cdef struct CodingJob:
    Regression template
    const double* targets
    double* codes
    double* residuals
    double lam
    Py_ssize_t count


cdef void encode_signals(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef CodingJob* job = <CodingJob*>context
    cdef Regression q
    cdef Py_ssize_t signal, k, atoms = job.template.r.p
    cdef Entries active = Entries(<int*>worker.extra, worker.extra + atoms, 0, atoms)
    cdef double* code
    for signal in range(16 * index, min(16 * index + 16, job.count)):
        q, code, active.count = job.template, job.codes + signal * atoms, 0
        q.active, q.target = &active, job.targets + signal * atoms
        for k in range(atoms):
            if code[k] != 0:
                push(&active, k, code[k])
        solve_regression(&q, job.lam, 100 + atoms, worker)
        memset(code, 0, atoms * sizeof(double))
        for k in range(active.count):
            code[active.index[k]] = active.value[k]
        job.residuals[signal] = q.residual


def encode(Source gram, const double[:, ::1] targets, double[:, ::1] codes, double lam,
           const double[::1] weights, bint non_negative, double tol, Team team):
    """A lasso for each row of `targets`, started from `codes` and written there. Returns the residuals."""
    residuals = np.empty(targets.shape[0])
    cdef CodingJob job
    memset(&job, 0, sizeof(job))
    job.template.r, job.template.response, job.template.weights = &gram.s, -1, &weights[0]
    job.template.tol, job.template.spread, job.template.non_negative = tol, 1, non_negative
    job.targets, job.codes, job.residuals = &targets[0, 0], &codes[0, 0], <double*>address(residuals)
    job.lam, job.count = lam, targets.shape[0]
    team.run(encode_signals, &job, (job.count + 15) // 16)
    return residuals
