# Block coordinate descent on every group's W, a column at a time. For each column:
#
# 1. Gather the rows of W for its active variables, and solve for the precision's column on those (column.pxi).
# 2. Compute the column of W that this implies, its fit, for all variables.
# 3. If some other variables violate their conditions, make the worst of them active and go back to 1.
# 4. Store the fit in W.
#
# Each new diagonal entry of W is what the fit explains plus 1 / t, so W stays definite although the columns are solved
# only roughly. W - S stays within the columns' tolerance of the penalty's subgradients at zero.

cdef int SPARE_JOINT_ROUNDS = 50  # of steps 1 to 3, beyond one for each variable
cdef int FEWEST_JOINT_ENTRANTS = 10  # that a round may add; a large active set may also grow by half
cdef int MOST_JOINT_PASSES = 500  # for one column in one round; the next sweep goes on from there
cdef double LEAST_SHARED_WORK = 3e4  # multiplications for each group, below which threads cost more than they save

cdef enum:
    IDLE = -1
    SUSPECT = -2

cdef struct JointSweep:
    JointColumn column
    double* w  # by group, row and column
    const double* scales
    Entries* columns  # of the precisions; variable i of group k has the index i * groups + k
    int* place  # of each variable in the active set, or one of the marks above
    int* suspects
    const double* zeros
    Entries violators
    # By group.
    double* fits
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
        if x[a] != 0:
            index[count] = c.active[a]
            weight[count] = -x[a] / x[c.count]
            count += 1
    combine(fit, job.w + k * size * size, size, index, weight, count, size)
    fit[c.j] = 1 / x[c.count]
    for a in range(count):
        fit[c.j] += weight[a] * fit[index[a]]


cdef void store_group(void* context, Py_ssize_t k, Worker* _worker) noexcept nogil:
    cdef JointSweep* job = <JointSweep*>context
    cdef Py_ssize_t i, j = job.column.j, size = job.column.joint.size
    cdef double* w = job.w + k * size * size
    cdef const double* fit = job.fits + k * size
    cdef const double* scales = job.scales + k * size
    cdef double change = 0
    for i in range(size):
        change = max(change, fabs(fit[i] - w[j * size + i]) * scales[i])
        w[i * size + j] = fit[i]
    memcpy(w + j * size, fit, size * sizeof(double))
    job.changes[k] = larger(job.changes[k], change * scales[j])


cdef inline void for_each_group(JointSweep* job, Task task, double work) noexcept nogil:
    cdef Py_ssize_t k
    if work >= LEAST_SHARED_WORK:
        run_tasks(job.column.worker, task, job, job.column.joint.groups)
        return
    for k in range(job.column.joint.groups):
        task(job, k, job.column.worker)


cdef bint open_joint_column(JointSweep* job) noexcept nogil:
    """Loads the column, whose active set is its non-zeros and the violators. False if memory has run out."""
    cdef JointColumn* c = &job.column
    cdef Entries stored = job.columns[c.j]
    cdef Py_ssize_t a, i, groups = c.joint.groups
    c.count = 0
    for a in range(stored.count + job.violators.count):
        if a < stored.count:
            i = stored.index[a] // groups
        else:
            i = job.violators.index[a - stored.count]
        if i != c.j and job.place[i] == IDLE:
            job.place[i] = c.count
            c.active[c.count] = i
            c.count += 1
    job.place[c.j] = c.count
    c.active[c.count] = c.j
    c.width = round_up(c.count + 1, 8)
    memset(c.x, 0, groups * c.width * sizeof(double))
    for a in range(stored.count):
        c.x[stored.index[a] % groups * c.width + job.place[stored.index[a] // groups]] = stored.value[a]
    c.gram = <double*>reserve(c.gram_memory, groups * c.count * c.width * sizeof(double))
    if c.gram != NULL:
        for_each_group(job, gather_group, <double>c.count * c.count)
    return c.gram != NULL


cdef bint close_joint_column(JointSweep* job, bint keep) noexcept nogil:
    """Empties the active set, and stores the non-zeros if `keep`. False if memory has run out."""
    cdef JointColumn* c = &job.column
    cdef Entries* stored = job.columns + c.j
    cdef Py_ssize_t a, k, groups = c.joint.groups
    for a in range(c.count + 1):
        job.place[c.active[a]] = IDLE
    if not keep:
        return True
    if not make_room(stored, groups * (c.count + 1)):
        return False
    stored.count = 0
    for a in range(c.count + 1):
        for k in range(groups):
            if c.x[k * c.width + a] != 0:
                push(stored, c.active[a] * groups + k, c.x[k * c.width + a])
    return True


cdef double find_joint_violators(JointSweep* job) noexcept nogil:
    """Lists the worst violators outside the active set. Returns the largest violation, scaled as a correlation."""
    cdef JointColumn* c = &job.column
    cdef const Joint* joint = c.joint
    cdef Py_ssize_t a, i, k, size = joint.size
    cdef double worst = 0, excess
    cdef int count = 0
    for k in range(joint.groups):  # a violator's pull is beyond the lasso's penalty in some group
        for a in range(list_outside(job.term_index, job.fits + k * size, joint.s + (k * size + c.j) * size, job.zeros,
                                    c.lam * joint.sparsity / joint.weights[k], size)):
            i = job.term_index[a]
            if job.place[i] == IDLE:
                job.place[i] = SUSPECT
                job.suspects[count] = i
                count += 1
    job.violators.count = 0
    for a in range(count):
        i = job.suspects[a]
        job.place[i] = IDLE
        set_pair(&c.pair, joint, c.lam, c.j, i)
        for k in range(joint.groups):
            c.pair.pull[k] = joint.weights[k] * (job.fits[k * size + i] - joint.s[(k * size + c.j) * size + i])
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
            columns=self.columns.lists, place=memory.ints(size), suspects=memory.ints(size), zeros=memory.doubles(size),
            violators=fixed_entries(memory, size), fits=memory.doubles(groups * size),
            term_index=memory.ints(groups * size), term_weight=memory.doubles(groups * size),
            changes=memory.doubles(groups))
        for j in range(size):
            self.job.place[j] = IDLE
            if not make_room(self.job.columns + j, t.start[j + 1] - t.start[j]):
                raise MemoryError()
            for at in range(t.start[j], t.start[j + 1]):
                push(self.job.columns + j, t.index[at], t.value[at])

    def sweep(self, double lam, double tol):
        """Solves each column to `tol`. Returns the largest change of W, or violation left, scaled as correlations."""
        cdef JointSweep* job = &self.job
        cdef double change = 0
        cdef int j
        job.column.lam = lam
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

    def precisions(self):
        """The precisions as each column last saw them, and so not quite symmetric."""
        return self.columns.joined(0, self.columns.count)
