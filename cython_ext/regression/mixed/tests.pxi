# Tests of the edges at each variable of a mixed graph, from its fit on its neighbours (neighbors.pxi).
#
# Each other variable has a block of coordinates, and gets a "gain": twice what those take off the loss and the prior.
#
# 1. For one that is no neighbour, that is Rao's statistic for entering.
# 2. For a neighbour, it is the likelihood ratio. The fit without it starts where a quadratic loss would end, and goes
#    on by the same Hessian.
#
# A coordinate that the data hardly determine, as of a rare level, counts as less than one degree of freedom.

cdef enum:
    CANDIDATE_COORDINATES = 48  # about so many are tested at once; more suit BLAS better, and waste more products
    MOST_STEPS_WITHOUT = 20

cdef double GAIN_ACCURACY = 0.02  # the share of a gain that the last Newton decrement may be

cdef struct EdgeTests:
    NeighborFit neighbors
    Coordinates candidates
    Buffer* candidate_memory
    Buffer* block_memory
    # One value for each coordinate.
    int* members  # those of the variable in hand
    double* scores
    double* of_members
    double* solved
    double* best_value
    double* best_eta  # for each output and row


cdef EdgeTests* new_edge_tests(Memory memory, const MixedData* data) except NULL:
    cdef EdgeTests* q = <EdgeTests*>memory.zeros(1, sizeof(EdgeTests))
    cdef Py_ssize_t most = data.q * data.most_outputs
    q.neighbors = new_neighbor_fit(memory, data)
    q.candidates = new_coordinates(memory, data)
    q.candidate_memory = memory.buffer()
    q.block_memory = memory.buffer()
    q.members = memory.ints(most)
    q.scores = memory.doubles(most)
    q.of_members = memory.doubles(most)
    q.solved = memory.doubles(most)
    q.best_value = memory.doubles(most)
    q.best_eta = memory.doubles(data.most_outputs * data.n)
    return q


cdef struct EdgeTestsJob:
    EdgeTests** by_thread
    const Response* responses
    const int* variable_start  # each variable's first column, and then the end of the last
    Py_ssize_t p
    double goal
    bint is_fresh
    # By response and column.
    const unsigned char* is_predictor
    const unsigned char* is_candidate  # null if no tests are wanted
    const double* precisions
    # The fields of `MixedFits`.
    double* slopes
    double* eta
    double* means
    double* intercepts
    double* losses
    double* violations
    double* gains
    double* freedoms


cdef int list_members(EdgeTests* q, const Coordinates* some, const int* columns) noexcept nogil:
    """Find those of the coordinates whose columns lie from columns[0] to columns[1], and return their number."""
    cdef int a, count = 0
    for a in range(some.count):
        if columns[0] <= some.column[a] < columns[1]:
            q.members[count] = a
            count += 1
    return count


cdef double solve_members(EdgeTests* q, const double* inverse, const double* values, int size) noexcept nogil:
    """Put the inverse times the members' values in `solved`, and return the product of the two."""
    cdef int a
    for a in range(size):
        q.of_members[a] = values[q.members[a]]
    dot_rows(q.solved, inverse, size, q.neighbors.curvature.counting, size, q.of_members, size)
    return dot(q.solved, q.of_members, size)


cdef bint test_candidates(EdgeTests* q, const EdgeTestsJob* job, Py_ssize_t index, int first, int end) noexcept nogil:
    """Step 1 for these variables, whose coordinates have been listed. Returns False if memory has run out."""
    cdef Glm* fit = q.neighbors.fit
    cdef Curvature* curvature = &q.neighbors.curvature
    cdef const double* precisions = job.precisions + index * fit.data.q
    cdef int a, b, j, size, count = q.candidates.count, m = fit.active.count
    cdef double share_of_prior
    cdef Py_ssize_t square = <Py_ssize_t>count * count, oblong = <Py_ssize_t>count * m
    cdef double* information = <double*>reserve(q.candidate_memory, (3 * square + 2 * oblong) * sizeof(double))
    if information == NULL:
        return False
    cdef double* block = information + square
    cdef double* inverse = block + square
    cdef double* across = inverse + square
    cdef double* explained = across + oblong
    if not (weigh_coordinates(curvature, &q.candidates)
            and hessian_block(curvature, &q.candidates, &q.candidates, information)
            and hessian_block(curvature, &q.candidates, &fit.active, across)):
        return False
    if m > 0:  # what the neighbours explain of a candidate tells nothing new
        multiply(explained, across, m, q.neighbors.inverse, m, False, count, m, m, m)
    loss_gradients(fit, &q.candidates, q.scores)
    for j in range(first, end):
        size = list_members(q, &q.candidates, job.variable_start + j)
        if size == 0:
            continue
        for a in range(size):
            for b in range(size):
                block[a * size + b] = (information[q.members[a] * <Py_ssize_t>count + q.members[b]]
                                       - dot(explained + q.members[a] * m, across + q.members[b] * m, m))
            block[a * (size + 1)] += precisions[q.candidates.column[q.members[a]]]
        invert_nearly_definite(inverse, block, size)
        job.gains[index * job.p + j] = solve_members(q, inverse, q.scores, size)
        for a in range(size):
            share_of_prior = inverse[a * (size + 1)] * precisions[q.candidates.column[q.members[a]]]
            job.freedoms[index * job.p + j] += 1 - share_of_prior
    return True


cdef bint test_all_candidates(EdgeTests* q, const EdgeTestsJob* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Step 1, some variables at a time. Returns False if memory has run out."""
    cdef const Glm* fit = q.neighbors.fit
    cdef int end, first = 0
    for end in range(1, job.p + 1):
        list_coordinates(fit, &q.candidates, job.is_candidate + index * fit.data.q, job.variable_start[first],
                         job.variable_start[end])
        if q.candidates.count < CANDIDATE_COORDINATES and end < job.p:
            continue
        if cancelled(worker):
            break
        if q.candidates.count > 0 and not test_candidates(q, job, index, first, end):
            return False
        first = end
    return True


cdef double step_without(EdgeTests* q, const double* inverse, int size) noexcept nogil:
    """Find Newton's step among those that leave the members at zero. Returns what that takes off its decrement.

    `inverse` is that of the members' block of the inverse Hessian.
    """
    cdef Glm* fit = q.neighbors.fit
    cdef int a, m = fit.active.count
    loops.add_multiple(q.scores, fit.value, fit.step, 0, 1, m)  # where the free step would end
    cdef double cost = solve_members(q, inverse, q.scores, size)
    combine(q.scores, q.neighbors.inverse, m, q.members, q.solved, size, m)
    loops.add_multiple(fit.step, fit.step, q.scores, 0, -1, m)
    for a in range(size):
        fit.step[q.members[a]] = -fit.value[q.members[a]]
    let_intercepts_follow(&q.neighbors.curvature)
    return cost


cdef double likelihood_ratio(EdgeTests* q, const double* inverse, int size, double best_objective) noexcept nogil:
    """Step 2 for the members, from the best fit, which it spoils. Where the loss is quadratic, that is Wald's."""
    cdef Glm* fit = q.neighbors.fit
    cdef double gain, decrement
    memset(fit.step, 0, fit.active.count * sizeof(double))
    memset(q.neighbors.curvature.pull, 0, fit.data.strata.count * fit.outputs * sizeof(double))
    cdef double wald = step_without(q, inverse, size)
    if fit.family == GAUSSIAN:
        return wald
    compute_glm_change(fit)
    if not move_glm(fit, 1, INFINITY):
        return wald
    for _ in range(MOST_STEPS_WITHOUT):
        gain = 2 * (fit.loss + glm_penalty(fit, 0) - best_objective)
        decrement = find_glm_step(&q.neighbors)
        decrement -= step_without(q, inverse, size)
        if decrement < GAIN_ACCURACY * max(gain, 1):
            return gain - decrement
        if search_glm_step(fit) == 0:
            break
    return 2 * (fit.loss + glm_penalty(fit, 0) - best_objective)


cdef bint test_neighbors(EdgeTests* q, const EdgeTestsJob* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Step 2. Returns False if memory has run out."""
    cdef Glm* fit = q.neighbors.fit
    cdef Py_ssize_t a, b, j, size, m = fit.active.count
    cdef double best_objective = fit.loss + glm_penalty(fit, 0)
    cdef double* block
    memcpy(q.best_value, fit.value, m * sizeof(double))
    memcpy(q.best_eta, fit.eta, fit.outputs * fit.data.n * sizeof(double))
    for j in range(job.p):
        size = list_members(q, &fit.active, job.variable_start + j)
        if size == 0 or cancelled(worker):
            continue
        block = <double*>reserve(q.block_memory, 2 * size * size * sizeof(double))
        if block == NULL:
            return False
        for a in range(size):
            for b in range(size):
                block[a * size + b] = q.neighbors.inverse[q.members[a] * m + q.members[b]]
            job.freedoms[index * job.p + j] += 1 - block[a * (size + 1)] * fit.ridge[q.members[a]]
        invert_nearly_definite(block + size * size, block, size)
        job.gains[index * job.p + j] = likelihood_ratio(q, block + size * size, size, best_objective)
        if fit.family != GAUSSIAN:
            memcpy(fit.value, q.best_value, m * sizeof(double))
            memcpy(fit.eta, q.best_eta, fit.outputs * fit.data.n * sizeof(double))
    return True


cdef void report_neighbor_fit(const Glm* fit, EdgeTestsJob* job, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t a, c, first = job.responses[index].first, n = fit.data.n
    job.losses[index] = fit.loss
    job.violations[index] = glm_violation(fit)
    memcpy(job.eta + first * n, fit.eta, fit.outputs * n * sizeof(double))
    for c in range(fit.outputs):
        fitted_means(fit, c, job.means + (first + c) * n)
        job.intercepts[first + c] = first_intercept(fit, c)
        for a in range(fit.active.start[c], fit.active.start[c + 1]):
            job.slopes[(first + c) * fit.data.q + fit.active.column[a]] = fit.value[a]


cdef void fit_and_test(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for one response."""
    cdef EdgeTestsJob* job = <EdgeTestsJob*>context
    cdef EdgeTests* q = job.by_thread[worker.rank]
    cdef Glm* fit = q.neighbors.fit
    cdef Py_ssize_t first = job.responses[index].first, width = fit.data.q
    begin_glm(fit, job.responses[index])
    resume_glm(fit, job.is_predictor + index * width, job.precisions + index * width, job.slopes + first * width,
               NULL if job.is_fresh else job.eta + first * fit.data.n)
    if not minimize_glm(&q.neighbors, job.goal, worker):
        return
    report_neighbor_fit(fit, job, index)
    if job.is_candidate == NULL:
        return
    cdef bint is_stale = fit.family != GAUSSIAN and q.neighbors.travelled > STALE_DECREMENT
    if (q.neighbors.inverse == NULL or is_stale) and not invert_glm_hessian(&q.neighbors, worker):
        return
    if not (test_all_candidates(q, job, index, worker) and test_neighbors(q, job, index, worker)):
        out_of_memory(worker)


# What `mixed_fits` keeps from one call to the next, with a row or an entry for each row of y.
MixedState = namedtuple("MixedState", "slopes eta means intercepts")
# What it returns, with a row or an entry for each response. The last two have a column for each variable.
MixedFits = namedtuple("MixedFits", "losses violations gains freedoms")


def mixed_fits(MixedColumns columns, const int[:, ::1] responses, const unsigned char[:, ::1] is_predictor,
               const unsigned char[:, ::1] is_candidate, const double[:, ::1] precisions, const int[::1] variable_start,
               state, bint is_fresh, double goal, Team team):
    """Fit each response on the columns that its row of `is_predictor` marks, and test them and its candidates.

    Without `is_candidate` there are no tests. `precisions` are those of the priors, by response and column. `state` is
    a `MixedState`, whose slopes are zero if it `is_fresh`. A fit stops once no gradient exceeds the `goal`.
    """
    cdef MixedData data = columns.for_responses(responses)
    cdef Py_ssize_t rank, count = responses.shape[0], p = variable_start.shape[0] - 1
    cdef double[:, ::1] slopes = state.slopes, eta = state.eta, means = state.means
    cdef double[::1] intercepts = state.intercepts
    require(is_predictor.shape[0] == precisions.shape[0] == count
            and is_predictor.shape[1] == precisions.shape[1] == slopes.shape[1] == data.q
            and slopes.shape[0] == eta.shape[0] == means.shape[0] == intercepts.shape[0] == columns.n_terms
            and eta.shape[1] == means.shape[1] == data.n, "mixed fits of other sizes")
    require(is_candidate is None or (is_candidate.shape[0] == count and is_candidate.shape[1] == data.q),
            "candidates of other sizes")
    require(p > 0, "no variables")
    require_below(&variable_start[0], p + 1, data.q + 1)
    cdef Memory memory = Memory()
    cdef EdgeTests** by_thread = <EdgeTests**>memory.zeros(team.board.threads, sizeof(void*))
    for rank in range(team.board.threads):
        by_thread[rank] = new_edge_tests(memory, &data)
    fits = MixedFits(np.zeros(count), np.zeros(count), np.zeros((count, p)), np.zeros((count, p)))
    cdef EdgeTestsJob job = EdgeTestsJob(
        by_thread=by_thread, responses=<const Response*>&responses[0, 0], variable_start=&variable_start[0], p=p,
        goal=goal, is_fresh=is_fresh, is_predictor=&is_predictor[0, 0], is_candidate=NULL, precisions=&precisions[0, 0],
        slopes=&slopes[0, 0], eta=&eta[0, 0], means=&means[0, 0], intercepts=&intercepts[0],
        losses=<double*>address(fits.losses), violations=<double*>address(fits.violations),
        gains=<double*>address(fits.gains), freedoms=<double*>address(fits.freedoms))
    if is_candidate is not None:
        job.is_candidate = &is_candidate[0, 0]
    team.run(fit_and_test, &job, count)
    return fits
