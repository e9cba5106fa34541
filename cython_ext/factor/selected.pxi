# The inverse of a sparse definite matrix T = L D L', on the pattern of L alone.
#
# The first variables are eliminated one at a time, and each has a sparse column: its diagonal, and then its rising
# rows. The others form a dense core, of which the upper triangle is used. The steps:
#
# 1. `eliminate_columns` overwrites the columns by D and L, and the core by its Schur complement.
# 2. The caller inverts the core.
# 3. `invert_columns` goes back through the columns by Takahashi's recurrence, and overwrites them by inv(T).
#
# The pattern must be closed: any two rows of a column are an entry of a later column, or of the core.

cdef struct Elimination:
    Py_ssize_t columns, core_size
    const int64_t* start
    const int* index
    double* value
    double* core
    double* sums  # scratch, as long as a column
    bint failed


cdef inline double* factor_entry(Elimination* e, int column, int row, int64_t* cursor) noexcept nogil:
    """Where an entry is stored. `cursor` starts at 0 for each column, whose rows must be asked for in rising order."""
    if column >= e.columns:
        return e.core + (column - e.columns) * e.core_size + (row - e.columns)
    cdef int64_t first = e.start[column]
    cdef int64_t last = e.start[column + 1] - 1
    while first + cursor[0] < last and e.index[first + cursor[0]] != row:
        cursor[0] += 1
    return e.value + first + cursor[0]


cdef void eliminate_task(void* context, Py_ssize_t _index, Worker* worker) noexcept nogil:
    cdef Elimination* e = <Elimination*>context
    cdef Py_ssize_t j
    cdef int64_t u, v, cursor
    cdef double pivot, ratio
    cdef double* entry
    for j in range(e.columns):
        if cancelled(worker):
            return
        pivot = e.value[e.start[j]]
        if not pivot > 0:
            e.failed = True
            return
        for u in range(e.start[j] + 1, e.start[j + 1]):
            ratio = e.value[u] / pivot
            cursor = 0
            for v in range(u, e.start[j + 1]):
                entry = factor_entry(e, e.index[u], e.index[v], &cursor)
                entry[0] -= ratio * e.value[v]
            e.value[u] = ratio


cdef void takahashi_task(void* context, Py_ssize_t _index, Worker* worker) noexcept nogil:
    cdef Elimination* e = <Elimination*>context
    cdef Py_ssize_t j, u, v, length
    cdef int64_t cursor
    cdef double entry, diagonal
    cdef double* column
    cdef const int* rows
    for j in range(e.columns - 1, -1, -1):
        if cancelled(worker):
            return
        column = e.value + e.start[j]
        rows = e.index + e.start[j]
        length = e.start[j + 1] - e.start[j]
        memset(e.sums, 0, length * sizeof(double))
        for u in range(1, length):
            cursor = 0
            for v in range(u, length):
                entry = factor_entry(e, rows[u], rows[v], &cursor)[0]
                e.sums[u] += entry * column[v]
                if v != u:
                    e.sums[v] += entry * column[u]
        diagonal = 1 / column[0]
        for u in range(1, length):
            diagonal += e.sums[u] * column[u]
            column[u] = -e.sums[u]
        column[0] = diagonal


cdef Elimination view_elimination(const int64_t[::1] start, const int[::1] index, double[::1] storage,
                                  Py_ssize_t core_size) except *:
    """`storage` holds the columns' values, and then the core."""
    cdef Elimination e
    cdef Py_ssize_t j
    e.columns = start.shape[0] - 1
    require(e.columns > 0 and start[0] == 0 and start[e.columns] == index.shape[0], "columns of another size")
    require(core_size >= 0 and storage.shape[0] == index.shape[0] + core_size * core_size, "a factor of another size")
    for j in range(e.columns):
        require(0 < start[j + 1] - start[j] <= e.columns + core_size, "a column of an impossible length")
    require_below(&index[0], index.shape[0], e.columns + core_size)
    e.core_size = core_size
    e.start = &start[0]
    e.index = &index[0]
    e.value = &storage[0]
    e.core = e.value + index.shape[0]
    e.sums = NULL
    e.failed = False
    return e


def eliminate_columns(start, index, storage, Py_ssize_t core_size, Team team):
    """Step 1. Returns whether every pivot was positive."""
    cdef Elimination e = view_elimination(start, index, storage, core_size)
    team.run(eliminate_task, &e, 1)
    return not e.failed


def invert_columns(start, index, storage, Py_ssize_t core_size, Team team):
    """Step 3."""
    cdef Elimination e = view_elimination(start, index, storage, core_size)
    cdef Memory memory = Memory()
    e.sums = memory.doubles(e.columns + core_size)
    team.run(takahashi_task, &e, 1)
