# The lasso on a Gram matrix with a unit diagonal, shared by every estimator:
#     minimise  beta' (I + gram) beta / 2 - target' beta + penalty(beta).
# It lives in a worker's scratch: target, beta, and the penalties low (negated) and high.

cdef inline Py_ssize_t lasso_width(real* _type, int m) noexcept nogil:
    return round_up(m, 32 // sizeof(real))


cdef inline real* open_lasso(real* _type, Worker* worker, int m) noexcept nogil:
    """Room for the Gram matrix, with the vectors' padding cleared; NULL if memory has run out."""
    cdef Py_ssize_t width = lasso_width(_type, m), a
    cdef real* gram = <real*>reserve(&worker.gram, m * width * sizeof(real))
    for a in range(m, width):
        (<real*>worker.low)[a] = (<real*>worker.high)[a] = 0
        (<real*>worker.beta)[a] = (<real*>worker.target)[a] = 0
    if gram == NULL:
        out_of_memory(worker)
    return gram


cdef inline void set_coordinate(Worker* worker, int a, real target, real penalty, real beta) noexcept nogil:
    (<real*>worker.target)[a], (<real*>worker.beta)[a] = target, beta
    (<real*>worker.low)[a], (<real*>worker.high)[a] = -penalty, penalty


cdef inline void refresh_pull(const real* gram, Worker* worker, int m) noexcept nogil:
    """pull = target - gram @ beta: what each coordinate would be without a penalty."""
    cdef Py_ssize_t width = lasso_width(<real*>gram, m), a
    cdef real* pull = <real*>worker.pull
    combine(pull, gram, width, worker.counting, <real*>worker.beta, m, width)
    for a in range(width):
        pull[a] = (<real*>worker.target)[a] - pull[a]


cdef Status solve_lasso(const real* gram, Worker* worker, int m, double tol, int fewest) noexcept nogil:
    """Coordinate descent; where it crawls in double precision, pivoting finishes exactly."""
    cdef int passes, most = 8 + m // 5 if real is double else 60
    cdef double left = 0
    if m == 0:
        return SOLVED
    refresh_pull(gram, worker, m)
    while most > 0:
        passes = most if m < 512 else 2  # large problems pause for Ctrl-C
        left = descend(gram, lasso_width(<real*>gram, m), m, <real*>worker.low, <real*>worker.high,
                       <real*>worker.beta, <real*>worker.pull, tol, fewest, passes)
        most, fewest = most - passes if left > tol else 0, 0
        if most > 0 and cancelled(worker):
            return CANCELLED
    if left <= tol:
        return SOLVED
    if not left < 1e30:
        return DIVERGED
    if real is double:
        return pivot_lasso(gram, worker, m, tol)
    else:
        return STALLED


cdef int keep_largest(int* index, double* size, int count, int limit) noexcept nogil:
    """Move the `limit` entries of largest size to the front, by quickselect; returns how many."""
    cdef int left = 0, right = count - 1, i, k
    cdef double pivot
    if count <= limit:
        return count
    while left < right:
        pivot, i, k = size[limit], left, right
        while i <= k:
            while size[i] > pivot:
                i += 1
            while size[k] < pivot:
                k -= 1
            if i <= k:
                size[i], size[k] = size[k], size[i]
                index[i], index[k] = index[k], index[i]
                i, k = i + 1, k - 1
        if k < limit:
            left = i
        if limit < i:
            right = k
    return limit


cdef int admit_violators(Entries* active, Worker* worker, int count, int most) noexcept nogil:
    """Add the `most` worst of worker.outside, ranked by worker.weight. Many would only leave again."""
    cdef int a, kept = keep_largest(worker.outside, worker.weight, count, most)
    if not make_room(active, active.count + kept):
        out_of_memory(worker)
        return 0
    for a in range(kept):
        push(active, worker.outside[a], 0)
    return kept


cdef inline int store_solution(real* _type, Entries* active, Worker* worker, double near) noexcept nogil:
    """Copy beta to `active`, dropping zeros that are further than `near` from entering.

    The non-zeros are also left in worker.picked and worker.weight; returns their number.
    """
    cdef real* beta = <real*>worker.beta
    cdef int a, k, nonzero = 0, kept = 0
    for a in range(active.count):
        k = active.index[a]
        worker.picked[nonzero], (<real*>worker.weight)[nonzero] = k, beta[a]
        nonzero += beta[a] != 0
        active.index[kept], active.value[kept] = k, beta[a]
        kept += (beta[a] != 0) | (fabs((<real*>worker.pull)[a]) + near > (<real*>worker.high)[a])
    active.count = kept
    return nonzero
