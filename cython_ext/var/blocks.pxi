# The two blocks of the graphical VAR. With X the earlier rows, Y the current ones and E = Y - X B, it minimises
#
#     tr(T E'E) / n - log det T + kappa * sum over j != k of |T_jk| + 2 * lam * sum of |B_jk|.
#
# That is convex in B and in T, but not in both. Each step here minimises it over one variable's part of one block,
# which is a lasso, so it never rises. T is updated along with its inverse W, and stays symmetric and definite however
# E'E has moved. The graphical lasso's own solvers work on W alone, and so cannot start from a fit to another E'E.
#
# B is stored as `slopes`, with a row for each current variable.

cdef struct Moments:
    int p, q  # the numbers of current and of earlier variables
    const double* yy  # p x p
    const double* yx  # p x q
    const double* xx  # q x q
    double* spreads  # of the earlier variables

# One thread's fit in hand.
cdef struct VarFit:
    const Moments* moments
    double lam, kappa
    double* slopes  # p x q
    double* precision  # p x p
    double* w  # p x p
    double* leftover  # E'X / n, which is p x q
    double* s  # E'E / n
    double* deviations  # the roots of its diagonal
    double* gradient  # q long
    double* lengths  # p long, like the next
    double* image
    Lasso effects  # its Gram matrix is that of X throughout
    Lasso links
    Worker* worker


cdef VarFit* new_var_fit(Memory memory, const Moments* moments, Worker* worker) except NULL:
    cdef Py_ssize_t i, j, p = moments.p, q = moments.q
    cdef VarFit* fit = <VarFit*>memory.zeros(1, sizeof(VarFit))
    fit.moments = moments
    fit.worker = worker
    fit.w = memory.doubles(p * p)
    fit.leftover = memory.doubles(p * q)
    fit.s = memory.doubles(p * p)
    fit.deviations = memory.doubles(p)
    fit.gradient = memory.doubles(q)
    fit.lengths = memory.doubles(p)
    fit.image = memory.doubles(p)
    fit.effects = new_lasso(memory, q, worker)
    fit.links = new_lasso(memory, p, worker)
    cdef double* gram = open_lasso(<double*>NULL, &fit.effects, q)
    if gram == NULL or open_lasso(<double*>NULL, &fit.links, p) == NULL:
        raise MemoryError()
    memset(gram, 0, q * fit.effects.width * sizeof(double))
    memset(fit.links.gram, 0, p * fit.links.width * sizeof(double))
    for i in range(q):
        for j in range(q):
            if i != j:
                gram[i * fit.effects.width + j] = moments.xx[i * q + j] / (moments.spreads[i] * moments.spreads[j])
    return fit


cdef inline void add_weighted_rows(double* out, const double* rows, const double* weights, double factor,
                                   Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """out += factor * weights @ rows, for weights that are mostly zero."""
    cdef Py_ssize_t a, i
    cdef double weight
    for a in range(count):
        if weights[a] != 0:
            weight = factor * weights[a]
            for i in range(width):
                out[i] += weight * rows[a * width + i]


cdef inline double subgradient_gap(double gradient, double penalty, double value) noexcept nogil:
    """How far `gradient` is from the subdifferential of penalty * |value|; negative if it lies inside."""
    if value == 0:
        return fabs(gradient) - penalty
    return fabs(gradient - copysign(penalty, value))


cdef inline void refresh_leftover(VarFit* fit, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t q = fit.moments.q
    memcpy(fit.leftover + k * q, fit.moments.yx + k * q, q * sizeof(double))
    add_weighted_rows(fit.leftover + k * q, fit.moments.xx, fit.slopes + k * q, -1, q, q)


cdef inline void find_gradient(VarFit* fit, Py_ssize_t k) noexcept nogil:
    """Row k of T E'X / n."""
    cdef Py_ssize_t p = fit.moments.p, q = fit.moments.q
    memset(fit.gradient, 0, q * sizeof(double))
    add_weighted_rows(fit.gradient, fit.leftover, fit.precision + k * p, 1, p, q)


cdef double violation_of_effects(VarFit* fit, Py_ssize_t k) noexcept nogil:
    """Of the conditions on variable k's slopes, in units of the gradient's own spread. It leaves that gradient."""
    cdef Py_ssize_t j, q = fit.moments.q
    cdef double gap, worst = 0
    find_gradient(fit, k)
    for j in range(q):
        gap = subgradient_gap(fit.gradient[j], fit.lam, fit.slopes[k * q + j])
        worst = larger(worst, gap / fit.moments.spreads[j])
    return worst / sqrt(fit.precision[k * fit.moments.p + k])


cdef double violation_of_links(const VarFit* fit, Py_ssize_t k) noexcept nogil:
    """Of the conditions on row k of T, on the scale of the residuals' correlations."""
    cdef Py_ssize_t j, p = fit.moments.p
    cdef double gap, worst = 0
    for j in range(p):
        gap = subgradient_gap(fit.w[k * p + j] - fit.s[k * p + j], 0 if j == k else fit.kappa, fit.precision[k * p + j])
        worst = larger(worst, gap / fit.deviations[j])
    return worst / fit.deviations[k]


cdef Status update_effects(VarFit* fit, Py_ssize_t k, double tol) noexcept nogil:
    """Minimise over variable k's slopes. The `gradient` must be that of k."""
    cdef const Moments* moments = fit.moments
    cdef Py_ssize_t j, q = moments.q
    cdef double* slopes = fit.slopes + k * q
    cdef double own = fit.precision[k * moments.p + k]
    cdef double target, spread
    for j in range(q):
        target = moments.yx[k * q + j] - fit.leftover[k * q + j] + fit.gradient[j] / own
        spread = moments.spreads[j]
        set_coordinate(&fit.effects, j, target / spread, fit.lam / (own * spread), slopes[j] * spread)
    cdef Status status = solve_lasso(<double*>NULL, &fit.effects, tol / sqrt(own), 1)
    for j in range(q):
        slopes[j] = (<double*>fit.effects.beta)[j] / moments.spreads[j]
    refresh_leftover(fit, k)
    return status


cdef void take_out_of_inverse(VarFit* fit, Py_ssize_t k) noexcept nogil:
    """Make W the inverse of T without variable k, whose row and column become zero."""
    cdef Py_ssize_t i, j, p = fit.moments.p
    cdef double* w = fit.w
    cdef double* column = fit.image
    cdef double entry, scale = 1 / sqrt(w[k * p + k])
    for j in range(p):
        column[j] = w[k * p + j] * scale
    for i in range(p):
        entry = column[i]
        for j in range(p):
            w[i * p + j] -= entry * column[j]
        w[i * p + k] = 0
    memset(w + k * p, 0, p * sizeof(double))


cdef void put_into_inverse(VarFit* fit, Py_ssize_t k) noexcept nogil:
    """From the rest of row k of T, its best diagonal entry, and the inverse of the whole T."""
    cdef Py_ssize_t i, j, p = fit.moments.p
    cdef double* w = fit.w
    cdef double* row = fit.precision + k * p
    cdef double* image = fit.image
    cdef double entry, variance = fit.s[k * p + k]
    memset(image, 0, p * sizeof(double))
    add_weighted_rows(image, w, row, 1, p, p)
    row[k] = 1 / variance + dot(row, image, p)
    image[k] = -1
    for i in range(p):
        entry = variance * image[i]
        for j in range(p):
            w[i * p + j] += entry * image[j]


cdef Status update_links(VarFit* fit, Py_ssize_t k, double tol) noexcept nogil:
    """Minimise over row and column k of T. Coordinate k of the lasso is idle, since its Gram row is zero."""
    cdef Py_ssize_t i, j, p = fit.moments.p, width = fit.links.width
    cdef double* gram = <double*>fit.links.gram
    cdef double* scales = fit.lengths
    cdef double* row = fit.precision + k * p
    cdef double factor, variance = fit.s[k * p + k]
    take_out_of_inverse(fit, k)
    for j in range(p):
        if j == k:
            scales[j] = 0
            set_coordinate(&fit.links, j, <double>0, <double>0, <double>0)
            continue
        if not fit.w[j * p + j] > 0:
            return DIVERGED
        scales[j] = 1 / sqrt(fit.w[j * p + j])
        factor = scales[j] / variance
        set_coordinate(&fit.links, j, -fit.s[k * p + j] * factor, fit.kappa * factor, row[j] / scales[j])
    for i in range(p):
        factor = scales[i]
        for j in range(p):
            gram[i * width + j] = fit.w[i * p + j] * factor * scales[j]
        gram[i * width + i] = 0
    cdef Status status = solve_lasso(<double*>NULL, &fit.links, tol / fit.deviations[k], 1)
    for j in range(p):
        row[j] = (<double*>fit.links.beta)[j] * scales[j]
        fit.precision[j * p + k] = row[j]
    put_into_inverse(fit, k)
    return status
