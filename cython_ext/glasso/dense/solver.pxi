# Sweeps a block until its certificate passes, and says why if it does not.
#
# A sweep's `change` is the largest move of an entry of W. The certificate is dear, so the change decides when to try:
#
# 1. Set how exactly the columns are solved, from the last change. Early sweeps can be rough.
# 2. Sweep, and give the stragglers their extra turns.
# 3. Adapt the over-relaxation to the rate at which the change falls.
# 4. If the change is below a goal, or has stopped falling, try the certificate. If it fails, lower the goal by the
#    factor that it fell short, and go to 1.
#
# Only the certificate can declare a block SOLVED, so none of the numbers here bears on what that means.

# Step 1.
cdef double FIRST_CHANGE = 0.05  # a guess at how far a new lambda moves W, which sets the first inner tolerance
cdef double INNER_SHARE = 0.01  # of the last change: a column solved more exactly is only solved again
cdef double NEAR_SHARE = 0.25  # of the last change: a zero that close to entering is likely to
cdef double CAREFUL_INNER_SHARE = 1e-4  # of tol at most, so that a careful solve's columns are as good as exact

# Step 3. A rate is a sweep's change over the one before.
cdef double MOST_RELAXATION = 1.5  # batches diverge beyond it
# A large block bears more while its clusters converge slowly, and less once a common factor fills W.
cdef double MOST_RELAXATION_IF_LARGE = 1.6
cdef double MOST_RELAXATION_IF_FILLED = 1.4
cdef double FILLED_W = 0.08  # the mean absolute entry of its heaviest row
cdef double RELAXATION_STEP = 0.1  # a larger one reaches the best omega sooner, but overshoots it further
cdef double RELAXATION_MARGIN = 0.05  # at its best, omega gives a rate of omega - 1; one this much slower asks for more

# Step 4.
cdef double SWEEP_PROGRESS = 0.9  # a sweep is idle unless its change is below this share of the best so far
cdef double CRAWLING_RATE = 0.85  # near rounding, a slower rate means that more sweeps will gain little
cdef double GOAL_MARGIN = 0.6  # of the change that should just pass: trades extra sweeps against failed certificates
cdef double LEAST_GOAL_SHARE = 0.01  # of the change, since a certificate that fails outright says nothing of how far
cdef double MOST_GAIN = 30  # one easy certificate must not make the next lambda's far too early
cdef double CAREFUL_GAIN = 0.3  # a careful solve has an ill-conditioned W, and so starts with a lower goal

cdef enum:
    SETTLING_SWEEPS = 2  # in these the active sets still change, so rates and stragglers mean little
    MOST_IDLE_SWEEPS = 10  # before a solve counts as stalled
    # Levels, as multiples of the rounding in an entry of W.
    STUCK_NOISES = 2  # a change this small is only rounding
    CAREFUL_NOISES = 4  # a careful solve asks no more of a column
    CRAWLING_NOISES = 30  # below this, rounding may be what slows the sweeps
    TELLING_NOISES = 50  # above this, a rate can be trusted
    REPORTING_DIVISOR = 5  # a block below LARGE_BLOCK over this is too quick to report its progress

# A progress bar's shares of a solve.
cdef double DONE_AT_FIRST = 0.05
cdef double DONE_BY_SWEEPS = 0.8  # as the change falls to tol
cdef double NEARLY_DONE = 0.99

Sweeps = namedtuple("Sweeps", "status n_sweeps precision")


cdef inline void report_convergence(Worker* worker, double change, double tol) noexcept nogil:
    """Report progress by the digits gained, since each sweep gains about as many."""
    cdef double digits_share
    if tol < FIRST_CHANGE:
        digits_share = log(FIRST_CHANGE / change) / log(FIRST_CHANGE / tol)
        report_done(worker, min(DONE_AT_FIRST + DONE_BY_SWEEPS * digits_share, NEARLY_DONE))


cdef double certify_block(Block* block, double tol, Worker* worker) noexcept nogil:
    if block.precise:
        return certify(<double*>NULL, block, tol, worker)
    return certify(<float*>NULL, block, tol, worker)


cdef inline double most_relaxation(const Block* block) noexcept nogil:
    if block.cautious:
        return 1
    if block.size < LARGE_BLOCK:
        return MOST_RELAXATION
    return MOST_RELAXATION_IF_FILLED if block.w_norm > FILLED_W * block.size else MOST_RELAXATION_IF_LARGE


cdef inline void adapt_relaxation(Block* block, double rate, double last_rate, double* ceiling) noexcept nogil:
    """Over-relax more while the sweeps converge slowly, and less for good once they go backwards."""
    if rate > 1 and last_rate > 1:
        block.omega = 1 + (block.omega - 1) / 2
        ceiling[0] = block.omega
    elif min(rate, last_rate) > block.omega - (1 - RELAXATION_MARGIN):
        block.omega = min(block.omega + RELAXATION_STEP, ceiling[0])


cdef inline Accuracy choose_accuracy(const Block* block, double change, double tol, double most_omega,
                                     bint careful) noexcept nogil:
    """How exactly the next sweep solves its columns, given the last sweep's change."""
    cdef Accuracy accuracy
    accuracy.omega = min(block.omega, most_omega)
    if block.sweeps == 0:  # the first moves are long, and going beyond them risks definiteness
        accuracy.omega = 1
    if careful:
        accuracy.inner_tol = max(CAREFUL_INNER_SHARE * min(change, tol), CAREFUL_NOISES * block.noise)
    else:
        accuracy.inner_tol = max(INNER_SHARE * change, block.noise / amplification(block))
    accuracy.near = NEAR_SHARE * change
    accuracy.postponed = 0 if block.cautious else change
    return accuracy


cdef Status solve_block(Block* block, double tol, int max_sweeps, bint careful, Worker* worker) noexcept nogil:
    """Sweep a loaded block. A careful solve gives up every shortcut, so that a feasible and definite W stays so."""
    cdef double noise = 2 * (DBL_EPSILON if block.precise else FLT_EPSILON)
    cdef double most_omega = most_relaxation(block)
    cdef double goal = tol * block.gain
    cdef double change = FIRST_CHANGE
    cdef double best = INFINITY
    cdef double rate = 0
    cdef double last_change, last_rate, shortfall
    cdef int idle_sweeps = 0
    cdef bint stuck, crawling
    cdef Sweep sweep
    sweep.block = block
    block.sweeps = 0
    block.residual = INFINITY
    block.noise = noise
    while block.sweeps < max_sweeps:
        sweep.accuracy = choose_accuracy(block, change, tol, most_omega, careful)
        last_change = change
        change = run_sweep(&sweep, worker)
        if goal < change < INFINITY and block.sweeps > SETTLING_SWEEPS:
            if not settle_stragglers(&sweep, change, worker):
                change = INFINITY
        if cancelled(worker):
            return CANCELLED
        if not change < INFINITY:
            return DIVERGED
        if block.size >= LARGE_BLOCK // REPORTING_DIVISOR and not worker.board.open:  # it has the team to itself
            report_convergence(worker, change, tol)

        last_rate = rate
        rate = change / last_change
        if block.sweeps > SETTLING_SWEEPS and change > TELLING_NOISES * noise:
            adapt_relaxation(block, rate, last_rate, &most_omega)
        if change < SWEEP_PROGRESS * best:
            best = change
            idle_sweeps = 0
        else:
            idle_sweeps += 1

        stuck = change <= STUCK_NOISES * noise or idle_sweeps > MOST_IDLE_SWEEPS
        crawling = change < min(tol, CRAWLING_NOISES * noise) and rate > CRAWLING_RATE
        if change <= goal or stuck or crawling:
            shortfall = certify_block(block, tol, worker)
            if shortfall <= 1:
                block.gain = min(GOAL_MARGIN * max(change, noise) / (tol * shortfall), MOST_GAIN)
                return SOLVED
            if stuck:
                return STALLED
            goal = change * max(GOAL_MARGIN / shortfall, LEAST_GOAL_SHARE)
    if certify_block(block, tol, worker) <= 1:
        return SOLVED
    return EXHAUSTED


def sweep_carefully(const double[:, ::1] s, const double[:, ::1] bound, double[:, ::1] w, tuple start,
                    double tol, int max_sweeps, Team team):
    """Improve a feasible, definite W in place. The matrices have unit diagonals and zero-padded rows.

    The precision comes back as unsorted (data, indices, indptr).
    """
    cdef int j, size = s.shape[0]
    require(s.shape[1] == round_up(size, DOUBLES_IN_LINE) and size == bound.shape[0] == w.shape[0]
            and s.shape[1] == bound.shape[1] == w.shape[1], "matrices of other sizes")
    cdef Memory memory = Memory()
    cdef EntryLists columns = EntryLists(size)
    cdef EntryLists precision = EntryLists(size)
    cdef Compressed nearby = view_compressed(start, size, size)
    cdef Block block
    cdef Factors factors = Factors(size)
    scale = np.ones(size)
    block.size = size
    block.stride = block.bound_stride = s.shape[1]
    block.precise = True
    block.cautious = True
    block.w = &w[0, 0]
    block.s = <void*>&s[0, 0]
    block.bound = <void*>&bound[0, 0]
    block.columns = columns.lists
    block.factors = factors.each
    block.precision = precision.lists
    block.scratch = new_block_scratch(memory, size, team)
    block.omega = 1
    block.gain = CAREFUL_GAIN
    block.w_norm = 1
    block.passes = 0
    for j in range(size):
        load_regression(columns.lists + j, &nearby, j, NULL, NULL, <double*>address(scale), team.workers)
    with nogil:
        block.status = solve_block(&block, tol, max_sweeps, True, team.workers)
        if block.status == DIVERGED:  # every other ending has assembled T for its certificate
            assemble_precision(<double*>NULL, &block, 0, team.workers)
    team.check()
    return Sweeps(block.status, block.sweeps, precision.joined(0, size))
