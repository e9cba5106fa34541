# The graphical lasso on few variables, along a path of many lambdas.
#
# The lambdas are taken in groups of `loops.lanes`, and lanes_loops.h solves each group at once, a lambda in each lane
# of a vector. Every lane starts from its own solution in the group before. The path stops at the first lambda that is
# not certified, and the caller solves the rest by other means.
#
# Matrices are interleaved: entry (j, k) of a lane lies at (j * p + k) * loops.lanes + lane.

cdef enum:
    MOST_LANES = 8  # doubles in the widest vector

LaneFit = namedtuple("LaneFit", "precision residual sweeps")


cdef tuple compress_lane(const double* dense, int p):
    """The (data, indices, indptr) of the lane whose first entry is at `dense`."""
    cdef int j, k, count = 0
    for k in range(p * p):
        count += dense[k * loops.lanes] != 0
    data = np.empty(count)
    indices = np.empty(count, np.intc)
    indptr = np.empty(p + 1, np.int64)
    cdef Entries entries = Entries(<int*>address(indices), <double*>address(data), 0, count)
    cdef int64_t* starts = <int64_t*>address(indptr)
    for j in range(p):
        starts[j] = entries.count
        for k in range(p):
            if dense[(j * p + k) * loops.lanes] != 0:
                push(&entries, k, dense[(j * p + k) * loops.lanes])
    starts[p] = count
    return data, indices, indptr


cdef void set_lane_penalties(const Covariance* s, const double* diagonal_weights, const double* lam,
                             double* penalty) noexcept nogil:
    """Fill the interleaved matrix of penalties, given a lambda for each lane."""
    cdef Py_ssize_t i, lane
    cdef double weight = 1
    for i in range(s.p * s.p):
        if s.weights != NULL:
            weight = s.weights[i]
        for lane in range(loops.lanes):
            penalty[i * loops.lanes + lane] = weighted(lam[lane], weight)
    for i in range(s.p):
        for lane in range(loops.lanes):
            penalty[i * (s.p + 1) * loops.lanes + lane] = lam[lane] * diagonal_weights[i]


cdef int start_lanes(double* state, int p, const double[:, ::1] precision, const double[:, ::1] w) except -1:
    """Start every lane from one solution. The state begins with W, and then each variable's regression."""
    cdef double* beta = state + p * p * loops.lanes
    cdef double coefficient
    cdef int j, k, lane
    require(side_of(precision) == side_of(w) == p, "a start of another size")
    for j in range(p):
        for k in range(p):
            coefficient = 0
            if k != j:
                coefficient = -precision[j, k] / precision[j, j]
            for lane in range(loops.lanes):
                state[(j * p + k) * loops.lanes + lane] = w[j, k]
                beta[(j * p + k) * loops.lanes + lane] = coefficient
    return 0


def solve_in_lanes(Source source, const double[::1] diagonal_weights, const double[::1] lambdas,
                   double last_lam, double tol, int max_sweeps, Team team, tuple start=None):
    """A `LaneFit` for each of the decreasing lambdas, up to the first that is not certified.

    `start` is the dense precision matrix at `last_lam`, and its inverse. Without it, `last_lam` gives the empty graph.
    """
    cdef int p = source.s.p
    cdef int count = lambdas.shape[0]
    cdef int done = 0
    cdef int group, lane, i
    cdef Py_ssize_t size = p * p * loops.lanes
    cdef Py_ssize_t groups = pieces_of(count, loops.lanes)
    cdef double[MOST_LANES] lam, ratio
    cdef double following
    require(source.s.matrix != NULL and diagonal_weights.shape[0] == p, "lanes need S, and its diagonal's weights")
    cdef Memory memory = Memory()
    cdef double* penalty = memory.doubles(size)
    cdef double* state = memory.doubles(loops.lanes * (4 * p * p + 3 * p))  # as solve_lanes lays it out
    cdef double[:, ::1] precisions = np.empty((groups, size))
    cdef double[::1] residuals = np.empty(groups * loops.lanes)
    cdef int[::1] sweeps = np.empty(groups, np.intc)
    if start is not None:
        start_lanes(state, p, start[0], start[1])

    with nogil:  # once for the whole path, so that resamples on other threads do not queue for it
        for lane in range(loops.lanes):
            lam[lane] = last_lam
        for group in range(groups):
            if done < group * loops.lanes or cancelled(team.workers):
                break
            for lane in range(loops.lanes):
                following = lambdas[min(done + lane, count - 1)]  # spare lanes repeat the last lambda
                ratio[lane] = 1
                if following < lam[lane]:
                    ratio[lane] = following / lam[lane]
                lam[lane] = following
            set_lane_penalties(&source.s, &diagonal_weights[0], lam, penalty)
            sweeps[group] = loops.solve_lanes(p, source.s.matrix, penalty, ratio, tol, max_sweeps, state,
                                              &precisions[group, 0], &residuals[done])
            while done < min(count, (group + 1) * loops.lanes) and residuals[done] <= tol:
                done += 1
    team.check()

    fits = []
    for i in range(done):
        group = i // loops.lanes
        precision = compress_lane(&precisions[group, i % loops.lanes], p)
        fits.append(LaneFit(precision, residuals[i], sweeps[group]))
    return fits
