# Sweeps the components in sparse storage until the quick bound of certificate.pxi passes.

cdef struct SparseCertifying:
    const SparseProblem* q
    const Entries* precision
    double* figures  # four for each variable
    bint definite


cdef void sparse_defect_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SparseCertifying* job = <SparseCertifying*>context
    cdef const SparseProblem* q = job.q
    cdef const Entries* column
    cdef int j, a, k, count, p = q.s.p
    cdef double worst
    if index == 0:
        job.definite = is_definite(job.precision, p, worker)
        return
    for j in range(256 * (index - 1), min(256 * index, p)):
        column, worst = job.precision + j, 0
        count = add_w_row(q, j, p, 1, 0, worker)
        for a in range(count):
            worker.row[a] = worker.dense[worker.touched[a]] * (q.scale[j] * q.scale[worker.touched[a]])
        job.figures[2 * p + j] = sum_abs(worker.row, count)
        for a in range(1, column.count):
            k = column.index[a]
            worst = larger(worst, q.scale[j] * q.scale[k] * fabs(
                worker.dense[k] - covariance_entry(q.s, j, k) - copysign(q.lam, column.value[a])))
        job.figures[3 * p + j] = worst
        clear_sum(worker, count)
        count = add_entry(worker, 0, j, -1 / q.scale[j])
        for a in range(column.count):
            count = add_w_row(q, column.index[a], p, column.value[a] * q.scale[column.index[a]], count, worker)
        for a in range(count):
            worker.row[a] = worker.dense[worker.touched[a]] * q.scale[worker.touched[a]]
        job.figures[j], job.figures[p + j] = max_abs(worker.row, count), sum_abs(worker.row, count)
        clear_sum(worker, count)


cdef class SparseSolver:
    """Keeps W from one lambda to the next. Variables that are not members stay lone."""

    cdef Source source
    cdef Team team
    cdef EntryLists w, columns, precisions
    cdef SparseProblem q
    cdef object own, scale, figures
    cdef readonly double residual
    cdef readonly int sweeps

    def __cinit__(self, Py_ssize_t p, Team team):
        self.team, self.own, self.figures = team, np.zeros(p, np.intc), np.zeros(4 * p)
        self.w, self.columns, self.precisions = EntryLists(p), EntryLists(p), EntryLists(p)
        self.q.w, self.q.columns = self.w.lists, self.columns.lists
        self.q.own = <int*>address(self.own)

    @property
    def stored(self):
        """The number of entries in W."""
        return self.q.stored

    cdef double certify(self, double* figures, double tol) noexcept nogil:
        """Returns the bound on the residual over the residual wanted."""
        cdef SparseProblem* q = &self.q
        cdef Worker* worker = self.team.workers
        cdef SparseCertifying job = SparseCertifying(q, self.precisions.lists, figures, False)
        cdef int j, a, k, count, p = q.s.p
        cdef double schur
        cdef Norms norms
        for j in range(p):
            count, schur = add_w_row(q, j, p, q.scale[j], 0, worker), 1
            for a in range(q.columns[j].count):
                k = q.columns[j].index[a]
                schur -= q.columns[j].value[a] * worker.dense[k] * q.scale[k]
            figures[j] = 1 / schur
            clear_sum(worker, count)
        if not symmetrize(q.columns, figures, self.precisions.lists, p, 4 * DBL_EPSILON, worker):
            return INFINITY
        run_tasks(worker, sparse_defect_rows, &job, 1 + (p + 255) // 256)
        measure_norms(&norms, self.precisions.lists, figures, p)
        if not (job.definite and norms.defect < 0.5):
            return INFINITY
        self.residual = (max(max_abs(figures + 3 * p, p), q.drop) + inverse_distance(&norms)
                         + rounding_allowance(&norms, DBL_EPSILON))
        return self.residual / wanted_residual(&norms, tol)

    cdef Status iterate(self, const int[::1] members, double* figures, double tol, int max_sweeps,
                        Py_ssize_t most_stored) noexcept nogil:
        cdef SparseProblem* q = &self.q
        cdef double change, shortfall, goal = tol / 2, drop = tol / 16, best = INFINITY
        cdef int a, idle_sweeps = 0
        q.change, self.sweeps = 0.05, 0
        while self.sweeps < max_sweeps and idle_sweeps <= 30:
            q.inner_tol, q.drop = max(0.01 * q.change, 4 * DBL_EPSILON), max(drop, 1e-3 * q.change)
            change = 0
            self.sweeps += 1
            for a in range(members.shape[0]):
                change = larger(change, update_sparse_column(q, members[a], self.team.workers))
                if not change < INFINITY or (a % 16 == 0 and cancelled(self.team.workers)):
                    return DIVERGED
                if q.stored > most_stored:
                    return DEFERRED
            idle_sweeps = 0 if change < 0.95 * best else idle_sweeps + 1
            q.change, best = change, min(best, change)
            if change <= max(goal, 2 * q.drop) and q.drop == drop:
                shortfall = self.certify(figures, tol)
                if shortfall <= 1:
                    return SOLVED
                goal, drop = change / min(2 * shortfall, 30.0), drop / min(1.5 * shortfall, 30.0)
        return STALLED

    def solve(self, Source source, double lam, const int[::1] members, scale, tuple start, double tol,
              int max_sweeps, Py_ssize_t most_stored):
        """Solve for the sorted `members`, which include all earlier ones; `scale` is 1 / sqrt(diag(W)).

        Returns the status. After any but SOLVED, the solver must be thrown away.
        """
        cdef Compressed precision = view_compressed(start)
        cdef double* figures = <double*>address(self.figures)
        cdef Status status
        cdef int a
        self.source, self.q.s = source, &source.s
        self.scale, self.q.scale, self.q.lam = scale, <double*>address(scale), lam
        for a in range(members.shape[0]):
            load_regression(self.q.columns + members[a], &precision, members[a], NULL, self.q.scale,
                            self.team.workers)
        with nogil:
            status = self.iterate(members, figures, tol, max_sweeps, most_stored)
        self.team.check()
        return status

    def scaled_precision(self):
        """(data, indices, indptr), unsorted, in the units in which W has a unit diagonal."""
        return self.precisions.joined(0, self.q.s.p)
