# The losses of the regressions in a mixed graph: minus the log-likelihood, summed over weighted rows.
#
# A response has one "output" or, if it is multinomial, one for each of its classes. Every array here has a run of n
# values for each output. `eta` is the linear predictor, and `error` the weight times the response less its fitted mean.

cpdef enum Family:
    GAUSSIAN
    POISSON
    BINOMIAL
    MULTINOMIAL

cdef double LARGEST_LOG_MEAN = 600  # of a count; a step beyond it is refused before it overflows
cdef double LOG_OF_NEVER = -30  # the linear predictor of what never occurs in a stratum


cdef double gaussian_loss(double* error, const double* eta, const double* y, const double* weights,
                          Py_ssize_t n, double* scratch) noexcept nogil:
    cdef Py_ssize_t i
    loops.add_multiple(scratch, y, eta, 0, -1, n)
    for i in range(n):
        error[i] = weights[i] * scratch[i]
    return dot(error, scratch, n) / 2


cdef double poisson_loss(double* error, const double* eta, const double* y, const double* weights,
                         Py_ssize_t n, double* scratch) noexcept nogil:
    """`error` needs room for `loops.decay`."""
    cdef double top = eta[0]
    cdef Py_ssize_t i
    for i in range(n):
        top = max(top, eta[i])
    if not top < LARGEST_LOG_MEAN:
        return INFINITY
    for i in range(n):
        error[i] = top - eta[i]
    loops.decay(error, n)
    cdef double largest_mean = exp(top)
    for i in range(n):
        scratch[i] = largest_mean * error[i] - y[i] * eta[i]
        error[i] = weights[i] * (y[i] - largest_mean * error[i])
    return dot(weights, scratch, n)


cdef double multinomial_loss(double* error, const double* eta, const double* y, const double* weights, int classes,
                             Py_ssize_t n, double* scratch) noexcept nogil:
    """`y` has an indicator for each class. `error` needs room for `loops.decay`, and `scratch` two runs."""
    cdef double* row_loss = scratch
    cdef double* total = scratch + n
    cdef Py_ssize_t c, i
    memcpy(row_loss, eta, n * sizeof(double))
    for c in range(1, classes):
        for i in range(n):
            row_loss[i] = max(row_loss[i], eta[c * n + i])
    for c in range(classes):
        loops.add_multiple(error + c * n, row_loss, eta + c * n, 0, -1, n)
    loops.decay(error, classes * n)  # the odds against each row's likeliest class

    memset(total, 0, n * sizeof(double))
    for c in range(classes):
        for i in range(n):
            total[i] += error[c * n + i]
            row_loss[i] -= y[c * n + i] * eta[c * n + i]
    loops.add_logarithms(row_loss, total, n)
    for i in range(n):
        total[i] = 1 / total[i]
    for c in range(classes):
        for i in range(n):
            error[c * n + i] = weights[i] * (y[c * n + i] - error[c * n + i] * total[i])
    return dot(weights, row_loss, n)


cdef double link_of_mean(Family family, double mean) noexcept nogil:
    if family == GAUSSIAN:
        return mean
    if not mean > 0:
        return LOG_OF_NEVER
    if family != BINOMIAL:
        return log(mean)
    return log(mean / (1 - mean)) if mean < 1 else -LOG_OF_NEVER
