# The variances of sparse combinations of the variables, such as the residuals of their regressions.

cdef enum:
    COMBINATIONS_PER_TASK = 256

cdef struct CombinationsJob:
    const Covariance* s
    Compressed weights
    double* scratch  # n for each thread
    double* variances
    double* covariances


cdef void measure_combination(const CombinationsJob* job, Py_ssize_t j, double* values) noexcept nogil:
    cdef const Covariance* s = job.s
    cdef const int* index = job.weights.index + job.weights.start[j]
    cdef const double* weight = job.weights.value + job.weights.start[j]
    cdef int a, b, count = job.weights.start[j + 1] - job.weights.start[j]
    cdef const double* row
    cdef double with_earlier
    if s.matrix == NULL:
        combine(values, s.data, s.n, index, weight, count, s.n)
        job.variances[j] = dot(values, values, s.n)
        job.covariances[j] = dot(values, s.data + j * s.n, s.n)
        return
    for a in range(count):
        row = s.matrix + index[a] * s.p
        with_earlier = 0
        for b in range(a):
            with_earlier += weight[b] * row[index[b]]
        job.variances[j] += weight[a] * (2 * with_earlier + weight[a] * row[index[a]])
        job.covariances[j] += weight[a] * row[j]


cdef void measure_combinations(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef CombinationsJob* job = <CombinationsJob*>context
    cdef Py_ssize_t j
    for j in range(index * COMBINATIONS_PER_TASK, min((index + 1) * COMBINATIONS_PER_TASK, job.s.p)):
        measure_combination(job, j, job.scratch + worker.rank * job.s.n)


def combination_moments(Source source, tuple weights, Team team):
    """For each column j of a sparse p x p matrix, the variance of that combination, and its covariance with j."""
    cdef Memory memory = Memory()
    variances = np.zeros(source.s.p)
    covariances = np.zeros(source.s.p)
    cdef CombinationsJob job = CombinationsJob(
        s=&source.s, weights=view_compressed(weights, source.s.p, source.s.p),
        scratch=memory.doubles(source.s.n * team.threads), variances=<double*>address(variances),
        covariances=<double*>address(covariances))
    team.run(measure_combinations, &job, pieces_of(source.s.p, COMBINATIONS_PER_TASK))
    return variances, covariances
