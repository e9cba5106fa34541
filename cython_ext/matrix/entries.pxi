# The sparse containers that the kernels share.
#
# - `Entries` is a list of (index, value) in any order. `EntryLists` owns many, and joins them into a matrix for Python.
# - `SparseSum` adds sparse vectors into a dense array and lists the positions touched, so clearing it is cheap.
# - `Compressed` views a matrix from Python, whose indices have been checked.

cdef enum:
    SPARE_ENTRIES = 4  # beyond half as many again, so that a short list is not reallocated for each new entry

# A growable sparse vector.
cdef struct Entries:
    int* index
    double* value
    Py_ssize_t count, capacity


cdef bint make_room(Entries* entries, Py_ssize_t count) noexcept nogil:
    """Make room for `count` entries in all, and keep those that are there. False if memory has run out."""
    if count <= entries.capacity:
        return True
    count += count // 2 + SPARE_ENTRIES
    cdef void* memory = realloc(entries.index, count * sizeof(int))
    if memory == NULL:
        return False
    entries.index = <int*>memory
    memory = realloc(entries.value, count * sizeof(double))
    if memory == NULL:
        return False
    entries.value = <double*>memory
    entries.capacity = count
    return True


cdef inline void push(Entries* entries, int index, double value) noexcept nogil:
    """Append to entries that have room."""
    entries.index[entries.count] = index
    entries.value[entries.count] = value
    entries.count += 1


cdef Entries fixed_entries(Memory memory, Py_ssize_t capacity) except *:
    """An empty list that lives in `memory`. It must never need more than this capacity, since it cannot grow."""
    return Entries(memory.ints(capacity), memory.doubles(capacity), 0, capacity)


cdef void keep_largest(Entries* entries, int limit) noexcept nogil:
    """Keep at most `limit` entries, those of largest value, by quickselect. The next largest stays behind them."""
    cdef int left = 0, right = entries.count - 1, i, k
    cdef int* index = entries.index
    cdef double* size = entries.value
    cdef double pivot
    if entries.count <= limit:
        return
    while left < right:
        pivot = size[limit]
        i = left
        k = right
        while i <= k:
            while size[i] > pivot:
                i += 1
            while size[k] < pivot:
                k -= 1
            if i <= k:
                size[i], size[k] = size[k], size[i]
                index[i], index[k] = index[k], index[i]
                i += 1
                k -= 1
        # Go on in the part that holds position `limit`.
        if k < limit:
            left = i
        if limit < i:
            right = k
    entries.count = limit


# Why a position is in a sum.
cdef enum Reason:
    UNLISTED  # it is not
    SUMMED  # only because some term had an entry there
    STRONG_PAIR  # its |S| is large
    ACTIVE  # its coefficient is in the active set

# A sum of sparse vectors. `value` and `reason` are by position, and zero wherever `index` does not point.
cdef struct SparseSum:
    double* value
    char* reason
    int* index
    int count


cdef SparseSum new_sum(Memory memory, Py_ssize_t size) except *:
    return SparseSum(memory.doubles(size), <char*>memory.zeros(size, 1), memory.ints(size + 1), 0)


cdef inline void add_entry(SparseSum* total, int k, double value) noexcept nogil:
    """Add a value at position k. To spare a branch, k is always written to the list, and counted only if it is new."""
    cdef int count = total.count
    cdef bint is_new = total.reason[k] == UNLISTED
    total.index[count] = k
    total.count = count + is_new
    total.value[k] += value
    total.reason[k] = SUMMED


cdef inline void list_entry(SparseSum* total, int k, Reason reason) noexcept nogil:
    """List position k for this reason, and leave its value alone."""
    add_entry(total, k, 0)
    total.reason[k] = reason


cdef inline void clear_sum(SparseSum* total) noexcept nogil:
    cdef SparseSum own = total[0]  # a copy stays in registers, whatever the stores may alias
    cdef int a, k
    for a in range(own.count):
        k = own.index[a]
        own.value[k] = 0
        own.reason[k] = UNLISTED
    total.count = 0


cdef class EntryLists:
    """Owns `count` sparse vectors."""

    cdef Entries* lists
    cdef Py_ssize_t count

    def __cinit__(self, Py_ssize_t count):
        self.lists = <Entries*>calloc(count + 1, sizeof(Entries))
        if self.lists == NULL:
            raise MemoryError()
        self.count = count

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.count):
            free(self.lists[i].index)
            free(self.lists[i].value)
        free(self.lists)

    cdef tuple joined(self, Py_ssize_t first, Py_ssize_t count):
        """Some consecutive vectors as the (data, indices, indptr) of a compressed matrix."""
        cdef Py_ssize_t i
        cdef Entries* entries = self.lists + first
        indptr = np.zeros(count + 1, np.int64)
        cdef int64_t* starts = <int64_t*>address(indptr)
        for i in range(count):
            starts[i + 1] = starts[i] + entries[i].count
        indices = np.empty(starts[count], np.intc)
        data = np.empty(starts[count])
        cdef int* index = <int*>address(indices)
        cdef double* value = <double*>address(data)
        for i in range(count):
            if entries[i].count:
                memcpy(index + starts[i], entries[i].index, entries[i].count * sizeof(int))
                memcpy(value + starts[i], entries[i].value, entries[i].count * sizeof(double))
        return data, indices, indptr


cdef tuple copy_of_columns(const Entries* entries, const int64_t* starts, Py_ssize_t p):
    """The (data, indices, indptr) of p columns that lie end to end."""
    cdef Py_ssize_t count = starts[p]
    data = np.empty(count)
    indices = np.empty(count, np.intc)
    indptr = np.empty(p + 1, np.int64)
    memcpy(address(data), entries.value, count * sizeof(double))
    memcpy(address(indices), entries.index, count * sizeof(int))
    memcpy(address(indptr), starts, (p + 1) * sizeof(int64_t))
    return data, indices, indptr


# A read-only view of a compressed sparse matrix.
cdef struct Compressed:
    const double* value
    const int* index
    const int64_t* start


cdef inline int first_at_least(const int* rising, int count, int value) noexcept nogil:
    """The place of the first that is at least `value`, or else `count`."""
    cdef int middle, low = 0
    while low < count:
        middle = (low + count) // 2
        if rising[middle] < value:
            low = middle + 1
        else:
            count = middle
    return low


cdef Compressed view_compressed(tuple arrays, Py_ssize_t rows, Py_ssize_t columns) except *:
    """View (data, indices, indptr), typed float64, int32 and int64; None gives null pointers."""
    if arrays is None:
        return Compressed(NULL, NULL, NULL)
    data, indices, indptr = arrays
    require((data.itemsize, indices.itemsize, indptr.itemsize) == (8, 4, 8), "compressed arrays of other types")
    cdef Compressed view = Compressed(<double*>address(data), <int*>address(indices), <int64_t*>address(indptr))
    cdef Py_ssize_t j
    require(len(indptr) == columns + 1 and view.start[0] == 0, "a compressed matrix of another width")
    require(view.start[columns] <= min(len(data), len(indices)), "a compressed matrix is cut short")
    for j in range(columns):
        require(0 <= view.start[j + 1] - view.start[j] <= rows, "a compressed column is too long")
    require_below(view.index, view.start[columns], rows)
    return view
