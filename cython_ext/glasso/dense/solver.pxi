# Sweeps a block until its certificate passes, and says why if it does not.

cdef double FIRST_CHANGE = 0.05  # a guess at how far a new lambda moves W, which sets the first inner tolerance
cdef double MOST_RELAXATION = 1.5  # batches diverge beyond it
cdef double INNER_SHARE = 0.01  # of the last change: a column solved more exactly is only solved again
cdef double NEAR_SHARE = 0.25  # of the last change: a zero that close to entering is likely to
cdef int MOST_IDLE_SWEEPS = 10  # without a tenth's progress, before a solve counts as stalled

Sweeps = namedtuple("Sweeps", "status n_sweeps precision")


cdef inline void report_convergence(Worker* worker, double change, double tol) noexcept nogil:
    """Each sweep gains about as many digits. A certificate may still ask for a few more."""
    if tol < FIRST_CHANGE:
        report_done(worker, min(0.05 + 0.8 * log(FIRST_CHANGE / change) / log(FIRST_CHANGE / tol), 0.99))


cdef double certify_block(Block* block, double tol, Worker* worker) noexcept nogil:
    if block.precise:
        return certify(<double*>NULL, block, tol, worker)
    return certify(<float*>NULL, block, tol, worker)


cdef inline void adapt_relaxation(Block* block, double rate, double last_rate, double* ceiling) noexcept nogil:
    """Over-relax more while the sweeps converge slowly, and less for good once they go backwards."""
    if rate > 1 and last_rate > 1:
        ceiling[0] = block.omega = 1 + (block.omega - 1) / 2
    elif min(rate, last_rate) > block.omega - 0.95:
        block.omega = min(block.omega + 0.1, ceiling[0])


cdef Status solve_block(Block* block, double tol, int max_sweeps, bint careful, Worker* worker) noexcept nogil:
    """A careful solve gives up every shortcut, so that a feasible and definite W stays so."""
    cdef double noise = 2 * (DBL_EPSILON if block.precise else FLT_EPSILON)
    cdef double goal = tol * block.gain, change = FIRST_CHANGE, best = INFINITY, shortfall, previous, rate = 0
    cdef double ceiling = 1 if block.cautious else MOST_RELAXATION
    cdef int idle_sweeps = 0
    cdef bint stuck
    cdef Sweep sweep
    cdef Accuracy* accuracy = &sweep.accuracy
    sweep.block = block
    block.sweeps, block.residual, block.noise = 0, INFINITY, noise
    while block.sweeps < max_sweeps:
        accuracy.omega = min(block.omega, ceiling) if block.sweeps else 1
        accuracy.inner_tol = max(INNER_SHARE * change, noise / amplification(block))
        if careful:
            accuracy.inner_tol = max(1e-4 * min(change, tol), 4 * noise)
        accuracy.near, accuracy.postponed = NEAR_SHARE * change, 0 if block.cautious else change
        previous, change = change, run_sweep(&sweep, worker)
        if goal < change < INFINITY and block.sweeps > 2 and not settle_stragglers(&sweep, change, worker):
            change = INFINITY
        if cancelled(worker):
            return CANCELLED
        if not change < INFINITY:
            return DIVERGED
        if block.size >= LARGE_BLOCK // 5 and not worker.board.open:
            report_convergence(worker, change, tol)
        if block.sweeps >= 3 and change > 50 * noise:
            adapt_relaxation(block, change / previous, rate, &ceiling)
        rate = change / previous
        idle_sweeps = 0 if change < 0.9 * best else idle_sweeps + 1
        if idle_sweeps == 0:
            best = change
        stuck = change <= 2 * noise or idle_sweeps > MOST_IDLE_SWEEPS
        if stuck or change <= goal or (change < min(tol, 30 * noise) and rate > 0.85):
            shortfall = certify_block(block, tol, worker)
            if shortfall <= 1:
                block.gain = min(0.6 * max(change, noise) / (tol * shortfall), 30.0)
                return SOLVED
            if stuck:
                return STALLED
            goal = change * max(0.6 / shortfall, 0.01)
    return SOLVED if certify_block(block, tol, worker) <= 1 else EXHAUSTED


def sweep_carefully(const double[:, ::1] s, const double[:, ::1] bound, double[:, ::1] w, tuple start,
                    double tol, int max_sweeps, Team team):
    """Improve a feasible, definite W in place. The matrices have unit diagonals and zero-padded rows.

    The precision comes back as unsorted (data, indices, indptr).
    """
    cdef int j, size = s.shape[0]
    require(s.shape[1] == round_up(size, 8) and size == bound.shape[0] == w.shape[0]
            and s.shape[1] == bound.shape[1] == w.shape[1], "matrices of other sizes")
    cdef Memory memory = Memory()
    cdef EntryLists columns = EntryLists(size), precision = EntryLists(size)
    cdef Compressed nearby = view_compressed(start, size, size)
    cdef Block block
    cdef Factors factors = Factors(size)
    scale = np.ones(size)
    block.size, block.stride, block.bound_stride, block.precise = size, s.shape[1], s.shape[1], True
    block.w, block.factors = &w[0, 0], factors.each
    block.s, block.bound = <void*>&s[0, 0], <void*>&bound[0, 0]
    block.columns, block.precision = columns.lists, precision.lists
    block.scratch = new_block_scratch(memory, size, team)
    block.omega, block.gain, block.w_norm, block.passes, block.cautious = 1, 0.3, 1, 0, True
    for j in range(size):
        load_regression(columns.lists + j, &nearby, j, NULL, NULL, <double*>address(scale), team.workers)
    with nogil:
        block.status = solve_block(&block, tol, max_sweeps, True, team.workers)
        if block.status == DIVERGED:
            assemble_precision(<double*>NULL, &block, 0, team.workers)
    team.check()
    return Sweeps(block.status, block.sweeps, precision.joined(0, size))
