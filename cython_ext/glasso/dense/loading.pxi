# Fills a block for a new lambda, from S and from the blocks that merged into it.
#
# 1. `inherit_lessons` takes over what was learned while solving those blocks.
# 2. `move_block` copies their W into the new layout, with zeros between them, and reads the regressions from the last
#    precision matrix.
# 3. `load_block` fills S and the box, and shrinks W into it: W <- S + ratio * (W - S), then clipped.
#
# With ratio = lambda / last lambda, that W lies in the new box. It is a mixture of a definite matrix and S, and so is
# definite if S is semidefinite.
#
# There is memory for only two matrices. Step 2 writes the new W where the old S was, and step 3 the new S where the
# old W was. So every block must finish step 2 before any begins step 3.

cdef double FIRST_GAIN = 0.8  # a first guess at the change, over tol, below which the certificate passes
cdef double NEARLY_DIAGONAL = 8  # the largest absolute row sum of a W that clipping is likely to leave definite
cdef double SHORT_STEP = 0.6  # lambda over the last, above which clipping such a W is risked

cdef enum:
    LOAD_ROWS = 32  # in a task: enough to outweigh claiming it
    TILE_SIDE = 192  # of S, where it is computed from the data; larger tiles suit BLAS, and smaller ones the cache

cdef struct Loading:
    const Covariance* s
    Block* block
    const Partition* new
    const Partition* old
    Compressed start  # a nearby precision matrix
    const double* start_w  # a nearby W, p x p, or NULL
    double lam, old_lam
    double top_lam  # gives the empty graph
    bint again  # a second attempt at this lambda, with the same blocks
    double ratio  # by which W - S shrinks
    double* rescale  # new scale over old scale, by position
    double* data  # the block's variables, scaled, where S is computed in tiles


cdef void move_row(real* w, const Loading* job, int j) noexcept nogil:
    """Fill row j of W from the given start, or else from the variable's old block, in that block's scale."""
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
        block.factors[j].size = 0
        block.factors[j].passes = 0


cdef void inherit_lessons(Block* block, const Partition* old_blocks) noexcept nogil:
    """Take over the settings of the largest block that merged into this one."""
    cdef const Block* old
    cdef int j, number, largest = 0
    cdef bint failed, is_most
    block.warm = True
    block.cautious = False
    block.beyond_single = False
    block.omega = 1
    block.gain = FIRST_GAIN
    block.w_norm = 1
    block.passes = 0
    for j in range(block.size):
        number = old_blocks.block_of[block.variables[j]]
        if number < 0:
            continue
        old = old_blocks.blocks + number
        if old.status != DEFERRED and old.size > largest:
            largest = old.size
            block.omega = old.omega
            block.gain = old.gain
            block.w_norm = old.w_norm
            block.passes = old.passes
            # A lost gamble is the start's fault. And a small hard part must not slow down a large block.
            failed = old.status != SOLVED and not (old.status == DIVERGED and old.gambled)
            is_most = 2 * old.size > block.size
            block.beyond_single = is_most and (old.beyond_single or failed)
            block.cautious = is_most and (old.cautious or (failed and old.status == DIVERGED))
        # A diverged W is useless, and zeros stand in for a sparse one only if that was nearly diagonal.
        if old.status == DIVERGED or (old.status == DEFERRED and old.w_norm >= NEARLY_DIAGONAL):
            block.warm = False


cdef void move_block(Loading* job, Worker* worker) noexcept nogil:
    run_tasks(worker, move_rows, job, pieces_of(job.block.size, LOAD_ROWS))


cdef void compute_tiles(real* _type, const Loading* job, Tile tile, double* product) noexcept nogil:
    """Compute a band of S's rows as far as the diagonal, and its mirror image. `tile` is the band's first."""
    cdef Block* block = job.block
    cdef real* corner
    cdef int a
    while tile.left <= tile.top:
        multiply_tile(product, TILE_SIDE, job.data, job.data, job.s.n, &tile)
        corner = s_row(_type, block, tile.top) + tile.left
        for a in range(tile.rows):
            narrow(corner + a * block.stride, product + a * TILE_SIDE, tile.columns)
        if tile.left < tile.top:
            transpose(s_row(_type, block, tile.left) + tile.top, block.stride, corner, block.stride, tile.rows,
                      tile.columns)
        step_right(&tile)


cdef void tile_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Loading* job = <Loading*>context
    cdef Tile first = first_tile_of_band(index, job.block.size, TILE_SIDE)
    cdef Buffer* memory = job.block.scratch[worker.rank].strips
    cdef double* product = <double*>reserve(memory, TILE_SIDE * TILE_SIDE * sizeof(double))
    if product == NULL:
        out_of_memory(worker)
    elif job.block.precise:
        compute_tiles(<double*>NULL, job, first, product)
    else:
        compute_tiles(<float*>NULL, job, first, product)


cdef void compute_covariance(Loading* job, Worker* worker) noexcept nogil:
    """Fill the block's S straight from the data, where the whole S is not stored."""
    cdef Block* block = job.block
    cdef Py_ssize_t j, i, n = job.s.n
    job.data = <double*>reserve(block.scratch[worker.rank].stage, block.size * n * sizeof(double))
    if job.data == NULL:
        out_of_memory(worker)
        return
    for j in range(block.size):
        for i in range(n):
            job.data[j * n + i] = job.s.data[block.variables[j] * n + i] * block.scale[j]
    run_tasks(worker, tile_task, job, pieces_of(block.size, TILE_SIDE))


cdef void load_row(real* _type, const Loading* job, int j) noexcept nogil:
    """Fill row j of S and of the box, and shrink that of W into it."""
    cdef Block* block = job.block
    cdef int k, variable = block.variables[j]
    cdef real* s = s_row(_type, block, j)
    cdef real* bound = bound_row(_type, block, j)
    cdef double penalty = common_penalty(job.s, job.lam)
    cdef int64_t at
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
    if job.s.listed.start != NULL:
        for at in range(job.s.listed.start[variable], job.s.listed.start[variable + 1]):
            if job.new.block_of[job.s.listed.index[at]] == job.new.block_of[variable]:
                k = job.new.position[job.s.listed.index[at]]
                bound[k] = weighted(job.lam, job.s.listed.value[at]) * (block.scale[j] * block.scale[k])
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


cdef double shrinking_ratio(const Loading* job) noexcept nogil:
    """The share of W - S that the start keeps, before it is clipped to the box."""
    cdef const Block* block = job.block
    cdef double old_lam = job.old_lam if block.warm else job.top_lam
    if job.start_w != NULL or not job.lam < old_lam:
        return 1
    # Where W is nearly diagonal, clipping alone is a better start. It is risked only in single precision, where a
    # second attempt can follow.
    if not block.precise and block.warm and block.w_norm < NEARLY_DIAGONAL and job.lam > SHORT_STEP * old_lam:
        return 1
    return job.lam / old_lam


cdef void fill_common_bound(real* bound, const Block* block, double lam) noexcept nogil:
    """Fill the one row of penalties of a block whose variables all have the same scale."""
    cdef double penalty = lam * block.scale[0] * block.scale[0]
    cdef int k
    for k in range(block.stride):
        bound[k] = penalty


cdef void load_block(Loading* job, Worker* worker) noexcept nogil:
    """Fill S and the box, and bring the moved W into the new scale and the new box."""
    cdef Block* block = job.block
    cdef const Block* old
    cdef int j, variable
    job.rescale = block.scratch[worker.rank].rescale
    for j in range(block.size):
        variable = block.variables[j]
        job.rescale[j] = 1
        if job.old.block_of[variable] >= 0:
            old = job.old.blocks + job.old.block_of[variable]
            job.rescale[j] = block.scale[j] / old.scale[job.old.position[variable]]
    job.ratio = shrinking_ratio(job)
    block.gambled = not block.precise and job.ratio == 1 and block.warm
    if block.bound_stride == 0:
        if block.precise:
            fill_common_bound(<double*>block.bound, block, job.lam)
        else:
            fill_common_bound(<float*>block.bound, block, job.lam)
    if job.s.matrix == NULL:
        compute_covariance(job, worker)
    if not cancelled(worker):
        run_tasks(worker, load_rows, job, pieces_of(block.size, LOAD_ROWS))
