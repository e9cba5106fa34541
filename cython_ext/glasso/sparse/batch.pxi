# Updates a batch of sparse columns, which threads share twice:
#
# 1. By columns, to solve them. W is only read.
# 2. By rows of W, to store them. Each row has one owner, so no lock is needed.
#
# Every owner goes through the whole batch in order. So a row gets its entries in the same order, however many owners
# there are.

cdef enum:
    LARGEST_SPARSE_BATCH = 256  # more columns give threads more to share, but miss more of each other's updates
    SPARSE_BATCH_DIVISOR = 24  # for the same reason, a batch is at most about the members over this
    SPARSE_GRAIN = 4  # columns in a task: enough to outweigh claiming it
    OWNED_RUN = 16  # so many neighbouring rows have one owner, since their lengths share a cache line
    ROWS_AHEAD = 6  # how early the end of a row is fetched: soon enough to arrive, and not so soon as to be evicted

cdef struct SparseBatch:
    SparseProblem* q
    SparseScratch** scratch  # by thread
    const int* members  # the batch's variables, in the order of their turns
    int count, owners
    Entries* new_columns
    double* moves


cdef void solve_sparse_columns(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SparseBatch* batch = <SparseBatch*>context
    cdef int a
    for a in range(index * SPARSE_GRAIN, min((index + 1) * SPARSE_GRAIN, batch.count)):
        batch.moves[a] = solve_sparse_column(batch.q, batch.members[a], batch.new_columns + a,
                                             batch.scratch[worker.rank], worker)


cdef inline int owner_of(int row, int owners) noexcept nogil:
    """Which owner writes this row. A turn is a well-spread fraction of 2^32, which spares a division."""
    return <uint64_t>turn_of(row // OWNED_RUN) * owners >> 32


cdef bint store_owned(const SparseBatch* batch, int position, int owner, int* owned) noexcept nogil:
    """Write a new column into this owner's rows: it replaces its own row, and is appended to the others.

    Returns False if memory has run out.
    """
    cdef Entries* w = batch.q.w
    cdef Entries column = batch.new_columns[position]
    cdef Entries* row
    cdef int a, count = 0, j = batch.members[position]
    if owner_of(j, batch.owners) == owner:
        if not make_room(w + j, column.count + 1):
            return False
        memcpy(w[j].index, column.index, column.count * sizeof(int))
        memcpy(w[j].value, column.value, column.count * sizeof(double))
        w[j].count = batch.q.own[j] = column.count
    for a in range(column.count):  # list this owner's entries, without a branch
        owned[count] = a
        count += owner_of(column.index[a], batch.owners) == owner
        prefetch(w + column.index[owned[max(count - 1, 0)]])
    for a in range(count):
        if a + ROWS_AHEAD < count:  # the rows lie all over memory
            row = w + column.index[owned[a + ROWS_AHEAD]]
            prefetch(row.index + row.count)
            prefetch(row.value + row.count)
        row = w + column.index[owned[a]]
        if not make_room(row, row.count + 1):
            return False
        push(row, j, column.value[owned[a]])
    return True


cdef void store_sparse_columns(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SparseBatch* batch = <SparseBatch*>context
    cdef int position
    for position in range(batch.count):
        if not store_owned(batch, position, index, batch.scratch[worker.rank].owned):
            out_of_memory(worker)
            return


cdef double update_sparse_batch(SparseBatch* batch, Worker* worker) noexcept nogil:
    """Solve and store the batch. Returns the largest move: not finite if the sweep has to stop."""
    cdef int a
    batch.q.now = turn_of(batch.members[0]) - 1
    run_tasks(worker, solve_sparse_columns, batch, pieces_of(batch.count, SPARSE_GRAIN))
    cdef double moved = max_abs(batch.moves, batch.count)
    if not moved < INFINITY or cancelled(worker):
        return INFINITY
    for a in range(batch.count):
        batch.q.stored += batch.new_columns[a].count - batch.q.own[batch.members[a]]
    run_tasks(worker, store_sparse_columns, batch, batch.owners)
    if cancelled(worker):
        return INFINITY
    return moved
