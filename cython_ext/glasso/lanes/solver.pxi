# Drives lanes_loops.h along a path of many lambdas on few variables.

LaneFit = namedtuple("LaneFit", "precision residual sweeps")


cdef tuple compress_lane(const double* dense, int p):
    cdef int j, k, count = 0
    for k in range(p * p):
        count += dense[k * loops.lanes] != 0
    data, indices, indptr = np.empty(count), np.empty(count, np.intc), np.empty(p + 1, np.int64)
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
    cdef Py_ssize_t i, lane
    for i in range(s.p * s.p):
        for lane in range(loops.lanes):
            penalty[i * loops.lanes + lane] = weighted(lam[lane], 1 if s.weights == NULL else s.weights[i])
    for i in range(s.p):
        for lane in range(loops.lanes):
            penalty[i * (s.p + 1) * loops.lanes + lane] = lam[lane] * diagonal_weights[i]


def solve_in_lanes(Source source, const double[::1] diagonal_weights, const double[::1] lambdas,
                   double top_lam, double tol, int max_sweeps, Team team):
    """A `LaneFit` for each of the decreasing lambdas, up to the first that is not certified."""
    cdef int p = source.s.p, count = lambdas.shape[0], done = 0, lane, i
    cdef Py_ssize_t size = p * p * loops.lanes, groups = (count + loops.lanes - 1) // loops.lanes
    cdef double[8] lam, ratio
    cdef double following
    require(source.s.matrix != NULL and diagonal_weights.shape[0] == p, "lanes need S, and its diagonal's weights")
    cdef Memory memory = Memory()
    cdef double* penalty = memory.doubles(size)
    cdef double* state = memory.doubles(loops.lanes * (4 * p * p + 3 * p))
    cdef double[:, ::1] precisions = np.empty((groups, size))
    cdef double[::1] residuals = np.empty(groups * loops.lanes)
    cdef int[::1] sweeps = np.empty(groups, np.intc)
    with nogil:  # once for the whole path, so that resamples on other threads do not queue for it
        for lane in range(loops.lanes):
            lam[lane] = top_lam
        for i in range(groups):
            if done < i * loops.lanes or cancelled(team.workers):
                break
            for lane in range(loops.lanes):
                following = lambdas[min(done + lane, count - 1)]
                ratio[lane], lam[lane] = following / lam[lane] if following < lam[lane] else 1, following
            set_lane_penalties(&source.s, &diagonal_weights[0], lam, penalty)
            sweeps[i] = loops.solve_lanes(p, source.s.matrix, penalty, ratio, tol, max_sweeps, state,
                                          &precisions[i, 0], &residuals[done])
            while done < min(count, (i + 1) * loops.lanes) and residuals[done] <= tol:
                done += 1
    team.check()
    return [LaneFit(compress_lane(&precisions[i // loops.lanes, i % loops.lanes], p), residuals[i],
                    sweeps[i // loops.lanes]) for i in range(done)]
