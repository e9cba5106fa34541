# One connected component of the graphical lasso in dense working storage.
# Variables are scaled so that W, the estimate of inv(precision), has a unit diagonal.

# One thread's scratch. Those of the last group serve the block that it leads, and other threads write there too.
cdef struct BlockScratch:
    ActiveLasso column
    void* fit  # W @ beta
    void* relaxed
    double* defect_row
    Buffer* defect_stripe
    int* doubtful
    char* in_support  # zero between uses
    Assembly assembly
    Buffer* stage
    double* rescale
    Norms* norms


cdef BlockScratch** new_block_scratch(Memory memory, Py_ssize_t size, Team team) except NULL:
    cdef BlockScratch** scratch = <BlockScratch**>memory.zeros(team.board.threads, sizeof(void*))
    cdef Py_ssize_t rank, stride = size + 32
    for rank in range(team.board.threads):
        scratch[rank] = <BlockScratch*>memory.zeros(1, sizeof(BlockScratch))
        scratch[rank][0] = BlockScratch(
            new_active_lasso(memory, size, team.workers + rank), memory.doubles(stride), memory.doubles(stride),
            memory.doubles(stride), memory.buffer(), memory.ints(size), <char*>memory.zeros(size, 1),
            new_assembly(memory, size), memory.buffer(), memory.doubles(size), <Norms*>memory.zeros(size, sizeof(Norms))
        )
    return scratch


cdef struct Block:
    int size
    Py_ssize_t stride, bound_stride  # a bound_stride of 0 repeats one row of penalties
    bint precise  # matrices hold double, not float
    int* variables
    double* scale
    void* w
    void* s
    void* bound
    void* defect  # W @ precision - I, kept by the sharp certificate
    Entries* columns  # each variable's regression on the others
    Entries* precision  # by column, the diagonal first
    BlockScratch** scratch  # by thread
    Status status
    int sweeps
    double residual
    # Learned while solving, and handed down the path.
    double omega, gain, w_norm
    bint sharp
    bint cautious  # the shortcuts once cost W its definiteness


cdef inline Py_ssize_t block_stride(Py_ssize_t size) noexcept nogil:
    """Whole cache lines, but no multiple of 1 KiB: a column would then fall into few cache sets."""
    if size <= 64:
        return round_up(size, 8)
    return round_up(size, 16) + (16 if round_up(size, 16) % 128 == 0 else 0)


cdef inline real* w_row(real* _type, const Block* block, Py_ssize_t j) noexcept nogil:
    return <real*>block.w + j * block.stride


cdef inline real* s_row(real* _type, const Block* block, Py_ssize_t j) noexcept nogil:
    return <real*>block.s + j * block.stride


cdef inline real* bound_row(real* _type, const Block* block, Py_ssize_t j) noexcept nogil:
    return <real*>block.bound + j * block.bound_stride


# The components at one lambda, and where each variable lies in them.
cdef struct Partition:
    Block* blocks
    int count
    int* block_of  # -1 for a lone variable
    int* position
    int* variables
    double* scale


cdef double FIRST_GAIN = 0.8  # a first guess at the change, over tol, below which the certificate passes
cdef double NEARLY_DIAGONAL = 8  # the largest absolute row sum of such a W
cdef double SHORT_STEP = 0.6  # lambda over the last, above which clipping the old W keeps it definite

cdef struct Loading:
    const Covariance* s
    Block* block
    const Partition* new
    const Partition* old
    Compressed start  # a nearby precision matrix
    const double* start_w  # a nearby W, p x p, or NULL
    double* rescale  # new scale over old scale, by position
    double lam, ratio
    bint warm


cdef void load_problem_row(real* _type, const Loading* job, int j) noexcept nogil:
    cdef Block* block = job.block
    cdef int k, variable = block.variables[j]
    cdef real* s = s_row(_type, block, j)
    cdef real* bound = bound_row(_type, block, j)
    cdef double penalty = job.lam
    if job.s.matrix != NULL:
        scale_row(s, job.s.matrix + variable * job.s.p, block.variables, block.scale, block.scale[j],
                  block.size)
    else:
        for k in range(block.size):
            s[k] = covariance_entry(job.s, variable, block.variables[k]) * (block.scale[j] * block.scale[k])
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


cdef void load_warm_start_row(real* _type, const Loading* job, int j) noexcept nogil:
    """W <- S + ratio * (old W - S), which stays feasible, and definite if S is semidefinite."""
    cdef Block* block = job.block
    cdef int k, variable = block.variables[j]
    cdef real* w = w_row(_type, block, j)
    cdef const Block* old
    cdef const int* position = job.new.position
    cdef Py_ssize_t offset
    memset(w, 0, block.stride * sizeof(real))
    if job.start_w != NULL:
        scale_row(w, job.start_w + variable * job.s.p, block.variables, block.scale, block.scale[j], block.size)
    elif job.warm and job.old.block_of[variable] >= 0:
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
    shrink_row(w, s_row(_type, block, j), bound_row(_type, block, j), job.rescale, job.rescale[j], job.ratio,
               block.size)
    w[j] = 1


cdef void load_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Loading* job = <Loading*>context
    cdef int j
    for j in range(32 * index, min(32 * index + 32, job.block.size)):
        if job.block.precise:
            load_problem_row(<double*>NULL, job, j)
            load_warm_start_row(<double*>NULL, job, j)
        else:
            load_problem_row(<float*>NULL, job, j)
            load_warm_start_row(<float*>NULL, job, j)
        load_regression(job.block.columns + j, &job.start, job.block.variables[j], job.new.position, job.new.block_of,
                        job.block.scale, worker)


cdef void load_block(Loading* job, double old_lam, double top_lam, Worker* worker) noexcept nogil:
    """Fill a block from S and from the blocks that merged into it. `top_lam` gives the empty graph."""
    cdef Block* block = job.block
    cdef const Block* old
    cdef int j, variable, largest = 0
    cdef double penalty = job.lam * block.scale[0] * block.scale[0]
    job.warm, job.rescale, block.cautious = True, block.scratch[worker.rank].rescale, False
    block.omega, block.gain, block.w_norm, block.sharp = 1, FIRST_GAIN, 1, False
    for j in range(block.size):
        variable = block.variables[j]
        job.rescale[j] = 1
        if job.old.block_of[variable] >= 0:
            old = job.old.blocks + job.old.block_of[variable]
            job.rescale[j] = block.scale[j] / old.scale[job.old.position[variable]]
            block.cautious = block.cautious or old.status == DIVERGED or (old.status != DEFERRED and old.cautious)
            if old.status == DIVERGED:
                job.warm = False
            elif old.status != DEFERRED and old.size > largest:
                largest = old.size
                block.omega, block.gain, block.w_norm = old.omega, old.gain, old.w_norm
                block.sharp = old.sharp
    if not job.warm:
        old_lam = top_lam
    job.ratio = job.lam / old_lam if job.start_w == NULL and job.lam < old_lam else 1
    # Where W is nearly diagonal, clipping alone is a better start. Only the first attempt may risk it.
    if not block.precise and block.w_norm < NEARLY_DIAGONAL and job.lam > SHORT_STEP * old_lam:
        job.ratio = 1
    if not block.bound_stride:
        for j in range(block.stride):
            if block.precise:
                (<double*>block.bound)[j] = penalty
            else:
                (<float*>block.bound)[j] = penalty
    run_tasks(worker, load_rows, job, (block.size + 31) // 32)
