# The certificate for sparse storage. With the defect F = T W - I and its columns f,
#     inv(T)[j, k] = W[j, k] - W[j] @ f_k + f_j @ inv(T) @ f_k.
# F is non-zero mostly where W was cut off, far from the diagonal. There the limits are slack, and near
# the diagonal the error is of second order. So W may drop entries far larger than the tolerance.
#
# 1. Measure the rows of W, and assemble T from the regressions.
# 2. Show that T is definite.
# 3. For each member k, form f_k as a sparse sum. Compute the first two terms above on the support, and for the pairs
#    that norms leave in doubt. One bound covers all the pairs that are neither in W nor strong.
# 4. Bound the last term, and the rounding, by norms.
#
# It runs only after a whole sweep, and changes neither W nor the regressions.

cdef enum:
    PROOF_ROWS = 64  # in a task: enough to outweigh claiming it

cdef struct SparseProof:  # one thread's scratch
    SparseSum w_row, defect
    double* scaled_row
    Assembly assembly


cdef struct SparseCertifying:
    const SparseProblem* q
    Entries* precision
    Norms* norms  # by row
    SparseProof** scratch
    double w_length  # the largest Euclidean norm of a row of W
    bint definite


cdef double row_times_dense(const SparseProblem* q, int j, const double* dense) noexcept nogil:
    """After a whole sweep, row j of W in scaled units times a vector that was multiplied by `scale`."""
    cdef Entries* w = q.w + j
    cdef double total = dense[j] / (q.scale[j] * q.scale[j])
    cdef int a, k
    cdef bint is_fresh
    for a in range(w.count):
        k = w.index[a]
        is_fresh = (a >= q.own[j]) | (turn_of(k) < turn_of(j))
        total += w.value[a] * dense[k] * <int>is_fresh  # a stale entry adds zero, which spares a branch
    return total * q.scale[j]


cdef inline double sparse_slack(const SparseProblem* q, int j, int k, double gap, const double* defect) noexcept nogil:
    """inv(T) - S to first order, in scaled units, where `gap` is W - S."""
    return gap * (q.scale[j] * q.scale[k]) - row_times_dense(q, j, defect)


cdef double sparse_violation(const SparseProblem* q, const Entries* column, int k, double doubt, SparseSum* w,
                             const double* defect) noexcept nogil:
    """The largest violation in column k, to first order, down to the diagonal.

    `w` is row k of W, `defect` is f_k times `scale`, and `doubt` bounds every entry of W @ f_k.
    """
    cdef int a, j
    cdef int64_t at
    cdef double gap, penalty, slack, margin
    cdef double common = common_penalty(q.s, q.lam)
    # The diagonal, and the pairs that are neither in W nor strong.
    cdef double worst = larger(fabs(row_times_dense(q, k, defect)),
                               doubt - (common - q.s.floor) * q.scale[k] * q.smallest_scale)
    # Strong pairs in doubt join the entries of W.
    for at in range(q.s.strong.start[k], q.s.strong.start[k + 1]):
        j = q.s.strong.index[at]
        if fabs(w.value[j] - q.s.strong.value[at]) + q.s.slack > common - doubt / (q.scale[j] * q.scale[k]):
            list_entry(w, j, STRONG_PAIR)
    list_weighted_pairs(q, k, w)
    # On the support, inv(T) must lie on a face of the box.
    for a in range(1, column.count):
        j = column.index[a]
        list_entry(w, j, ACTIVE)
        if j < k:
            slack = sparse_slack(q, j, k, w.value[j] - covariance_entry(q.s, k, j), defect)
            penalty = pair_penalty(q.s, q.lam, k, j)
            worst = larger(worst, fabs(slack - copysign(penalty * q.scale[j] * q.scale[k], column.value[a])))
    # Elsewhere it must lie inside.
    for a in range(w.count):
        j = w.index[a]
        if j >= k or w.reason[j] == ACTIVE:
            continue
        margin = doubt / (q.scale[j] * q.scale[k])
        if w.reason[j] == SUMMED and fabs(w.value[j]) + q.s.floor <= common - margin:
            continue
        gap = w.value[j] - covariance_entry(q.s, k, j)
        penalty = pair_penalty(q.s, q.lam, k, j)
        if fabs(gap) > penalty - margin:
            worst = larger(worst, fabs(sparse_slack(q, j, k, gap, defect)) - penalty * q.scale[j] * q.scale[k])
    return worst


cdef void read_scaled(const SparseProblem* q, const SparseSum* total, double* out) noexcept nogil:
    """Copy the listed values of a sum, each times its variable's scale."""
    cdef int a
    for a in range(total.count):
        out[a] = total.value[total.index[a]] * q.scale[total.index[a]]


cdef void certify_sparse_column(SparseCertifying* job, int k, SparseProof* scratch) noexcept nogil:
    """Step 3, which fills in the norms of column k."""
    cdef const SparseProblem* q = job.q
    cdef SparseSum defect = scratch.defect
    cdef double* row = scratch.scaled_row
    cdef Entries column
    cdef int a, b
    # f_k = T @ W[k] - e_k, in scaled units.
    add_w_row(q, k, q.scale[k], &scratch.w_row)
    read_scaled(q, &scratch.w_row, row)
    add_entry(&defect, k, -1)
    for a in range(scratch.w_row.count):
        column = job.precision[scratch.w_row.index[a]]
        for b in range(column.count):
            add_entry(&defect, column.index[b], row[a] * column.value[b])
    clear_sum(&scratch.w_row)
    # Measure it, and leave it multiplied by `scale`, as `row_times_dense` takes it.
    for a in range(defect.count):
        row[a] = defect.value[defect.index[a]]
        defect.value[defect.index[a]] *= q.scale[defect.index[a]]
    job.norms[k].defect_length = sqrt(dot(row, row, defect.count))
    job.norms[k].defect = sum_abs(row, defect.count)

    cdef double doubt = job.w_length * job.norms[k].defect_length  # by the Cauchy-Schwarz inequality
    add_w_row(q, k, 1, &scratch.w_row)
    job.norms[k].violation = sparse_violation(q, job.precision + k, k, doubt, &scratch.w_row, defect.value)
    clear_sum(&scratch.w_row)
    clear_sum(&defect)


cdef void sparse_certificate_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Task 0 tests definiteness, and the others each certify some columns."""
    cdef SparseCertifying* job = <SparseCertifying*>context
    cdef int k, p = job.q.s.p
    if index == 0:
        job.definite = is_definite(job.precision, p, &job.scratch[worker.rank].assembly, worker)
        return
    for k in range(PROOF_ROWS * (index - 1), min(PROOF_ROWS * index, p)):
        if job.q.is_member[k]:
            certify_sparse_column(job, k, job.scratch[worker.rank])


cdef void measure_sparse_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """For some rows, store the diagonal of T and the norms of W, and set the other norms to zero."""
    cdef SparseCertifying* job = <SparseCertifying*>context
    cdef const SparseProblem* q = job.q
    cdef SparseSum* w = &job.scratch[worker.rank].w_row
    cdef double* row = job.scratch[worker.rank].scaled_row
    cdef int j, a, k
    cdef double schur
    for j in range(PROOF_ROWS * index, min(PROOF_ROWS * (index + 1), q.s.p)):
        add_w_row(q, j, q.scale[j], w)
        schur = 1
        for a in range(q.columns[j].count):
            k = q.columns[j].index[a]
            schur -= q.columns[j].value[a] * w.value[k] * q.scale[k]
        read_scaled(q, w, row)
        job.scratch[0].assembly.diagonal[j] = 1 / schur
        memset(job.norms + j, 0, sizeof(Norms))
        measure_row(row, w.count, job.norms + j)
        clear_sum(w)


cdef double certify_sparse(SparseCertifying* job, double tol, double* residual, Worker* worker) noexcept nogil:
    """After a whole sweep, build T and bound its residual. Returns the bound over the residual wanted."""
    cdef const SparseProblem* q = job.q
    cdef SparseProof* scratch = job.scratch[0]
    cdef int p = q.s.p
    run_tasks(worker, measure_sparse_rows, job, pieces_of(p, PROOF_ROWS))
    if cancelled(worker):
        return INFINITY
    job.w_length = longest_w_row(job.norms, p)
    if not symmetrize(q.columns, job.precision, p, ENTRY_ROUNDINGS * DBL_EPSILON, &scratch.assembly, worker):
        return INFINITY
    run_tasks(worker, sparse_certificate_task, job, 1 + pieces_of(p, PROOF_ROWS))
    cdef Norms norms = largest_norms(job.norms, job.precision, p)
    if not (job.definite and norms.defect < LARGEST_DEFECT):
        return INFINITY
    residual[0] = norms.violation + second_order(&norms) + rounding_allowance(&norms, DBL_EPSILON)
    return residual[0] / wanted_residual(&norms, tol)
