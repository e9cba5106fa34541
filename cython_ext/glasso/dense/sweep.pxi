# One sweep of block coordinate descent on W, the estimated covariance of one connected component (a block). Read
# block.pxi first. The box is |W_jk - S_jk| <= bound_jk. A column's turn solves its lasso for beta, whose non-zeros are
# its terms, and gives the new column, fit = W @ beta. `stage` holds the new columns, one in each of its rows.
#
# For each batch of consecutive columns:
#
# 1. `solve_batch` solves them all against the same W, and stages the results.
# 2. `write_task` writes them into W, as columns and as rows. Two columns of a batch each have a value for the entry
#    that they share, and the earlier one's is written.
# 3. `revisit_task` gives the later column its turn at that entry, from the updated W, as it would have had if the
#    columns were solved one by one.
# 4. `write_shared_task` writes those entries.
#
# After steps 2 and 4, W is symmetric and in the box. Within a step, no task reads what another writes, so the result
# does not depend on the threads.

cdef enum:
    # The rows in a task of steps 2 to 4. More save claiming tasks, and fewer spread the work more evenly.
    WRITE_ROWS = 128  # of W, that get the new columns
    COPY_ROWS = 8  # of the batch, that are copied whole
    SHARED_ROWS = 64  # of the batch, whose shared entries are revisited
    # A task of step 1 gets one more column for every COLUMNS_PER_GRAIN in the batch, for the same reasons.
    COLUMNS_PER_GRAIN = 64
    LARGEST_GRAIN = 4
    # Where columns do not form W @ beta together (see batch.pxi), a larger batch would only cost more sweeps.
    UNSHARED_BATCH = 64
    UNSHARED_BATCH_IF_HUGE = 128
    HUGE_BLOCK = 4096
    TELLING_DESCENTS = 4  # descent's passes are noted only if it solved more than one column in so many

    SMALLEST_WITH_STRAGGLERS = 256  # in a smaller block, whole sweeps are cheap
    STRAGGLERS_SHARE = 40  # together they get at most block.size / this extra turns
    MOST_STRAGGLER_TURNS = 8  # each, before the other columns must catch up

cdef double STRAGGLING = 0.3  # a straggler moved by more than this share of the largest move


cdef void write_as_columns(real* stage, const Sweep* sweep, int top) noexcept nogil:
    """Write the staged columns into WRITE_ROWS rows of W, from `top`."""
    cdef Block* block = sweep.block
    cdef int a, first = sweep.first
    cdef int end = first + sweep.count
    transpose(w_row(stage, block, top) + first, block.stride, stage + top, block.stride, sweep.count,
              min(WRITE_ROWS, block.size - top))
    for a in range(max(top, first), min(top + WRITE_ROWS, end)):  # an entry that two share goes to the earlier one
        memcpy(w_row(stage, block, a) + a, stage + (a - first) * block.stride + a, (end - a) * sizeof(real))


cdef void write_as_rows(real* stage, const Sweep* sweep, int top) noexcept nogil:
    """Write COPY_ROWS staged columns, from `top`, as rows of W, but for the entries within the batch."""
    cdef Block* block = sweep.block
    cdef int a, first = sweep.first
    cdef int end = first + sweep.count
    cdef real* w
    for a in range(top, min(top + COPY_ROWS, sweep.count)):
        w = w_row(stage, block, first + a)
        memcpy(w, stage + a * block.stride, first * sizeof(real))
        memcpy(w + end, stage + a * block.stride + end, (block.size - end) * sizeof(real))


cdef inline void write_batch(real* stage, const Sweep* sweep, Py_ssize_t task) noexcept nogil:
    """The first tasks copy the staged columns into W's columns, and the others into its rows."""
    cdef Py_ssize_t column_tasks = pieces_of(sweep.block.size, WRITE_ROWS)
    if task < column_tasks:
        write_as_columns(stage, sweep, task * WRITE_ROWS)
    else:
        write_as_rows(stage, sweep, (task - column_tasks) * COPY_ROWS)


cdef void write_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    if sweep.block.precise:
        write_batch(<double*>sweep.stage, sweep, index)
    else:
        write_batch(<float*>sweep.stage, sweep, index)


cdef void revisit_shared(real* stage, const Sweep* sweep, int top, Terms* terms) noexcept nogil:
    """Give some columns their turn at the entries they share with earlier ones, now that those are written."""
    cdef Block* block = sweep.block
    cdef real* fit
    cdef real* s
    cdef real* bound
    cdef int a, b, k, first = sweep.first
    for b in range(top, min(top + SHARED_ROWS, sweep.count)):
        fit = stage + b * block.stride + first
        s = s_row(fit, block, first + b) + first
        bound = bound_row(fit, block, first + b) + first
        list_terms(fit, block.columns + first + b, terms)
        combine(fit, <real*>block.w + first, block.stride, terms.index, terms.weight, terms.count,
                min(round_up(b, FLOATS_IN_LINE), block.stride - first))
        for a in range(terms.count):
            k = terms.index[a] - first
            if <unsigned>k < <unsigned>b:  # 0 <= k < b: an edge to an earlier column, which lies on a face of the box
                fit[k] = s[k] + copysign(bound[k], -(<real*>terms.weight)[a])
        relax(fit, w_row(fit, block, first + b) + first, s, bound, sweep.accuracy.omega, b)


cdef void write_shared(real* stage, const Sweep* sweep, int top) noexcept nogil:
    """Write the entries that `revisit_shared` has staged into both triangles of W."""
    cdef Py_ssize_t a, b, stride = sweep.block.stride
    cdef Py_ssize_t end = min(top + SHARED_ROWS, sweep.count)
    cdef real* w = w_row(stage, sweep.block, sweep.first) + sweep.first
    stage += sweep.first
    transpose(w + top, stride, stage + top * stride, stride, end - top, top)
    for b in range(top, end):
        memcpy(w + b * stride, stage + b * stride, b * sizeof(real))
        for a in range(top, b):
            w[a * stride + b] = stage[b * stride + a]


cdef void revisit_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Terms* terms = &sweep.block.scratch[worker.rank].column.terms
    if sweep.block.precise:
        revisit_shared(<double*>sweep.stage, sweep, index * SHARED_ROWS, terms)
    else:
        revisit_shared(<float*>sweep.stage, sweep, index * SHARED_ROWS, terms)


cdef void write_shared_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    if sweep.block.precise:
        write_shared(<double*>sweep.stage, sweep, index * SHARED_ROWS)
    else:
        write_shared(<float*>sweep.stage, sweep, index * SHARED_ROWS)


cdef double update_columns(Sweep* sweep, int first, int count, Worker* worker) noexcept nogil:
    """Solve and write one batch. Returns the largest move: not finite if the sweep has to stop."""
    cdef Py_ssize_t task, writes = pieces_of(sweep.block.size, WRITE_ROWS) + pieces_of(count, COPY_ROWS)
    sweep.first = first
    sweep.count = count
    sweep.grain = min(1 + count // COLUMNS_PER_GRAIN, <int>LARGEST_GRAIN)
    cdef double moved = solve_batch(sweep, worker)
    if not moved < INFINITY:
        return INFINITY
    if count == 1 and sweep.block.size < LARGE_BLOCK:  # it shares no entry, and is too little work for a team
        for task in range(writes):
            write_task(sweep, task, worker)
        return moved
    run_tasks(worker, write_task, sweep, writes)
    run_tasks(worker, revisit_task, sweep, pieces_of(count, SHARED_ROWS))
    run_tasks(worker, write_shared_task, sweep, pieces_of(count, SHARED_ROWS))
    return moved


cdef int choose_batch(const Block* block) noexcept nogil:
    """The columns in each batch of the next sweep. The largest batches pay only where they share their products."""
    cdef int j, batch = batch_size(block.size)
    cdef double terms = 0
    if block.cautious:
        return 1
    if block.size >= LARGE_BLOCK:
        for j in range(block.size):
            terms += block.columns[j].count
        # An average batch must have twice the terms that sharing needs, so that most batches have enough.
        if terms * batch > 2 * LEAST_REUSE * block.size * block.size:
            return batch
    if block.size < HUGE_BLOCK:
        return min(batch, <int>UNSHARED_BATCH)
    return min(batch, <int>UNSHARED_BATCH_IF_HUGE)


cdef double run_sweep(Sweep* sweep, Worker* worker) noexcept nogil:
    """Update every column once. Returns the largest move: not finite if the sweep had to stop."""
    cdef Block* block = sweep.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef int first = 0
    cdef int batch = choose_batch(block)
    cdef double change = 0
    sweep.stage = reserve(scratch.stage, batch * block.stride * entry_bytes(block))
    if sweep.stage == NULL:
        out_of_memory(worker)
        return INFINITY
    sweep.turns = scratch.turns
    sweep.moves = scratch.moves
    sweep.passes = 0
    sweep.descents = 0
    block.sweeps += 1
    while first < block.size and change < INFINITY:
        change = larger(change, update_columns(sweep, first, min(batch, block.size - first), worker))
        first += batch
    # The first sweep at a lambda is not typical, since the active sets are still changing.
    if block.sweeps > 1 and TELLING_DESCENTS * sweep.descents > block.size:
        block.passes = max(block.passes, sweep.passes / sweep.descents)
    return change


cdef bint settle_stragglers(Sweep* sweep, double change, Worker* worker) noexcept nogil:
    """Give more turns to the columns that moved most, if they are few. False if the solve has to stop.

    A few nearly equal variables converge slowly, and would keep the whole block sweeping.
    """
    cdef Block* block = sweep.block
    cdef int* stragglers = block.scratch[worker.rank].stragglers
    cdef int j, a, count = 0
    if block.size < SMALLEST_WITH_STRAGGLERS:
        return True
    for j in range(block.size):
        if sweep.moves[j] > STRAGGLING * change:
            stragglers[count] = j
            count += 1
    cdef int affordable_turns = block.size // STRAGGLERS_SHARE // max(count, 1)
    for _ in range(min(affordable_turns, <int>MOST_STRAGGLER_TURNS)):
        for a in range(count):
            if not update_columns(sweep, stragglers[a], 1, worker) < INFINITY:
                return False
    return True
