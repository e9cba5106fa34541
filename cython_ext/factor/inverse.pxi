# W = inv(T) on the pattern of T's Cholesky factor alone, by Takahashi's recurrence. Read cholesky.pxi first.
#
# Under the covariance W, a supernode's variables have a regression M on their later neighbours, and K is the
# covariance of what that leaves. From the roots down, with V the block of W among those neighbours:
#
# 1. Overwrite the factor's panel [inv(R), P] by [K, M], where K = inv(R) inv(R)' and M = -inv(R) P.
# 2. Gather V from the ancestors' panels of W.
# 3. The supernode's own panel of W is [K + M V M', M V].


cdef void invert_lone(real* factor, real* inverse, const Plan* plan, const Supernode* node) noexcept nogil:
    """All three steps for a supernode of one variable, which reads each entry of V once and stores none."""
    cdef real* m = factor + node.panel
    cdef real* w = inverse + node.panel
    cdef const real* row
    cdef const Run* run
    cdef const Supernode* owner
    cdef const int* places
    cdef int i, j
    cdef int64_t r
    cdef real total, entry
    for j in range(1, node.width):
        m[j] *= -m[0]
        w[j] = 0
    m[0] *= m[0]
    for r in range(node.runs, node[1].runs):
        run = plan.runs + r
        owner = plan.supernodes + run.owner
        places = plan.places + run.places
        for i in range(run.first, run.first + run.count):
            row = inverse + owner.panel + <int64_t>places[i - run.first] * owner.width
            total = row[places[i - run.first]] * m[i]
            for j in range(i + 1, node.width):
                entry = row[places[j - run.first]]
                total += entry * m[j]
                w[j] += entry * m[i]
            w[i] += total
    total = m[0]
    for j in range(1, node.width):
        total += w[j] * m[j]
    w[0] = total


cdef inline void gather_entries(real* out, const real* row, const int* places, int count) noexcept nogil:
    cdef int j
    if places[count - 1] - places[0] == count - 1:
        memcpy(out, row + places[0], count * sizeof(real))
        return
    for j in range(count):
        out[j] = row[places[j]]


cdef void invert_strip(real* factor, const PanelJob* job, Py_ssize_t strip, Worker* worker) noexcept nogil:
    """Steps 2 and 3, for one strip of M V.

    Only V's upper triangle is stored. So the strip's columns are gathered above the diagonal, and its rows beyond.
    """
    cdef const Plan* plan = job.whole.plan
    cdef const Supernode* node = job.node
    cdef real* inverse = <real*>job.whole.inverse
    cdef int left = node.count + strip * PANEL_STRIP
    cdef int width = min(<int>PANEL_STRIP, node.width - left)
    cdef int n_above = left - node.count
    cdef int n_beyond = node.width - left
    cdef real* above = <real*>scratch_for(job.whole, <Py_ssize_t>(n_above + n_beyond) * width, worker)
    if above == NULL:
        return
    cdef real* beyond = above + <Py_ssize_t>n_above * width
    cdef const real* row
    cdef const Run* run
    cdef const Supernode* owner
    cdef const int* places
    cdef Py_ssize_t i, j
    cdef int64_t r
    for r in range(node.runs, node[1].runs):
        run = plan.runs + r
        owner = plan.supernodes + run.owner
        places = plan.places + run.places
        for i in range(run.first, min(run.first + run.count, left + width)):
            row = inverse + owner.panel + <int64_t>places[i - run.first] * owner.width
            if i < left:
                gather_entries(above + (i - node.count) * width, row, places + left - run.first, width)
            else:
                gather_entries(beyond + (i - left) * (n_beyond + 1), row, places + i - run.first, node.width - i)
    for i in range(1, width):
        for j in range(i):
            beyond[i * n_beyond + j] = beyond[j * n_beyond + i]

    cdef real* m = factor + node.panel
    cdef real* out = inverse + node.panel + left
    add_product(out, node.width, False, 1, as_it_is(m + left, node.width), transposed(beyond, n_beyond), node.count,
                width, n_beyond)
    if n_above:
        add_product(out, node.width, True, 1, as_it_is(m + node.count, node.width), as_it_is(above, width), node.count,
                    width, n_above)


cdef void regress_task(void* context, Py_ssize_t strip, Worker* worker) noexcept nogil:
    cdef PanelJob* job = <PanelJob*>context
    if job.whole.is_single:
        multiply_by_triangle(<float*>job.whole.factor, job, strip, -1, False, worker)
    else:
        multiply_by_triangle(<double*>job.whole.factor, job, strip, -1, False, worker)


cdef void invert_strip_task(void* context, Py_ssize_t strip, Worker* worker) noexcept nogil:
    cdef PanelJob* job = <PanelJob*>context
    if job.whole.is_single:
        invert_strip(<float*>job.whole.factor, job, strip, worker)
    else:
        invert_strip(<double*>job.whole.factor, job, strip, worker)


cdef void invert_supernode(real* factor, Factoring* whole, const Supernode* node, Worker* worker) noexcept nogil:
    if node.count == 1:
        invert_lone(factor, <real*>whole.inverse, whole.plan, node)
        return
    cdef PanelJob job = PanelJob(whole, node)
    cdef real* panel = factor + node.panel
    cdef real* w = <real*>whole.inverse + node.panel
    cdef int count = node.count
    cdef int later = node.width - count
    if later:
        run_tasks(worker, regress_task, &job, pieces_of(later, PANEL_STRIP))
        run_tasks(worker, invert_strip_task, &job, pieces_of(later, PANEL_STRIP))
    add_product(w, node.width, False, 1, as_it_is(panel, node.width), transposed(panel, node.width), count, count,
                count)
    copy_rows(panel, node.width, w, node.width, count, count)
    if later:
        add_product(w, node.width, True, 1, as_it_is(w + count, node.width), transposed(panel + count, node.width),
                    count, count, later)


cdef void invert_range(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Factoring* job = <Factoring*>context
    cdef int s
    for s in range(job.tasks[index].last, job.tasks[index].first - 1, -1):
        if job.is_single:
            invert_supernode(<float*>job.factor, job, job.plan.supernodes + s, worker)
        else:
            invert_supernode(<double*>job.factor, job, job.plan.supernodes + s, worker)
        if job.plan.supernodes[s].width > PANEL_STRIP and cancelled(worker):
            return


def invert_sparse(FactorPlan plan, factor, inverse, Team team):
    """Fill `inverse` from what `factorize_sparse` left, and overwrite that by the regressions [K, M]."""
    cdef Memory memory = Memory()
    cdef Factoring job = new_factoring(plan, factor, memory, team)
    require(inverse.shape == factor.shape and inverse.dtype == factor.dtype, "an inverse of another size or type")
    job.inverse = address(inverse)
    with nogil:
        run_stages(&job, invert_range, True, team.workers)
    team.check()
