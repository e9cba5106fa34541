# Sweeps the components in sparse storage until their certificate passes.

cdef class SparseSolver:
    """Keeps W from one lambda to the next. Variables that are not members stay lone."""

    cdef Source source
    cdef Team team
    cdef EntryLists w, columns, precisions
    cdef SparseProblem q
    cdef object own, is_member, scale, figures
    cdef readonly double residual
    cdef readonly int sweeps

    def __cinit__(self, Py_ssize_t p, Team team):
        self.team, self.own, self.figures = team, np.zeros(p, np.intc), np.zeros(4 * p)
        self.w, self.columns, self.precisions = EntryLists(p), EntryLists(p), EntryLists(p)
        self.q.w, self.q.columns = self.w.lists, self.columns.lists
        self.is_member = np.zeros(p, np.uint8)
        self.q.own, self.q.is_member = <int*>address(self.own), <char*>address(self.is_member)

    @property
    def stored(self):
        """The number of entries in W."""
        return self.q.stored

    cdef Status iterate(self, const int[::1] members, double* figures, double tol, int max_sweeps,
                        Py_ssize_t most_stored) noexcept nogil:
        cdef SparseProblem* q = &self.q
        cdef Worker* worker = self.team.workers
        cdef double change, shortfall, goal = tol, best = INFINITY
        cdef int a, idle_sweeps = 0
        q.change, q.drop, self.sweeps = 0.05, q.drop or 0.02 * sqrt(tol), 0
        while self.sweeps < max_sweeps and idle_sweeps <= 30:
            q.inner_tol, change = max(0.01 * q.change, 4 * DBL_EPSILON), 0
            self.sweeps += 1
            for a in range(members.shape[0]):
                change = larger(change, update_sparse_column(q, members[a], worker))
                if not change < INFINITY or (a % 16 == 0 and cancelled(worker)):
                    return DIVERGED
                if q.stored > most_stored:
                    return DEFERRED
            idle_sweeps = 0 if change < 0.9 * best else idle_sweeps + 1
            q.change, best = change, min(best, change)
            # Entries that flicker around the cut-off keep the change from falling further.
            if self.sweeps > 1 and (change <= goal or (idle_sweeps % 3 == 2 and change < 10 * q.drop)):
                shortfall = certify_sparse(q, self.precisions.lists, figures, tol, &self.residual, worker)
                if shortfall <= 1:
                    return SOLVED
                goal, q.drop = max(change, 0.1 * goal) / 2, q.drop / min(max(1.5 * sqrt(shortfall), 2.0), 10.0)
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
        self.q.smallest_scale = INFINITY
        for a in range(members.shape[0]):
            self.q.is_member[members[a]] = True
            self.q.smallest_scale = min(self.q.smallest_scale, self.q.scale[members[a]])
            load_regression(self.q.columns + members[a], &precision, members[a], NULL, self.q.scale,
                            self.team.workers)
        with nogil:
            status = self.iterate(members, figures, tol, max_sweeps, most_stored)
        self.team.check()
        return status

    def scaled_precision(self):
        """(data, indices, indptr), unsorted, in the units in which W has a unit diagonal."""
        return self.precisions.joined(0, self.q.s.p)
