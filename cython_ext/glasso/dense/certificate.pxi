# A bound on the optimality residual of a block's precision matrix T, without inverting it.
# With the defect F = T W - I,   inv(T) = W - inv(T) F = W - W F + inv(T) F F.
# W F is computed at the edges, and at the entries that are so near their limits that norms leave them in doubt.
# Norms bound the last term. F is formed a strip of columns at a time, and never kept.

cdef enum:
    STRIP_WIDTH = 32  # columns in a task, as combine_exactly takes them

cdef struct Certifying:
    Block* block
    Norms* norms  # by column
    bint definite
    double longest_row  # of W, as a Euclidean length


cdef void measure_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """W's absolute row sums; and its rows' squared lengths, where the violations will be."""
    cdef Certifying* job = <Certifying*>context
    cdef Block* block = job.block
    cdef double* precise
    cdef float* single
    cdef int j
    for j in range(STRIP_WIDTH * index, min(STRIP_WIDTH * (index + 1), block.size)):
        if block.precise:
            precise = w_row(<double*>NULL, block, j)
            job.norms[j].w, job.norms[j].violation = sum_abs(precise, block.stride), dot(precise, precise, block.stride)
        else:
            single = w_row(<float*>NULL, block, j)
            job.norms[j].w, job.norms[j].violation = sum_abs(single, block.stride), dot(single, single, block.stride)


cdef double column_violation(const real* defect, const Block* block, int j, double doubt,
                             BlockScratch* scratch) noexcept nogil:
    """Of W - W F, down to the diagonal. `doubt` bounds every entry of W F in this column."""
    cdef Entries* column = block.precision + j
    cdef real* w = w_row(<real*>NULL, block, j)
    cdef real* s = s_row(w, block, j)
    cdef real* bound = bound_row(w, block, j)
    cdef int* doubtful = scratch.column.violators.index
    cdef double worst = 0, slack
    cdef int a, k
    for a in range(column.count):
        k = column.index[a]
        if k <= j:
            slack = <double>w[k] - s[k] - (copysign(bound[k], column.value[a]) if a else 0)
            slack -= dot(w_row(w, block, k), defect, block.stride)
            worst, scratch.in_support[k] = larger(worst, fabs(slack)), 1
    for a in range(list_outside(doubtful, w, s, bound, -doubt, j)):
        k = doubtful[a]
        if not scratch.in_support[k]:
            slack = <double>w[k] - s[k] - dot(w_row(w, block, k), defect, block.stride)
            worst = larger(worst, fabs(slack) - bound[k])
    for a in range(column.count):
        scratch.in_support[column.index[a]] = 0
    return worst


cdef void certify_strip(real* _type, Certifying* job, int first, Worker* worker) noexcept nogil:
    cdef Block* block = job.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef int i, j, top = 0, count = min(<int>STRIP_WIDTH, block.size - first)
    cdef real* strip = <real*>reserve(scratch.strips, (2 * block.stride + 16) * STRIP_WIDTH * sizeof(real))
    if strip == NULL:
        out_of_memory(worker)
        return
    cdef real* rows = strip + block.stride * STRIP_WIDTH
    cdef real* defects = rows + 16 * STRIP_WIDTH
    cdef real* defect
    cdef Entries* column
    cdef Norms* norms
    cdef double doubt, epsilon = FLT_EPSILON if real is float else DBL_EPSILON
    if count < STRIP_WIDTH:
        memset(strip, 0, block.size * STRIP_WIDTH * sizeof(real))
    transpose(strip, STRIP_WIDTH, w_row(_type, block, first), block.stride, count, block.size)
    while top < block.size:
        for i in range(top, min(top + 16, block.size)):
            column = block.precision + i
            combine_exactly(rows + (i - top) * STRIP_WIDTH, strip, column.index, column.value, column.count, i - first)
        transpose(defects + top, block.stride, rows, STRIP_WIDTH, min(16, block.size - top), count)
        top += 16
    for j in range(first, first + count):
        defect, norms = defects + (j - first) * block.stride, job.norms + j
        memset(defect + block.size, 0, (block.stride - block.size) * sizeof(real))
        norms.defect_size, norms.defect = max_abs(defect, block.stride), sum_abs(defect, block.stride)
        doubt = LENGTH_ROUNDING * job.longest_row * sqrt(dot(defect, defect, block.stride)) + 4 * epsilon
        norms.violation = column_violation(defect, block, j, doubt, scratch) if norms.defect < LARGEST_DEFECT else 0
        if block.size > 2000 and cancelled(worker):
            return


cdef void certify_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Task 0 tests definiteness. The last strips have the most entries, and so come next."""
    cdef Certifying* job = <Certifying*>context
    cdef Block* block = job.block
    cdef int first = round_up(block.size, STRIP_WIDTH) - STRIP_WIDTH * index
    if index == 0:
        job.definite = is_definite(block.precision, block.size, &block.scratch[worker.rank].assembly, worker)
    elif block.precise:
        certify_strip(<double*>NULL, job, first, worker)
    else:
        certify_strip(<float*>NULL, job, first, worker)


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
    cdef double epsilon = FLT_EPSILON if real is float else DBL_EPSILON, distance
    cdef Certifying job = Certifying(block, block.scratch[worker.rank].norms, False, 0)
    cdef Py_ssize_t strips = (block.size + STRIP_WIDTH - 1) // STRIP_WIDTH
    cdef Norms norms
    block.residual = INFINITY
    if not assemble_precision(_type, block, min(1e-3 * tol, 4 * epsilon), worker):
        return INFINITY
    run_tasks(worker, measure_rows, &job, strips)
    job.longest_row = sqrt(largest_violation(job.norms, block.size))
    run_tasks(worker, certify_task, &job, 1 + strips)
    if cancelled(worker):
        return INFINITY
    norms = largest_norms(job.norms, block.precision, block.size)
    block.w_norm = norms.w
    # A definite T and a small F make W definite. W is feasible up to rounding, so a minimiser exists.
    if not (job.definite and norms.defect + 4 * epsilon * norms.w * norms.precision < LARGEST_DEFECT):
        return INFINITY
    distance = norms.w * norms.defect_size / (1 - norms.defect)  # of inv(T) from W, in any entry
    block.residual = (largest_violation(job.norms, block.size) + distance * (norms.defect + block.size * epsilon)
                      + rounding_allowance(&norms, epsilon))
    return block.residual / wanted_residual(&norms, tol)
