# Block coordinate descent on every group's W, a column at a time. For each column:
#
# 1. Gather the rows of W for its active variables, and solve for the precision's column on those (column.pxi).
# 2. Compute the column of W that this implies, its fit, for all variables.
# 3. If some other variables violate their conditions, make the worst of them active and go back to 1.
# 4. Store the fit in W, or with over-relaxation a point beyond it.
#
# Each new diagonal entry of W is what the fit explains plus 1 / t, so W stays definite although the columns are solved
# only roughly. W - S stays within the columns' tolerance of the penalty's subgradients at zero, plus what
# over-relaxation adds.

cdef int SPARE_JOINT_ROUNDS = 50  # of steps 1 to 3, beyond one for each variable
cdef int FEWEST_JOINT_ENTRANTS = 10  # that a round may add; a large active set may also grow by half
cdef int MOST_JOINT_PASSES = 500  # for one column in one round; the next sweep goes on from there
cdef double LEAST_SHARED_WORK = 3e4  # multiplications for each group, below which threads cost more than they save

cdef enum:
    IDLE = -1

cdef struct JointSweep:
    JointColumn column
    double* w  # by group, row and column
    const double* scales
    Entries* columns  # of the precisions; variable i of group k has the index i * groups + k
    int* place  # of each variable in the active set, or IDLE
    int* suspects
    double omega  # over-relaxation
    Entries violators
    # By group.
    double* fits
    double* pulls  # weight * (fit - S)
    int* term_index
    double* term_weight
    double* changes


cdef void gather_group(void* context, Py_ssize_t k, Worker* _worker) noexcept nogil:
    cdef JointSweep* job = <JointSweep*>context
    cdef JointColumn* c = &job.column
    cdef Py_ssize_t a, i, size = c.joint.size
    cdef const double* w = job.w + k * size * size
    gather_gram(c.gram + k * c.count * c.width, c.width, w, size, c.active, c.count)
    for a in range(c.count + 1):
        i = c.active[a]
        c.diagonal[k * c.width + a] = w[i * size + i]
        c.target[k * c.width + a] = c.joint.s[(k * size + c.j) * size + i]
        c.unit[k * c.width + a] = job.scales[k * size + i] * job.scales[k * size + c.j]


cdef void fit_group(void* context, Py_ssize_t k, Worker* _worker) noexcept nogil:
    """The column of W that the precision's column implies."""
    cdef JointSweep* job = <JointSweep*>context
    cdef JointColumn* c = &job.column
    cdef Py_ssize_t a, size = c.joint.size
    cdef const double* x = c.x + k * c.width
    cdef double* fit = job.fits + k * size
    cdef double* weight = job.term_weight + k * size
    cdef int* index = job.term_index + k * size
    cdef int count = 0
    for a in range(c.count):
        index[count] = c.active[a]  # to spare a branch, a zero is written too, and then overwritten
        weight[count] = -x[a] / x[c.count]
        count += x[a] != 0
    combine(fit, job.w + k * size * size, size, index, weight, count, size)
    fit[c.j] = 1 / x[c.count]
    for a in range(count):
        fit[c.j] += weight[a] * fit[index[a]]
    loops.weigh_gaps(job.pulls + k * size, fit, c.joint.s + (k * size + c.j) * size, c.joint.weights[k], size)


cdef bint can_overshoot(const JointSweep* job, Py_ssize_t k) noexcept nogil:
    """Whether group k's W stays clearly definite if its column goes beyond the fit, by e = omega - 1 times its move.

    Along the move, the column's Schur complement is a concave parabola. It is positive at the start, and 1 / t at the
    fit, where its slope is known. Beyond the fit it is therefore above (1 + e) (1 - e + e t slope) / t.
    """
    cdef const JointColumn* c = &job.column
    cdef Py_ssize_t a, size = c.joint.size
    cdef const double* old = job.w + (k * size + c.j) * size
    cdef const double* fit = job.fits + k * size
    cdef const double* x = c.x + k * c.width
    cdef double scaled_slope = 0, extra = job.omega - 1
    for a in range(c.count + 1):
        scaled_slope += copies_of(c, a) * x[a] * (fit[c.active[a]] - old[c.active[a]])
    return extra * scaled_slope > -(1 - extra) / 2


cdef void store_group(void* context, Py_ssize_t k, Worker* _worker) noexcept nogil:
    cdef JointSweep* job = <JointSweep*>context
    cdef Py_ssize_t i, j = job.column.j, size = job.column.joint.size
    cdef double* w = job.w + k * size * size
    cdef const double* scales = job.scales + k * size
    cdef double omega = job.omega if job.omega > 1 and can_overshoot(job, k) else 1
    cdef double change = loops.overshoot(w + j * size, job.fits + k * size, scales, omega, size)
    for i in range(size):
        w[i * size + j] = w[j * size + i]
    job.changes[k] = larger(job.changes[k], change * scales[j])


cdef inline void for_each_group(JointSweep* job, Task task, double work) noexcept nogil:
    cdef Py_ssize_t k
    if work >= LEAST_SHARED_WORK:
        run_tasks(job.column.worker, task, job, job.column.joint.groups)
        return
    for k in range(job.column.joint.groups):
        task(job, k, job.column.worker)


cdef inline void activate(JointSweep* job, int i) noexcept nogil:
    """Makes variable i active, unless it is so or is the column's own. To spare a branch, it is always written."""
    cdef JointColumn* c = &job.column
    cdef bint is_new = (i != c.j) & (job.place[i] == IDLE)
    c.active[c.count] = i
    job.place[i] += is_new * (c.count - IDLE)
    c.count += is_new


cdef bint open_joint_column(JointSweep* job) noexcept nogil:
    """Loads the column, whose active set is its non-zeros and the violators. False if memory has run out."""
    cdef JointColumn* c = &job.column
    cdef Entries stored = job.columns[c.j]
    cdef Py_ssize_t a, i, groups = c.joint.groups
    c.count = 0
    for a in range(stored.count):
        activate(job, <unsigned>stored.index[a] // <unsigned>groups)  # a 32-bit division is quicker
    for a in range(job.violators.count):
        activate(job, job.violators.index[a])
    job.place[c.j] = c.count
    c.active[c.count] = c.j
    c.width = round_up(c.count + 1, 8)
    memset(c.x, 0, groups * c.width * sizeof(double))
    for a in range(stored.count):
        i = <unsigned>stored.index[a] // <unsigned>groups
        c.x[(stored.index[a] - i * groups) * c.width + job.place[i]] = stored.value[a]
    c.gram = <double*>reserve(c.gram_memory, groups * c.count * c.width * sizeof(double))
    if c.gram != NULL:
        for_each_group(job, gather_group, <double>c.count * c.count)
    return c.gram != NULL


cdef bint close_joint_column(JointSweep* job, bint keep) noexcept nogil:
    """Empties the active set, and stores the non-zeros if `keep`. False if memory has run out."""
    cdef JointColumn* c = &job.column
    cdef Entries* stored = job.columns + c.j
    cdef Py_ssize_t a, k, count = 0, groups = c.joint.groups
    for a in range(c.count + 1):
        job.place[c.active[a]] = IDLE
    if not keep:
        return True
    if not make_room(stored, groups * (c.count + 1)):
        return False
    for a in range(c.count + 1):
        for k in range(groups):  # a zero is written too, and then overwritten
            stored.index[count] = c.active[a] * groups + k
            stored.value[count] = c.x[k * c.width + a]
            count += c.x[k * c.width + a] != 0
    stored.count = count
    return True


cdef double find_joint_violators(JointSweep* job) noexcept nogil:
    """Lists the worst violators outside the active set. Returns the largest violation, scaled as a correlation."""
    cdef JointColumn* c = &job.column
    cdef const Joint* joint = c.joint
    cdef Py_ssize_t a, i, k, size = joint.size
    cdef double worst = 0, excess
    # A pair's weight only raises its penalties, so it can wait for the exact test.
    cdef int count = loops.list_suspects(job.suspects, job.pulls, job.place, size, joint.groups,
                                         <CouplingKind>joint.coupling, c.lam * joint.sparsity, c.lam * joint.similarity)
    job.violators.count = 0
    for a in range(count):
        i = job.suspects[a]
        set_pair(&c.pair, joint, c.lam, c.j, i)
        for k in range(joint.groups):
            c.pair.pull[k] = job.pulls[k * size + i]
        if excess_of(&c.pair) > 0:
            excess = 0
            for k in range(joint.groups):
                excess = max(excess, fabs(c.pair.x[k]) * job.scales[k * size + i] * job.scales[k * size + c.j]
                             / joint.weights[k])
            push(&job.violators, i, excess)
            worst = max(worst, excess)
    keep_largest(&job.violators, FEWEST_JOINT_ENTRANTS + c.count // 2)
    return worst


cdef Status update_joint_column(JointSweep* job, double tol) noexcept nogil:
    cdef JointColumn* c = &job.column
    cdef double worst = 0, left = 0
    job.violators.count = 0
    for _ in range(SPARE_JOINT_ROUNDS + c.joint.size):
        if not open_joint_column(job):
            return out_of_memory(c.worker)
        left = descend_joint_column(c, tol, MOST_JOINT_PASSES)
        for_each_group(job, fit_group, <double>c.count * c.joint.size)
        worst = find_joint_violators(job)
        if not close_joint_column(job, left < INFINITY):
            return out_of_memory(c.worker)
        if cancelled(c.worker):
            return CANCELLED
        if not (worst > tol and left < INFINITY):
            break
    job.changes[0] = larger(larger(left, worst), job.changes[0])
    if left <= tol and worst <= tol:  # a rougher column would take W out of its set, and leave others unbounded
        for_each_group(job, store_group, <double>c.count * c.joint.size)
    return SOLVED


cdef class JointSweeper:
    """Works on `w` in place. Precisions and `scales` are as in `JointSource.violation`."""

    cdef JointSweep job
    cdef EntryLists columns
    cdef Team team
    cdef object kept

    def __init__(self, JointSource source, double[:, :, ::1] w, tuple start, const double[:, ::1] scales, Team team):
        cdef Py_ssize_t j, at, size = source.joint.size, groups = source.joint.groups
        require(w.shape[0] == scales.shape[0] == groups and w.shape[1] == w.shape[2] == scales.shape[1] == size,
                "a start of another size")
        cdef Compressed t = view_compressed(start, size * groups, size)
        cdef Memory memory = Memory()
        self.columns = EntryLists(size)
        self.team = team
        self.kept = source, w, scales, memory
        self.job = JointSweep(
            column=new_joint_column(memory, &source.joint, team.workers), w=&w[0, 0, 0], scales=&scales[0, 0],
            columns=self.columns.lists, place=memory.ints(size), suspects=memory.ints(size), omega=1,
            violators=fixed_entries(memory, size), fits=memory.doubles(groups * size),
            pulls=memory.doubles(groups * size), term_index=memory.ints(groups * size),
            term_weight=memory.doubles(groups * size), changes=memory.doubles(groups))
        for j in range(size):
            self.job.place[j] = IDLE
            if not make_room(self.job.columns + j, t.start[j + 1] - t.start[j]):
                raise MemoryError()
            for at in range(t.start[j], t.start[j + 1]):
                push(self.job.columns + j, t.index[at], t.value[at])

    def sweep(self, double lam, double tol, double omega):
        """Solves each column to `tol`. Returns the largest change of W, or violation left, scaled as correlations.

        Each column of W moves `omega` times as far as to its fit, where that is safe.
        """
        cdef JointSweep* job = &self.job
        cdef double change = 0
        cdef int j
        require(1 <= omega < 2, "over-relaxation out of range")
        job.column.lam = lam
        job.omega = omega
        with nogil:
            for j in range(job.column.joint.size):
                job.column.j = j
                if update_joint_column(job, tol) != SOLVED:
                    break
        self.team.check()
        for j in range(job.column.joint.groups):
            change = larger(job.changes[j], change)
            job.changes[j] = 0
        return change

    def precisions(self, double[:, :, ::1] dense):
        """The precisions, made symmetric. They are also written into `dense`, which must hold zeros.

        The mean of two columns keeps the zeros and ties on which they agree.
        """
        cdef Py_ssize_t i, j, k, at, size = self.columns.count, groups = self.job.column.joint.groups
        require(dense.shape[0] == groups and dense.shape[1] == dense.shape[2] == size, "precisions of another size")
        cdef EntryLists symmetric = EntryLists(size)
        cdef Entries* column
        cdef bint has_room = True
        with nogil:
            for j in range(size):
                column = self.job.columns + j
                for at in range(column.count):
                    i = <unsigned>column.index[at] // <unsigned>groups
                    k = column.index[at] - i * groups
                    dense[k, j, i] += column.value[at] / 2
                    dense[k, i, j] += column.value[at] / 2
            for j in range(size):
                column = symmetric.lists + j
                for i in range(size):
                    for k in range(groups):
                        if dense[k, j, i] != 0 and has_room:
                            has_room = make_room(column, column.count + 1)
                            if has_room:
                                push(column, i * groups + k, dense[k, j, i])
        if not has_room:
            raise MemoryError()
        return symmetric.joined(0, size)
