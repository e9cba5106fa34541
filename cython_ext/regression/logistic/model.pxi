# The quadratic model of a logistic loss on the active set. A lasso on it (lasso/descent.pxi) gives each step.
#
# Forming its Hessian costs several passes over the rows, so one serves for many steps and lambdas:
#
# - After each step, a BFGS update makes it agree with the change that the gradient has shown.
# - That leaves it half a step behind. So the first step at each lambda misses the gradient that it aims at, by much the
#   same "drift" as at the last lambda, and it allows for that. On a fine grid this one step is then usually enough.
#
# The model's coordinates are the active coefficients and then the intercept, which is that of the predictors centred by
# the Hessian's weights. Each is multiplied by its `curvature`, which gives the lasso its unit diagonal.
#
# The model only steers, so single precision is enough for its Hessian. Gradients in double decide where the steps end.

cdef enum:
    HESSIAN_STRIP = 64  # rows for each BLAS call; narrower strips waste less above the diagonal, and take more calls

cdef double HESSIAN_MARGIN = 1e-5  # raises the diagonal by this share, which outweighs rounding in single precision
cdef double LEAST_LOGISTIC_CURVATURE = 1e-30  # so that nothing is divided by zero
cdef double WIDEST_SECANT_RATIO = 2  # of the curvature along a step to the model's; beyond it a new Hessian is better
cdef double LATEST_DRIFT_SHARE = 0.5  # in a running mean, since a predictor that enters upsets one step

cdef struct LogisticModel:
    Lasso lasso
    Buffer* hessian_memory
    bint is_formed  # for the present active set
    bint is_exact  # nothing has moved since it was formed
    float* roots  # of the Hessian's weights, for each row
    # One value for each coordinate.
    double* center  # the predictor's mean in the last stratum, weighted as in the Hessian
    double* curvature  # the root of the Hessian's diagonal
    double* gradient  # before the last step
    double* step
    double* expected_fall  # of the gradient in that step
    double* fall  # as it turned out
    double* shrinkage  # scratch for an update
    # One value for each variable and covariate, and then the intercept's.
    double* drift  # the gradient's fall beyond the expected one, for a fall of 1 in log(lambda)


cdef LogisticModel new_logistic_model(Memory memory, const LogisticData* data, Worker* worker) except *:
    cdef Py_ssize_t most = data.p + data.n_covariates + 1
    return LogisticModel(
        lasso=new_lasso(memory, most, worker), hessian_memory=memory.buffer(), is_formed=False, is_exact=False,
        roots=<float*>memory.zeros(data.n, sizeof(float)), center=memory.doubles(most), curvature=memory.doubles(most),
        gradient=memory.doubles(most), step=memory.doubles(most), expected_fall=memory.doubles(most),
        fall=memory.doubles(most), shrinkage=memory.doubles(most), drift=memory.doubles(most))


cdef double weigh_active_rows(LogisticModel* model, LogisticFit* fit, float* rows) noexcept nogil:
    """Write the active predictors, centred within each stratum and times the roots of the Hessian's weights.

    Returns the sum of those weights in the last stratum.
    """
    cdef const LogisticData* data = fit.data
    cdef Py_ssize_t a, s, first, size, n = data.n
    cdef double* variances = fit.trial_eta
    cdef double total = 0
    loops.logistic_variances(variances, fit.error, fit.signed_weights, LEAST_SAMPLE_WEIGHT, n)
    loops.scaled_roots(model.roots, variances, 1.0 / n, n)
    for s in range(data.strata.count):
        first = data.strata.start[s]
        size = data.strata.start[s + 1] - first
        total = max(dot(model.roots + first, model.roots + first, size), LEAST_LOGISTIC_CURVATURE)
        for a in range(fit.active.count):
            model.center[a] = loops.weigh_and_center(
                rows + a * n + first, data.rough_x + fit.active.index[a] * n + first, model.roots + first, total, size)
    return total


cdef bint form_hessian(LogisticModel* model, LogisticFit* fit) noexcept nogil:
    """Open the lasso on the Hessian at the present fit. Returns False if memory has run out."""
    cdef int a, b, end, m = fit.active.count
    cdef double* gram = open_lasso(<double*>NULL, &model.lasso, m + 1)
    cdef Py_ssize_t n = fit.data.n, width = model.lasso.width
    cdef float* rows = <float*>reserve(model.hessian_memory, (m * n + m * m) * sizeof(float))  # m x n
    if gram == NULL or rows == NULL:
        out_of_memory(model.lasso.worker)
        return False
    cdef float* products = rows + m * n  # m x m, of which the lower triangle is computed

    model.curvature[m] = sqrt(weigh_active_rows(model, fit, rows))
    model.center[m] = 0
    a = 0
    while a < m:
        end = min(a + HESSIAN_STRIP, m)
        multiply(products + a * m, rows + a * n, n, rows, n, True, end - a, end, n, m)
        a = end

    memset(gram, 0, (m + 1) * width * sizeof(double))
    for a in range(m):
        model.curvature[a] = sqrt(products[a * m + a] * (1 + HESSIAN_MARGIN) + LEAST_LOGISTIC_CURVATURE)
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = products[a * m + b] / (model.curvature[a] * model.curvature[b])
    model.is_formed = True
    model.is_exact = True
    return True


cdef void to_model_coordinates(const LogisticModel* model, double* out, const double* gradient) noexcept nogil:
    """Convert a gradient of the active coefficients and the intercept. It may be converted in place."""
    cdef int a, m = model.lasso.size - 1
    for a in range(m + 1):
        out[a] = (gradient[a] - model.center[a] * gradient[m]) / model.curvature[a]


cdef inline double* drift_of(const LogisticModel* model, const LogisticFit* fit, int a) noexcept nogil:
    """Where coordinate a has its drift, which outlasts the active set."""
    if a == fit.active.count:
        return model.drift + fit.data.p + fit.data.n_covariates
    return model.drift + fit.active.index[a]


cdef inline double lag_of(const LogisticModel* model) noexcept nogil:
    """How far the Hessian lies behind the middle of the next step, in steps."""
    return 0.5 if model.is_exact else 1


cdef void center_change(const LogisticModel* model, LogisticFit* fit) noexcept nogil:
    """Let each stratum's intercept follow the step, as the Hessian has assumed."""
    cdef Strata strata = fit.data.strata
    cdef double weight, total, mean
    cdef Py_ssize_t s, i
    for s in range(strata.count):
        total = mean = 0
        for i in range(strata.start[s], strata.start[s + 1]):
            weight = <double>model.roots[i] * model.roots[i]
            total += weight
            mean += weight * fit.change[i]
        mean /= max(total, LEAST_LOGISTIC_CURVATURE)
        for i in range(strata.start[s], strata.start[s + 1]):
            fit.change[i] -= mean


cdef bint propose_step(LogisticModel* model, LogisticFit* fit, double stride, double tol) noexcept nogil:
    """Solve the model's lasso to `tol`, and set the fit's `step` and `change`. Returns False if that fails.

    `stride` is the fall in log(lambda) whose drift the step allows for.
    """
    cdef Entries* active = &fit.active
    cdef Lasso* lasso = &model.lasso
    cdef double* beta = <double*>lasso.beta
    cdef double* target = <double*>lasso.target
    cdef double* pull = <double*>lasso.pull
    cdef double* aim = model.fall  # which is free until the step has been taken
    cdef int a, m = active.count

    to_model_coordinates(model, model.gradient, fit.gradient)
    for a in range(m + 1):
        aim[a] = fit.gradient[a] - lag_of(model) * stride * stride * drift_of(model, fit, a)[0]
    to_model_coordinates(model, aim, aim)

    # With a target of zero the lasso's pull is -gram @ beta, from which follows the target that gives it this gradient.
    for a in range(m):
        set_coordinate(lasso, a, 0.0, active_penalty(fit, a) / model.curvature[a], active.value[a] * model.curvature[a])
    set_coordinate(lasso, m, 0.0, 0.0, 0.0)
    refresh_pull(beta, lasso)
    for a in range(m + 1):
        target[a] = beta[a] - pull[a] + aim[a]
        model.step[a] = beta[a]
    if solve_lasso(beta, lasso, tol, 1) not in (SOLVED, STALLED):
        return False

    for a in range(m + 1):
        model.step[a] = beta[a] - model.step[a]
    for a in range(m):
        fit.step[a] = beta[a] / model.curvature[a] - active.value[a]
    compute_change(fit)
    if fit.data.strata.count > 1:
        center_change(model, fit)
        fit.step[m] = 0
    else:
        fit.step[m] = beta[m] / model.curvature[m] - dot(model.center, fit.step, m)
    return True


cdef void measure_fall(LogisticModel* model, const LogisticFit* fit) noexcept nogil:
    """After a whole step, how the gradient has fallen, and how the Hessian would have had it fall."""
    cdef Lasso* lasso = &model.lasso
    cdef int a
    to_model_coordinates(model, model.fall, fit.gradient)
    combine(model.expected_fall, <double*>lasso.gram, lasso.width, lasso.counting, model.step, lasso.size, lasso.width)
    for a in range(lasso.size):
        model.fall[a] = model.gradient[a] - model.fall[a]
        model.expected_fall[a] += model.step[a]


cdef void note_drift(LogisticModel* model, const LogisticFit* fit, double stride) noexcept nogil:
    """After `measure_fall`, for the first step at a lambda whose logarithm is `stride` below the last."""
    cdef int a, m = fit.active.count
    cdef double of_intercept = (model.fall[m] - model.expected_fall[m]) * model.curvature[m]
    cdef double excess
    cdef double* drift
    for a in range(m + 1):
        excess = (model.fall[a] - model.expected_fall[a]) * model.curvature[a] + model.center[a] * of_intercept
        drift = drift_of(model, fit, a)
        drift[0] += LATEST_DRIFT_SHARE * (excess / (lag_of(model) * stride * stride) - drift[0])


cdef void update_hessian(LogisticModel* model) noexcept nogil:
    """After `measure_fall`, make the BFGS update. A Hessian that was far out is given up instead."""
    cdef Lasso* lasso = &model.lasso
    cdef double* fall = model.fall
    cdef double* expected = model.expected_fall
    cdef double* shrinkage = model.shrinkage
    cdef double* row
    cdef int a, b, size = lasso.size
    cdef double along = dot(model.step, fall, size)
    cdef double expected_along = dot(model.step, expected, size)
    cdef double diagonal
    model.is_exact = False
    if not expected_along / WIDEST_SECANT_RATIO < along < expected_along * WIDEST_SECANT_RATIO:
        model.is_formed = False
        return

    # The Hessian gains the outer product of `fall` and loses that of `expected`. Then its diagonal is scaled back to 1.
    along = sqrt(along)
    expected_along = sqrt(expected_along)
    for a in range(size):
        fall[a] /= along
        expected[a] /= expected_along
        diagonal = 1 + fall[a] * fall[a] - expected[a] * expected[a]
        if not diagonal > HESSIAN_MARGIN:
            model.is_formed = False
            return
        shrinkage[a] = 1 / sqrt(diagonal)
        model.curvature[a] /= shrinkage[a]
    loops.update_gram(<double*>lasso.gram, lasso.width, size, fall, expected, shrinkage)
