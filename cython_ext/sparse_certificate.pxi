# The certificate for sparse storage. With the defect F = T W - I and its columns f,
#     inv(T)[j, k] = W[j, k] - W[j] @ f_k + f_j @ inv(T) @ f_k.
# F is non-zero mostly where W was cut off, far from the diagonal. There the limits are slack, and near
# the diagonal the error is of second order. So W may drop entries far larger than the tolerance.

cdef struct SparseCertifying:
    const SparseProblem* q
    const Entries* precision
    double* figures  # four for each variable
    double w_length  # the largest Euclidean norm of a row of W
    bint definite


cdef double row_times_dense(const SparseProblem* q, int j, const double* dense) noexcept nogil:
    """After a whole sweep, row j of W in scaled units times a vector that was multiplied by `scale`."""
    cdef Entries* w = q.w + j
    cdef double total = dense[j] / (q.scale[j] * q.scale[j])
    cdef int a
    for a in range(w.count):
        total += w.value[a] * dense[w.index[a]] * <int>((a >= q.own[j]) | (w.index[a] < j))
    return total * q.scale[j]


cdef int list_doubtful(const SparseProblem* q, const Entries* column, int k, double doubt, int touched,
                       Worker* worker) noexcept nogil:
    """With row k of W in worker.dense: the j <= k on the support or within `doubt` of their limit.

    They go to worker.picked, with W - S in worker.weight and the limit's sign, or 0, in worker.sign.
    """
    cdef int a, j, count = 0
    cdef int64_t at
    cdef double gap, room
    for at in range(q.s.strong.start[k], q.s.strong.start[k + 1]):
        j = q.s.strong.index[at]
        if fabs(worker.dense[j] - q.s.strong.value[at]) + q.s.slack > q.lam - doubt / (q.scale[j] * q.scale[k]):
            touched = add_entry(worker, touched, j, 0)
            worker.mark[j] = 2
    for a in range(1, column.count):
        touched = add_entry(worker, touched, column.index[a], 0)
        worker.mark[column.index[a]] = 4 if column.value[a] > 0 else 3
    for a in range(touched):
        j = worker.touched[a]
        room = q.lam - doubt / (q.scale[j] * q.scale[k])
        if j >= k or (worker.mark[j] == 1 and fabs(worker.dense[j]) + q.s.floor <= room):
            continue
        gap = worker.dense[j] - covariance_entry(q.s, k, j)
        if worker.mark[j] > 2 or fabs(gap) > room:
            worker.picked[count], worker.weight[count] = j, gap
            worker.sign[count] = 0 if worker.mark[j] <= 2 else 2 * worker.mark[j] - 7
            count += 1
    clear_sum(worker, touched)
    return count


cdef void certify_sparse_column(SparseCertifying* job, int k, Worker* worker) noexcept nogil:
    cdef const SparseProblem* q = job.q
    cdef const Entries* column
    cdef int a, b, j, p = q.s.p, touched, length = add_w_row(q, k, p, q.scale[k], 0, worker)
    cdef double doubt, worst, slack, limit
    for a in range(length):
        j = worker.support[a] = worker.touched[a]
        worker.row[a] = worker.dense[j] * q.scale[j]
    clear_sum(worker, length)
    touched = add_entry(worker, 0, k, -1)
    for a in range(length):
        column = job.precision + worker.support[a]
        for b in range(column.count):
            touched = add_entry(worker, touched, column.index[b], worker.row[a] * column.value[b])
    for a in range(touched):
        worker.outside[a], worker.spare_row[a] = worker.touched[a], worker.dense[worker.touched[a]]
    clear_sum(worker, touched)
    job.figures[k] = sqrt(dot(worker.spare_row, worker.spare_row, touched))
    job.figures[p + k] = sum_abs(worker.spare_row, touched)

    doubt = job.w_length * job.figures[k]
    length = list_doubtful(q, job.precision + k, k, doubt, add_w_row(q, k, p, 1, 0, worker), worker)
    for a in range(touched):
        worker.dense[worker.outside[a]] = worker.spare_row[a] * q.scale[worker.outside[a]]
    # The diagonal, and the pairs that are neither in W nor strong.
    worst = larger(fabs(row_times_dense(q, k, worker.dense)),
                   doubt - (q.lam - q.s.floor) * q.scale[k] * q.smallest_scale)
    for a in range(length):
        j = worker.picked[a]
        limit = q.lam * q.scale[j] * q.scale[k]
        slack = worker.weight[a] * (q.scale[j] * q.scale[k]) - row_times_dense(q, j, worker.dense)
        worst = larger(worst, fabs(slack - worker.sign[a] * limit) if worker.sign[a] else fabs(slack) - limit)
    for a in range(touched):
        worker.dense[worker.outside[a]] = 0
    job.figures[3 * p + k] = worst


cdef void sparse_certificate_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SparseCertifying* job = <SparseCertifying*>context
    cdef int k, p = job.q.s.p
    if index == 0:
        job.definite = is_definite(job.precision, p, worker)
        return
    for k in range(64 * (index - 1), min(64 * index, p)):
        if job.q.is_member[k]:
            certify_sparse_column(job, k, worker)
        else:
            job.figures[k] = job.figures[p + k] = job.figures[3 * p + k] = 0


cdef double certify_sparse(const SparseProblem* q, Entries* precision, double* figures, double tol,
                           double* residual, Worker* worker) noexcept nogil:
    """Build T and bound its residual. Returns the bound over the residual wanted."""
    cdef SparseCertifying job = SparseCertifying(q, precision, figures, 0, False)
    cdef int j, a, k, count, p = q.s.p
    cdef double schur
    cdef Norms norms
    for j in range(p):
        count, schur = add_w_row(q, j, p, q.scale[j], 0, worker), 1
        for a in range(q.columns[j].count):
            k = q.columns[j].index[a]
            schur -= q.columns[j].value[a] * worker.dense[k] * q.scale[k]
        for a in range(count):
            worker.row[a] = worker.dense[worker.touched[a]] * q.scale[worker.touched[a]]
        figures[j], figures[2 * p + j] = 1 / schur, sum_abs(worker.row, count)
        job.w_length = larger(job.w_length, sqrt(dot(worker.row, worker.row, count)))
        clear_sum(worker, count)
        if j % 256 == 0 and cancelled(worker):
            return INFINITY
    if not symmetrize(q.columns, figures, precision, p, 4 * DBL_EPSILON, worker):
        return INFINITY
    run_tasks(worker, sparse_certificate_task, &job, 1 + (p + 63) // 64)
    measure_norms(&norms, precision, figures, p)  # here its defect_entry is the largest |f|
    if not (job.definite and norms.defect < 0.5):
        return INFINITY
    residual[0] = (max_abs(figures + 3 * p, p) + norms.w / (1 - norms.defect) * norms.defect_entry ** 2
                   + rounding_allowance(&norms, DBL_EPSILON))
    return residual[0] / wanted_residual(&norms, tol)
