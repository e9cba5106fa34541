# Fills a block from S and from the blocks that merged into it. There are only two matrices for each lambda: first the
# old W moves to where the old S was, and then the new S takes its place.

cdef double FIRST_GAIN = 0.8  # a first guess at the change, over tol, below which the certificate passes
cdef double NEARLY_DIAGONAL = 8  # the largest absolute row sum of such a W
cdef double SHORT_STEP = 0.6  # lambda over the last, above which clipping the old W keeps it definite

cdef enum:
    LOAD_ROWS = 32
    TILE_SIDE = 192  # of S, where it is computed from the data

cdef struct Loading:
    const Covariance* s
    Block* block
    const Partition* new
    const Partition* old
    Compressed start  # a nearby precision matrix
    const double* start_w  # a nearby W, p x p, or NULL
    double lam, old_lam, top_lam  # `top_lam` gives the empty graph
    bint again  # a second attempt at this lambda, with the same blocks
    double ratio
    double* rescale  # new scale over old scale, by position
    double* data  # the block's variables, scaled, where S is computed in tiles


cdef void move_row(real* w, const Loading* job, int j) noexcept nogil:
    cdef Block* block = job.block
    cdef int k, variable = block.variables[j]
    cdef const Block* old
    cdef const int* position = job.new.position
    cdef Py_ssize_t offset
    memset(w, 0, block.stride * sizeof(real))
    if job.start_w != NULL:
        scale_row(w, job.start_w + variable * job.s.p, block.variables, block.scale, block.scale[j], block.size)
    elif block.warm and job.old.block_of[variable] >= 0:
        old = job.old.blocks + job.old.block_of[variable]
        offset = job.old.position[variable] * old.stride
        if old.status == DEFERRED:  # its W was sparse, so zero is a good start
            pass
        elif old.precise:
            for k in range(old.size):
                w[position[old.variables[k]]] = (<double*>old.w)[offset + k]
        else:
            for k in range(old.size):
                w[position[old.variables[k]]] = (<float*>old.w)[offset + k]


cdef void move_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Loading* job = <Loading*>context
    cdef Block* block = job.block
    cdef int j
    for j in range(LOAD_ROWS * index, min(LOAD_ROWS * (index + 1), block.size)):
        if block.precise:
            move_row(w_row(<double*>NULL, block, j), job, j)
        else:
            move_row(w_row(<float*>NULL, block, j), job, j)
        if job.again and block.warm:
            drop_zeros(block.columns + j)
        else:
            load_regression(block.columns + j, &job.start, block.variables[j], job.new.position, job.new.block_of,
                            block.scale, worker)
        block.factors[j].size = block.factors[j].passes = 0


cdef void inherit_lessons(Block* block, const Partition* old_blocks) noexcept nogil:
    """What was learned while solving the blocks that merged into this one, above all the largest."""
    cdef const Block* old
    cdef int j, largest = 0
    cdef bint failed
    block.warm, block.cautious, block.beyond_single = True, False, False
    block.omega, block.gain, block.w_norm, block.passes = 1, FIRST_GAIN, 1, 0
    for j in range(block.size):
        if old_blocks.block_of[block.variables[j]] >= 0:
            old = old_blocks.blocks + old_blocks.block_of[block.variables[j]]
            if old.status != DEFERRED and old.size > largest:
                largest = old.size
                block.omega, block.gain, block.w_norm, block.passes = old.omega, old.gain, old.w_norm, old.passes
                failed = old.status != SOLVED and not (old.status == DIVERGED and old.gambled)
                block.beyond_single = (old.beyond_single or failed) and 2 * old.size > block.size
                block.cautious = (old.cautious or (failed and old.status == DIVERGED)) and 2 * old.size > block.size
            if old.status == DIVERGED or (old.status == DEFERRED and old.w_norm >= NEARLY_DIAGONAL):
                block.warm = False


cdef void move_block(Loading* job, Worker* worker) noexcept nogil:
    run_tasks(worker, move_rows, job, (job.block.size + LOAD_ROWS - 1) // LOAD_ROWS)


cdef void compute_tiles(real* _type, const Loading* job, int top, double* tile) noexcept nogil:
    """Some rows of S as far as the diagonal, and their mirror image."""
    cdef Block* block = job.block
    cdef int a, columns, left = 0, rows = min(<int>TILE_SIDE, block.size - top)
    cdef Py_ssize_t n = job.s.n
    while left <= top:
        columns = min(<int>TILE_SIDE, block.size - left)
        multiply(tile, job.data + top * n, n, job.data + left * n, n, True, rows, columns, n, TILE_SIDE)
        for a in range(rows):
            narrow(s_row(_type, block, top + a) + left, tile + a * TILE_SIDE, columns)
        if left < top:
            transpose(s_row(_type, block, left) + top, block.stride, s_row(_type, block, top) + left, block.stride,
                      rows, columns)
        left += TILE_SIDE


cdef void tile_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Loading* job = <Loading*>context
    cdef int top = ((job.block.size - 1) // TILE_SIDE - index) * TILE_SIDE  # the longest first
    cdef double* tile = <double*>reserve(job.block.scratch[worker.rank].strips, TILE_SIDE * TILE_SIDE * sizeof(double))
    if tile == NULL:
        out_of_memory(worker)
    elif job.block.precise:
        compute_tiles(<double*>NULL, job, top, tile)
    else:
        compute_tiles(<float*>NULL, job, top, tile)


cdef void compute_covariance(Loading* job, Worker* worker) noexcept nogil:
    cdef Block* block = job.block
    cdef Py_ssize_t j, i, n = job.s.n
    job.data = <double*>reserve(block.scratch[worker.rank].stage, block.size * n * sizeof(double))
    if job.data == NULL:
        out_of_memory(worker)
        return
    for j in range(block.size):
        for i in range(n):
            job.data[j * n + i] = job.s.data[block.variables[j] * n + i] * block.scale[j]
    run_tasks(worker, tile_task, job, (block.size + TILE_SIDE - 1) // TILE_SIDE)


cdef void load_row(real* _type, const Loading* job, int j) noexcept nogil:
    """S and its box; and W <- S + ratio * (old W - S), which stays feasible, and definite if S is semidefinite."""
    cdef Block* block = job.block
    cdef int k, variable = block.variables[j]
    cdef real* s = s_row(_type, block, j)
    cdef real* bound = bound_row(_type, block, j)
    cdef double penalty = job.lam
    if job.s.matrix != NULL:
        scale_row(s, job.s.matrix + variable * job.s.p, block.variables, block.scale, block.scale[j], block.size)
    s[j] = 1
    for k in range(block.size, block.stride):
        s[k] = 0
    if block.bound_stride:
        for k in range(block.size):
            if job.s.weights != NULL:
                penalty = weighted(job.lam, job.s.weights[variable * job.s.p + block.variables[k]])
            bound[k] = penalty * (block.scale[j] * block.scale[k])
        for k in range(block.size, block.stride):
            bound[k] = 0
    shrink_row(w_row(_type, block, j), s, bound, job.rescale, job.rescale[j], job.ratio, block.size)
    w_row(_type, block, j)[j] = 1


cdef void load_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Loading* job = <Loading*>context
    cdef int j
    for j in range(LOAD_ROWS * index, min(LOAD_ROWS * (index + 1), job.block.size)):
        if job.block.precise:
            load_row(<double*>NULL, job, j)
        else:
            load_row(<float*>NULL, job, j)


cdef void load_block(Loading* job, Worker* worker) noexcept nogil:
    cdef Block* block = job.block
    cdef const Block* old
    cdef int j, variable
    cdef double penalty = job.lam * block.scale[0] * block.scale[0]
    cdef double old_lam = job.old_lam if block.warm else job.top_lam
    job.rescale = block.scratch[worker.rank].rescale
    for j in range(block.size):
        variable, job.rescale[j] = block.variables[j], 1
        if job.old.block_of[variable] >= 0:
            old = job.old.blocks + job.old.block_of[variable]
            job.rescale[j] = block.scale[j] / old.scale[job.old.position[variable]]
    job.ratio = job.lam / old_lam if job.start_w == NULL and job.lam < old_lam else 1
    # Where W is nearly diagonal, clipping alone is a better start. Only the first attempt may risk it.
    if not block.precise and block.warm and block.w_norm < NEARLY_DIAGONAL and job.lam > SHORT_STEP * old_lam:
        job.ratio = 1
    block.gambled = not block.precise and job.ratio == 1 and block.warm
    for j in range(0 if block.bound_stride else block.stride):
        if block.precise:
            (<double*>block.bound)[j] = penalty
        else:
            (<float*>block.bound)[j] = penalty
    if job.s.matrix == NULL:
        compute_covariance(job, worker)
    if not cancelled(worker):
        run_tasks(worker, load_rows, job, (block.size + LOAD_ROWS - 1) // LOAD_ROWS)
