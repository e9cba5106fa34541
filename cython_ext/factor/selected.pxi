# The inverse of a sparse definite matrix T = L D L', on the pattern of L alone, in either precision.
#
# The first variables are eliminated one at a time, and each has a sparse column: its diagonal, and then its rising
# rows. The others form a dense core, of which the upper triangle is used. The steps:
#
# 1. Overwrite the columns by D and L, and the core by its Schur complement.
# 2. Invert the core.
# 3. Multiply any vectors by inv(T), while L is still there.
# 4. Go back through the columns by Takahashi's recurrence, and overwrite them by inv(T).
#
# The pattern must be closed: any two rows of a column are an entry of a later column, or of the core.

cdef enum:
    COLUMNS_BETWEEN_POLLS = 64  # most columns take less time than reading the clock

cdef struct Elimination:
    Py_ssize_t columns, core_size
    const int64_t* start
    const int* index
    int64_t* places  # scratch, as long as a column
    double* sums  # likewise


cdef inline void locate_entries(Elimination* e, const int* rows, Py_ssize_t count) noexcept nogil:
    """Set `places` to where the column of the first of these rising rows stores each of them."""
    cdef Py_ssize_t v
    cdef int64_t at, last
    if rows[0] >= e.columns:
        at = e.start[e.columns] + (rows[0] - e.columns) * e.core_size - e.columns
        for v in range(count):
            e.places[v] = at + rows[v]
        return
    at = e.start[rows[0]]
    last = e.start[rows[0] + 1] - 1
    for v in range(count):
        while at < last and e.index[at] != rows[v]:
            at += 1
        e.places[v] = at


cdef bint eliminate_columns(Elimination* e, real* value, Worker* worker) noexcept nogil:
    """Step 1. False unless every pivot is positive."""
    cdef Py_ssize_t j, v, count
    cdef int64_t u
    cdef real pivot, ratio
    for j in range(e.columns):
        pivot = value[e.start[j]]
        if not pivot > 0 or (j % COLUMNS_BETWEEN_POLLS == 0 and cancelled(worker)):
            return False
        for u in range(e.start[j] + 1, e.start[j + 1]):
            ratio = value[u] / pivot
            count = e.start[j + 1] - u
            locate_entries(e, e.index + u, count)
            for v in range(count):
                value[e.places[v]] -= ratio * value[u + v]
            value[u] = ratio
    return True


cdef inline void subtract_multiple(real* row, real factor, const real* other, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        row[k] -= factor * other[k]


cdef void solve_by_factor(Elimination* e, real* value, real* vectors, int count, real* scratch) noexcept nogil:
    """Step 3. `vectors` has a row of `count` numbers for each variable, and `scratch` one for each of the core."""
    cdef Py_ssize_t j, k
    cdef int64_t u
    cdef real* in_core = vectors + e.columns * count
    for j in range(e.columns):
        for u in range(e.start[j] + 1, e.start[j + 1]):
            subtract_multiple(vectors + <Py_ssize_t>e.index[u] * count, value[u], vectors + j * count, count)
        for k in range(count):
            vectors[j * count + k] /= value[e.start[j]]
    multiply_symmetric(scratch, value + e.start[e.columns], e.core_size, in_core, count)
    memcpy(in_core, scratch, e.core_size * count * sizeof(real))
    for j in range(e.columns - 1, -1, -1):
        for u in range(e.start[j] + 1, e.start[j + 1]):
            subtract_multiple(vectors + j * count, value[u], vectors + <Py_ssize_t>e.index[u] * count, count)


cdef void invert_columns(Elimination* e, real* value, Worker* worker) noexcept nogil:
    """Step 4."""
    cdef Py_ssize_t j, u, v, length
    cdef double entry, total, diagonal
    cdef real* column
    for j in range(e.columns - 1, -1, -1):
        if j % COLUMNS_BETWEEN_POLLS == 0 and cancelled(worker):
            return
        column = value + e.start[j]
        length = e.start[j + 1] - e.start[j]
        memset(e.sums, 0, length * sizeof(double))
        for u in range(1, length):
            locate_entries(e, e.index + e.start[j] + u, length - u)
            total = <double>value[e.places[0]] * column[u]
            for v in range(u + 1, length):
                entry = value[e.places[v - u]]
                total += entry * column[v]
                e.sums[v] += entry * column[u]
            e.sums[u] += total
        diagonal = 1 / <double>column[0]
        for u in range(1, length):
            diagonal += e.sums[u] * column[u]
            column[u] = <real>-e.sums[u]
        column[0] = <real>diagonal


cdef bint invert_on_pattern(Elimination* e, real* value, real* vectors, int count, real* scratch,
                            Worker* worker) noexcept nogil:
    if not eliminate_columns(e, value, worker):
        return False
    if not invert_core(value + e.start[e.columns], e.core_size, scratch, worker):
        return False
    if count:
        solve_by_factor(e, value, vectors, count, scratch)
    invert_columns(e, value, worker)
    return True


def invert_selected(const int64_t[::1] start, const int[::1] index, Py_ssize_t core_size, storage, vectors, Team team):
    """Overwrite T by its inverse, and `vectors`, unless None, by their product with it. False unless T is definite.

    `storage` holds the columns' values, and then the core.
    """
    cdef Elimination e
    cdef Py_ssize_t j
    cdef int64_t at
    cdef int count = 0
    cdef bint is_definite, is_single = storage.itemsize == sizeof(float)
    e.columns = start.shape[0] - 1
    cdef Py_ssize_t size = e.columns + core_size
    require(e.columns >= 0 and start[0] == 0 and start[e.columns] == index.shape[0], "columns of another size")
    require(core_size > 0 and storage.size == index.shape[0] + core_size * core_size, "a factor of another size")
    require(storage.dtype.char in "fd", "a factor of another type")
    for j in range(e.columns):
        require(start[j] < start[j + 1] <= index.shape[0] and index[start[j]] == j, "a column without its diagonal")
        for at in range(start[j] + 1, start[j + 1]):
            require(index[at - 1] < index[at] < size, "a column's rows do not rise within the matrix")
    if vectors is not None:
        count = vectors.shape[1]
        require(vectors.shape == (size, count) and vectors.dtype == storage.dtype, "vectors of another size or type")

    cdef Memory memory = Memory()
    cdef void* scratch = memory.zeros(max(core_scratch_length(core_size), count * core_size), storage.itemsize)
    cdef void* value = address(storage)
    cdef void* rows = address(vectors)
    e.core_size = core_size
    e.start = &start[0]
    e.index = &index[0] if e.columns else NULL
    e.places = <int64_t*>memory.zeros(size, sizeof(int64_t))
    e.sums = memory.doubles(size)
    with nogil:
        if is_single:
            is_definite = invert_on_pattern(&e, <float*>value, <float*>rows, count, <float*>scratch, team.workers)
        else:
            is_definite = invert_on_pattern(&e, <double*>value, <double*>rows, count, <double*>scratch, team.workers)
    team.check()
    return is_definite
