# Block coordinate descent with W in sparse rows, for large components whose W decays with distance.
#
# A row holds what its own last update wrote, then what later columns appended. An own entry is stale
# once its column has been updated in turn, which the cyclic order tells: nothing is ever searched.

cdef struct SparseProblem:
    const Covariance* s
    Entries* w  # off-diagonal, in the input's units
    int* own  # how many entries of each row its own update wrote
    Entries* columns
    char* is_member
    const double* scale
    double smallest_scale, lam, inner_tol, change, drop
    Py_ssize_t stored


# The sum of some sparse rows, in worker.dense, with the indices that it touches.
cdef inline int add_entry(Worker* worker, int count, int k, double value) noexcept nogil:
    worker.touched[count] = k
    count += worker.mark[k] == 0
    worker.mark[k] = 1
    worker.dense[k] += value
    return count


cdef inline void clear_sum(Worker* worker, int count) noexcept nogil:
    cdef int a
    for a in range(count):
        worker.dense[worker.touched[a]], worker.mark[worker.touched[a]] = 0, 0


cdef inline bint is_current(int row, int k, int now) noexcept nogil:
    """Whether column k has yet to be updated since `row` was, just before column `now` is."""
    return <unsigned>(k - row) >= <unsigned>(now - row)


cdef int add_w_row(const SparseProblem* q, int row, int now, double factor, int count,
                   Worker* worker) noexcept nogil:
    cdef Entries* w = q.w + row
    cdef int a
    count = add_entry(worker, count, row, factor / (q.scale[row] * q.scale[row]))
    for a in range(q.own[row]):  # a stale entry adds zero: a branch here would be a coin toss
        count = add_entry(worker, count, w.index[a], factor * w.value[a] * <int>is_current(row, w.index[a], now))
    for a in range(q.own[row], w.count):
        count = add_entry(worker, count, w.index[a], factor * w.value[a])
    return count


cdef Status fit_sparse_column(const SparseProblem* q, int j, double lam, Worker* worker) noexcept nogil:
    cdef Entries* active = q.columns + j
    cdef Entries* w
    cdef int a, b, k, row, m = active.count
    cdef Py_ssize_t width = lasso_width(<double*>NULL, m)
    cdef double units
    cdef double* gram = open_lasso(<double*>NULL, worker, m)
    if gram == NULL:
        return CANCELLED
    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        k = active.index[a]
        worker.mark[k], units = a + 1, q.scale[j] * q.scale[k]
        set_coordinate(worker, a, covariance_entry(q.s, j, k) * units, lam * units, active.value[a])
    for a in range(m if m > 1 else 0):
        row, w = active.index[a], q.w + active.index[a]
        for b in range(w.count):
            k = w.index[b]
            if worker.mark[k] and (b >= q.own[row] or is_current(row, k, j)):
                gram[a * width + worker.mark[k] - 1] = w.value[b] * (q.scale[row] * q.scale[k])
    for a in range(m):
        worker.mark[active.index[a]] = 0
    return solve_lasso(gram, worker, m, q.inner_tol, 1)


cdef int clip_sparse_column(const SparseProblem* q, int j, double lam, int* touched, double* outside,
                            Worker* worker) noexcept nogil:
    """Clip the column in worker.dense to its box, and list its violators; returns their number.

    S is computed only where the list of strong pairs leaves a violation possible.
    """
    cdef const Compressed* strong = &q.s.strong
    cdef Entries* active = q.columns + j
    cdef int a, k, count = 0
    cdef int64_t at
    cdef double s, beyond
    for at in range(strong.start[j], strong.start[j + 1]):
        k = strong.index[at]
        if fabs(worker.dense[k] - strong.value[at]) > lam - q.s.slack and q.is_member[k]:
            touched[0] = add_entry(worker, touched[0], k, 0)
            worker.mark[k] = 2
    for a in range(active.count):
        touched[0] = add_entry(worker, touched[0], active.index[a], 0)
        worker.mark[active.index[a]] = 3
    outside[0] = 0
    for a in range(touched[0]):
        k = worker.touched[a]
        if k == j or (worker.mark[k] == 1 and fabs(worker.dense[k]) <= lam - q.s.floor):
            continue
        s = covariance_entry(q.s, j, k)
        beyond = (fabs(worker.dense[k] - s) - lam) * (q.scale[j] * q.scale[k])
        if beyond > 0:
            worker.dense[k] = s + copysign(lam, worker.dense[k] - s)
        if beyond > q.inner_tol and worker.mark[k] != 3:
            worker.outside[count], worker.weight[count] = k, beyond
            count, outside[0] = count + 1, max(outside[0], beyond)
    return count


cdef bint store_sparse_column(SparseProblem* q, int j, int touched, Worker* worker) noexcept nogil:
    """Replace row j by worker.dense, and tell the other rows. False if memory has run out."""
    cdef Entries* w = q.w + j
    cdef Entries* other
    cdef int a, k, kept = 0
    cdef double cutoff = q.drop / q.scale[j]
    for a in range(touched):
        k = worker.touched[a]
        worker.picked[kept], worker.weight[kept] = k, worker.dense[k]
        kept += (k != j) & ((fabs(worker.dense[k]) * q.scale[k] > cutoff) | (worker.mark[k] > 1))
    clear_sum(worker, touched)
    if not make_room(w, kept):
        out_of_memory(worker)
        return False
    q.stored += kept - q.own[j]
    w.count, q.own[j] = 0, kept
    for a in range(kept):
        if a + 16 < kept:  # the other rows lie all over memory
            prefetch(q.w + worker.picked[a + 16])
        if a + 8 < kept:
            other = q.w + worker.picked[a + 8]
            prefetch(other.index + other.count)
            prefetch(other.value + other.count)
        other = q.w + worker.picked[a]
        if not make_room(other, other.count + 1):
            out_of_memory(worker)
            return False
        push(w, worker.picked[a], worker.weight[a])
        push(other, j, worker.weight[a])
    return True


cdef double update_sparse_column(SparseProblem* q, int j, Worker* worker) noexcept nogil:
    """Returns how far the coefficients moved, or the column is from its box; infinite after a failure.

    The start need not be feasible. A column that would cost W its definiteness is solved at a larger
    lambda for now, and later sweeps bring it in.
    """
    cdef Entries* active = q.columns + j
    cdef double lam = q.lam, outside = 0, moved = 0, schur, squared_scale = q.scale[j] * q.scale[j]
    cdef int a, nonzero, touched, violators
    cdef Status status
    for _ in range(300):
        status = fit_sparse_column(q, j, lam, worker)
        if status == DIVERGED or status == CANCELLED:
            break
        for a in range(active.count):
            moved = larger(moved, fabs(worker.beta[a] - active.value[a]))
        nonzero, touched, schur = store_solution(<double*>NULL, active, worker, q.change), 0, 1
        for a in range(nonzero):
            touched = add_w_row(q, worker.picked[a], j, worker.weight[a] * q.scale[worker.picked[a]] / q.scale[j],
                                touched, worker)
        for a in range(nonzero):
            schur -= worker.weight[a] * worker.dense[worker.picked[a]] * (q.scale[j] * q.scale[worker.picked[a]])
        violators = clip_sparse_column(q, j, lam, &touched, &outside, worker)
        admit_violators(active, worker, violators, 16 + active.count)
        if not schur > 0.05 * min(q.lam * squared_scale, 1.0):
            lam *= 1.1
        elif outside <= min(q.change, 1e-3) * schur:
            if not store_sparse_column(q, j, touched, worker):
                break
            return larger(moved, max(outside, (lam - q.lam) * squared_scale))
        clear_sum(worker, touched)
    return INFINITY
