# A bound on the optimality residual of a block's precision matrix T, without inverting it.
# With the defect F = T W - I,   inv(T) = W - inv(T) F = W - W F + inv(T) F F.
# The quick bound takes norms of the first form. The sharp one computes W F, but only at the entries
# that are so near their limits that the quick bound leaves them in doubt.

cdef enum:
    STRIPE = 32  # rows in a task

cdef struct Norms:
    double w, precision, defect  # largest absolute row sums
    double defect_entry  # the largest entry
    double diagonal  # the largest entry of T


cdef struct Certifying:
    Block* block
    bint definite
    double doubt  # a bound on every entry of inv(T) - W


cdef inline double rounding_allowance(const Norms* norms, double epsilon) noexcept nogil:
    """For S and the penalties as stored, and for the sums behind F."""
    return 2 * epsilon + DBL_EPSILON * norms.precision * sqrt(norms.w)


cdef inline double wanted_residual(const Norms* norms, double tol) noexcept nogil:
    """Near singularity a residual of tol says little about T itself, so aim lower."""
    return min(tol, 1e-3 / norms.diagonal)


cdef void defect_stripe(real* _type, Block* block, int first, Worker* worker) noexcept nogil:
    """Rows of F, for their norms. A sharp block also keeps them, transposed."""
    cdef int j, k, count = min(STRIPE, block.size - first)
    cdef real* kept = <real*>reserve(&worker.tile, count * block.stride * sizeof(real))
    cdef double* row = worker.row
    cdef Entries* column
    if kept == NULL:
        out_of_memory(worker)
        return
    for j in range(first, first + count):
        column = block.precision + j
        combine_wide(row, <real*>block.w, block.stride, column.index, column.value, column.count, block.stride)
        row[j] -= 1
        block.figures[j] = max_abs(row, block.stride)
        block.figures[block.size + j] = sum_abs(row, block.stride)
        block.figures[2 * block.size + j] = sum_abs(w_row(_type, block, j), block.stride)
        if block.sharp:
            narrow(kept + (j - first) * block.stride, row, block.size)
    if block.sharp:
        transpose(<real*>block.defect + first, kept, block.stride, count, block.size)


cdef void defect_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Task 0 tests definiteness, beside the tasks that compute F."""
    cdef Certifying* job = <Certifying*>context
    if index == 0:
        job.definite = job.definite or is_definite(job.block.precision, job.block.size, worker)
    elif job.block.precise:
        defect_stripe(<double*>NULL, job.block, STRIPE * (index - 1), worker)
    else:
        defect_stripe(<float*>NULL, job.block, STRIPE * (index - 1), worker)


cdef double row_violation(real* _type, const Block* block, int j, double doubt, Worker* worker) noexcept nogil:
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
            worst, worker.mark[k] = larger(worst, fabs(slack)), 1
    for a in range(list_outside(worker.outside, w, s, bound, -doubt, j) if doubt else 0):
        k = worker.outside[a]
        if not worker.mark[k]:
            slack = <double>w[k] - s[k] - dot(w_row(_type, block, k), defect, block.size)
            worst = larger(worst, fabs(slack) - bound[k])
    for a in range(column.count):
        worker.mark[column.index[a]] = 0
    return worst


cdef void violation_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Certifying* job = <Certifying*>context
    cdef Block* block = job.block
    cdef int j
    for j in range(STRIPE * index, min(STRIPE * (index + 1), block.size)):
        if block.precise:
            block.figures[j] = row_violation(<double*>NULL, block, j, job.doubt, worker)
        else:
            block.figures[j] = row_violation(<float*>NULL, block, j, job.doubt, worker)


cdef bint assemble_precision(real* _type, Block* block, double negligible, Worker* worker) noexcept nogil:
    cdef int j, a
    cdef double schur
    cdef Entries* column
    for j in range(block.size):
        column, schur = block.columns + j, 1
        for a in range(column.count):
            schur -= column.value[a] * w_row(_type, block, j)[column.index[a]]
        block.figures[j] = 1 / schur if schur > 0 else 1
    return symmetrize(block.columns, block.figures, block.precision, block.size, negligible, worker)


cdef void measure_norms(Norms* norms, const Entries* precision, const double* figures,
                        int size) noexcept nogil:
    cdef int j
    norms.defect_entry, norms.defect = max_abs(figures, size), max_abs(figures + size, size)
    norms.w, norms.precision, norms.diagonal = max_abs(figures + 2 * size, size), 0, 0
    for j in range(size):
        norms.precision = larger(norms.precision, sum_abs(precision[j].value, precision[j].count))
        norms.diagonal = larger(norms.diagonal, precision[j].value[0])


cdef double certify(real* _type, Block* block, double tol, Worker* worker) noexcept nogil:
    """Build T and bound its residual. Returns the bound over the residual wanted; at most 1 is a pass."""
    cdef double epsilon = FLT_EPSILON if real is float else DBL_EPSILON, distance, rounding, wanted
    cdef Certifying job = Certifying(block, False, 0)
    cdef Py_ssize_t stripes = (block.size + STRIPE - 1) // STRIPE
    cdef Norms norms
    block.residual = INFINITY
    block.sharp = block.sharp or block.size <= 256 or block.w_norm > 4
    if not assemble_precision(_type, block, min(1e-3 * tol, 4 * epsilon), worker):
        return INFINITY
    run_tasks(worker, defect_task, &job, 1 + stripes)
    measure_norms(&norms, block.precision, block.figures, block.size)
    block.w_norm, wanted, rounding = norms.w, wanted_residual(&norms, tol), rounding_allowance(&norms, epsilon)
    # A definite T and a small F make W definite. W is feasible up to rounding, so a minimiser exists.
    if not (job.definite and norms.defect + 4 * epsilon * norms.w * norms.precision < 0.5):
        return INFINITY
    distance = norms.w * norms.defect_entry / (1 - norms.defect)
    if not block.sharp and distance + rounding > wanted and norms.w > 4:
        block.sharp = True
        run_tasks(worker, defect_task, &job, 1 + stripes)
    if block.sharp:
        job.doubt, distance = distance + rounding, distance * (norms.defect + block.size * epsilon)
    run_tasks(worker, violation_task, &job, stripes)
    block.residual = max_abs(block.figures, block.size) + distance + rounding
    return block.residual / wanted
