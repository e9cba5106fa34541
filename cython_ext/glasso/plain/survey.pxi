# The paths of a stack of plain problems, of which only what a criterion needs is kept.
#
# Each path goes through the lanes as far as they certify it, and then through the plain solver. Every fit has its
# certificate, as in any path. A problem that is declined is left unfinished, for the caller to solve the ordinary way.

Survey = namedtuple("Survey", "fits n_edges weights favourites scales")

# Where one problem's results go, by lambda.
cdef struct Findings:
    const double* scored
    double* fits
    int* n_edges
    double* weights  # p (p - 1) / 2 for each lambda; or only for the favourite, if there is a price; or NULL
    double price  # of an edge, in units of the fit; or NaN
    int* favourite  # the place of the best fit at that price
    double* scales  # 1 / sqrt(T_jj) at the last lambda whose weights were kept


cdef double* room_for_weights(Findings* found, Py_ssize_t place, Py_ssize_t p) noexcept nogil:
    """Where the weights of the latest fit go, if they are wanted."""
    cdef int best = found.favourite[0]
    if found.weights == NULL:
        return NULL
    if found.price != found.price:
        return found.weights + place * (p * (p - 1) // 2)
    if place and found.fits[place] - found.fits[best] <= found.price * (found.n_edges[place] - found.n_edges[best]):
        return NULL
    found.favourite[0] = <int>place
    return found.weights


cdef void write_partial_correlations(const double* t, Py_ssize_t stride, int p, double* scales,
                                     double* out) noexcept nogil:
    """Those above the diagonal, by rows, from a dense T whose entries lie `stride` apart. `out` may be NULL."""
    cdef int j, k
    if out == NULL:
        return
    for j in range(p):
        scales[j] = 1 / sqrt(t[j * (p + 1) * stride])
    for j in range(p):
        for k in range(j + 1, p):
            out[0] = t[(j * p + k) * stride] * (-scales[j] * scales[k])
            out += 1


cdef class Surveyor:
    """For problems of p variables, with these penalty `weights` or None. It serves one thread at a time."""

    cdef int p, max_sweeps, most_sweeps_in_lanes
    cdef double tol
    cdef bint in_single
    cdef Plain problem
    cdef PlainSolver solver
    cdef LaneSolver lanes
    cdef PlainFit[2] last_two
    cdef EntryLists storage
    cdef Memory memory
    cdef Team team
    cdef object weights

    def __cinit__(self, int p, const double[:, ::1] weights, bint penalize_diagonal, double tol, int max_sweeps,
                  int most_sweeps_in_lanes, int largest_in_double, double tightest_in_single, Team team):
        require(weights is None or side_of(weights) == p, "weights of another size")
        self.p = p
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.most_sweeps_in_lanes = min(max_sweeps, most_sweeps_in_lanes)
        self.in_single = tol >= tightest_in_single
        self.team = team
        self.weights = weights
        self.problem = Plain(p=p, s=NULL, weights=NULL, weights_are_finite=False, penalize_diagonal=penalize_diagonal,
                             zeros=NULL, n_zeros=0, origin=0)
        if weights is not None:
            self.problem.weights = &weights[0, 0]
        self.solver = PlainSolver(p, largest_in_double, tightest_in_single, team)
        self.memory = Memory()
        self.storage = EntryLists(2)
        cdef int i
        for i in range(2):
            self.last_two[i].entries = self.storage.lists + i
            self.last_two[i].starts = <int64_t*>self.memory.zeros(p + 2, sizeof(int64_t))

    cdef Py_ssize_t survey_in_lanes(self, const double* lambdas, Py_ssize_t count, Findings* found) noexcept nogil:
        """Returns how many lambdas are done."""
        cdef Py_ssize_t done = 0
        cdef int lane, solved = 1
        self.lanes.begin(&self.solver.s, self.solver.diagonal_weights, found.scored, self.solver.top_lam,
                         self.in_single)
        while solved and done < count and not cancelled(self.team.workers):
            solved = self.lanes.advance(lambdas + done, count - done, self.tol, self.most_sweeps_in_lanes)
            for lane in range(solved):
                found.fits[done] = self.lanes.group.fit[lane]
                found.n_edges[done] = self.lanes.group.n_edges[lane]
                write_partial_correlations(self.lanes.precision_of(lane), loops.lanes, self.p, found.scales,
                                           room_for_weights(found, done, self.p))
                done += 1
        return done

    cdef void record(self, const PlainFit* fit, Py_ssize_t place, Findings* found) noexcept nogil:
        cdef int j, p = self.p
        cdef int64_t at
        cdef double* t = self.solver.square
        memset(t, 0, p * p * sizeof(double))
        for j in range(p):
            for at in range(fit.starts[j], fit.starts[j + 1]):
                t[j * p + fit.entries.index[at]] = fit.entries.value[at]
        found.fits[place] = self.solver.log_determinant(fit, self.team.workers) - dot(t, found.scored, p * p)
        found.n_edges[place] = (fit.starts[p] - p) // 2
        write_partial_correlations(t, 1, p, found.scales, room_for_weights(found, place, p))

    cdef void survey_path(self, const double* lambdas, Py_ssize_t count, bint in_lanes, Findings* found) noexcept nogil:
        cdef Py_ssize_t place, first = 0
        cdef PlainFit* last = NULL
        cdef PlainFit* fit
        if not self.solver.load(&self.problem):
            return
        if in_lanes and lambdas[count - 1] > 0:
            first = self.survey_in_lanes(lambdas, count, found)
        for place in range(first, count):
            fit = &self.last_two[place % 2]
            if not self.solver.step(lambdas[place], self.tol, self.max_sweeps, last, fit, self.team.workers):
                return
            self.record(fit, place, found)
            last = fit

    def top_lambdas(self, const double[:, :, ::1] matrices):
        """For each problem the least lambda that leaves no penalised edge; NaN unless it is plain."""
        cdef Py_ssize_t i
        require(matrices.shape[1] == matrices.shape[2] == self.p, "matrices of another size")
        result = np.empty(matrices.shape[0])
        cdef double* tops = <double*>address(result)
        with nogil:
            for i in range(matrices.shape[0]):
                self.problem.s = &matrices[i, 0, 0]
                tops[i] = self.solver.top_lam if self.solver.load(&self.problem) else NAN
        return result

    def survey(self, const double[:, :, ::1] matrices, const double[:, :, ::1] scored, const double[:, ::1] lambdas,
               bint in_lanes, bint with_weights, const double[::1] prices=None):
        """By problem and decreasing lambda: log det T - tr(scored T), which is NaN if there is no fit; the number of
        edges; and if asked for, the partial correlations above the diagonal.

        Given the price of an edge in each problem, it keeps those only at the lambda with the best fit for its price,
        and `scales` has 1 / sqrt(T_jj) there.
        """
        cdef Py_ssize_t i, count = lambdas.shape[0], length = lambdas.shape[1], n_pairs = self.p * (self.p - 1) // 2
        require(matrices.shape[0] == scored.shape[0] == count and length > 0, "stacks of other heights")
        require(matrices.shape[1] == matrices.shape[2] == scored.shape[1] == scored.shape[2] == self.p, "other sizes")
        require(prices is None or prices.shape[0] == count, "prices of another number")
        cdef bint is_priced = prices is not None
        cdef Py_ssize_t n_kept = 1 if is_priced else length
        if in_lanes and self.lanes is None:
            self.lanes = LaneSolver(self.p)
        result = Survey(np.full((count, length), np.nan), np.zeros((count, length), np.intc),
                        np.zeros((count, n_kept, n_pairs)) if with_weights else None, np.zeros(count, np.intc),
                        np.ones((count, self.p)))
        cdef Findings found = Findings(scored=NULL, fits=<double*>address(result.fits),
                                       n_edges=<int*>address(result.n_edges), weights=<double*>address(result.weights),
                                       price=NAN, favourite=<int*>address(result.favourites),
                                       scales=<double*>address(result.scales))
        with nogil:
            for i in range(count):
                if cancelled(self.team.workers):
                    break
                self.problem.s = &matrices[i, 0, 0]
                found.scored = &scored[i, 0, 0]
                if is_priced:
                    found.price = prices[i]
                self.survey_path(&lambdas[i, 0], length, in_lanes, &found)
                found.fits += length
                found.n_edges += length
                found.favourite += 1
                found.scales += self.p
                if with_weights:
                    found.weights += n_kept * n_pairs
        self.team.check()
        return result
