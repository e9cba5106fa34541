# One regression of a mixed graph, with an intercept for each stratum and output. It minimises
#
#     loss(eta) + sum of (lasso * |value| + ridge * value^2 / 2),    where eta = stretch * (intercept + x @ values).
#
# A "coordinate" is one column's coefficient in one output. This file has the present fit and the passes over its rows.
# hessian.pxi has its curvature, paths.pxi the lasso, and tests.pxi the fits on a few neighbours with their tests.
#
# Between steps, `eta`, `error`, `loss` and the gradients belong to the present values. A "gradient" is minus the
# derivative of the loss and the ridge, in sums over the rows. _models/nodewise/terms.py says why rows are stretched.

cdef enum:
    MOST_GLM_HALVINGS = 40

# What all the regressions share.
cdef struct MixedData:
    const double* x  # q columns by n rows, centred within the strata, with the covariates last
    const float* rough_x  # the same, for Hessians
    const double* y  # for each column but the covariates, its values as a response
    const double* gram  # q x q: the weighted products of x
    const double* weights
    const double* class_weights  # for a categorical response, in place of those
    const double* stretch  # likewise only for that; the same throughout a stratum, or null for all ones
    Strata strata
    Py_ssize_t n, q
    int most_outputs
    double largest_x  # in size, if there are several strata

cdef struct Response:
    int family
    int first, outputs  # among the rows of y

# Those of each output are a run.
cdef struct Coordinates:
    int count
    int* column
    int* start  # by output, and then the count
    # What hessian.pxi makes of them.
    Buffer* memory
    float* own
    float* shared
    double* coupling

cdef struct Glm:
    const MixedData* data
    Family family
    int outputs
    const double* y
    const double* weights
    const double* stretch
    double* signed_weights  # of a binomial response
    double loss
    Coordinates active
    # One value for each active coordinate.
    double* value
    double* lasso
    double* ridge
    double* gradient
    double* step
    # One value for each output and row.
    double* eta
    double* error  # times the stretch
    double* change  # of eta, in a whole step
    double* trial_eta
    double* scratch  # two runs
    # One value for each stratum and output.
    double* intercept_gradient
    double* intercept_step
    int* held  # by stratum: a multinomial's commonest class, whose intercept stays as it is; else -1


cdef Coordinates new_coordinates(Memory memory, const MixedData* data) except *:
    return Coordinates(count=0, column=memory.ints(data.q * data.most_outputs),
                       start=memory.ints(data.most_outputs + 1), memory=memory.buffer(), own=NULL, shared=NULL,
                       coupling=NULL)


cdef Glm* new_glm(Memory memory, const MixedData* data) except NULL:
    cdef Glm* fit = <Glm*>memory.zeros(1, sizeof(Glm))
    cdef Py_ssize_t most = data.q * data.most_outputs, size = data.n * data.most_outputs
    fit.data = data
    fit.signed_weights = memory.doubles(data.n)
    fit.active = new_coordinates(memory, data)
    fit.value = memory.doubles(most)
    fit.lasso = memory.doubles(most)
    fit.ridge = memory.doubles(most)
    fit.gradient = memory.doubles(most)
    fit.step = memory.doubles(most)
    fit.eta = memory.doubles(size)
    fit.error = memory.doubles(size + MOST_ABREAST)
    fit.change = memory.doubles(size)
    fit.trial_eta = memory.doubles(size)
    fit.scratch = memory.doubles(2 * data.n)
    fit.intercept_gradient = memory.doubles(data.strata.count * data.most_outputs)
    fit.intercept_step = memory.doubles(data.strata.count * data.most_outputs)
    fit.held = memory.ints(data.strata.count)
    return fit


cdef void begin_glm(Glm* fit, Response response) noexcept nogil:
    """Take up a response, at its fit by the intercepts alone. Its errors are yet to be computed."""
    cdef const MixedData* data = fit.data
    cdef Py_ssize_t c, s, i, first, end, n = data.n
    cdef double total, mean, commonest, eta
    cdef bint is_categorical = response.family == BINOMIAL or response.family == MULTINOMIAL
    fit.family = <Family>response.family
    fit.outputs = response.outputs
    fit.y = data.y + response.first * n
    fit.weights = data.class_weights if is_categorical else data.weights
    fit.stretch = data.stretch if is_categorical else NULL
    fit.active.count = 0
    memset(fit.active.start, 0, (fit.outputs + 1) * sizeof(int))
    if fit.family == BINOMIAL:
        for i in range(n):
            fit.signed_weights[i] = fit.weights[i] * (2 * fit.y[i] - 1)
    for s in range(data.strata.count):
        first = data.strata.start[s]
        end = data.strata.start[s + 1]
        total = sum_of(fit.weights + first, end - first)
        fit.held[s] = -1
        commonest = 0
        for c in range(fit.outputs):
            mean = dot(fit.weights + first, fit.y + c * n + first, end - first) / total
            if fit.family == MULTINOMIAL and mean > commonest:
                commonest = mean
                fit.held[s] = c
            eta = link_of_mean(fit.family, mean)
            for i in range(first, end):
                fit.eta[c * n + i] = eta


cdef void stretch_rows(const Glm* fit, double* values) noexcept nogil:
    cdef Py_ssize_t c, i, n = fit.data.n
    if fit.stretch == NULL:
        return
    for c in range(fit.outputs):
        for i in range(n):
            values[c * n + i] *= fit.stretch[i]


cdef double glm_loss(Glm* fit, const double* eta) noexcept nogil:
    """The loss at this linear predictor. Leaves its errors in `fit.error`."""
    cdef Py_ssize_t n = fit.data.n
    cdef double loss
    if fit.family == GAUSSIAN:
        loss = gaussian_loss(fit.error, eta, fit.y, fit.weights, n, fit.scratch)
    elif fit.family == POISSON:
        loss = poisson_loss(fit.error, eta, fit.y, fit.weights, n, fit.scratch)
    elif fit.family == BINOMIAL:
        loss = loops.logistic_loss(fit.error, eta, fit.signed_weights, n)
    else:
        loss = multinomial_loss(fit.error, eta, fit.y, fit.weights, fit.outputs, n, fit.scratch)
    stretch_rows(fit, fit.error)
    return loss


cdef void fitted_means(const Glm* fit, int output, double* out) noexcept nogil:
    cdef Py_ssize_t i, n = fit.data.n
    cdef const double* y = fit.y + output * n
    cdef const double* error = fit.error + output * n
    if fit.stretch == NULL:
        for i in range(n):
            out[i] = y[i] - error[i] / fit.weights[i]
    else:
        for i in range(n):
            out[i] = y[i] - error[i] / (fit.weights[i] * fit.stretch[i])


cdef void loss_gradients(const Glm* fit, const Coordinates* some, double* out) noexcept nogil:
    cdef Py_ssize_t c, n = fit.data.n
    for c in range(fit.outputs):
        dot_rows(out + some.start[c], fit.data.x, n, some.column + some.start[c], some.start[c + 1] - some.start[c],
                 fit.error + c * n, n)


cdef void compute_glm_gradients(Glm* fit) noexcept nogil:
    """From the errors, those of the active coordinates and of the intercepts."""
    cdef Strata strata = fit.data.strata
    cdef Py_ssize_t a, c, s
    loss_gradients(fit, &fit.active, fit.gradient)
    for a in range(fit.active.count):
        fit.gradient[a] -= fit.ridge[a] * fit.value[a]
    for s in range(strata.count):
        for c in range(fit.outputs):
            fit.intercept_gradient[s * fit.outputs + c] = sum_of(fit.error + c * fit.data.n + strata.start[s],
                                                                 strata.start[s + 1] - strata.start[s])


cdef void refresh_glm(Glm* fit) noexcept nogil:
    """Bring the errors, the loss and the gradients up to date with `eta`."""
    fit.loss = glm_loss(fit, fit.eta)
    compute_glm_gradients(fit)


cdef double intercepts_violation(const Glm* fit) noexcept nogil:
    """The sum of the sizes of their gradients."""
    return sum_abs(fit.intercept_gradient, fit.data.strata.count * fit.outputs)


cdef double allowance_for_strata(const Glm* fit) noexcept nogil:
    """Several strata's intercepts are not reported. This is about the most that settling them would move a gradient."""
    if fit.data.strata.count == 1:
        return 0
    return 2 * fit.data.largest_x * intercepts_violation(fit)


cdef double glm_violation(const Glm* fit) noexcept nogil:
    """The largest violation of the conditions of the active coordinates and of the intercepts."""
    cdef double violation, worst = 0
    cdef Py_ssize_t a
    for a in range(fit.active.count):
        if fit.value[a] != 0:
            violation = fabs(fit.gradient[a] - copysign(fit.lasso[a], fit.value[a]))
        else:
            violation = fabs(fit.gradient[a]) - fit.lasso[a]
        worst = larger(worst, violation)
    return larger(worst + allowance_for_strata(fit), intercepts_violation(fit))


cdef double glm_penalty(const Glm* fit, double length) noexcept nogil:
    """At this share of the step."""
    cdef double value, total = 0
    cdef Py_ssize_t a
    for a in range(fit.active.count):
        value = fit.value[a] + length * fit.step[a]
        total += fit.lasso[a] * fabs(value) + fit.ridge[a] * value * value / 2
    return total


cdef void compute_glm_change(Glm* fit) noexcept nogil:
    """What `step` and `intercept_step` do to eta."""
    cdef const int* start = fit.active.start
    cdef Strata strata = fit.data.strata
    cdef Py_ssize_t c, s, i, n = fit.data.n
    cdef double shift
    cdef double* change
    for c in range(fit.outputs):
        change = fit.change + c * n
        combine(change, fit.data.x, n, fit.active.column + start[c], fit.step + start[c], start[c + 1] - start[c], n)
        for s in range(strata.count):
            shift = fit.intercept_step[s * fit.outputs + c]
            for i in range(strata.start[s], strata.start[s + 1]):
                change[i] += shift
    stretch_rows(fit, fit.change)


cdef bint move_glm(Glm* fit, double length, double highest_objective) noexcept nogil:
    """Take this share of the step, unless the objective would end above the limit. Then the errors are spoilt."""
    loops.add_multiple(fit.trial_eta, fit.eta, fit.change, 0, length, fit.outputs * fit.data.n)
    cdef double loss = glm_loss(fit, fit.trial_eta)
    if not loss + glm_penalty(fit, length) < highest_objective:
        return False
    fit.eta, fit.trial_eta = fit.trial_eta, fit.eta
    fit.loss = loss
    loops.add_multiple(fit.value, fit.value, fit.step, 0, length, fit.active.count)
    compute_glm_gradients(fit)
    return True


cdef double search_glm_step(Glm* fit) noexcept nogil:
    """Take the step, halved until the objective does not rise. Returns its length, or else 0."""
    cdef double limit = fit.loss + glm_penalty(fit, 0) + LOSS_ROUNDING * (fabs(fit.loss) + fit.data.n)
    cdef double length = 1
    compute_glm_change(fit)
    for _ in range(MOST_GLM_HALVINGS):
        if move_glm(fit, length, limit):
            return length
        length /= 2
    glm_loss(fit, fit.eta)  # to put the errors back
    return 0


cdef double first_intercept(const Glm* fit, int output) noexcept nogil:
    """That of the first stratum, if the rows are not stretched."""
    cdef double intercept = fit.eta[output * fit.data.n]
    cdef Py_ssize_t a
    for a in range(fit.active.start[output], fit.active.start[output + 1]):
        intercept -= fit.value[a] * fit.data.x[fit.active.column[a] * fit.data.n]
    return intercept


cdef class MixedColumns:
    """The arrays of `MixedData`, which it keeps alive. `starts` are as in `Strata`, and `stretch` may be None."""

    cdef MixedData data
    cdef Py_ssize_t n_terms  # the rows of y
    cdef object arrays

    def __init__(self, const double[:, ::1] x, const float[:, ::1] rough_x, const double[:, ::1] y,
                 const double[:, ::1] gram, const double[::1] weights, const double[::1] class_weights,
                 const double[::1] stretch, const int[::1] starts):
        cdef Py_ssize_t q = x.shape[0], n = x.shape[1]
        require(rough_x.shape[0] == side_of(gram) == q >= y.shape[0] > 0
                and rough_x.shape[1] == y.shape[1] == weights.shape[0] == class_weights.shape[0] == n
                and (stretch is None or stretch.shape[0] == n), "mixed data of other sizes")
        self.arrays = x, rough_x, y, gram, weights, class_weights, stretch, starts
        self.n_terms = y.shape[0]
        self.data = MixedData(x=&x[0, 0], rough_x=&rough_x[0, 0], y=&y[0, 0], gram=&gram[0, 0], weights=&weights[0],
                              class_weights=&class_weights[0], stretch=NULL, strata=view_strata(starts, n), n=n, q=q,
                              most_outputs=1, largest_x=0)
        if self.data.strata.count > 1:
            self.data.largest_x = max_abs(self.data.x, q * n)
        if stretch is not None:
            self.data.stretch = &stretch[0]

    cdef MixedData for_responses(self, const int[:, ::1] responses) except *:
        """Each row of `responses` has the fields of a `Response`."""
        cdef MixedData data = self.data
        cdef Response response
        cdef Py_ssize_t j
        require(responses.shape[0] > 0 and responses.shape[1] * sizeof(int) == sizeof(Response), "no responses")
        for j in range(responses.shape[0]):
            response = (<const Response*>&responses[0, 0])[j]
            require(GAUSSIAN <= response.family <= MULTINOMIAL and response.outputs > 0
                    and (response.outputs == 1 or response.family == MULTINOMIAL)
                    and 0 <= response.first <= self.n_terms - response.outputs, "a response that cannot be")
            data.most_outputs = max(data.most_outputs, response.outputs)
        return data
