# Sweeps the components in sparse storage until their certificate passes.

cdef double FIRST_DROP = 0.02  # times sqrt(tol), since dropped entries of W matter in second order


cdef class SparseSolver:
    """Keeps W from one lambda to the next. Variables that are not members stay lone."""

    cdef Source source
    cdef Team team
    cdef EntryLists w, columns, precisions, new_columns
    cdef SparseProblem q
    cdef SparseBatch batch
    cdef SparseCertifying proof
    cdef object memory, scale
    cdef readonly double residual
    cdef readonly int sweeps

    def __cinit__(self, Py_ssize_t p, Team team):
        cdef Memory memory = Memory()
        cdef SparseProof** scratch = <SparseProof**>memory.zeros(team.board.threads, sizeof(void*))
        cdef int rank
        self.team, self.memory = team, memory
        self.w, self.columns, self.precisions = EntryLists(p), EntryLists(p), EntryLists(p)
        self.q.w, self.q.columns = self.w.lists, self.columns.lists
        self.q.own, self.q.is_member = memory.ints(p), <char*>memory.zeros(p, 1)
        self.new_columns = EntryLists(LARGEST_SPARSE_BATCH)
        self.batch = SparseBatch(&self.q, <SparseScratch**>memory.zeros(team.board.threads, sizeof(void*)), NULL, 0,
                                 team.board.threads, self.new_columns.lists, memory.doubles(LARGEST_SPARSE_BATCH))
        for rank in range(team.board.threads):
            self.batch.scratch[rank] = <SparseScratch*>memory.zeros(1, sizeof(SparseScratch))
            self.batch.scratch[rank][0] = SparseScratch(new_active_lasso(memory, p, team.workers + rank),
                                                        new_sum(memory, p), memory.ints(p), memory.ints(p + 1))
            scratch[rank] = <SparseProof*>memory.zeros(1, sizeof(SparseProof))
            scratch[rank][0] = SparseProof(new_sum(memory, p), new_sum(memory, p), memory.doubles(p),
                                           new_assembly(memory, p))
        self.proof = SparseCertifying(&self.q, self.precisions.lists, <Norms*>memory.zeros(p, sizeof(Norms)), scratch,
                                      0, False)

    @property
    def stored(self):
        """The number of entries in W."""
        return self.q.stored

    @property
    def w_norm(self):
        """Its largest absolute row sum."""
        return largest_norms(self.proof.norms, self.proof.precision, self.q.s.p).w

    cdef Status iterate(self, const int[::1] members, double tol, int max_sweeps,
                        Py_ssize_t most_stored) noexcept nogil:
        cdef SparseProblem* q = &self.q
        cdef Worker* worker = self.team.workers
        cdef double change, shortfall, goal = tol, best = INFINITY
        cdef int first, idle_sweeps = 0, size = members.shape[0], batch = min(1 + size // 24, <int>LARGEST_SPARSE_BATCH)
        q.change, q.drop, self.sweeps = FIRST_CHANGE, q.drop or FIRST_DROP * sqrt(tol), 0
        while self.sweeps < max_sweeps and idle_sweeps <= 3 * MOST_IDLE_SWEEPS:
            q.inner_tol, change = max(INNER_SHARE * q.change, 4 * DBL_EPSILON), 0
            self.sweeps += 1
            for first in range((size + batch - 1) // batch):
                self.batch.members, self.batch.count = &members[first * batch], min(batch, size - first * batch)
                change = larger(change, update_sparse_batch(&self.batch, worker))
                if not change < INFINITY:
                    return DIVERGED
                if q.stored > most_stored:
                    return DEFERRED
            idle_sweeps = 0 if change < 0.9 * best else idle_sweeps + 1
            q.change, q.now, best = change, AFTER_THE_SWEEP, min(best, change)
            report_convergence(worker, best, tol)
            # Entries that flicker around the cut-off keep the change from falling further.
            if self.sweeps > 1 and (change <= goal or (idle_sweeps % 3 == 2 and change < 10 * q.drop)):
                shortfall = certify_sparse(&self.proof, tol, &self.residual, worker)
                if shortfall <= 1:
                    return SOLVED
                goal, q.drop = max(change, 0.1 * goal) / 2, q.drop / min(max(1.5 * sqrt(shortfall), 2.0), 10.0)
        return STALLED

    def solve(self, Source source, double lam, const int[::1] members, const double[::1] scale, tuple start,
              double tol, int max_sweeps, Py_ssize_t most_stored):
        """Solve for the `members`, which include all earlier ones; `scale` is 1 / sqrt(diag(W)).

        Returns the status. After any but SOLVED, the solver must be thrown away.
        """
        cdef Compressed precision = view_compressed(start, self.w.count, self.w.count)
        cdef Status status
        cdef int a
        require(source.s.p == self.w.count == scale.shape[0] and source.s.strong.start != NULL, "another problem")
        require_below(&members[0], members.shape[0], source.s.p)
        self.source, self.q.s = source, &source.s
        self.scale, self.q.scale, self.q.lam = scale, &scale[0], lam
        self.q.smallest_scale = INFINITY
        for a in range(members.shape[0]):
            self.q.is_member[members[a]] = True
            self.q.smallest_scale = min(self.q.smallest_scale, self.q.scale[members[a]])
            load_regression(self.q.columns + members[a], &precision, members[a], NULL, NULL, self.q.scale,
                            self.team.workers)
        cdef unsigned[::1] turns = np.empty(members.shape[0], np.uintc)
        for a in range(members.shape[0]):
            turns[a] = turn_of(members[a])
        members = np.asarray(members)[np.argsort(turns)]
        with nogil:
            status = self.iterate(members, tol, max_sweeps, most_stored)
        self.team.check()
        return status

    def scaled_precision(self):
        """(data, indices, indptr), unsorted, in the units in which W has a unit diagonal."""
        return self.precisions.joined(0, self.q.s.p)
