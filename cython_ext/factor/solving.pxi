# Products of inv(T) with a few vectors, from the regressions [K, M] that inverse.pxi leaves.
#
# The vectors are the columns of x, which has a row for each variable. From the leaves up, each supernode adds M' times
# its rows to those of its later neighbours. Then, from the roots down, its rows become [K, M] times theirs and those.

cdef enum:
    FEWEST_ROWS_FOR_BLAS = 8  # with fewer in a supernode, copying the rows of x together costs more than BLAS saves

cdef struct Solving:
    const Plan* plan
    const void* regressions
    void* x
    int count  # of vectors
    void* rows  # scratch, a row for each column of a panel


cdef Solving new_solving(FactorPlan plan, const void* regressions, void* x, int count, Memory memory) except *:
    cdef Py_ssize_t n_rows = plan.plan.widest
    return Solving(&plan.plan, regressions, x, count, memory.doubles(n_rows * count))


cdef void carry_up(real* x, const Solving* job, const Supernode* node) noexcept nogil:
    cdef const real* m = <real*>job.regressions + node.panel + node.count
    cdef const int* columns = job.plan.columns + node.columns
    cdef real[FEWEST_ROWS_FOR_BLAS] weights
    cdef real* sums = <real*>job.rows
    cdef real* row
    cdef Py_ssize_t a, j, k, later = node.width - node.count
    if node.count >= FEWEST_ROWS_FOR_BLAS and later:
        add_product(sums, job.count, False, 1, transposed(m, node.width),
                    as_it_is(x + <Py_ssize_t>node.first * job.count, job.count), later, job.count, node.count)
    else:
        for j in range(later):
            for a in range(node.count):
                weights[a] = m[a * node.width + j]
            combine(sums + j * job.count, x, job.count, columns, weights, node.count, job.count)
    for j in range(later):
        row = x + <Py_ssize_t>columns[node.count + j] * job.count
        for k in range(job.count):
            row[k] += sums[j * job.count + k]


cdef void carry_down(real* x, const Solving* job, const Supernode* node, bint has_own_rows) noexcept nogil:
    """Without `has_own_rows`, those of the supernode count as zero, whatever they hold."""
    cdef int skipped = 0 if has_own_rows else node.count
    cdef int width = node.width - skipped
    cdef const real* panel = <real*>job.regressions + node.panel + skipped
    cdef const int* columns = job.plan.columns + node.columns + skipped
    cdef real* own = x + <Py_ssize_t>node.first * job.count
    cdef real* rows = <real*>job.rows
    cdef Py_ssize_t a
    if node.count >= FEWEST_ROWS_FOR_BLAS:
        gather_rows(rows, x, job.count, columns, width, job.count)
        add_product(own, job.count, False, 1, as_it_is(panel, node.width), as_it_is(rows, job.count), node.count,
                    job.count, width)
        return
    for a in range(node.count):
        combine(rows + a * job.count, x, job.count, columns, panel + a * node.width, width, job.count)
    memcpy(own, rows, node.count * job.count * sizeof(real))


cdef void solve_all(real* x, const Solving* job, Worker* worker) noexcept nogil:
    cdef const Supernode* nodes = job.plan.supernodes
    cdef int s
    for s in range(job.plan.n_supernodes):
        if nodes[s].width > PANEL_STRIP and cancelled(worker):
            return
        carry_up(x, job, nodes + s)
    for s in range(job.plan.n_supernodes - 1, -1, -1):
        if nodes[s].width > PANEL_STRIP and cancelled(worker):
            return
        carry_down(x, job, nodes + s, True)


def solve_sparse(FactorPlan plan, regressions, vectors, Team team):
    """Overwrite the columns of `vectors`, whose rows are in the factor's order, by their products with inv(T)."""
    require(regressions.shape == (plan.n_values,) and regressions.dtype.char in "fd", "a factor of another kind")
    require(len(vectors) == plan.plan.size and vectors.dtype == regressions.dtype, "vectors of another kind")
    cdef Memory memory = Memory()
    cdef Solving job = new_solving(plan, address(regressions), address(vectors), vectors.shape[1], memory)
    cdef bint is_single = regressions.itemsize == sizeof(float)
    with nogil:
        if is_single:
            solve_all(<float*>job.x, &job, team.workers)
        else:
            solve_all(<double*>job.x, &job, team.workers)
    team.check()
