# Solves a batch of columns against the same W, so that threads can share it. W is only read here. The new columns are
# left in `stage`, and sweep.pxi writes them back.
#
# In a small block, each column takes its whole turn at once. Where W is too large for the cache, the columns also
# share the reading of it, and go in step:
#
# 1. Every column works until it needs its product W @ beta, and waits.
# 2. The rows of W that any of them needs are listed.
# 3. A strip of those rows at a time is copied together, and serves every waiting column while it is in cache.
# 4. The columns go on from 1. Once too few are left to gain by sharing, they finish alone.

cdef double LEAST_REUSE = 1  # a batch's terms over the rows of W, below which sharing saves too little reading

cdef enum:
    WIDE_STRIP_BYTES = 256
    NARROW_STRIP_BYTES = 128
    MOST_WIDE_ROWS = 3500  # more rows fit the second-level cache only in narrower strips
    LARGEST_UNPOLLED_BLOCK = 64  # the columns of such a block are too quick to check for Ctrl-C after each

cdef struct Sweep:
    Block* block
    Accuracy accuracy
    # The batch in hand.
    int first, count  # of its columns
    int grain  # columns in a task
    void* stage  # the new columns
    Turn* turns  # and their progress
    bint begun  # every column has started its turn
    bint sharing  # columns wait for shared products
    int* rows  # of W, that the waiting columns need
    int row_count, strip_bytes
    # The sweep so far.
    double* moves  # by column
    double passes  # of coordinate descent
    double descents  # the columns that took them


cdef bint keep_terms(real* _type, Turn* turn, const Terms* terms) noexcept nogil:
    """Copy a waiting column's terms out of its thread's scratch. False if memory has run out."""
    turn.terms.weight = reserve(turn.terms_memory, terms.count * (sizeof(real) + sizeof(int)))
    if turn.terms.weight == NULL:
        return False
    turn.terms.index = <int*>(<real*>turn.terms.weight + terms.count)
    turn.terms.count = terms.count
    memcpy(turn.terms.weight, terms.weight, terms.count * sizeof(real))
    memcpy(turn.terms.index, terms.index, terms.count * sizeof(int))
    return True


cdef void take_turn(real* fit, Sweep* sweep, int a, Worker* worker) noexcept nogil:
    """Work on the batch's column `a` until its turn ends, or until it waits for a shared product."""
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
    """List the rows of W that the waiting columns need, and make their terms point into that list."""
    cdef int a, b, k, is_needed
    cdef Terms* terms
    memset(scratch.place, 0, sweep.block.size * sizeof(int))
    for a in range(sweep.count):
        if sweep.turns[a].waiting:
            terms = &sweep.turns[a].terms
            for b in range(terms.count):
                scratch.place[terms.index[b]] = True
    sweep.rows = scratch.shared_rows
    sweep.row_count = 0
    for k in range(sweep.block.size):  # without a branch: the next row overwrites one that is not needed
        is_needed = scratch.place[k]
        scratch.place[k] = sweep.row_count
        sweep.rows[sweep.row_count] = k
        sweep.row_count += is_needed
    for a in range(sweep.count):
        if sweep.turns[a].waiting:
            terms = &sweep.turns[a].terms
            for b in range(terms.count):
                terms.index[b] = scratch.place[terms.index[b]]


cdef void multiply_strip(real* stage, const Sweep* sweep, Py_ssize_t number, Worker* worker) noexcept nogil:
    """Form the waiting columns' products on one strip of W, which is copied together so that it stays in cache."""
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


cdef void form_shared_products(Sweep* sweep, Worker* worker) noexcept nogil:
    """Stage W @ beta for every waiting column."""
    cdef Block* block = sweep.block
    list_shared_rows(sweep, block.scratch[worker.rank])
    sweep.strip_bytes = WIDE_STRIP_BYTES
    if sweep.row_count > MOST_WIDE_ROWS:
        sweep.strip_bytes = NARROW_STRIP_BYTES
    run_tasks(worker, strip_task, sweep, pieces_of(block.stride * entry_bytes(block), sweep.strip_bytes))


cdef double solve_batch(Sweep* sweep, Worker* worker) noexcept nogil:
    """Stage the batch's new columns. Returns the largest move: not finite if the sweep has to stop."""
    cdef Block* block = sweep.block
    cdef Py_ssize_t a, terms = 0
    cdef double moved = 0
    cdef bint waiting = True
    for a in range(sweep.count):
        terms += block.columns[sweep.first + a].count
    sweep.begun = False
    sweep.sharing = block.size >= LARGE_BLOCK and terms > LEAST_REUSE * block.size
    while waiting:
        if sweep.begun:
            form_shared_products(sweep, worker)
            if cancelled(worker):
                return INFINITY
            sweep.sharing = terms > LEAST_REUSE * block.size
        run_tasks(worker, turns_task, sweep, pieces_of(sweep.count, sweep.grain))
        if block.size > LARGEST_UNPOLLED_BLOCK and cancelled(worker):
            return INFINITY
        sweep.begun = True
        waiting = False
        terms = 0
        for a in range(sweep.count):
            if sweep.turns[a].waiting:
                waiting = True
                terms += sweep.turns[a].terms.count
    for a in range(sweep.count):
        moved = larger(moved, sweep.turns[a].moved)
        sweep.moves[sweep.first + a] = sweep.turns[a].moved
        sweep.passes += sweep.turns[a].passes
        sweep.descents += sweep.turns[a].passes > 0
    return moved
