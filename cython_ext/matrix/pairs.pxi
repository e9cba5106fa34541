# Finds the large entries of a product without ever holding it, which is how very many variables are screened.
#
# - `pairs_in_matrix`, `pairs_in_floats` and `pairs_in_bytes` list the pairs whose |S| is above a floor, by rows of the
#   lower triangle.
# - `entries_at` computes chosen entries of S exactly.
# - `large_products` lists the variables that are most correlated with each regression's residual.
#
# From data, a task computes one band of the product roughly, a tile at a time, and searches each tile while it is in
# cache. Only that task appends to the band's lists, so they do not depend on the threads.

cpdef enum:
    SCREENING_TILE = 384  # larger tiles suit BLAS, but a tile must stay in cache until it has been searched

cdef enum:
    RESIDUALS_IN_BAND = 128  # more reuse each tile of the data better, and fewer give threads more to share
    ENTRIES_IN_TASK = 4096  # enough to outweigh claiming the task
    SPARE_ROUNDINGS = 4  # in a product of length n, beyond its n: narrowing the factors to single precision adds some

# One thread's scratch.
cdef struct Screening:
    const void* zeros
    int* found
    float* product  # one tile
    Buffer* band  # its rows, as bytes


cdef Screening* new_screening(Memory memory, Py_ssize_t length, Team team) except NULL:
    """For each thread, room to search rows of this length."""
    cdef Screening* scratch = <Screening*>memory.zeros(team.board.threads, sizeof(Screening))
    cdef Py_ssize_t tile_rows = min(round_up(length, BYTE_ROWS), <Py_ssize_t>SCREENING_TILE)
    cdef int rank
    for rank in range(team.board.threads):
        scratch[rank].zeros = memory.doubles(length)
        scratch[rank].found = memory.ints(length)
        scratch[rank].product = <float*>memory.zeros(tile_rows * SCREENING_TILE, sizeof(float))
        scratch[rank].band = memory.buffer()
    return scratch


cdef inline int list_above(Screening* scratch, const real* row, double floor, Py_ssize_t length) noexcept nogil:
    """List in `scratch.found` the positions where |row| > floor. Returns their number."""
    return list_outside(scratch.found, row, <real*>scratch.zeros, <real*>scratch.zeros, floor, length)


cdef struct PairJob:
    # One of these three.
    const double* matrix  # S
    const float* data  # S = data @ data.T
    const ByteData* rounded
    Py_ssize_t p, n
    Py_ssize_t split  # unless 0, only the rows from here on are searched, and only in the columns before it
    double floor
    Entries* rows
    Screening* scratch


cdef void keep_strong(const PairJob* job, Py_ssize_t j, const real* row, Py_ssize_t length, Py_ssize_t left,
                      Worker* worker) noexcept nogil:
    """Append to list j the strong pairs in a piece of row j of S, which begins at column `left`."""
    cdef Screening* scratch = job.scratch + worker.rank
    cdef int a, count = list_above(scratch, row, job.floor, length)
    if not make_room(job.rows + j, job.rows[j].count + count):
        out_of_memory(worker)
        return
    for a in range(count):
        push(job.rows + j, left + scratch.found[a], row[scratch.found[a]])


cdef void keep_strong_exactly(const PairJob* job, Py_ssize_t j, const float* row, Py_ssize_t length, Py_ssize_t left,
                              Worker* worker) noexcept nogil:
    """Likewise from products of bytes. Those that may be strong are computed again, in double precision."""
    cdef const ByteData* rounded = job.rounded
    cdef Screening* scratch = job.scratch + worker.rank
    cdef double value, floor = job.floor / rounded.unit - rounded.errors[j]
    cdef int a, k, count = list_outside(scratch.found, row, <float*>scratch.zeros, rounded.allowances + left, floor,
                                        length)
    for a in range(count):
        k = left + scratch.found[a]
        value = dot(rounded.data + j * job.n, rounded.data + k * job.n, job.n)
        if fabs(value) > job.floor:
            if not make_room(job.rows + j, job.rows[j].count + 1):
                out_of_memory(worker)
                return
            push(job.rows + j, k, value)


cdef void screen_band(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef PairJob* job = <PairJob*>context
    cdef Tile tile = first_tile_of_band(index, job.p, SCREENING_TILE)
    cdef Screening* scratch = job.scratch + worker.rank
    cdef uint32_t* band = NULL
    cdef const float* row
    cdef Py_ssize_t j, length
    if job.matrix != NULL:
        for j in range(tile.top, tile.top + tile.rows):
            keep_strong(job, j, job.matrix + j * job.p, j, 0, worker)
        return
    if job.rounded != NULL:
        length = SCREENING_TILE // BYTE_ROWS * words_in_group(job.rounded)
        band = <uint32_t*>reserve(scratch.band, length * sizeof(uint32_t))
        if band == NULL:
            out_of_memory(worker)
            return
        lay_out_band(band, job.rounded, tile.top, tile.rows)
    while tile.left < (job.split or tile.top + 1) and not cancelled(worker):
        if band != NULL:
            multiply_byte_tile(scratch.product, SCREENING_TILE, band, job.rounded, &tile)
        else:
            multiply_tile(scratch.product, SCREENING_TILE, job.data, job.data, job.n, &tile)
        for j in range(tile.top, tile.top + tile.rows):
            row = scratch.product + (j - tile.top) * SCREENING_TILE
            length = min(tile.columns, j - tile.left)  # no further than the diagonal
            if band != NULL:
                keep_strong_exactly(job, j, row, length, tile.left, worker)
            else:
                keep_strong(job, j, row, length, tile.left, worker)
        step_right(&tile)


cdef PairJob pair_job(Py_ssize_t p, Py_ssize_t n, Py_ssize_t split, double floor) except *:
    require(0 <= split < p and split % SCREENING_TILE == 0, "a split that is not between tiles")
    return PairJob(matrix=NULL, data=NULL, rounded=NULL, p=p, n=n, split=split, floor=floor, rows=NULL, scratch=NULL)


cdef tuple screen(PairJob job, Team team):
    cdef EntryLists rows = EntryLists(job.p)
    cdef Memory memory = Memory()
    job.rows = rows.lists
    job.scratch = new_screening(memory, job.p, team)
    team.run(screen_band, &job, pieces_of(job.p - job.split, SCREENING_TILE))
    return rows.joined(job.split, job.p - job.split)


def pairs_in_matrix(const double[:, ::1] matrix, double floor, Team team):
    """The entries with |S| > floor below the diagonal, as (data, indices, indptr) by row."""
    cdef PairJob job = pair_job(side_of(matrix), 0, 0, floor)
    job.matrix = &matrix[0, 0]
    return screen(job, team)


def pairs_in_floats(const float[:, ::1] data, Py_ssize_t split, double floor, Team team):
    """What `pairs_in_matrix` gives for S = data @ data.T, in single precision, without ever holding S.

    Unless `split` is 0, it is of the rows of S from there on, in the columns before it.
    """
    cdef PairJob job = pair_job(data.shape[0], data.shape[1], split, floor)
    job.data = &data[0, 0]
    return screen(job, team)


def pairs_in_bytes(const double[:, ::1] data, Py_ssize_t split, double floor, double unit, Team team):
    """The same exactly, and more quickly if few pairs are near the floor. `unit` is at least every variance."""
    cdef Memory memory = Memory()
    cdef PairJob job = pair_job(data.shape[0], data.shape[1], split, floor)
    cdef ByteData rounded = round_to_bytes(data, unit, memory, team)
    job.rounded = &rounded
    return screen(job, team)


cdef struct EntryJob:
    const Covariance* s
    const int* heads
    const int* tails
    double* out
    Py_ssize_t count


cdef void compute_entries(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef EntryJob* job = <EntryJob*>context
    cdef Py_ssize_t e
    for e in range(ENTRIES_IN_TASK * index, min(ENTRIES_IN_TASK * (index + 1), job.count)):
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
    team.run(compute_entries, &job, pieces_of(job.count, ENTRIES_IN_TASK))
    return out


cdef struct ProductJob:
    const double* residuals  # count x n
    const float* rough_residuals  # the same in single precision
    const double* data  # p x n
    const float* rough_data
    const double* levels  # by residual: smaller products are of no interest
    const int* most  # by residual: how many products to keep
    Py_ssize_t count, p, n
    Entries* found
    Screening* scratch


cdef double keep_large_products(const ProductJob* job, Py_ssize_t j, const float* products, int length,
                                Py_ssize_t left, double level, Worker* worker) noexcept nogil:
    """Recompute exactly those rough products of residual j that may reach the level, and keep the largest.

    Returns the level, which rises once enough larger products are known.
    """
    cdef double rounding = (job.n + SPARE_ROUNDINGS) * FLT_EPSILON
    cdef Entries* found = job.found + j
    cdef Screening* scratch = job.scratch + worker.rank
    cdef int a, k, count = list_above(scratch, products, level - rounding, length)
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
    cdef Py_ssize_t j, top = index * RESIDUALS_IN_BAND
    cdef Tile tile = tile_at(top, 0, min(<Py_ssize_t>RESIDUALS_IN_BAND, job.count - top), SCREENING_TILE, job.p)
    cdef float* product = job.scratch[worker.rank].product
    cdef double[RESIDUALS_IN_BAND] levels
    memcpy(levels, job.levels + top, tile.rows * sizeof(double))
    while tile.left < job.p and not cancelled(worker):
        multiply_tile(product, SCREENING_TILE, job.rough_residuals, job.rough_data, job.n, &tile)
        for j in range(tile.rows):
            levels[j] = keep_large_products(job, top + j, product + j * SCREENING_TILE, tile.columns, tile.left,
                                            levels[j], worker)
        step_right(&tile)


def large_products(const double[:, ::1] residuals, const double[:, ::1] data, const float[:, ::1] rough_data,
                   const double[::1] levels, const int[::1] most, Team team):
    """For each residual, the `most` largest |data @ residual| near or above its level. No norm may exceed 1."""
    require(data.shape[0] == rough_data.shape[0] and levels.shape[0] == most.shape[0] == residuals.shape[0]
            and residuals.shape[1] == data.shape[1] == rough_data.shape[1], "residuals and data differ in size")
    cdef Memory memory = Memory()
    rough = np.asarray(residuals, np.float32)
    cdef EntryLists found = EntryLists(residuals.shape[0])
    cdef ProductJob job = ProductJob(
        residuals=&residuals[0, 0], rough_residuals=<float*>address(rough), data=&data[0, 0],
        rough_data=&rough_data[0, 0], levels=&levels[0], most=&most[0], count=found.count, p=data.shape[0],
        n=data.shape[1], found=found.lists, scratch=new_screening(memory, SCREENING_TILE, team)
    )
    team.run(scan_residuals, &job, pieces_of(job.count, RESIDUALS_IN_BAND))
    return found.joined(0, job.count)
