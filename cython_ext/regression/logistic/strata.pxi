# What the logistic regressions share. Their rows are weighted, and lie in strata: runs of rows, such as a subject's,
# that have an intercept of their own. Plain data are one stratum.

cdef enum:
    MOST_INTERCEPT_STEPS = 1000  # a step is at most 1, and the chances underflow sooner

cdef double LEAST_SAMPLE_WEIGHT = 1e-12  # in a Hessian, so that it stays definite under perfect separation
cdef double SETTLED_ERROR = 1e-14  # a stratum's mean error at its best intercept
cdef double LAST_INTERCEPT_STEP = 1e-7  # it leaves an error of less than its square

cdef struct Strata:
    const int* start  # each one's first row, and then the number of rows
    int count


cdef Strata view_strata(const int[::1] starts, Py_ssize_t n) except *:
    """The caller keeps `starts` alive."""
    cdef int count = starts.shape[0] - 1
    require(count > 0 and starts[0] == 0 and starts[count] == n and (np.diff(starts) > 0).all(),
            "strata that do not divide the rows")
    return Strata(start=&starts[0], count=count)


cdef inline double chance_of_miss(double margin, double small) noexcept nogil:
    """The fitted chance of the answer that was not given. The margin is eta times the answer's sign."""
    return (small if margin > 0 else 1) / (1 + small)  # `small` is exp(-|margin|), so nothing overflows


cdef void settle_intercepts(double* eta, const signed char* signs, const double* weights,
                            Strata strata) noexcept nogil:
    """Shift each stratum's eta to its best intercept, by Newton steps of at most 1, which always lower the loss.

    A stratum whose answers are all alike has no best one. It moves until its errors vanish, and so counts for nothing.
    """
    cdef double total, gradient, curvature, margin, miss, step
    cdef int s, i
    for s in range(strata.count):
        for _ in range(MOST_INTERCEPT_STEPS):
            total = gradient = curvature = 0
            for i in range(strata.start[s], strata.start[s + 1]):
                margin = signs[i] * eta[i]
                miss = chance_of_miss(margin, exp(-fabs(margin)))
                total += weights[i]
                gradient += weights[i] * signs[i] * miss
                curvature += weights[i] * miss * (1 - miss)
            if fabs(gradient) <= SETTLED_ERROR * total:
                break
            step = gradient / max(curvature, fabs(gradient))
            for i in range(strata.start[s], strata.start[s + 1]):
                eta[i] += step
            if fabs(step) < LAST_INTERCEPT_STEP:
                break


cdef struct InterceptJob:
    double* eta
    const signed char* signs
    const double* weights
    Strata strata
    Py_ssize_t n


cdef void intercepts_of_response(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef InterceptJob* job = <InterceptJob*>context
    if not cancelled(worker):
        settle_intercepts(job.eta + index * job.n, job.signs + index * job.n, job.weights, job.strata)


def add_best_intercepts(double[:, ::1] eta, const signed char[:, ::1] signs, const double[::1] weights,
                        const int[::1] starts, Team team):
    """Add to each response's row of `eta` the intercepts that fit its `signs` best, one for each stratum."""
    cdef Py_ssize_t n = eta.shape[1]
    require(signs.shape[0] == eta.shape[0] and signs.shape[1] == weights.shape[0] == n, "binary data of other sizes")
    cdef InterceptJob job = InterceptJob(eta=&eta[0, 0], signs=&signs[0, 0], weights=&weights[0],
                                         strata=view_strata(starts, n), n=n)
    team.run(intercepts_of_response, &job, eta.shape[0])
