# The entry points for many lassos of linear.pxi at once.
#
# - `regression_paths` regresses variables on each other. A task is one response's whole path, with each lambda started
#   from the last.
# - `encode` finds the sparse codes of signals. A task is a few signals.
#
# A regression starts from nothing that another has left, and writes only its own slots of the results. So the results
# do not depend on which thread takes which task.

cdef enum:
    SIGNALS_PER_TASK = 16  # more would save handing out tasks, and balance the threads less well
    SPARE_CODING_ROUNDS = 100  # of the active-set method, beyond one for each atom

# How one regression ended at one lambda. NumPy sees it as a record of OUTCOME.
cdef struct Outcome:
    int status
    int covered  # whether every coordinate was checked
    double residual
    double spread  # of a square-root lasso: the norm of its residuals
    double intercept, loss  # of a logistic regression

OUTCOME = np.dtype(
    [("status", "i4"), ("covered", "i4"), ("residual", "f8"), ("spread", "f8"), ("intercept", "f8"), ("loss", "f8")])
Regressions = namedtuple("Regressions", "coefficients outcomes")


cdef list by_lambda(EntryLists coefficients, outcomes):
    """A `Regressions` for each lambda, from results that are ordered by lambda and then by response."""
    cdef Py_ssize_t step, count = outcomes.shape[1]
    return [Regressions(coefficients.joined(step * count, count), outcomes[step]) for step in range(len(outcomes))]


cdef struct PathsJob:
    RegressionScratch** scratch  # by thread
    Follower* followers  # by thread
    Regression template  # what all the regressions share
    const int* responses
    const double* lambdas
    Py_ssize_t count, n_lambdas
    Compressed start, candidates  # null pointers where there are none
    int max_rounds
    # By lambda, then by response.
    Entries* coefficients
    Outcome* outcomes


cdef bint copy_nonzeros(const Entries* active, Entries* out) noexcept nogil:
    """Copy the non-zero coefficients to `out`, which is empty. False if memory has run out."""
    cdef Py_ssize_t a
    if not make_room(out, active.count):
        return False
    for a in range(active.count):
        if active.value[a] != 0:
            push(out, active.index[a], active.value[a])
    return True


cdef inline void push_column(Entries* entries, const Compressed* matrix, Py_ssize_t column) noexcept nogil:
    """Append a column of the matrix to entries that have room for it."""
    cdef int64_t at
    for at in range(matrix.start[column], matrix.start[column + 1]):
        push(entries, matrix.index[at], matrix.value[at])


cdef void regress_path(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for one response: its regression at every lambda, until one has no solution."""
    cdef PathsJob* job = <PathsJob*>context
    cdef Regression q = job.template
    cdef Follower follower = job.followers[worker.rank]
    cdef Py_ssize_t step, slot
    cdef Status status
    report_done(worker, <double>index / job.count)
    start_regression(&q, job.scratch[worker.rank])
    follower.factor.size = 0
    q.response = job.responses[index]
    if q.r.matrix != NULL:
        q.target = q.r.matrix + q.response * q.r.p
    if q.r.weights != NULL:
        q.weights = q.r.weights + q.response * q.r.p
    if job.candidates.start != NULL:
        q.candidates = job.candidates.index + job.candidates.start[q.response]
        q.candidate_count = job.candidates.start[q.response + 1] - job.candidates.start[q.response]
    if job.start.start != NULL:
        push_column(q.active, &job.start, index)
        take_up_start(&q)

    for step in range(job.n_lambdas):
        status = advance_regression(&q, &follower, job.lambdas[step], job.max_rounds)
        slot = step * job.count + index
        job.outcomes[slot] = Outcome(status=<int>status, covered=q.covered, residual=q.residual, spread=q.spread,
                                     intercept=0, loss=0)
        if not copy_nonzeros(q.active, job.coefficients + slot):
            status = out_of_memory(worker)
        if status == DIVERGED or status == VANISHED or status == CANCELLED:
            return


cdef Regression regression_template(const Covariance* r, double tol) noexcept:
    """A plain lasso on this R, as yet without a response, weights, candidates or scratch."""
    cdef Regression q
    memset(&q, 0, sizeof(q))
    q.r = r
    q.response = -1
    q.tol = tol
    q.spread = 1
    return q


def regression_paths(Source source, const int[::1] responses, const double[::1] lambdas, bint square_root,
                     double tol, int max_rounds, tuple start, tuple candidates, Team team):
    """Regress each response on the other variables, along decreasing lambdas.

    `start` has a column for each response and `candidates` one for each variable; either may be None.
    Returns `Regressions` for each lambda: the compressed coefficients, and each response's outcome.
    """
    cdef Py_ssize_t rank, count = responses.shape[0], p = source.s.p
    require_below(&responses[0], count, p)
    require(source.s.matrix != NULL or source.s.strong.start != NULL or candidates is not None, "no pairs to search")
    require(source.s.matrix == NULL or source.s.listed.start == NULL, "listed weights with a stored R")
    cdef Regression template = regression_template(&source.s, tol)
    template.square_root = square_root

    cdef Memory memory = Memory()
    cdef RegressionScratch** scratch = new_regression_scratch(memory, &source.s, team)
    cdef Factors factors = Factors(team.board.threads)
    cdef Follower* followers = <Follower*>memory.zeros(team.board.threads, sizeof(Follower))
    for rank in range(team.board.threads):
        followers[rank] = Follower(newton=new_newton(memory, p), factor=factors.each + rank,
                                   earlier_fit=memory.doubles(p), earlier_lam=0, last_lam=0)

    cdef EntryLists coefficients = EntryLists(count * lambdas.shape[0])
    outcomes = np.zeros((lambdas.shape[0], count), OUTCOME)
    outcomes["status"] = CANCELLED  # for the lambdas that a path does not reach
    cdef PathsJob job = PathsJob(
        scratch=scratch, followers=followers, template=template, responses=&responses[0], lambdas=&lambdas[0],
        count=count, n_lambdas=lambdas.shape[0], start=view_compressed(start, p, count),
        candidates=view_compressed(candidates, p, p), max_rounds=max_rounds, coefficients=coefficients.lists,
        outcomes=<Outcome*>address(outcomes))
    team.run(regress_path, &job, count)
    return by_lambda(coefficients, outcomes)


cdef struct CodingJob:
    RegressionScratch** scratch  # by thread
    Regression template  # what all the lassos share
    const double* targets  # by signal, then by atom
    double* codes  # by signal, then by atom
    double* residuals
    double lam
    Py_ssize_t count


cdef void encode_signals(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for a few signals: solve each one's lasso from its present code, and overwrite that."""
    cdef CodingJob* job = <CodingJob*>context
    cdef Py_ssize_t signal, k, atoms = job.template.r.p
    cdef Py_ssize_t first = SIGNALS_PER_TASK * index
    cdef Regression q
    cdef double* code
    for signal in range(first, min(first + SIGNALS_PER_TASK, job.count)):
        q = job.template
        start_regression(&q, job.scratch[worker.rank])
        q.target = job.targets + signal * atoms
        code = job.codes + signal * atoms
        for k in range(atoms):
            if code[k] != 0:
                push(q.active, k, code[k])
        solve_regression(&q, job.lam, SPARE_CODING_ROUNDS + atoms)
        memset(code, 0, atoms * sizeof(double))
        for k in range(q.active.count):
            code[q.active.index[k]] = q.active.value[k]
        job.residuals[signal] = q.residual


def encode(Source gram, const double[:, ::1] targets, double[:, ::1] codes, double lam,
           const double[::1] weights, bint non_negative, double tol, Team team):
    """Solve a lasso for each row of `targets`, started from `codes` and written there. Returns the residuals."""
    require(gram.s.matrix != NULL and targets.shape[1] == codes.shape[1] == weights.shape[0] == gram.s.p
            and targets.shape[0] == codes.shape[0], "codes of another size")
    cdef Regression template = regression_template(&gram.s, tol)
    template.weights = &weights[0]
    template.non_negative = non_negative

    cdef Memory memory = Memory()
    residuals = np.empty(targets.shape[0])
    cdef CodingJob job = CodingJob(
        scratch=new_regression_scratch(memory, &gram.s, team), template=template, targets=&targets[0, 0],
        codes=&codes[0, 0], residuals=<double*>address(residuals), lam=lam, count=targets.shape[0])
    team.run(encode_signals, &job, (job.count + SIGNALS_PER_TASK - 1) // SIGNALS_PER_TASK)
    return residuals
