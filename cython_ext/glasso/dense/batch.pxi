# Solves a batch of columns against the same W, so that threads can share it. Where W is too large for the cache, the
# columns also share the reading of it: their products are formed together, a strip of W at a time.

cdef int MOST_WIDE_ROWS = 3500  # more rows fit the second-level cache only in narrower strips
cdef double LEAST_REUSE = 1  # a batch's terms over the rows of W, below which sharing saves too little reading

cdef struct Sweep:
    Block* block
    Accuracy accuracy
    int first, count, grain  # of the batch
    void* stage  # its new columns
    Turn* turns  # and their progress
    bint sharing, begun
    int* rows  # of W, that the waiting columns need
    int row_count, strip_bytes
    double* moves  # by column
    double passes, descents  # of coordinate descent, and the columns that took them


cdef bint keep_terms(real* _type, Turn* turn, const Terms* terms) noexcept nogil:
    turn.terms.weight = reserve(turn.terms_memory, terms.count * (sizeof(real) + sizeof(int)))
    if turn.terms.weight == NULL:
        return False
    turn.terms.index, turn.terms.count = <int*>(<real*>turn.terms.weight + terms.count), terms.count
    memcpy(turn.terms.weight, terms.weight, terms.count * sizeof(real))
    memcpy(turn.terms.index, terms.index, terms.count * sizeof(int))
    return True


cdef void take_turn(real* fit, Sweep* sweep, int a, Worker* worker) noexcept nogil:
    """To its end, or until it waits for a shared product."""
    cdef Block* block = sweep.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef Terms* terms = &scratch.column.terms
    cdef Turn* turn = sweep.turns + a
    if not sweep.begun:
        turn.waiting = begin_turn(fit, block, &sweep.accuracy, turn, sweep.first + a, scratch)
    elif turn.waiting:
        turn.waiting = continue_turn(fit, block, &sweep.accuracy, turn, scratch)
    while turn.waiting and not sweep.sharing:
        combine(fit, <real*>block.w, block.stride, terms.index, terms.weight, terms.count, block.stride)
        turn.waiting = continue_turn(fit, block, &sweep.accuracy, turn, scratch)
    if turn.waiting and not keep_terms(fit, turn, terms):
        out_of_memory(worker)


cdef void turns_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef int a
    for a in range(index * sweep.grain, min((index + 1) * sweep.grain, sweep.count)):
        if sweep.block.precise:
            take_turn(<double*>sweep.stage + a * sweep.block.stride, sweep, a, worker)
        else:
            take_turn(<float*>sweep.stage + a * sweep.block.stride, sweep, a, worker)


cdef void list_shared_rows(Sweep* sweep, BlockScratch* scratch) noexcept nogil:
    """The waiting columns' terms then point into that list."""
    cdef int a, b, k
    cdef Terms* terms
    memset(scratch.place, 0, sweep.block.size * sizeof(int))
    for a in range(sweep.count):
        terms = &sweep.turns[a].terms
        for b in range(terms.count if sweep.turns[a].waiting else 0):
            scratch.place[terms.index[b]] = 1
    sweep.rows, sweep.row_count = scratch.shared_rows, 0
    for k in range(sweep.block.size):
        sweep.rows[sweep.row_count] = k
        scratch.place[k], sweep.row_count = sweep.row_count, sweep.row_count + scratch.place[k]
    for a in range(sweep.count):
        terms = &sweep.turns[a].terms
        for b in range(terms.count if sweep.turns[a].waiting else 0):
            terms.index[b] = scratch.place[terms.index[b]]
    sweep.strip_bytes = 256 if sweep.row_count <= MOST_WIDE_ROWS else 128


cdef void multiply_strip(real* stage, const Sweep* sweep, Py_ssize_t number, Worker* worker) noexcept nogil:
    """The waiting columns' products on one strip of W, which is copied together so that it stays in cache."""
    cdef Block* block = sweep.block
    cdef Py_ssize_t a, left = number * sweep.strip_bytes // sizeof(real)
    cdef Py_ssize_t width = min(<Py_ssize_t>(sweep.strip_bytes // sizeof(real)), block.stride - left)
    cdef real* strip = <real*>reserve(block.scratch[worker.rank].strips, sweep.row_count * width * sizeof(real))
    cdef const Terms* terms
    if strip == NULL:
        out_of_memory(worker)
        return
    gather_rows(strip, <real*>block.w + left, block.stride, sweep.rows, sweep.row_count, width)
    for a in range(sweep.count):
        if sweep.turns[a].waiting:
            terms = &sweep.turns[a].terms
            combine(stage + a * block.stride + left, strip, width, terms.index, terms.weight, terms.count, width)


cdef void strip_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    if sweep.block.precise:
        multiply_strip(<double*>sweep.stage, sweep, index, worker)
    else:
        multiply_strip(<float*>sweep.stage, sweep, index, worker)


cdef double solve_batch(Sweep* sweep, Worker* worker) noexcept nogil:
    """Stage the batch's new columns. Returns the largest move."""
    cdef Block* block = sweep.block
    cdef Py_ssize_t a, terms = 0, row_bytes = block.stride * (sizeof(double) if block.precise else sizeof(float))
    cdef double moved = 0
    cdef bint waiting = True
    for a in range(sweep.count):
        terms += block.columns[sweep.first + a].count
    sweep.begun, sweep.sharing = False, block.size >= LARGE_BLOCK and terms > LEAST_REUSE * block.size
    while waiting:
        if sweep.begun:
            list_shared_rows(sweep, block.scratch[worker.rank])
            run_tasks(worker, strip_task, sweep, (row_bytes + sweep.strip_bytes - 1) // sweep.strip_bytes)
            if cancelled(worker):
                return INFINITY
            sweep.sharing = terms > LEAST_REUSE * block.size
        run_tasks(worker, turns_task, sweep, (sweep.count + sweep.grain - 1) // sweep.grain)
        if block.size > 64 and cancelled(worker):
            return INFINITY
        sweep.begun, waiting, terms = True, False, 0
        for a in range(sweep.count):
            if sweep.turns[a].waiting:
                waiting, terms = True, terms + sweep.turns[a].terms.count
    for a in range(sweep.count):
        moved = larger(moved, sweep.turns[a].moved)
        sweep.moves[sweep.first + a] = sweep.turns[a].moved
        sweep.passes += sweep.turns[a].passes
        sweep.descents += sweep.turns[a].passes > 0
    return moved
