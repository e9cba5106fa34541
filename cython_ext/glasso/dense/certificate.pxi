# A bound on the optimality residual of a block's precision matrix T, without inverting it.
#
# T is optimal if inv(T) - S equals bound * sign(T) on its support, and lies within +-bound elsewhere. The residual is
# the largest violation of that. The sweeps' W is nearly inv(T), and with the defect F = T W - I,
#
#     inv(T) = W - inv(T) F = W - W F + F' inv(T) F.
#
# 1. Assemble T from the regressions, and measure the rows of W.
# 2. Show that T is definite.
# 3. Form F, a strip of columns at a time, summing in double. It is never kept.
# 4. Compute W - W F at the edges, and at the entries so near their limits that norms leave them in doubt.
# 5. Bound the last term, and the rounding, by norms.
#
# Nothing here changes W or the regressions, so the sweeps can go on if the bound is too large.

cdef enum:
    STRIP_WIDTH = 32  # columns in a task, as combine_exactly takes them
    DEFECT_ROWS = 16  # of a strip of F that are transposed together, so that each column gets a whole cache line
    LARGEST_UNPOLLED_PROOF = 2000  # in a larger block, one strip is slow enough to check for Ctrl-C within it

cdef double NEGLIGIBLE_SHARE_OF_TOL = 1e-3  # an entry of T is dropped only if below this, and within rounding of zero

cdef struct Certifying:
    Block* block
    Norms* norms  # by column
    bint definite
    double longest_row  # of W, as a Euclidean length


cdef inline double epsilon_of(real* _type) noexcept nogil:
    if real is float:
        return FLT_EPSILON
    else:
        return DBL_EPSILON


cdef inline void measure_row(real* w, Py_ssize_t length, Norms* norms) noexcept nogil:
    norms.w = sum_abs(w, length)
    norms.w_square = dot(w, w, length)


cdef void measure_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Store the absolute sums and the squared lengths of some rows of W."""
    cdef Certifying* job = <Certifying*>context
    cdef Block* block = job.block
    cdef int j
    for j in range(STRIP_WIDTH * index, min(STRIP_WIDTH * (index + 1), block.size)):
        if block.precise:
            measure_row(w_row(<double*>NULL, block, j), block.stride, job.norms + j)
        else:
            measure_row(w_row(<float*>NULL, block, j), block.stride, job.norms + j)


cdef double column_violation(const real* defect, const Block* block, int j, double doubt,
                             BlockScratch* scratch) noexcept nogil:
    """The largest violation by column j of W - W F, down to the diagonal.

    `defect` is column j of F, and `doubt` bounds every entry of W F in this column.
    """
    cdef Entries* column = block.precision + j
    cdef real* w = w_row(<real*>NULL, block, j)
    cdef real* s = s_row(w, block, j)
    cdef real* bound = bound_row(w, block, j)
    cdef int* doubtful = scratch.column.violators.index
    cdef double worst = 0, slack
    cdef int a, k
    # On the support, inv(T) must lie on a face of the box.
    for a in range(column.count):
        k = column.index[a]
        if k <= j:
            slack = <double>w[k] - s[k]
            if k != j:  # the diagonal of S includes its penalty
                slack -= copysign(bound[k], column.value[a])
            slack -= dot(w_row(w, block, k), defect, block.stride)
            worst = larger(worst, fabs(slack))
            scratch.in_support[k] = True
    # Elsewhere it must lie inside, which is certain where W does so by more than `doubt`.
    for a in range(list_outside(doubtful, w, s, bound, -doubt, j)):
        k = doubtful[a]
        if not scratch.in_support[k]:
            slack = <double>w[k] - s[k] - dot(w_row(w, block, k), defect, block.stride)
            worst = larger(worst, fabs(slack) - bound[k])
    for a in range(column.count):
        scratch.in_support[column.index[a]] = 0
    return worst


cdef real* form_defects(real* _type, const Block* block, int first, int count, Buffer* memory) noexcept nogil:
    """Some columns of F = T W - I, as rows of length `block.stride`. NULL if memory has run out."""
    cdef real* strip = <real*>reserve(memory, (2 * block.stride + DEFECT_ROWS) * STRIP_WIDTH * sizeof(real))
    if strip == NULL:
        return NULL
    cdef real* rows = strip + block.stride * STRIP_WIDTH
    cdef real* defects = rows + DEFECT_ROWS * STRIP_WIDTH
    cdef Entries* column
    cdef int i, height, top = 0
    if count < STRIP_WIDTH:
        memset(strip, 0, block.size * STRIP_WIDTH * sizeof(real))
    transpose(strip, STRIP_WIDTH, w_row(_type, block, first), block.stride, count, block.size)
    while top < block.size:
        height = min(<int>DEFECT_ROWS, block.size - top)
        for i in range(top, top + height):
            column = block.precision + i
            combine_exactly(rows + (i - top) * STRIP_WIDTH, strip, column.index, column.value, column.count, i - first)
        transpose(defects + top, block.stride, rows, STRIP_WIDTH, height, count)
        top += DEFECT_ROWS
    for i in range(count):
        memset(defects + i * block.stride + block.size, 0, (block.stride - block.size) * sizeof(real))
    return defects


cdef void certify_strip(real* _type, Certifying* job, int first, Worker* worker) noexcept nogil:
    """Steps 3 and 4, for STRIP_WIDTH columns from `first`."""
    cdef Block* block = job.block
    cdef BlockScratch* scratch = block.scratch[worker.rank]
    cdef int j, count = min(<int>STRIP_WIDTH, block.size - first)
    cdef real* defects = form_defects(_type, block, first, count, scratch.strips)
    cdef real* defect
    cdef Norms* norms
    cdef double doubt
    if defects == NULL:
        out_of_memory(worker)
        return
    for j in range(first, first + count):
        defect = defects + (j - first) * block.stride
        norms = job.norms + j
        norms.defect_length = LENGTH_ROUNDING * sqrt(dot(defect, defect, block.stride))
        norms.defect = sum_abs(defect, block.stride)
        norms.violation = 0
        if norms.defect < LARGEST_DEFECT:  # otherwise the certificate fails anyway
            doubt = job.longest_row * norms.defect_length + ENTRY_ROUNDINGS * epsilon_of(_type)  # by Cauchy-Schwarz
            norms.violation = column_violation(defect, block, j, doubt, scratch)
        if block.size > LARGEST_UNPOLLED_PROOF and cancelled(worker):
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
    """Build T from the regressions. Its diagonal holds the Schur complements' reciprocals. False if memory ran out."""
    cdef Assembly* scratch = &block.scratch[worker.rank].assembly
    cdef int j, a
    cdef double schur
    cdef Entries* column
    for j in range(block.size):
        column = block.columns + j
        schur = 1
        for a in range(column.count):
            schur -= column.value[a] * w_row(_type, block, j)[column.index[a]]
        scratch.diagonal[j] = 1 / schur if schur > 0 else 1
    return symmetrize(block.columns, block.precision, block.size, negligible, scratch, worker)


cdef double certify(real* _type, Block* block, double tol, Worker* worker) noexcept nogil:
    """Build T and bound its residual. Returns the bound over the residual wanted; at most 1 is a pass."""
    cdef double epsilon = epsilon_of(_type)
    cdef double entry_error = ENTRY_ROUNDINGS * epsilon
    cdef Certifying job = Certifying(block=block, norms=block.scratch[worker.rank].norms, definite=False, longest_row=0)
    cdef Py_ssize_t strips = pieces_of(block.size, STRIP_WIDTH)
    block.residual = INFINITY
    if not assemble_precision(_type, block, min(NEGLIGIBLE_SHARE_OF_TOL * tol, entry_error), worker):
        return INFINITY
    run_tasks(worker, measure_rows, &job, strips)
    job.longest_row = longest_w_row(job.norms, block.size)
    run_tasks(worker, certify_task, &job, 1 + strips)
    if cancelled(worker):
        return INFINITY
    cdef Norms norms = largest_norms(job.norms, block.precision, block.size)
    block.w_norm = norms.w
    # A definite T and a small F make W definite. W is feasible up to rounding, so a minimiser exists.
    if not (job.definite and norms.defect + entry_error * norms.w * norms.precision < LARGEST_DEFECT):
        return INFINITY
    cdef double in_products = block.size * epsilon * job.longest_row * norms.defect_length  # the rounding of W F
    block.residual = norms.violation + second_order(&norms) + in_products + rounding_allowance(&norms, epsilon)
    return block.residual / wanted_residual(&norms, tol)
