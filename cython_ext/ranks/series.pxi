# Solves many rising power series, each for a few targets. The series have no constant term.
#
# 1. Evaluate the series on a grid in [-1, 1]. A series that is cut off may dip where the whole one rises, so its
#    running maximum is taken, which keeps each bracket unique.
# 2. Bracket each target on the grid, and interpolate.
# 3. Refine the root by Newton steps, within the bracket.
#
# Each series has one lane of the vector loops in series_loops.h.

cdef enum:
    SERIES_POINTS = 65  # more give Newton's method a better start; tabulate_series needs 1 more than a multiple of 8
    SERIES_NEWTON_STEPS = 2
    SERIES_PER_TASK = 64 * SERIES_AT_ONCE

cdef struct SeriesJob:
    const double* factors
    int degree
    const int* first
    const int* second
    Py_ssize_t count, n_targets
    const double* targets
    double* roots
    const double* grid
    double** coefficients  # for each thread, by power and lane


cdef inline void load_series(double* lane, const SeriesJob* job, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t d, degree = job.degree
    cdef const double* first = job.factors + job.first[i] * degree
    cdef const double* second
    if job.second == NULL:
        for d in range(degree):
            lane[d * SERIES_AT_ONCE] = first[d]
        return
    second = job.factors + job.second[i] * degree
    for d in range(degree):
        lane[d * SERIES_AT_ONCE] = first[d] * second[d]


cdef inline bint repeats_last_batch(const SeriesJob* job, Py_ssize_t start, Py_ssize_t used) noexcept nogil:
    """Whether each lane has the series that it had before."""
    cdef Py_ssize_t i
    for i in range(start, start + used):
        if job.first[i] != job.first[i - SERIES_AT_ONCE]:
            return False
        if job.second != NULL and job.second[i] != job.second[i - SERIES_AT_ONCE]:
            return False
    return True


cdef void series_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SeriesJob* job = <SeriesJob*>context
    cdef double* coefficients = job.coefficients[worker.rank]
    cdef double[SERIES_POINTS * SERIES_AT_ONCE] table
    cdef double[SERIES_AT_ONCE] targets, roots
    cdef Py_ssize_t lane, row, used, start = index * SERIES_PER_TASK
    cdef Py_ssize_t end = min(start + SERIES_PER_TASK, job.count)
    memset(targets, 0, sizeof(targets))
    while start < end:
        used = min(SERIES_AT_ONCE, end - start)
        if start == index * SERIES_PER_TASK or not repeats_last_batch(job, start, used):
            for lane in range(used):
                load_series(coefficients + lane, job, start + lane)
            loops.tabulate_series(table, coefficients, job.degree, job.grid, SERIES_POINTS)
        for row in range(job.n_targets):
            memcpy(targets, job.targets + row * job.count + start, used * sizeof(double))
            loops.find_series_roots(roots, targets, coefficients, job.degree, table, job.grid, SERIES_POINTS,
                                    SERIES_NEWTON_STEPS)
            memcpy(job.roots + row * job.count + start, roots, used * sizeof(double))
        start += used


def solve_series(const double[:, ::1] factors, const int[::1] first, const int[::1] second,
                 const double[:, ::1] targets, Team team):
    """The x in [-1, 1] at which series i equals each of targets[:, i].

    Its coefficients, for the powers from 1, are factors[first[i]], times factors[second[i]] unless `second` is None.
    It is quickest if equal series stand together.
    """
    cdef Py_ssize_t count = first.shape[0], degree = factors.shape[1]
    cdef int rank
    require(degree > 0 and degree % 2 == 0, "series of an odd degree")
    require(targets.shape[1] == count > 0 and targets.shape[0] > 0, "targets of another size")
    require_below(&first[0], count, factors.shape[0])
    if second is not None:
        require(second.shape[0] == count, "factors of another number")
        require_below(&second[0], count, factors.shape[0])
    # The points are closest near -1 and 1, where the series are steepest.
    cdef double[::1] grid = np.sin(np.linspace(-np.pi / 2, np.pi / 2, SERIES_POINTS))
    cdef double[:, ::1] roots = np.empty((targets.shape[0], count))
    cdef Memory memory = Memory()
    cdef SeriesJob job = SeriesJob(
        factors=&factors[0, 0], degree=degree, first=&first[0], second=NULL,
        count=count, n_targets=targets.shape[0], targets=&targets[0, 0], roots=&roots[0, 0], grid=&grid[0],
        coefficients=<double**>memory.zeros(team.board.threads, sizeof(double*)))
    if second is not None:
        job.second = &second[0]
    for rank in range(team.board.threads):
        job.coefficients[rank] = memory.doubles(degree * SERIES_AT_ONCE)
    team.run(series_task, &job, pieces_of(count, SERIES_PER_TASK))
    return np.asarray(roots)
