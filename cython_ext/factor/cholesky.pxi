# The Cholesky factorisation T = U'U of a sparse matrix, in place and in either precision. Read plan.pxi first.
#
# A supernode's panel begins as its rows of T, and ends as [inv(R), P], where [R, P] are its rows of U. For each:
#
# 1. Subtract P'P of every descendant that has a run here.
# 2. Factorise the square block, which proves it definite.
# 3. Multiply the rest by inv(R)'.
#
# A supernode writes only to its own panel, and in a fixed order, so the result does not depend on the threads.

cdef struct Factoring:
    const Plan* plan
    void* factor
    void* inverse  # laid out alike
    bint is_single
    Buffer** scratch  # by thread
    const Range* tasks  # of the stage in hand
    int64_t has_failed

cdef struct PanelJob:
    Factoring* whole
    const Supernode* node


cdef inline void* scratch_for(const Factoring* job, Py_ssize_t count, Worker* worker) noexcept nogil:
    """Room for so many numbers; NULL, and the kernel cancelled, if memory has run out."""
    cdef void* memory = reserve(job.scratch[worker.rank], count * (sizeof(float) if job.is_single else sizeof(double)))
    if memory == NULL:
        out_of_memory(worker)
    return memory


cdef void subtract_updates(real* factor, const PanelJob* job, int left, Worker* worker) noexcept nogil:
    """Step 1, for one strip of columns."""
    cdef const Plan* plan = job.whole.plan
    cdef const Supernode* node = job.node
    cdef const Supernode* source
    cdef const Run* run
    cdef const int* places
    cdef const real* p
    cdef real* panel = factor + node.panel
    cdef real* product
    cdef real* row
    cdef int64_t u
    cdef int i, j, first, end, height
    for u in range(node.updates, node[1].updates):
        run = plan.runs + plan.updates[u]
        source = plan.supernodes + run.source
        places = plan.places + run.places
        p = factor + source.panel + run.first
        first = 0
        end = source.width - run.first
        height = run.count
        if node.width > PANEL_STRIP:
            first = first_at_least(places, end, left)
            end = first_at_least(places, end, left + PANEL_STRIP)
        if first == end:
            continue
        if source.count == 1:
            for i in range(height):
                row = panel + <int64_t>places[i] * node.width
                for j in range(max(i, first), end):
                    row[places[j]] -= p[i] * p[j]
        elif places[height - 1] - places[0] == height - 1 and places[end - 1] - places[first] == end - 1 - first:
            add_product(panel + <int64_t>places[0] * node.width + places[first], node.width, True, -1,
                        transposed(p, source.width), as_it_is(p + first, source.width), height, end - first,
                        source.count)
        else:
            product = <real*>scratch_for(job.whole, height * PANEL_STRIP, worker)
            if product == NULL:
                return
            add_product(product, PANEL_STRIP, False, 1, transposed(p, source.width),
                        as_it_is(p + first, source.width), height, end - first, source.count)
            for i in range(height):
                row = panel + <int64_t>places[i] * node.width
                for j in range(max(i, first), end):
                    row[places[j]] -= product[i * PANEL_STRIP + j - first]


cdef void multiply_by_triangle(real* factor, const PanelJob* job, Py_ssize_t strip, real sign, bint is_transposed,
                               Worker* worker) noexcept nogil:
    """Multiply one strip of the columns beyond the square block by +-inv(R), or by its transpose."""
    cdef const Supernode* node = job.node
    cdef real* panel = factor + node.panel
    cdef int left = node.count + strip * PANEL_STRIP
    cdef int width = min(<int>PANEL_STRIP, node.width - left)
    cdef real* product = <real*>scratch_for(job.whole, node.count * width, worker)
    if product != NULL:
        add_product(product, width, False, sign, Operand(panel, node.width, is_transposed),
                    as_it_is(panel + left, node.width), node.count, width, node.count)
        copy_rows(panel + left, node.width, product, width, node.count, width)


cdef void update_task(void* context, Py_ssize_t strip, Worker* worker) noexcept nogil:
    cdef PanelJob* job = <PanelJob*>context
    if job.whole.is_single:
        subtract_updates(<float*>job.whole.factor, job, strip * PANEL_STRIP, worker)
    else:
        subtract_updates(<double*>job.whole.factor, job, strip * PANEL_STRIP, worker)


cdef void whiten_task(void* context, Py_ssize_t strip, Worker* worker) noexcept nogil:
    cdef PanelJob* job = <PanelJob*>context
    if job.whole.is_single:
        multiply_by_triangle(<float*>job.whole.factor, job, strip, 1, True, worker)
    else:
        multiply_by_triangle(<double*>job.whole.factor, job, strip, 1, True, worker)


cdef bint factorize_supernode(real* factor, Factoring* whole, const Supernode* node, Worker* worker) noexcept nogil:
    """False unless its block is definite."""
    cdef PanelJob job = PanelJob(whole, node)
    cdef real* panel = factor + node.panel
    cdef int j
    if node[1].updates > node.updates:
        run_tasks(worker, update_task, &job, pieces_of(node.width, PANEL_STRIP))
    if not invert_cholesky_factor(panel, node.count, node.width):
        return False
    if node.count == 1:
        for j in range(1, node.width):
            panel[j] *= panel[0]
    elif node.width > node.count:
        run_tasks(worker, whiten_task, &job, pieces_of(node.width - node.count, PANEL_STRIP))
    return True


cdef void factorize_range(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Factoring* job = <Factoring*>context
    cdef int s
    cdef bint is_definite
    for s in range(job.tasks[index].first, job.tasks[index].last + 1):
        if job.is_single:
            is_definite = factorize_supernode(<float*>job.factor, job, job.plan.supernodes + s, worker)
        else:
            is_definite = factorize_supernode(<double*>job.factor, job, job.plan.supernodes + s, worker)
        if not is_definite:
            shared_write(&job.has_failed, 1)
            return
        if job.plan.supernodes[s].width > PANEL_STRIP and cancelled(worker):
            return


cdef void run_stages(Factoring* job, Task task, bint backwards, Worker* worker) noexcept nogil:
    """Run the task on every range of supernodes, from the leaves up or from the roots down."""
    cdef const Plan* plan = job.plan
    cdef int step, stage
    for step in range(plan.n_stages):
        stage = plan.n_stages - 1 - step if backwards else step
        job.tasks = plan.tasks + plan.stage_start[stage]
        run_tasks(worker, task, job, plan.stage_start[stage + 1] - plan.stage_start[stage])
        if job.has_failed or cancelled(worker):
            return


cdef Factoring new_factoring(FactorPlan plan, factor, Memory memory, Team team) except *:
    require(factor.shape == (plan.n_values,) and factor.dtype.char in "fd", "a factor of another size or type")
    cdef Factoring job = Factoring(
        plan=&plan.plan, factor=address(factor), inverse=NULL, is_single=factor.itemsize == sizeof(float),
        scratch=<Buffer**>memory.zeros(team.board.threads, sizeof(void*)), tasks=NULL, has_failed=0
    )
    cdef int rank
    for rank in range(team.board.threads):
        job.scratch[rank] = memory.buffer()
    return job


def factorize_sparse(FactorPlan plan, factor, Team team):
    """Overwrite T's values by its factor's. Its diagonal then holds 1 / U_jj. False unless T is definite."""
    cdef Memory memory = Memory()
    cdef Factoring job = new_factoring(plan, factor, memory, team)
    with nogil:
        run_stages(&job, factorize_range, False, team.workers)
    team.check()
    return not job.has_failed
