# Sweeps a block until its certificate passes, and says why if it does not.

cdef inline int batch_size(int size) noexcept nogil:
    """Columns solved against the same W. It depends on the problem alone, never on the threads."""
    return 1 if size <= 128 else 16 if size < 320 else 32 if size < 768 else 64 if size < 4096 else 128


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
    cdef double goal = tol * block.gain, change = 0.05, best = INFINITY, shortfall, previous, rate = 0
    cdef double ceiling = 1 if block.cautious else 1.5
    cdef int idle_sweeps = 0
    cdef bint stuck
    cdef Sweep sweep
    sweep.block, sweep.batch = block, 1 if block.cautious else batch_size(block.size)
    block.sweeps, block.residual = 0, INFINITY
    while block.sweeps < max_sweeps:
        sweep.omega = min(block.omega, ceiling) if block.sweeps else 1
        sweep.inner_tol = max(1e-4 * min(change, tol), 4 * noise) if careful else max(0.01 * change, noise)
        sweep.near, sweep.postponed = 0.25 * change, 0 if block.cautious else change
        previous, change = change, run_sweep(&sweep, worker)
        if cancelled(worker):
            return CANCELLED
        if not change < INFINITY:
            return DIVERGED
        if block.sweeps >= 3 and change > 50 * noise:
            adapt_relaxation(block, change / previous, rate, &ceiling)
        rate = change / previous
        idle_sweeps = 0 if change < 0.9 * best else idle_sweeps + 1
        if idle_sweeps == 0:
            best = change
        stuck = change <= 2 * noise or idle_sweeps > 10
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

    Returns the status, the sweeps done, and the precision as unsorted (data, indices, indptr).
    """
    cdef int j, size = s.shape[0]
    cdef EntryLists columns = EntryLists(size), precision = EntryLists(size)
    cdef Compressed nearby = view_compressed(start)
    cdef Block block
    defect, figures = np.empty((size, s.shape[1])), np.ones(3 * size)
    block.size, block.stride, block.bound_stride, block.precise = size, s.shape[1], s.shape[1], True
    block.w, block.s, block.bound, block.defect = &w[0, 0], &s[0, 0], &bound[0, 0], address(defect)
    block.columns, block.precision, block.figures = columns.lists, precision.lists, <double*>address(figures)
    block.omega, block.gain, block.sharp, block.cautious = 1, 0.3, True, True
    for j in range(size):
        load_regression(columns.lists + j, &nearby, j, NULL, block.figures, team.workers)
    with nogil:
        block.status = solve_block(&block, tol, max_sweeps, True, team.workers)
        if block.status == DIVERGED:
            assemble_precision(<double*>NULL, &block, 0, team.workers)
    team.check()
    return block.status, block.sweeps, precision.joined(0, size)
