# The graphical lasso on few variables, along a path of many lambdas. They are taken in groups, one in each lane of a
# vector, and for each group:
#
# 1. Start every lane from the anchor, which is the last solution.
# 2. Sweep until W changes little, and then try the certificate. If any lane fails, sweep on.
#
# A path begins in single precision, on the line through the last two solutions. That line can leave the definite
# matrices, and rounding can stall the sweeps. So from its first failure a path goes on in double precision, and on the
# line from the anchor to S, which cannot. It stops at its second, and the caller solves the rest by other means.

cdef double FIRST_LANE_CHANGE = 0.01  # a guess at how far a new lambda moves W, which sets the first inner tolerance
cdef double LANE_INNER_SHARE = 0.04  # of the last change: a column solved more exactly is only solved again
cdef double LANE_INNER_ROUNDINGS = 2  # no column is solved more exactly than this
cdef double STUCK_LANE_ROUNDINGS = 4  # a sweep that moves less has only rounding left to move
cdef double FIRST_LANE_GAIN = 2  # a guess at the change, over tol, below which the certificate passes
cdef double FARTHEST_EXTRAPOLATION = 4  # as a multiple of the distance between the two solutions
cdef double RANGE_IN_SINGLE = 1e8  # of a variance and its reciprocal; products of three must fit a float


cdef class LaneSolver:
    """Solves one problem of p variables after another. `begin` each, and `advance` down its lambdas."""

    cdef LaneGroup group
    cdef Anchor anchor
    cdef Memory memory
    cdef bint in_single
    cdef double reach  # the least lambda to which the anchor's line may be followed
    cdef double gain
    cdef int sweeps  # of the last group

    def __cinit__(self, int p):
        require(0 < p <= 1024, "lanes for so many variables")
        self.memory = Memory()
        self.group.p = p
        self.group.state = self.memory.doubles(LANE_VECTORS(p) * loops.lanes)
        self.group.scratch = self.memory.doubles(CERTIFYING_VECTORS(p) * loops.lanes)
        self.group.precision = self.memory.doubles(2 * p * p * loops.lanes)
        self.group.active = self.memory.ints(p + LANE_BLOCK)
        self.anchor.w = self.memory.doubles(p * p)
        self.anchor.beta = self.memory.doubles(p * p)
        self.anchor.w_slope = self.memory.doubles(p * p)
        self.anchor.beta_slope = self.memory.doubles(p * p)

    cdef void begin(self, const Covariance* s, const double* diagonal_weights, const double* scored, double top_lam,
                    bint in_single) noexcept nogil:
        """From the empty graph, which `top_lam` gives. Each fit is `scored` on those covariances."""
        cdef int j, p = self.group.p
        cdef double variance
        self.group.s = s.matrix
        self.group.weights = s.weights
        self.group.diagonal_weights = diagonal_weights
        self.group.scored = scored
        self.in_single = in_single
        for j in range(p):
            variance = s.matrix[j * p + j]
            if variance < 1 / RANGE_IN_SINGLE or not variance + top_lam * diagonal_weights[j] < RANGE_IN_SINGLE:
                self.in_single = False
        memset(self.anchor.w, 0, p * p * sizeof(double))
        memset(self.anchor.beta, 0, p * p * sizeof(double))
        self.anchor.lam = top_lam
        self.reach = INFINITY
        self.gain = FIRST_LANE_GAIN

    cdef int resume(self, const double[:, ::1] precision, const double[:, ::1] w) except -1:
        """Take this as the solution at the lambda that `begin` was given."""
        cdef int j, k, p = self.group.p
        require(side_of(precision) == side_of(w) == p, "a start of another size")
        for j in range(p):
            for k in range(p):
                self.anchor.w[j * p + k] = w[j, k]
                self.anchor.beta[j * p + k] = 0 if k == j else -precision[j, k] / precision[j, j]
        return 0

    cdef void aim_at_s(self) noexcept nogil:
        """Make the anchor's line that on which W - S shrinks with lambda."""
        cdef Py_ssize_t at
        cdef double rate = 1 / self.anchor.lam if self.group.lam[0] <= self.anchor.lam and self.anchor.lam > 0 else 0
        for at in range(self.group.p * self.group.p):
            self.anchor.w_slope[at] = (self.anchor.w[at] - self.group.s[at]) * rate
            self.anchor.beta_slope[at] = 0

    cdef int count_certified(self, int count, double tol) noexcept nogil:
        cdef int lane = 0
        while lane < count and self.group.residual[lane] <= tol:
            lane += 1
        return lane

    cdef int sweep_group(self, int count, double tol, int max_sweeps) noexcept nogil:
        """Step 2, for the first `count` lanes. Returns how many of those are certified, up to the first that is not."""
        cdef double rounding = FLT_EPSILON if self.in_single else DBL_EPSILON
        cdef double inner_tol, change = FIRST_LANE_CHANGE, goal = self.gain * tol
        cdef int first = 0  # the lanes before it have their certificates
        for self.sweeps in range(1, max_sweeps + 1):
            inner_tol = max(LANE_INNER_SHARE * change, LANE_INNER_ROUNDINGS * rounding)
            if self.in_single:
                change = loops.sweep_lanes_float(&self.group, inner_tol)
            else:
                change = loops.sweep_lanes_double(&self.group, inner_tol)
            if change > goal and self.sweeps < max_sweeps:
                continue
            while first < count and loops.certify_lanes(&self.group, self.in_single, first, tol):
                first += loops.lanes
            if first >= count or change < STUCK_LANE_ROUNDINGS * rounding:
                break
            goal = change / 2
            self.gain = max(min(self.gain, goal / tol), FIRST_LANE_GAIN / 4)
        return self.count_certified(min(count, first + loops.lanes), tol)

    cdef int advance(self, const double* lambdas, Py_ssize_t n_left, double tol, int max_sweeps) noexcept nogil:
        """Solve the first few of the decreasing lambdas, and return their number; 0 if the path must stop."""
        cdef int lane, earlier, solved = 0
        cdef int width = loops.lanes * (1 + self.in_single), count = <int>min(n_left, width)
        for lane in range(width):
            self.group.lam[lane] = lambdas[min(lane, count - 1)]  # spare lanes repeat the last lambda
        if not self.in_single or lambdas[count - 1] < self.reach:
            self.aim_at_s()
        if self.in_single:
            loops.start_lanes_float(&self.group, &self.anchor)
        else:
            loops.start_lanes_double(&self.group, &self.anchor)
        solved = self.sweep_group(count, tol, max_sweeps)
        if solved:
            earlier = solved // 2
            if self.in_single:
                loops.anchor_lanes_float(&self.group, earlier, solved - 1, &self.anchor)
            else:
                loops.anchor_lanes_double(&self.group, earlier, solved - 1, &self.anchor)
            self.reach = self.anchor.lam - FARTHEST_EXTRAPOLATION * (lambdas[earlier] - self.anchor.lam)
        if solved < count and self.in_single:
            self.in_single = False
            return solved or self.advance(lambdas, n_left, tol, max_sweeps)
        return solved

    cdef const double* precision_of(self, int lane) noexcept nogil:
        """The first entry of a lane's T. The others follow `loops.lanes` apart."""
        cdef int within = lane % loops.lanes
        return self.group.precision + (lane - within) * self.group.p * self.group.p + within

    cdef bint compress(self, int lane, Entries* entries, int64_t* starts) noexcept nogil:
        """Write a lane's T by columns. False if memory has run out."""
        cdef const double* dense = self.precision_of(lane)
        cdef int j, k, p = self.group.p
        cdef Py_ssize_t count = 0
        if not make_room(entries, p + 2 * self.group.n_edges[lane] + 1):
            return False
        for j in range(p):
            starts[j] = count
            for k in range(p):
                entries.index[count] = k
                entries.value[count] = dense[(j * p + k) * loops.lanes]
                count += entries.value[count] != 0
        starts[p] = entries.count = count
        return True


def solve_in_lanes(Source source, const double[::1] diagonal_weights, const double[::1] lambdas, double last_lam,
                   double tol, int max_sweeps, bint in_single, Team team, tuple start=None):
    """(precision, residual, sweeps) at each of the decreasing lambdas, up to the first that is not certified.

    `start` is the dense precision matrix at `last_lam`, and its inverse. Without it, `last_lam` gives the empty graph.
    """
    cdef int lane, solved = 1, p = source.s.p
    cdef Py_ssize_t i, done = 0, count = lambdas.shape[0]
    require(source.s.matrix != NULL and diagonal_weights.shape[0] == p, "lanes need S, and its diagonal's weights")
    cdef LaneSolver solver = LaneSolver(p)
    cdef Memory memory = Memory()
    cdef EntryLists precisions = EntryLists(count)
    cdef int64_t* starts = <int64_t*>memory.zeros(count * (p + 1), sizeof(int64_t))
    cdef double* residuals = memory.doubles(count)
    cdef int* sweeps = memory.ints(count)
    solver.begin(&source.s, &diagonal_weights[0], source.s.matrix, last_lam, in_single)
    if start is not None:
        solver.resume(start[0], start[1])

    with nogil:  # once for the whole path, so that resamples on other threads do not queue for it
        while solved and done < count and not cancelled(team.workers):
            solved = solver.advance(&lambdas[done], count - done, tol, max_sweeps)
            for lane in range(solved):
                if not solver.compress(lane, precisions.lists + done, starts + done * (p + 1)):
                    out_of_memory(team.workers)
                residuals[done] = solver.group.residual[lane]
                sweeps[done] = solver.sweeps
                done += 1
    team.check()
    return [(copy_of_columns(precisions.lists + i, starts + i * (p + 1), p), residuals[i], sweeps[i])
            for i in range(done)]
