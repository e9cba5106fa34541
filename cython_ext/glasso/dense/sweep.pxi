# One sweep of block coordinate descent on W. Each column is a lasso on its active set. A batch of
# columns is solved against the same W, so that threads can share it and rows are written together.

cdef enum:
    WRITE_ROWS = 128  # a multiple of every batch size
    COPY_ROWS = 8

cdef struct Sweep:
    Block* block
    double omega  # over-relaxation
    double inner_tol
    double near  # zeros this close to entering stay in the active set
    double postponed  # a smaller violation waits for the next sweep
    int batch, first, count, grain
    void* stage  # the batch's new columns
    double[WRITE_ROWS] moved  # by each of them


cdef Status fit_column(real* fit, const Sweep* sweep, int j, ActiveLasso* column) noexcept nogil:
    """Solve column j's lasso on its active set, and write W @ beta to `fit`."""
    cdef Block* block = sweep.block
    cdef Entries* active = block.columns + j
    cdef real* s = s_row(fit, block, j)
    cdef real* bound = bound_row(fit, block, j)
    cdef int a, k
    cdef real* gram = open_lasso(fit, &column.lasso, active.count)
    if gram == NULL:
        return CANCELLED
    gather_gram(gram, column.lasso.width, <real*>block.w, block.stride, active.index, active.count)
    for a in range(active.count):
        k = active.index[a]
        set_coordinate(&column.lasso, a, s[k], bound[k], <real>active.value[a])
    cdef Status status = solve_lasso(fit, &column.lasso, sweep.inner_tol, 1)
    store_solution(fit, &column.lasso, active, &column.terms, sweep.near)
    combine(fit, <real*>block.w, block.stride, column.terms.index, column.terms.weight, column.terms.count,
            block.stride)
    fit[j] = 1
    return status


cdef double update_column(real* out, const Sweep* sweep, int j, Worker* worker) noexcept nogil:
    """Write the new column j to `out`. Returns how far it moved: infinite if W is no longer definite."""
    cdef Block* block = sweep.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef Entries* active = block.columns + j
    cdef Entries* violators = &scratch.column.violators
    cdef real* s = s_row(out, block, j)
    cdef real* bound = bound_row(out, block, j)
    cdef real* fit = <real*>scratch.fit
    cdef double moved = 0, outside, schur = 1, value
    cdef int a, k
    cdef Status status
    for _ in range(50 + block.size):
        status = fit_column(fit, sweep, j, &scratch.column)
        if status == DIVERGED or status == CANCELLED:
            return INFINITY
        schur = 1
        for a in range(active.count):
            k = active.index[a]
            value = min(max(fit[k], s[k] - bound[k]), s[k] + bound[k])
            schur -= active.value[a] * (2 * value - fit[k])
            fit[k] = value
        moved = relax(out, fit, w_row(out, block, j), s, bound, sweep.omega, block.stride, &outside)
        if not outside > sweep.inner_tol:
            break
        violators.count = list_outside(violators.index, fit, s, bound, sweep.inner_tol, block.size)
        for a in range(violators.count):
            k = violators.index[a]
            violators.value[a] = fabs(fit[k] - s[k]) - bound[k]
        admit_violators(active, violators, 16 + active.count, worker)
        if outside <= 2 * sweep.postponed * schur:
            moved = larger(moved, outside)
            break
        if active.count > 256 and cancelled(worker):
            return INFINITY
    return moved if schur > 0 else INFINITY


cdef void update_columns(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Block* block = sweep.block
    cdef int a
    cdef double* moved = sweep.moved
    for a in range(index * sweep.grain, min((index + 1) * sweep.grain, sweep.count)):
        if block.precise:
            moved[a] = update_column(<double*>sweep.stage + a * block.stride, sweep, sweep.first + a, worker)
        else:
            moved[a] = update_column(<float*>sweep.stage + a * block.stride, sweep, sweep.first + a, worker)


cdef void write_batch(real* stage, const Sweep* sweep, Py_ssize_t task) noexcept nogil:
    """The first tasks copy the staged columns into W's columns, and the others into its rows."""
    cdef Block* block = sweep.block
    cdef int a, b, first = sweep.first, end = sweep.first + sweep.count, top = task * WRITE_ROWS
    cdef real* w
    if top < block.size:
        transpose(w_row(stage, block, top) + first, stage + top, block.stride, sweep.count,
                  min(WRITE_ROWS, block.size - top))
        if top <= first < top + WRITE_ROWS:  # an entry that two columns share goes to the earlier one
            for a in range(sweep.count):
                for b in range(a):
                    w_row(stage, block, first + b)[first + a] = stage[b * block.stride + first + a]
        return
    top = (task - (block.size + WRITE_ROWS - 1) // WRITE_ROWS) * COPY_ROWS
    for a in range(top, min(top + COPY_ROWS, sweep.count)):
        w = w_row(stage, block, first + a)
        memcpy(w, stage + a * block.stride, first * sizeof(real))
        memcpy(w + end, stage + a * block.stride + end, (block.size - end) * sizeof(real))


cdef void revisit_shared(real* _type, const Sweep* sweep, BlockScratch* scratch) noexcept nogil:
    """Give each column its turn at the entries it shares with earlier ones, now that they are written."""
    cdef Block* block = sweep.block
    cdef real* fit = <real*>scratch.fit
    cdef real* weight = <real*>scratch.column.terms.weight
    cdef real* relaxed = <real*>scratch.relaxed
    cdef real* w
    cdef real* s
    cdef real* bound
    cdef Entries* active
    cdef int a, b, k, first = sweep.first
    cdef double outside
    for b in range(1, sweep.count):
        active, w = block.columns + first + b, w_row(_type, block, first + b) + first
        s, bound = s_row(_type, block, first + b) + first, bound_row(_type, block, first + b) + first
        for a in range(active.count):
            weight[a] = active.value[a]
        combine(fit, <real*>block.w + first, block.stride, active.index, weight, active.count, round_up(b, 8))
        for a in range(active.count):
            k = active.index[a] - first
            if <unsigned>k < <unsigned>b and active.value[a] != 0:
                fit[k] = s[k] + copysign(bound[k], -active.value[a])
        relax(relaxed, fit, w, s, bound, sweep.omega, b, &outside)
        for a in range(b):
            w[a] = w_row(_type, block, first + a)[first + b] = relaxed[a]


cdef void write_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    if sweep.block.precise:
        write_batch(<double*>sweep.stage, sweep, index)
    else:
        write_batch(<float*>sweep.stage, sweep, index)


cdef double run_sweep(Sweep* sweep, Worker* worker) noexcept nogil:
    """Update every column once. Returns the largest move: not finite if the sweep had to stop."""
    cdef Block* block = sweep.block
    cdef double change = 0
    cdef Py_ssize_t part
    cdef Py_ssize_t parts = round_up(block.size, WRITE_ROWS) // WRITE_ROWS + (sweep.batch - 1) // COPY_ROWS + 1
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    sweep.stage = reserve(scratch.stage, sweep.batch * block.stride * sizeof(double))
    if sweep.stage == NULL:
        out_of_memory(worker)
        return INFINITY
    sweep.first, sweep.grain = 0, 1 + sweep.batch // 32
    block.sweeps += 1
    while sweep.first < block.size:
        sweep.count = min(sweep.batch, block.size - sweep.first)
        run_tasks(worker, update_columns, sweep, (sweep.count + sweep.grain - 1) // sweep.grain)
        change = larger(change, max_abs(&sweep.moved[0], sweep.count))
        if not change < INFINITY or (block.size > 64 and cancelled(worker)):
            return INFINITY
        if sweep.batch > 1:
            run_tasks(worker, write_task, sweep, parts)
            if block.precise:
                revisit_shared(<double*>NULL, sweep, scratch)
            else:
                revisit_shared(<float*>NULL, sweep, scratch)
        else:
            for part in range(parts):
                write_task(sweep, part, worker)
        sweep.first += sweep.batch
    return change
