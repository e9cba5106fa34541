# Sums of products over the rows of a sparse matrix, which come as (data, indices, indptr).
# Each row's columns must rise.

from libc.string cimport memcmp

cdef enum:
    PRODUCT_ROWS_IN_TASK = 32
    ENTRIES_AHEAD = 4  # how early a row of the data is fetched

cdef struct Prefix:  # a row of the data, as far as one of its entries
    int64_t first
    int last  # counted from the first
    int copies  # of the row, as a bootstrap draws them

cdef struct SparseGram:
    Compressed rows
    const int64_t* column_start
    const Prefix* prefixes  # by the column of their last entries
    double* out
    Py_ssize_t p


cdef void add_sparse_products(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Each row of the result stays in the cache while all the rows of the data add to it."""
    cdef SparseGram* job = <SparseGram*>context
    cdef const double* value = job.rows.value
    cdef const int* column = job.rows.index
    cdef double* out
    cdef double factor
    cdef Prefix prefix
    cdef Py_ssize_t j
    cdef int64_t e, at, later
    for j in range(index * PRODUCT_ROWS_IN_TASK, min((index + 1) * PRODUCT_ROWS_IN_TASK, job.p)):
        out = job.out + j * job.p
        for e in range(job.column_start[j], job.column_start[j + 1]):
            later = job.prefixes[min(e + ENTRIES_AHEAD, job.column_start[j + 1] - 1)].first
            prefetch(column + later)
            prefetch(value + later)
            prefetch(value + later + DOUBLES_IN_LINE)
            prefix = job.prefixes[e]
            factor = prefix.copies * value[prefix.first + prefix.last]
            for at in range(prefix.first, prefix.first + prefix.last + 1):
                out[column[at]] += factor * value[at]


cdef bint repeats_the_last(const Compressed* rows, Py_ssize_t i) noexcept nogil:
    cdef int64_t first = rows.start[i], length = rows.start[i + 1] - first
    if i == 0 or length != first - rows.start[i - 1]:
        return False
    return (memcmp(rows.index + first - length, rows.index + first, length * sizeof(int)) == 0
            and memcmp(rows.value + first - length, rows.value + first, length * sizeof(double)) == 0)


cdef void list_prefixes(Prefix* prefixes, int64_t* start, int* copies, const Compressed* rows, Py_ssize_t n,
                        Py_ssize_t p) noexcept nogil:
    """Those of the first of any equal rows in a run. `start` has p + 2 zeros, and `copies` n."""
    cdef Py_ssize_t i, j, first = 0
    cdef int64_t at
    for i in range(n):
        if not repeats_the_last(rows, i):
            first = i
            for at in range(rows.start[i], rows.start[i + 1]):
                start[rows.index[at] + 2] += 1
        copies[first] += 1
    for j in range(p):
        start[j + 2] += start[j + 1]
    for i in range(n):  # each cursor runs from the start of its column to the end
        if copies[i]:
            for at in range(rows.start[i], rows.start[i + 1]):
                prefixes[start[rows.index[at] + 1]] = Prefix(rows.start[i], at - rows.start[i], copies[i])
                start[rows.index[at] + 1] += 1


def add_sparse_gram(double[:, ::1] out, tuple rows, Team team):
    """Add the lower triangle of rows.T @ rows to `out`."""
    cdef Memory memory = Memory()
    cdef Py_ssize_t p = side_of(out), n = len(rows[2]) - 1
    cdef Compressed view = view_compressed(rows, p, n)
    cdef int64_t* start = <int64_t*>memory.zeros(p + 2, sizeof(int64_t))
    cdef Prefix* prefixes = <Prefix*>memory.zeros(view.start[n], sizeof(Prefix))
    cdef int* copies = memory.ints(n)
    with nogil:
        list_prefixes(prefixes, start, copies, &view, n, p)
    cdef SparseGram job = SparseGram(view, start, prefixes, &out[0, 0], p)
    team.run(add_sparse_products, &job, pieces_of(p, PRODUCT_ROWS_IN_TASK))
