# Sweeps the components in sparse storage until their certificate passes.
#
# 1. Sweep the members in batches, in the order of their turns. Give up if W outgrows its budget.
# 2. If the change is below a goal, or has stopped falling, try the certificate.
# 3. If that fails, either the sweeps or the cut-off on W was too rough. So lower both, and go to 1.
#
# W and the cut-off carry over to the next lambda. W is not shrunk into the new box: the columns bring it in.

cdef double FIRST_DROP = 0.02  # times sqrt(tol), since dropped entries of W matter in second order
# After a failed certificate, the cut-off falls by the square root of the shortfall, for the same reason.
cdef double DROP_MARGIN = 1.5  # on that factor, so that the next certificate is likely to pass
cdef double LEAST_DROP_FACTOR = 2  # a smaller step is not worth another certificate
cdef double MOST_DROP_FACTOR = 10  # a larger one may fill W for nothing
cdef double LEAST_SHARE_OF_GOAL = 0.1  # a change far below the goal counts as this share of it, in setting the next
cdef double FLICKER = 10  # times the cut-off: a change below this may come from entries that cross it back and forth

cdef enum:
    IDLE_SWEEPS_PER_PROOF = 3  # while the change flickers, the certificate is tried once in so many sweeps
    MOST_IDLE_SPARSE_SWEEPS = 30  # more than in dense storage, since each lowering of the cut-off raises the change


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
        cdef int rank, threads = team.board.threads
        cdef SparseScratch* sweeping
        cdef SparseProof* proving
        self.team = team
        self.memory = memory
        self.w = EntryLists(p)
        self.columns = EntryLists(p)
        self.precisions = EntryLists(p)
        self.new_columns = EntryLists(LARGEST_SPARSE_BATCH)

        self.q.w = self.w.lists
        self.q.columns = self.columns.lists
        self.q.own = memory.ints(p)
        self.q.is_member = <char*>memory.zeros(p, 1)

        self.batch.q = &self.q
        self.batch.scratch = <SparseScratch**>memory.zeros(threads, sizeof(void*))
        self.batch.owners = threads
        self.batch.new_columns = self.new_columns.lists
        self.batch.moves = memory.doubles(LARGEST_SPARSE_BATCH)

        self.proof.q = &self.q
        self.proof.precision = self.precisions.lists
        self.proof.norms = <Norms*>memory.zeros(p, sizeof(Norms))
        self.proof.scratch = <SparseProof**>memory.zeros(threads, sizeof(void*))

        for rank in range(threads):
            sweeping = <SparseScratch*>memory.zeros(1, sizeof(SparseScratch))
            sweeping.column = new_active_lasso(memory, p, team.workers + rank)
            sweeping.fit = new_sum(memory, p)
            sweeping.position = memory.ints(p)
            sweeping.owned = memory.ints(p + 1)
            self.batch.scratch[rank] = sweeping

            proving = <SparseProof*>memory.zeros(1, sizeof(SparseProof))
            proving.w_row = new_sum(memory, p)
            proving.defect = new_sum(memory, p)
            proving.scaled_row = memory.doubles(p)
            proving.assembly = new_assembly(memory, p)
            self.proof.scratch[rank] = proving

    @property
    def stored(self):
        """The number of entries in W."""
        return self.q.stored

    @property
    def w_norm(self):
        """The largest absolute row sum of the scaled W."""
        return largest_norms(self.proof.norms, self.proof.precision, self.q.s.p).w

    cdef Status iterate(self, const int[::1] members, double tol, int max_sweeps,
                        Py_ssize_t most_stored) noexcept nogil:
        """Steps 1 to 3, for members in the order of their turns."""
        cdef SparseProblem* q = &self.q
        cdef Worker* worker = self.team.workers
        cdef int size = members.shape[0]
        cdef int batch = min(1 + size // SPARSE_BATCH_DIVISOR, <int>LARGEST_SPARSE_BATCH)
        cdef int number, idle_sweeps = 0
        cdef double goal = tol
        cdef double best = INFINITY
        cdef double change, shortfall
        cdef bint flickers
        q.change = FIRST_CHANGE
        if q.drop == 0:  # this is the first lambda
            q.drop = FIRST_DROP * sqrt(tol)
        self.sweeps = 0
        while self.sweeps < max_sweeps and idle_sweeps <= MOST_IDLE_SPARSE_SWEEPS:
            q.inner_tol = max(INNER_SHARE * q.change, ENTRY_ROUNDINGS * DBL_EPSILON)
            change = 0
            self.sweeps += 1
            for number in range(pieces_of(size, batch)):
                self.batch.members = &members[number * batch]
                self.batch.count = min(batch, size - number * batch)
                change = larger(change, update_sparse_batch(&self.batch, worker))
                if not change < INFINITY:
                    return DIVERGED
                if q.stored > most_stored:
                    return DEFERRED
            q.change = change
            q.now = AFTER_THE_SWEEP

            if change < SWEEP_PROGRESS * best:
                idle_sweeps = 0
            else:
                idle_sweeps += 1
            best = min(best, change)
            report_convergence(worker, best, tol)

            flickers = (idle_sweeps + 1) % IDLE_SWEEPS_PER_PROOF == 0 and change < FLICKER * q.drop
            # After only one sweep, the rows may still hold entries of the last lambda.
            if self.sweeps > 1 and (change <= goal or flickers):
                shortfall = certify_sparse(&self.proof, tol, &self.residual, worker)
                if shortfall <= 1:
                    return SOLVED
                goal = max(change, LEAST_SHARE_OF_GOAL * goal) / 2
                q.drop /= min(max(DROP_MARGIN * sqrt(shortfall), LEAST_DROP_FACTOR), MOST_DROP_FACTOR)
        return STALLED

    def solve(self, Source source, double lam, const int[::1] members, const double[::1] scale, tuple start,
              double tol, int max_sweeps, Py_ssize_t most_stored):
        """Solve for the `members`, which include all earlier ones; `scale` is 1 / sqrt(diag(W)).

        `start` is a nearby precision matrix, or None. The status is DEFERRED once W has over `most_stored` entries.
        After any but SOLVED, the solver must be thrown away.
        """
        cdef Compressed precision = view_compressed(start, self.w.count, self.w.count)
        cdef Status status
        cdef int a
        require(source.s.p == self.w.count == scale.shape[0] and source.s.strong.start != NULL, "another problem")
        require_below(&members[0], members.shape[0], source.s.p)
        self.source = source  # these two keep alive what `q` points to
        self.scale = scale
        self.q.s = &source.s
        self.q.scale = &scale[0]
        self.q.lam = lam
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
