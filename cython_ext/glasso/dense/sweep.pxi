# One sweep of block coordinate descent on W: each batch of columns is solved, and then written as rows and columns.

cdef enum:
    WRITE_ROWS = 128
    COPY_ROWS = 8
    SHARED_ROWS = 64

cdef int SMALLEST_WITH_STRAGGLERS = 256
cdef int STRAGGLERS_SHARE = 40  # their turns are at most a sweep's over this
cdef double STRAGGLING = 0.3  # of the largest move


cdef void write_batch(real* stage, const Sweep* sweep, Py_ssize_t task) noexcept nogil:
    """The first tasks copy the staged columns into W's columns, and the others into its rows."""
    cdef Block* block = sweep.block
    cdef int a, first = sweep.first, end = sweep.first + sweep.count, top = task * WRITE_ROWS
    cdef real* w
    if top < block.size:
        transpose(w_row(stage, block, top) + first, block.stride, stage + top, block.stride, sweep.count,
                  min(WRITE_ROWS, block.size - top))
        for a in range(max(top, first), min(top + WRITE_ROWS, end)):  # an entry that two share goes to the earlier one
            memcpy(w_row(stage, block, a) + a, stage + (a - first) * block.stride + a, (end - a) * sizeof(real))
        return
    top = (task - (block.size + WRITE_ROWS - 1) // WRITE_ROWS) * COPY_ROWS
    for a in range(top, min(top + COPY_ROWS, sweep.count)):
        w = w_row(stage, block, first + a)
        memcpy(w, stage + a * block.stride, first * sizeof(real))
        memcpy(w + end, stage + a * block.stride + end, (block.size - end) * sizeof(real))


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
        s, bound = s_row(fit, block, first + b) + first, bound_row(fit, block, first + b) + first
        list_terms(fit, block.columns + first + b, terms)
        combine(fit, <real*>block.w + first, block.stride, terms.index, terms.weight, terms.count,
                min(round_up(b, 16), block.stride - first))
        for a in range(terms.count):
            k = terms.index[a] - first
            if <unsigned>k < <unsigned>b:
                fit[k] = s[k] + copysign(bound[k], -(<real*>terms.weight)[a])
        relax(fit, w_row(fit, block, first + b) + first, s, bound, sweep.accuracy.omega, b)


cdef void write_shared(real* stage, const Sweep* sweep, int top) noexcept nogil:
    cdef Py_ssize_t a, b, stride = sweep.block.stride, end = min(top + SHARED_ROWS, sweep.count)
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
    """Returns the largest move: not finite if the sweep has to stop."""
    cdef Py_ssize_t part, parts = (sweep.block.size - 1) // WRITE_ROWS + (count - 1) // COPY_ROWS + 2
    sweep.first, sweep.count, sweep.grain = first, count, min(1 + count // 64, 4)
    cdef double moved = solve_batch(sweep, worker)
    if not moved < INFINITY:
        return INFINITY
    if count == 1 and sweep.block.size < LARGE_BLOCK:
        for part in range(parts):
            write_task(sweep, part, worker)
        return moved
    run_tasks(worker, write_task, sweep, parts)
    run_tasks(worker, revisit_task, sweep, (count + SHARED_ROWS - 1) // SHARED_ROWS)
    run_tasks(worker, write_shared_task, sweep, (count + SHARED_ROWS - 1) // SHARED_ROWS)
    return moved


cdef int choose_batch(const Block* block) noexcept nogil:
    """The largest batches pay only where they share their products."""
    cdef int j, batch = batch_size(block.size)
    cdef double terms = 0
    if block.cautious:
        return 1
    for j in range(block.size if block.size >= LARGE_BLOCK else 0):
        terms += block.columns[j].count
    if terms * batch > 2 * LEAST_REUSE * block.size * block.size:
        return batch
    return min(batch, 64 if block.size < 4096 else 128)


cdef double run_sweep(Sweep* sweep, Worker* worker) noexcept nogil:
    """Update every column once. Returns the largest move: not finite if the sweep had to stop."""
    cdef Block* block = sweep.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef int first = 0, batch = choose_batch(block)
    cdef double change = 0
    sweep.stage = reserve(scratch.stage, batch * block.stride * (sizeof(double) if block.precise else sizeof(float)))
    if sweep.stage == NULL:
        out_of_memory(worker)
        return INFINITY
    sweep.turns, sweep.moves, sweep.passes, sweep.descents = scratch.turns, scratch.moves, 0, 0
    block.sweeps += 1
    while first < block.size and change < INFINITY:
        change = larger(change, update_columns(sweep, first, min(batch, block.size - first), worker))
        first += batch
    if block.sweeps > 1 and 4 * sweep.descents > block.size:
        block.passes = max(block.passes, sweep.passes / sweep.descents)
    return change


cdef bint settle_stragglers(Sweep* sweep, double change, Worker* worker) noexcept nogil:
    """A few nearly equal variables can keep a whole block waiting, so they get more turns. False to stop the solve."""
    cdef Block* block = sweep.block
    cdef int* stragglers = block.scratch[worker.rank].assembly.lengths
    cdef int j, a, count = 0
    for j in range(block.size if block.size >= SMALLEST_WITH_STRAGGLERS else 0):
        stragglers[count] = j
        count += sweep.moves[j] > STRAGGLING * change
    for _ in range(min(block.size // STRAGGLERS_SHARE // max(count, 1), 8)):
        for a in range(count):
            if not update_columns(sweep, stragglers[a], 1, worker) < INFINITY:
                return False
    return True
