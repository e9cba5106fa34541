# Threads share a batch of sparse columns twice: by columns to solve them, and by rows of W to store them.

cdef enum:
    LARGEST_SPARSE_BATCH = 256
    SPARSE_GRAIN = 4

cdef struct SparseBatch:
    SparseProblem* q
    SparseScratch** scratch
    const int* members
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
    """Rows that share a cache line have one owner."""
    return <uint64_t>turn_of(row // 16) * owners >> 32


cdef bint store_owned(const SparseBatch* batch, int position, int owner, int* owned) noexcept nogil:
    """Replace the column's own row, and tell the others, as far as they are this owner's. False if memory ran out."""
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
    for a in range(column.count):
        owned[count] = a
        count += owner_of(column.index[a], batch.owners) == owner
        prefetch(w + column.index[owned[max(count - 1, 0)]])
    for a in range(count):
        if a + 6 < count:  # the rows lie all over memory
            row = w + column.index[owned[a + 6]]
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
    """Returns the largest move: not finite if the sweep has to stop."""
    cdef int a
    batch.q.now = turn_of(batch.members[0]) - 1
    run_tasks(worker, solve_sparse_columns, batch, (batch.count + SPARSE_GRAIN - 1) // SPARSE_GRAIN)
    cdef double moved = max_abs(batch.moves, batch.count)
    if not moved < INFINITY or cancelled(worker):
        return INFINITY
    for a in range(batch.count):
        batch.q.stored += batch.new_columns[a].count - batch.q.own[batch.members[a]]
    run_tasks(worker, store_sparse_columns, batch, batch.owners)
    return INFINITY if cancelled(worker) else moved
