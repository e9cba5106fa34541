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


cdef void weigh_signs(double* signed_weights, const signed char* signs, const double* weights,
                      Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        signed_weights[i] = signs[i] * weights[i]


cdef double settle_intercepts(double* eta, double* error, double loss, const double* signed_weights, Strata strata,
                              double* variances) noexcept nogil:
    """Shift each stratum's eta to its best intercept, by Newton steps of at most 1, which always lower the loss.

    `error` and `loss` are as `loops.logistic_loss` gave them for this eta. The errors are kept so, and the new loss is
    returned. `variances` is scratch.

    A stratum whose answers are all alike has no best one. It moves until its errors vanish, and so counts for nothing.
    """
    cdef double total, gradient, curvature, step, longest_step
    cdef int s, i, n = strata.start[strata.count]
    for _ in range(MOST_INTERCEPT_STEPS):
        loops.logistic_variances(variances, error, signed_weights, 0, n)
        longest_step = 0
        for s in range(strata.count):
            total = gradient = curvature = 0
            for i in range(strata.start[s], strata.start[s + 1]):
                total += fabs(signed_weights[i])
                gradient += error[i]
                curvature += variances[i]
            if fabs(gradient) > SETTLED_ERROR * total:
                step = gradient / max(curvature, fabs(gradient))
                longest_step = max(longest_step, fabs(step))
                for i in range(strata.start[s], strata.start[s + 1]):
                    eta[i] += step
        if longest_step > 0:
            loss = loops.logistic_loss(error, eta, signed_weights, n)
        if longest_step < LAST_INTERCEPT_STEP:
            break
    return loss


cdef struct InterceptJob:
    double* eta
    const signed char* signs
    const double* weights
    Strata strata
    Py_ssize_t n
    double* scratch  # 3 x n for each thread


cdef void intercepts_of_response(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef InterceptJob* job = <InterceptJob*>context
    cdef double* eta = job.eta + index * job.n
    cdef double* signed_weights = job.scratch + 3 * job.n * worker.rank
    cdef double* error = signed_weights + job.n
    cdef double* variances = error + job.n
    weigh_signs(signed_weights, job.signs + index * job.n, job.weights, job.n)
    cdef double loss = loops.logistic_loss(error, eta, signed_weights, job.n)
    settle_intercepts(eta, error, loss, signed_weights, job.strata, variances)


def add_best_intercepts(double[:, ::1] eta, const signed char[:, ::1] signs, const double[::1] weights,
                        const int[::1] starts, Team team):
    """Add to each response's row of `eta` the intercepts that fit its `signs` best, one for each stratum."""
    cdef Py_ssize_t n = eta.shape[1]
    require(signs.shape[0] == eta.shape[0] and signs.shape[1] == weights.shape[0] == n, "binary data of other sizes")
    cdef Memory memory = Memory()
    cdef InterceptJob job = InterceptJob(eta=&eta[0, 0], signs=&signs[0, 0], weights=&weights[0],
                                         strata=view_strata(starts, n), n=n,
                                         scratch=memory.doubles(3 * n * team.board.threads))
    team.run(intercepts_of_response, &job, eta.shape[0])
