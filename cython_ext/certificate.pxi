# A bound on the optimality residual of a block's precision matrix T, without inverting it.
# With the defect F = T W - I,   inv(T) = W - inv(T) F = W - W F + inv(T) F F.
# The quick bound takes norms of the first form. The sharp one computes W F.

cdef struct Norms:
    double w, precision, defect  # largest absolute row sums
    double defect_entry  # the largest entry
    double diagonal  # the largest entry of T


cdef struct Certifying:
    Block* block
    bint definite
    Py_ssize_t side  # of a tile
    double* violations  # one for each tile


cdef inline double inverse_distance(const Norms* norms) noexcept nogil:
    """A bound on every entry of inv(T) - W."""
    return norms.w * norms.defect_entry / (1 - norms.defect) if norms.defect < 0.5 else INFINITY


cdef inline double rounding_allowance(const Norms* norms, double epsilon) noexcept nogil:
    """For S and the penalties as stored, and for the sums behind F."""
    return 2 * epsilon + DBL_EPSILON * norms.precision * sqrt(norms.w)


cdef inline double wanted_residual(const Norms* norms, double tol) noexcept nogil:
    """Near singularity a residual of tol says little about T itself, so aim lower."""
    return min(tol, 1e-3 / norms.diagonal)


cdef void defect_row(real* _type, Block* block, int j, Worker* worker) noexcept nogil:
    cdef Entries* column = block.precision + j
    cdef real* kept = <real*>block.defect + j * block.stride
    cdef double* row = worker.row
    cdef int k
    combine_wide(row, <real*>block.w, block.stride, column.index, column.value, column.count, block.stride)
    row[j] -= 1
    block.figures[j] = max_abs(row, block.stride)
    block.figures[block.size + j] = sum_abs(row, block.stride)
    block.figures[2 * block.size + j] = sum_abs(w_row(_type, block, j), block.stride)
    if block.sharp:
        for k in range(block.stride):
            kept[k] = row[k]


cdef void defect_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Task 0 tests definiteness, beside the tasks that compute F."""
    cdef Certifying* job = <Certifying*>context
    cdef Block* block = job.block
    cdef int j
    if index == 0:
        job.definite = job.definite or is_definite(block.precision, block.size, worker)
        return
    for j in range(32 * (index - 1), min(32 * index, block.size)):
        if block.precise:
            defect_row(<double*>NULL, block, j, worker)
        else:
            defect_row(<float*>NULL, block, j, worker)


cdef double support_violation(real* _type, const Block* block, int j, const real* correction, int left,
                              int end) noexcept nogil:
    """How far W - correction is from its bounds, at row j's non-zeros in columns left to end."""
    cdef Entries* column = block.precision + j
    cdef real* w = w_row(_type, block, j)
    cdef real* s = s_row(_type, block, j)
    cdef real* bound = bound_row(_type, block, j)
    cdef double worst = 0, slack
    cdef int a, k
    for a in range(column.count):
        k = column.index[a]
        if left <= k < end:
            slack = <double>w[k] - s[k] - (copysign(bound[k], column.value[a]) if a else 0)
            worst = larger(worst, fabs(slack if correction == NULL else slack - correction[k - left]))
    return worst


cdef double tile_violation(real* _type, const Certifying* job, Py_ssize_t index,
                           Worker* worker) noexcept nogil:
    cdef Block* block = job.block
    cdef Py_ssize_t top, left, side = job.side
    lower_tile(index, &top, &left)
    top, left = top * side, left * side
    cdef int j, rows = min(side, block.size - top), columns = min(side, block.size - left)
    cdef real* tile = <real*>reserve(&worker.tile, rows * columns * sizeof(real))
    cdef double worst = 0
    if tile == NULL:
        out_of_memory(worker)
        return INFINITY
    multiply(tile, w_row(_type, block, top), block.stride, <real*>block.defect + left, block.stride, False,
             rows, columns, block.size, columns)
    for j in range(top, top + rows):
        worst = larger(worst, excess(w_row(_type, block, j) + left, tile, s_row(_type, block, j) + left,
                                     bound_row(_type, block, j) + left, columns))
        worst = larger(worst, support_violation(_type, block, j, tile, left, left + columns))
        tile += columns
    return worst


cdef void check_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Certifying* job = <Certifying*>context
    if job.block.precise:
        job.violations[index] = tile_violation(<double*>NULL, job, index, worker)
    else:
        job.violations[index] = tile_violation(<float*>NULL, job, index, worker)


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
    cdef double epsilon = FLT_EPSILON if real is float else DBL_EPSILON, worst = 0, wanted
    cdef Certifying job = Certifying(block, False, 128 if block.size < 768 else TILE, NULL)
    cdef Py_ssize_t tiles = count_tiles(block.size, job.side), tasks = 1 + (block.size + 31) // 32
    cdef Norms norms
    cdef int j
    block.residual = INFINITY
    block.sharp = block.sharp or block.size <= 256
    if not assemble_precision(_type, block, min(1e-3 * tol, 4 * epsilon), worker):
        return INFINITY
    run_tasks(worker, defect_rows, &job, tasks)
    measure_norms(&norms, block.precision, block.figures, block.size)
    block.w_norm, wanted = norms.w, wanted_residual(&norms, tol)
    # A definite T and a small F make W definite. W is feasible up to rounding, so a minimiser exists.
    if not (job.definite and norms.defect + 4 * epsilon * norms.w * norms.precision < 0.5):
        return INFINITY
    for j in range(block.size):
        worst = larger(worst, support_violation(_type, block, j, <real*>NULL, 0, block.size))
    block.residual = worst + inverse_distance(&norms) + rounding_allowance(&norms, epsilon)
    if block.residual <= wanted or not (block.sharp or norms.w > 12):
        return block.residual / wanted
    if not block.sharp:
        block.sharp = True
        run_tasks(worker, defect_rows, &job, tasks)
    job.violations = <double*>reserve(&worker.stage, tiles * sizeof(double))
    if job.violations == NULL:
        out_of_memory(worker)
        return INFINITY
    run_tasks(worker, check_tile, &job, tiles)
    block.residual = min(block.residual, max_abs(job.violations, tiles) + rounding_allowance(&norms, epsilon)
                         + inverse_distance(&norms) * (norms.defect + block.size * epsilon))
    return block.residual / wanted
