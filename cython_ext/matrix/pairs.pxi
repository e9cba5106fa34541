# Lists the pairs whose |S| is above a floor, as the rows of a strict lower triangle.

cdef enum:
    STRIP = 384

cdef struct Screening:
    const void* zeros
    int* found
    float* tile


cdef Screening* new_screening(Memory memory, Py_ssize_t length, Team team) except NULL:
    """For each thread, room to search rows of this length."""
    cdef Screening* scratch = <Screening*>memory.zeros(team.board.threads, sizeof(Screening))
    cdef int rank
    for rank in range(team.board.threads):
        scratch[rank] = Screening(memory.doubles(length), memory.ints(length),
                                  <float*>memory.zeros(STRIP * min(length, <Py_ssize_t>STRIP), sizeof(float)))
    return scratch


cdef inline int list_above(Screening* scratch, const real* row, double floor, Py_ssize_t length) noexcept nogil:
    return list_outside(scratch.found, row, <real*>scratch.zeros, <real*>scratch.zeros, floor, length)


cdef struct PairJob:
    const double* matrix
    const float* data
    Py_ssize_t p, n
    double floor
    Entries* rows
    Screening* scratch


cdef void keep_strong(const PairJob* job, Py_ssize_t j, const real* row, Py_ssize_t length, Py_ssize_t left,
                      Worker* worker) noexcept nogil:
    cdef Screening* scratch = job.scratch + worker.rank
    cdef int a, count = list_above(scratch, row, job.floor, length)
    if not make_room(job.rows + j, job.rows[j].count + count):
        out_of_memory(worker)
        return
    for a in range(count):
        push(job.rows + j, left + scratch.found[a], row[scratch.found[a]])


cdef void screen_strip(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef PairJob* job = <PairJob*>context
    cdef Py_ssize_t j, left = 0, top = ((job.p - 1) // STRIP - index) * STRIP  # the longest strips first
    cdef int columns, rows = min(<Py_ssize_t>STRIP, job.p - top)
    if job.matrix != NULL:
        for j in range(top, top + rows):
            keep_strong(job, j, job.matrix + j * job.p, j, 0, worker)
        return
    cdef float* tile = job.scratch[worker.rank].tile
    while left <= top and not cancelled(worker):
        columns = min(<Py_ssize_t>STRIP, job.p - left)
        multiply(tile, job.data + top * job.n, job.n, job.data + left * job.n, job.n, True, rows, columns,
                 job.n, STRIP)
        for j in range(rows):
            keep_strong(job, top + j, tile + j * STRIP, j if left == top else columns, left, worker)
        left += STRIP


cdef tuple screen(PairJob job, Team team):
    cdef EntryLists rows = EntryLists(job.p)
    cdef Memory memory = Memory()
    job.rows, job.scratch = rows.lists, new_screening(memory, job.p, team)
    team.run(screen_strip, &job, (job.p + STRIP - 1) // STRIP)
    return rows.joined(0, job.p)


def pairs_in_matrix(const double[:, ::1] matrix, double floor, Team team):
    return screen(PairJob(&matrix[0, 0], NULL, side_of(matrix), 0, floor, NULL, NULL), team)


def pairs_in_data(const float[:, ::1] data, double floor, Team team):
    """For S = data @ data.T, in single precision, without ever holding S."""
    return screen(PairJob(NULL, &data[0, 0], data.shape[0], data.shape[1], floor, NULL, NULL), team)


cdef struct EntryJob:
    const Covariance* s
    const int* heads
    const int* tails
    double* out
    Py_ssize_t count


cdef void compute_entries(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef EntryJob* job = <EntryJob*>context
    cdef Py_ssize_t e
    for e in range(4096 * index, min(4096 * index + 4096, job.count)):
        job.out[e] = covariance_entry(job.s, job.heads[e], job.tails[e])


def entries_at(Source source, const int[::1] heads, const int[::1] tails, Team team):
    """S[heads, tails], in double precision."""
    out = np.empty(heads.shape[0])
    if heads.shape[0] == 0:
        return out
    require(heads.shape[0] == tails.shape[0], "heads and tails differ in number")
    require_below(&heads[0], heads.shape[0], source.s.p)
    require_below(&tails[0], tails.shape[0], source.s.p)
    cdef EntryJob job = EntryJob(&source.s, &heads[0], &tails[0], <double*>address(out), heads.shape[0])
    team.run(compute_entries, &job, (job.count + 4095) // 4096)
    return out


cdef enum:
    RESIDUALS = 128

cdef struct ProductJob:
    const double* residuals
    const float* rough_residuals
    const double* data
    const float* rough_data
    const double* levels
    const int* most
    Py_ssize_t count, p, n
    Entries* found
    Screening* scratch


cdef double keep_large_products(const ProductJob* job, Py_ssize_t j, const float* products, int length,
                                Py_ssize_t left, double level, Worker* worker) noexcept nogil:
    """Returns the level, which rises once enough larger products are known."""
    cdef Entries* found = job.found + j
    cdef Screening* scratch = job.scratch + worker.rank
    cdef int a, k, count = list_above(scratch, products, level - (job.n + 4) * FLT_EPSILON, length)
    if not make_room(found, found.count + count):
        out_of_memory(worker)
        return level
    for a in range(count):
        k = left + scratch.found[a]
        push(found, k, fabs(dot(job.residuals + j * job.n, job.data + k * job.n, job.n)))
    if found.count > job.most[j]:
        keep_largest(found, job.most[j])
        return max(level, found.value[job.most[j]])
    return level


cdef void scan_residuals(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef ProductJob* job = <ProductJob*>context
    cdef Py_ssize_t j, left = 0, top = index * RESIDUALS
    cdef int columns, rows = min(<Py_ssize_t>RESIDUALS, job.count - top)
    cdef float* tile = job.scratch[worker.rank].tile
    cdef double[RESIDUALS] levels
    memcpy(levels, job.levels + top, rows * sizeof(double))
    while left < job.p and not cancelled(worker):
        columns = min(<Py_ssize_t>STRIP, job.p - left)
        multiply(tile, job.rough_residuals + top * job.n, job.n, job.rough_data + left * job.n, job.n, True,
                 rows, columns, job.n, STRIP)
        for j in range(rows):
            levels[j] = keep_large_products(job, top + j, tile + j * STRIP, columns, left, levels[j], worker)
        left += STRIP


def large_products(const double[:, ::1] residuals, const double[:, ::1] data, const float[:, ::1] rough_data,
                   const double[::1] levels, const int[::1] most, Team team):
    """For each residual, the `most` largest |data @ residual| near or above its level. No norm may exceed 1."""
    require(data.shape[0] == rough_data.shape[0] and levels.shape[0] == most.shape[0] == residuals.shape[0]
            and residuals.shape[1] == data.shape[1] == rough_data.shape[1], "residuals and data differ in size")
    cdef Memory memory = Memory()
    rough = np.asarray(residuals, np.float32)
    cdef EntryLists found = EntryLists(residuals.shape[0])
    cdef ProductJob job = ProductJob(&residuals[0, 0], <float*>address(rough), &data[0, 0], &rough_data[0, 0],
                                     &levels[0], &most[0], found.count, data.shape[0], data.shape[1], found.lists,
                                     new_screening(memory, STRIP, team))
    team.run(scan_residuals, &job, (job.count + RESIDUALS - 1) // RESIDUALS)
    return found.joined(0, job.count)
