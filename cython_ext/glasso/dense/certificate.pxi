# A bound on the optimality residual of a block's precision matrix T, without inverting it.
# With the defect F = T W - I,   inv(T) = W - inv(T) F = W - W F + inv(T) F F.
# The quick bound takes norms of the first form. The sharp one computes W F, but only at the entries
# that are so near their limits that the quick bound leaves them in doubt.

cdef enum:
    STRIPE = 32  # rows in a task

# The sharp bound is cheap on a small block, and the quick one is too loose where W is far from diagonal.
cdef int LARGEST_ALWAYS_SHARP = 256
cdef double LARGEST_NORM_FOR_QUICK = 4

cdef struct Certifying:
    Block* block
    Norms* norms  # by row
    bint definite
    double doubt  # a bound on every entry of inv(T) - W


cdef void defect_stripe(real* _type, Certifying* job, int first, Worker* worker) noexcept nogil:
    """Rows of F, for their norms. A sharp block also keeps them, transposed."""
    cdef Block* block = job.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef int j, k, count = min(STRIPE, block.size - first)
    cdef real* kept = <real*>reserve(scratch.defect_stripe, count * block.stride * sizeof(real))
    cdef double* row = scratch.defect_row
    cdef Entries* column
    if kept == NULL:
        out_of_memory(worker)
        return
    for j in range(first, first + count):
        column = block.precision + j
        combine_wide(row, <real*>block.w, block.stride, column.index, column.value, column.count, block.stride)
        row[j] -= 1
        job.norms[j].defect_size, job.norms[j].defect = max_abs(row, block.stride), sum_abs(row, block.stride)
        job.norms[j].w = sum_abs(w_row(_type, block, j), block.stride)
        if block.sharp:
            narrow(kept + (j - first) * block.stride, row, block.size)
    if block.sharp:
        transpose(<real*>block.defect + first, kept, block.stride, count, block.size)


cdef void defect_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Task 0 tests definiteness, beside the tasks that compute F."""
    cdef Certifying* job = <Certifying*>context
    cdef Assembly* scratch = &job.block.scratch[worker.rank].assembly
    if index == 0:
        job.definite = job.definite or is_definite(job.block.precision, job.block.size, scratch, worker)
    elif job.block.precise:
        defect_stripe(<double*>NULL, job, STRIPE * (index - 1), worker)
    else:
        defect_stripe(<float*>NULL, job, STRIPE * (index - 1), worker)


cdef double row_violation(real* _type, const Block* block, int j, double doubt, BlockScratch* scratch) noexcept nogil:
    """Of W - W F, left of and on the diagonal. With no doubt, of W alone, which is always in its box."""
    cdef Entries* column = block.precision + j
    cdef real* w = w_row(_type, block, j)
    cdef real* s = s_row(_type, block, j)
    cdef real* bound = bound_row(_type, block, j)
    cdef real* defect = <real*>block.defect + j * block.stride
    cdef double worst = 0, slack
    cdef int a, k
    for a in range(column.count):
        k = column.index[a]
        if k <= j:
            slack = <double>w[k] - s[k] - (copysign(bound[k], column.value[a]) if a else 0)
            if doubt:
                slack -= dot(w_row(_type, block, k), defect, block.size)
            worst, scratch.in_support[k] = larger(worst, fabs(slack)), 1
    for a in range(list_outside(scratch.doubtful, w, s, bound, -doubt, j) if doubt else 0):
        k = scratch.doubtful[a]
        if not scratch.in_support[k]:
            slack = <double>w[k] - s[k] - dot(w_row(_type, block, k), defect, block.size)
            worst = larger(worst, fabs(slack) - bound[k])
    for a in range(column.count):
        scratch.in_support[column.index[a]] = 0
    return worst


cdef void violation_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Certifying* job = <Certifying*>context
    cdef Block* block = job.block
    cdef int j
    for j in range(STRIPE * index, min(STRIPE * (index + 1), block.size)):
        if block.precise:
            job.norms[j].violation = row_violation(<double*>NULL, block, j, job.doubt, block.scratch[worker.rank])
        else:
            job.norms[j].violation = row_violation(<float*>NULL, block, j, job.doubt, block.scratch[worker.rank])


cdef bint assemble_precision(real* _type, Block* block, double negligible, Worker* worker) noexcept nogil:
    cdef Assembly* scratch = &block.scratch[worker.rank].assembly
    cdef int j, a
    cdef double schur
    cdef Entries* column
    for j in range(block.size):
        column, schur = block.columns + j, 1
        for a in range(column.count):
            schur -= column.value[a] * w_row(_type, block, j)[column.index[a]]
        scratch.diagonal[j] = 1 / schur if schur > 0 else 1
    return symmetrize(block.columns, block.precision, block.size, negligible, scratch, worker)


cdef double certify(real* _type, Block* block, double tol, Worker* worker) noexcept nogil:
    """Build T and bound its residual. Returns the bound over the residual wanted; at most 1 is a pass."""
    cdef double epsilon = FLT_EPSILON if real is float else DBL_EPSILON, distance, rounding, wanted
    cdef Certifying job = Certifying(block, block.scratch[worker.rank].norms, False, 0)
    cdef Py_ssize_t stripes = (block.size + STRIPE - 1) // STRIPE
    cdef Norms norms
    block.residual = INFINITY
    block.sharp = block.sharp or block.size <= LARGEST_ALWAYS_SHARP or block.w_norm > LARGEST_NORM_FOR_QUICK
    if not assemble_precision(_type, block, min(1e-3 * tol, 4 * epsilon), worker):
        return INFINITY
    run_tasks(worker, defect_task, &job, 1 + stripes)
    norms = largest_norms(job.norms, block.precision, block.size)
    block.w_norm, wanted, rounding = norms.w, wanted_residual(&norms, tol), rounding_allowance(&norms, epsilon)
    # A definite T and a small F make W definite. W is feasible up to rounding, so a minimiser exists.
    if not (job.definite and norms.defect + 4 * epsilon * norms.w * norms.precision < LARGEST_DEFECT):
        return INFINITY
    distance = norms.w * norms.defect_size / (1 - norms.defect)
    if not block.sharp and distance + rounding > wanted and norms.w > LARGEST_NORM_FOR_QUICK:
        block.sharp = True
        run_tasks(worker, defect_task, &job, 1 + stripes)
    if block.sharp:
        job.doubt, distance = distance + rounding, distance * (norms.defect + block.size * epsilon)
    run_tasks(worker, violation_task, &job, stripes)
    block.residual = largest_violation(job.norms, block.size) + distance + rounding
    return block.residual / wanted
