# Many regressions at once, a task each: every variable's path, or every signal's code.

# How one regression ended at one lambda. NumPy sees it as a record of OUTCOME.
cdef struct Outcome:
    int status
    int covered  # whether every coordinate was checked
    double residual
    double spread  # of a square-root lasso: the norm of its residuals
    double intercept, loss  # of a logistic regression

OUTCOME = np.dtype([("status", "i4"), ("covered", "i4"), *((name, "f8") for name in
                                                           ("residual", "spread", "intercept", "loss"))])
Regressions = namedtuple("Regressions", "coefficients outcomes")


cdef list by_lambda(EntryLists coefficients, outcomes):
    cdef Py_ssize_t step, count = outcomes.shape[1]
    return [Regressions(coefficients.joined(step * count, count), outcomes[step]) for step in range(len(outcomes))]


cdef struct PathsJob:
    RegressionScratch** scratch
    Follower* followers
    Regression template
    const int* responses
    const double* lambdas
    Py_ssize_t count, n_lambdas
    Compressed start, candidates
    int max_rounds
    # By lambda, then by response.
    Entries* coefficients
    Outcome* outcomes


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
    cdef Py_ssize_t step, slot
    cdef int64_t at
    cdef Status status
    cdef Follower follower = job.followers[worker.rank]
    start_regression(&q, job.scratch[worker.rank])
    report_done(worker, <double>index / job.count)
    follower.factor.size, q.response = 0, job.responses[index]
    if q.r.matrix != NULL:
        q.target = q.r.matrix + q.response * q.r.p
    if q.r.weights != NULL:
        q.weights = q.r.weights + q.response * q.r.p
    if job.candidates.start != NULL:
        q.candidates = job.candidates.index + job.candidates.start[q.response]
        q.candidate_count = job.candidates.start[q.response + 1] - job.candidates.start[q.response]
    if job.start.start != NULL:
        for at in range(job.start.start[index], job.start.start[index + 1]):
            push(q.active, job.start.index[at], job.start.value[at])
    for step in range(job.n_lambdas):
        status, slot = advance_regression(&q, &follower, job.lambdas[step], job.max_rounds), step * job.count + index
        job.outcomes[slot] = Outcome(<int>status, q.covered, q.residual, q.spread, 0, 0)
        if not copy_nonzeros(q.active, job.coefficients + slot):
            status = out_of_memory(worker)
        if status == DIVERGED or status == VANISHED or status == CANCELLED:
            return


def regression_paths(Source source, const int[::1] responses, const double[::1] lambdas, bint square_root,
                     double tol, int max_rounds, tuple start, tuple candidates, Team team):
    """Regress each response on the other variables, along decreasing lambdas.

    `start` has a column for each response and `candidates` one for each variable; either may be None.
    Returns `Regressions` for each lambda: the compressed coefficients, and each response's outcome.
    """
    cdef Py_ssize_t rank, count = responses.shape[0], p = source.s.p
    require_below(&responses[0], count, p)
    require(source.s.matrix != NULL or source.s.strong.start != NULL or candidates is not None, "no pairs to search")
    cdef Memory memory = Memory()
    cdef EntryLists coefficients = EntryLists(count * lambdas.shape[0])
    outcomes = np.zeros((lambdas.shape[0], count), OUTCOME)
    outcomes["status"] = CANCELLED
    cdef PathsJob job
    memset(&job, 0, sizeof(job))
    job.template.r, job.template.tol, job.template.spread = &source.s, tol, 1
    job.template.square_root, job.max_rounds = square_root, max_rounds
    job.responses, job.count, job.lambdas, job.n_lambdas = &responses[0], count, &lambdas[0], lambdas.shape[0]
    job.start, job.candidates = view_compressed(start, p, count), view_compressed(candidates, p, p)
    job.scratch = new_regression_scratch(memory, &source.s, team)
    cdef Factors factors = Factors(team.board.threads)
    job.followers = <Follower*>memory.zeros(team.board.threads, sizeof(Follower))
    for rank in range(team.board.threads):
        job.followers[rank] = Follower(new_newton(memory, p), factors.each + rank, memory.doubles(p), 0, 0)
    job.coefficients, job.outcomes = coefficients.lists, <Outcome*>address(outcomes)
    team.run(regress_path, &job, count)
    return by_lambda(coefficients, outcomes)


cdef struct CodingJob:
    RegressionScratch** scratch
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
    cdef double* code
    for signal in range(16 * index, min(16 * index + 16, job.count)):
        q, code = job.template, job.codes + signal * atoms
        start_regression(&q, job.scratch[worker.rank])
        q.target = job.targets + signal * atoms
        for k in range(atoms):
            if code[k] != 0:
                push(q.active, k, code[k])
        solve_regression(&q, job.lam, 100 + atoms)
        memset(code, 0, atoms * sizeof(double))
        for k in range(q.active.count):
            code[q.active.index[k]] = q.active.value[k]
        job.residuals[signal] = q.residual


def encode(Source gram, const double[:, ::1] targets, double[:, ::1] codes, double lam,
           const double[::1] weights, bint non_negative, double tol, Team team):
    """A lasso for each row of `targets`, started from `codes` and written there. Returns the residuals."""
    require(gram.s.matrix != NULL and targets.shape[1] == codes.shape[1] == weights.shape[0] == gram.s.p
            and targets.shape[0] == codes.shape[0], "codes of another size")
    cdef Memory memory = Memory()
    residuals = np.empty(targets.shape[0])
    cdef CodingJob job
    memset(&job, 0, sizeof(job))
    job.template.r, job.template.response, job.template.weights = &gram.s, -1, &weights[0]
    job.template.tol, job.template.spread, job.template.non_negative = tol, 1, non_negative
    job.targets, job.codes, job.residuals = &targets[0, 0], &codes[0, 0], <double*>address(residuals)
    job.lam, job.count, job.scratch = lam, targets.shape[0], new_regression_scratch(memory, &gram.s, team)
    team.run(encode_signals, &job, (job.count + 15) // 16)
    return residuals
