# The regression of one variable of a mixed graph on a few others, with a normal prior and no lasso, by Newton steps.
#
# A multinomial's first class is the reference, and has no coefficients. A fit goes on from the one that the caller has
# kept of the same response, whose predictors differed little.

cdef double STALE_DECREMENT = 0.2  # in units of deviance; a Hessian from farther away no longer gives the tests' errors

cdef struct NeighborFit:
    Glm* fit
    Curvature curvature
    Buffer* hessian_memory
    double* inverse  # of the active coordinates' Hessian, with the prior; null until that has been formed
    double travelled  # the sum of Newton's decrements since then
    double* reduced  # the gradient, once the intercepts are eliminated


cdef NeighborFit new_neighbor_fit(Memory memory, const MixedData* data) except *:
    cdef Glm* fit = new_glm(memory, data)
    return NeighborFit(fit=fit, curvature=new_curvature(memory, fit), hessian_memory=memory.buffer(), inverse=NULL,
                       travelled=0, reduced=memory.doubles(data.q * data.most_outputs))


cdef void list_coordinates(const Glm* fit, Coordinates* some, const unsigned char* is_listed, int first,
                           int end) noexcept nogil:
    """Those of the marked columns from `first` to `end`, in every output that has coefficients."""
    cdef int c, k
    some.count = 0
    some.start[0] = 0
    for c in range(fit.outputs):
        if c > 0 or fit.family != MULTINOMIAL:
            for k in range(first, end):
                if is_listed[k]:
                    some.column[some.count] = k
                    some.count += 1
        some.start[c + 1] = some.count


cdef void invert_nearly_definite(double* inverse, const double* matrix, int size) noexcept nogil:
    """Where rounding has cost the matrix its definiteness, its diagonal is raised until it has that again."""
    cdef double margin = 0
    cdef int a, b, failure = size > 0
    for _ in range(MOST_GLM_HALVINGS):
        if not failure:
            break
        memcpy(inverse, matrix, <size_t>size * size * sizeof(double))
        for a in range(size):
            inverse[a * (size + 1)] += margin * (1 + fabs(matrix[a * (size + 1)]))
        dpotrf(b"L", &size, inverse, &size, &failure)
        margin = max(2 * margin, GRAM_MARGIN) * 2
    if size > 0:
        dpotri(b"L", &size, inverse, &size, &failure)
    for a in range(size):
        for b in range(a):
            inverse[a * size + b] = inverse[b * size + a]


cdef bint invert_glm_hessian(NeighborFit* q, Worker* worker) noexcept nogil:
    """At the present fit. Returns False if memory has run out."""
    cdef Py_ssize_t a, m = q.fit.active.count
    cdef double* hessian = active_hessian(&q.curvature, q.hessian_memory, 2)
    if hessian == NULL:
        out_of_memory(worker)
        return False
    for a in range(m):
        hessian[a * (m + 1)] += q.fit.ridge[a]
    q.inverse = hessian + m * m
    invert_nearly_definite(q.inverse, hessian, m)
    q.travelled = 0
    return True


cdef double find_glm_step(NeighborFit* q) noexcept nogil:
    """Newton's step for the active coordinates, by the inverse in hand. Returns its decrement."""
    cdef int m = q.fit.active.count
    cdef double of_intercepts = reduce_gradient(&q.curvature, q.reduced)
    dot_rows(q.fit.step, q.inverse, m, q.curvature.counting, m, q.reduced, m)
    return of_intercepts + dot(q.fit.step, q.reduced, m)


cdef bint minimize_glm(NeighborFit* q, double goal, Worker* worker) noexcept nogil:
    """Until no gradient exceeds the goal, or steps no longer help. Returns False if it was cancelled."""
    cdef double last_violation, length, violation = glm_violation(q.fit)
    cdef bint is_newton_step
    q.inverse = NULL
    if q.fit.family == GAUSSIAN:  # one step is exact, and the residuals may be far smaller than any goal
        violation = INFINITY
    for _ in range(MOST_FIT_STEPS):
        if violation <= goal:
            break
        is_newton_step = q.inverse == NULL
        if cancelled(worker) or (is_newton_step and not invert_glm_hessian(q, worker)):
            return False
        q.travelled += find_glm_step(q)
        let_intercepts_follow(&q.curvature)
        length = search_glm_step(q.fit)
        if is_newton_step and length == 0:
            break
        last_violation = violation
        violation = glm_violation(q.fit)
        if violation > max(HESSIAN_KEPT_BELOW * last_violation, goal):
            q.inverse = NULL
    return True


cdef void resume_glm(Glm* fit, const unsigned char* is_predictor, const double* precisions, double* slopes,
                     const double* eta) noexcept nogil:
    """Go on from these `slopes`, by output and column, without those of the columns that are no longer predictors.

    `eta` is their linear predictor, or null if they are all zero and there has been no fit yet.
    """
    cdef Py_ssize_t a, c, k, width = fit.data.q, n = fit.data.n
    if eta != NULL:
        memcpy(fit.eta, eta, fit.outputs * n * sizeof(double))
    memset(fit.change, 0, fit.outputs * n * sizeof(double))
    list_coordinates(fit, &fit.active, is_predictor, 0, width)
    for c in range(fit.outputs):
        for k in range(width):
            if slopes[c * width + k] != 0 and not is_predictor[k]:
                loops.add_multiple(fit.change + c * n, fit.change + c * n, fit.data.x + k * n, 0,
                                   slopes[c * width + k], n)
                slopes[c * width + k] = 0
        for a in range(fit.active.start[c], fit.active.start[c + 1]):
            fit.value[a] = slopes[c * width + fit.active.column[a]]
            fit.ridge[a] = precisions[fit.active.column[a]]
    stretch_rows(fit, fit.change)
    loops.add_multiple(fit.eta, fit.eta, fit.change, 0, -1, fit.outputs * n)
    refresh_glm(fit)
