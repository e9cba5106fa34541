# The Hessian of a regression (fit.pxi) among any coordinates, with the intercepts eliminated.
#
# A row's outputs have the covariance V: its variance or, for the chances m of several classes, diag(m) - m m'. So the
# entry of column a in output c with column b in output d is the weighted sum of V_cd x_a x_b. That is a product of
# "own" rows, x sqrt(V_cc), if c = d; and otherwise minus one of "shared" rows, x m_c.
#
# A stratum's intercepts have a block L L' of their own. A coordinate's `coupling` is inv(L) times its entries with
# those, for all the strata. Eliminating the intercepts takes the products of the couplings off the Hessian.
#
# Single precision is enough, since the Hessian only steers and scales. A Gaussian response's is the Gram matrix.

cdef double GRAM_MARGIN = 1e-10  # as HESSIAN_MARGIN, for a Hessian in double precision

cdef struct Curvature:
    Glm* fit
    const int* counting  # 0, 1, 2, ...
    # The factors of x in the two kinds of rows, by output and row.
    float* own_roots
    float* shared_roots
    double* factors  # L, for each stratum
    double* pull  # inv(L) times the intercepts' gradients
    double* sums  # scratch, by coordinate
    Buffer* product_memory


cdef Curvature new_curvature(Memory memory, Glm* fit) except *:
    cdef const MixedData* data = fit.data
    cdef Py_ssize_t outputs = data.most_outputs
    return Curvature(
        fit=fit, counting=new_counting(memory, data.q * outputs),
        own_roots=<float*>memory.zeros(outputs * data.n, sizeof(float)),
        shared_roots=<float*>memory.zeros(outputs * data.n, sizeof(float)),
        factors=memory.doubles(data.strata.count * outputs * outputs), pull=memory.doubles(data.strata.count * outputs),
        sums=memory.doubles(data.q * outputs), product_memory=memory.buffer())


cdef void compute_roots(Curvature* curvature) noexcept nogil:
    cdef Glm* fit = curvature.fit
    cdef Py_ssize_t c, i, n = fit.data.n
    cdef double* mean = fit.scratch
    cdef double* square = fit.scratch + n
    for c in range(fit.outputs):
        fitted_means(fit, c, mean)
        if fit.family == GAUSSIAN:
            memcpy(square, fit.weights, n * sizeof(double))
        elif fit.family == POISSON:
            for i in range(n):
                square[i] = fit.weights[i] * max(mean[i], LEAST_SAMPLE_WEIGHT)
        else:
            for i in range(n):
                square[i] = fit.weights[i] * max(mean[i] * (1 - mean[i]), LEAST_SAMPLE_WEIGHT)
        loops.scaled_roots(curvature.own_roots + c * n, square, 1, n)
        if fit.family == MULTINOMIAL:
            for i in range(n):
                square[i] = fit.weights[i] * max(mean[i], LEAST_SAMPLE_WEIGHT) ** 2
            loops.scaled_roots(curvature.shared_roots + c * n, square, 1, n)
        if fit.stretch != NULL:
            for i in range(n):
                curvature.own_roots[c * n + i] *= fit.stretch[i]
                curvature.shared_roots[c * n + i] *= fit.stretch[i]


cdef void factorize_intercepts(Curvature* curvature, Py_ssize_t s) noexcept nogil:
    """One stratum's L. Its gradients raise the diagonal, so that a badly fitted stratum takes no wild step."""
    cdef const Glm* fit = curvature.fit
    cdef Py_ssize_t c, d, k, outputs = fit.outputs, n = fit.data.n
    cdef Py_ssize_t first = fit.data.strata.start[s], size = fit.data.strata.start[s + 1] - first
    cdef const float* own = curvature.own_roots + first
    cdef const float* shared = curvature.shared_roots + first
    cdef double* factor = curvature.factors + s * outputs * outputs
    cdef double entry, diagonal = 0
    for c in range(outputs):
        for d in range(c + 1):
            if c == d:
                diagonal = dot(own + c * n, own + c * n, size) + LEAST_LOGISTIC_CURVATURE
                entry = diagonal * (1 + HESSIAN_MARGIN)
                if fit.family != GAUSSIAN:
                    entry += fabs(fit.intercept_gradient[s * outputs + c]) / LONGEST_INTERCEPT_STEP
            elif c == fit.held[s] or d == fit.held[s]:
                entry = 0
            else:
                entry = -dot(shared + c * n, shared + d * n, size)
            for k in range(d):
                entry -= factor[c * outputs + k] * factor[d * outputs + k]
            if c == d:
                factor[c * outputs + c] = sqrt(max(entry, HESSIAN_MARGIN * diagonal))
            else:
                factor[c * outputs + d] = entry / factor[d * outputs + d]


cdef void divide_by_factor(const Curvature* curvature, Py_ssize_t s, double* values) noexcept nogil:
    """Multiply one stratum's values by inv(L). That of its held class becomes zero."""
    cdef Py_ssize_t c, d, outputs = curvature.fit.outputs
    cdef const double* factor = curvature.factors + s * outputs * outputs
    if curvature.fit.held[s] >= 0:
        values[curvature.fit.held[s]] = 0
    for c in range(outputs):
        for d in range(c):
            values[c] -= factor[c * outputs + d] * values[d]
        values[c] /= factor[c * outputs + c]


cdef void measure_curvature(Curvature* curvature) noexcept nogil:
    """At the present fit. All that follows belongs to this moment, until it is called again."""
    cdef Py_ssize_t s
    compute_roots(curvature)
    for s in range(curvature.fit.data.strata.count):
        factorize_intercepts(curvature, s)


cdef void couple_with_stratum(Curvature* curvature, Coordinates* some, Py_ssize_t s) noexcept nogil:
    cdef const Glm* fit = curvature.fit
    cdef Py_ssize_t a, c, d, n = fit.data.n, outputs = fit.outputs, width = fit.data.strata.count * outputs
    cdef Py_ssize_t first = fit.data.strata.start[s], size = fit.data.strata.start[s + 1] - first
    cdef const float* rows
    cdef const float* roots
    for d in range(outputs):
        if d == fit.held[s]:
            continue
        for c in range(outputs):
            rows = some.own if c == d else some.shared
            roots = curvature.own_roots if c == d else curvature.shared_roots
            dot_rows(curvature.sums, rows + first, n, curvature.counting + some.start[c],
                     some.start[c + 1] - some.start[c], roots + d * n + first, size)
            for a in range(some.start[c], some.start[c + 1]):
                some.coupling[a * width + s * outputs + d] = (1 if c == d else -1) * curvature.sums[a - some.start[c]]
    for a in range(some.count):
        divide_by_factor(curvature, s, some.coupling + a * width + s * outputs)


cdef bint weigh_coordinates(Curvature* curvature, Coordinates* some) noexcept nogil:
    """Make their rows and their couplings. Returns False if memory has run out."""
    cdef const Glm* fit = curvature.fit
    cdef Py_ssize_t a, c, s, n = fit.data.n, width = fit.data.strata.count * fit.outputs
    cdef Py_ssize_t n_floats = 0
    cdef const float* x
    if fit.family != GAUSSIAN:
        n_floats = 2 * n if fit.family == MULTINOMIAL else n
    some.coupling = <double*>reserve(some.memory, some.count * (width * sizeof(double) + n_floats * sizeof(float)))
    if some.coupling == NULL:
        return False
    if fit.family == GAUSSIAN:  # its weights are those by which x was centred
        memset(some.coupling, 0, some.count * width * sizeof(double))
        return True
    some.own = <float*>(some.coupling + some.count * width)
    some.shared = some.own + some.count * n
    for c in range(fit.outputs):
        for a in range(some.start[c], some.start[c + 1]):
            x = fit.data.rough_x + some.column[a] * n
            loops.multiply_floats(some.own + a * n, x, curvature.own_roots + c * n, n)
            if fit.family == MULTINOMIAL:
                loops.multiply_floats(some.shared + a * n, x, curvature.shared_roots + c * n, n)
    for s in range(fit.data.strata.count):
        couple_with_stratum(curvature, some, s)
    return True


cdef void multiply_rows(float* out, const float* left, const float* right, int count, int first, int end, int stride,
                        Py_ssize_t n, float sign) noexcept nogil:
    """Fill the columns from `first` to `end` of `count` rows, with the products of those of `left` and `right`."""
    if count > 0 and end > first:
        blas_product(out + first, stride, <float>0, sign, Operand(left, n, False), Operand(right + first * n, n, True),
                     count, end - first, n)


cdef bint rough_products(Curvature* curvature, const Coordinates* left, const Coordinates* right,
                         double* out) noexcept nogil:
    """The Hessian before the intercepts are eliminated. Returns False if memory has run out."""
    cdef Py_ssize_t a, b, c, top, n = curvature.fit.data.n
    cdef int count, width = right.count
    cdef float* products = <float*>reserve(curvature.product_memory, <size_t>left.count * width * sizeof(float))
    cdef float* rows
    if products == NULL:
        return False
    for c in range(curvature.fit.outputs):
        top = left.start[c]
        count = left.start[c + 1] - top
        rows = products + top * width
        multiply_rows(rows, left.shared + top * n, right.shared, count, 0, right.start[c], width, n, -1)
        multiply_rows(rows, left.own + top * n, right.own, count, right.start[c], right.start[c + 1], width, n, 1)
        if left != right:
            multiply_rows(rows, left.shared + top * n, right.shared, count, right.start[c + 1], width, width, n, -1)
    for a in range(left.count):
        for b in range(width):
            out[a * width + b] = products[b * width + a] if left == right and b > a else products[a * width + b]
    return True


cdef bint hessian_block(Curvature* curvature, const Coordinates* left, const Coordinates* right,
                        double* out) noexcept nogil:
    """A row for each of `left`, which may be `right` itself. Both have been weighed. False if memory has run out."""
    cdef const Glm* fit = curvature.fit
    cdef Py_ssize_t a, b
    cdef int width = fit.data.strata.count * fit.outputs
    cdef double margin = GRAM_MARGIN if fit.family == GAUSSIAN else HESSIAN_MARGIN
    if left.count == 0 or right.count == 0:
        return True
    if fit.family == GAUSSIAN:
        for a in range(left.count):
            for b in range(right.count):
                out[a * right.count + b] = fit.data.gram[left.column[a] * fit.data.q + right.column[b]]
    elif not rough_products(curvature, left, right, out):
        return False
    if left == right:
        for a in range(left.count):
            out[a * (left.count + 1)] = out[a * (left.count + 1)] * (1 + margin) + LEAST_LOGISTIC_CURVATURE
    if fit.family != GAUSSIAN:
        add_product(out, right.count, True, -1.0, as_it_is(left.coupling, width), transposed(right.coupling, width),
                    left.count, right.count, width)
    return True


cdef double* active_hessian(Curvature* curvature, Buffer* memory, int copies) noexcept nogil:
    """Measure the curvature, and return the active coordinates' Hessian, with room for so many in all; or NULL."""
    cdef Coordinates* active = &curvature.fit.active
    cdef double* hessian = <double*>reserve(memory, copies * sizeof(double) * active.count * active.count)
    measure_curvature(curvature)
    if hessian != NULL and weigh_coordinates(curvature, active) and hessian_block(curvature, active, active, hessian):
        return hessian
    return NULL


cdef double reduce_gradient(Curvature* curvature, double* out) noexcept nogil:
    """The active coordinates' gradients once the intercepts are eliminated. Returns those ones' Newton decrement."""
    cdef const Glm* fit = curvature.fit
    cdef Py_ssize_t a, s, width = fit.data.strata.count * fit.outputs
    memcpy(curvature.pull, fit.intercept_gradient, width * sizeof(double))
    for s in range(fit.data.strata.count):
        divide_by_factor(curvature, s, curvature.pull + s * fit.outputs)
    dot_rows(out, fit.active.coupling, width, curvature.counting, fit.active.count, curvature.pull, width)
    for a in range(fit.active.count):
        out[a] = fit.gradient[a] - out[a]
    return dot(curvature.pull, curvature.pull, width)


cdef void let_intercepts_follow(Curvature* curvature) noexcept nogil:
    """After `reduce_gradient`: the intercepts' step that goes with the fit's `step`."""
    cdef Glm* fit = curvature.fit
    cdef Py_ssize_t c, d, s, outputs = fit.outputs, width = fit.data.strata.count * outputs
    cdef const double* factor
    cdef double* step
    combine(fit.intercept_step, fit.active.coupling, width, curvature.counting, fit.step, fit.active.count, width)
    for s in range(fit.data.strata.count):
        factor = curvature.factors + s * outputs * outputs
        step = fit.intercept_step + s * outputs
        for c in range(outputs - 1, -1, -1):
            step[c] = curvature.pull[s * outputs + c] - step[c]
            for d in range(c + 1, outputs):
                step[c] -= factor[d * outputs + c] * step[d]
            step[c] /= factor[c * outputs + c]
