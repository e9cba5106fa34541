# One column of every group's precision, given the rest of each W. With x off the diagonal and t on it, it minimises
#     sum over groups of weight * (x' W x / t + 2 s' x + s_jj t - log t)  +  2 penalty(x)  +  penalty(t),
# which is convex, by coordinate descent on the variables that are active in any group.

cdef enum:
    REMEMBERED = 5  # passes between extrapolations

# By group, then by active variable. After those, each group's row has the column's own variable, and then zeros.
cdef struct JointColumn:
    const Joint* joint
    Worker* worker
    double lam
    int j, count
    Py_ssize_t width
    int* active
    double* gram  # with a zero diagonal
    double* x  # and t
    double* diagonal  # of W
    double* target  # S
    double* unit  # what turns a change of the fit into one of a correlation
    double* history  # x before each of the last passes
    double* quadratic  # x' W x, by group
    double* sums
    Pair pair
    Buffer* gram_memory


cdef JointColumn new_joint_column(Memory memory, const Joint* joint, Worker* worker) except *:
    cdef Py_ssize_t room = joint.groups * round_up(joint.size + 1, 8)
    return JointColumn(joint, worker, 0, 0, 0, 0, memory.ints(joint.size), NULL, memory.doubles(room),
                       memory.doubles(room), memory.doubles(room), memory.doubles(room),
                       memory.doubles((REMEMBERED + 1) * room), memory.doubles(joint.groups),
                       memory.doubles(joint.groups), new_pair(memory, joint.coupling, joint.groups), memory.buffer())


cdef inline double others_of(const JointColumn* c, Py_ssize_t k, Py_ssize_t a) noexcept nogil:
    return dot(c.gram + (k * c.count + a) * c.width, c.x + k * c.width, c.width)


cdef void refresh_quadratic(JointColumn* c) noexcept nogil:
    cdef Py_ssize_t a, k
    cdef double value
    for k in range(c.joint.groups):
        c.quadratic[k] = 0
        for a in range(c.count):
            value = c.x[k * c.width + a]
            if value != 0:
                c.quadratic[k] += value * (others_of(c, k, a) + c.diagonal[k * c.width + a] * value)


cdef double homogeneous_part(JointColumn* c) noexcept nogil:
    """The objective without its logarithms."""
    cdef Py_ssize_t a, k, at
    cdef double total = 0
    for a in range(c.count + 1):
        set_pair(&c.pair, c.joint, c.lam, c.j, c.active[a])
        total += (1 + (a < c.count)) * penalty_on(&c.pair, c.x + a, c.width)
    for k in range(c.joint.groups):
        at = k * c.width + c.count
        total += c.joint.weights[k] * (c.quadratic[k] / c.x[at] + c.target[at] * c.x[at]
                                       + 2 * dot(c.target + k * c.width, c.x + k * c.width, c.count))
    return total


cdef double column_objective(JointColumn* c) noexcept nogil:
    cdef double total = homogeneous_part(c)
    cdef Py_ssize_t k
    for k in range(c.joint.groups):
        total -= c.joint.weights[k] * log(c.x[k * c.width + c.count])
    return total


cdef void stretch(JointColumn* c) noexcept nogil:
    """x and t lie in a valley along their common scale. Moving along it keeps every zero and every tie."""
    cdef double part = homogeneous_part(c), factor
    cdef Py_ssize_t k
    factor = min(sum_abs(c.joint.weights, c.joint.groups) / part, 2.0) if part > 0 else 2
    for k in range(c.joint.groups * c.width):
        c.x[k] *= factor
    for k in range(c.joint.groups):
        c.quadratic[k] *= factor * factor


cdef double update_diagonal(JointColumn* c) noexcept nogil:
    """Returns the largest relative change."""
    cdef Pair* pair = &c.pair
    cdef const double* weights = c.joint.weights
    cdef double change = 0
    cdef int k
    set_pair(pair, c.joint, c.lam, c.j, c.j)
    for k in range(pair.groups):
        pair.pull[k] = -weights[k] * c.target[k * c.width + c.count]
        pair.curvature[k] = weights[k] * max(c.quadratic[k], 0.0)
    pair.weights = weights
    reset_order(pair)
    if pair.similarity > 0:
        fuse(pair, 0, pair.groups)
    for k in range(pair.groups):
        if pair.similarity == 0:
            pair.x[k] = common_level(pair, k, k + 1)
        change = larger(fabs(c.x[k * c.width + c.count] / pair.x[k] - 1), change)
        c.x[k * c.width + c.count] = pair.x[k]
    pair.weights = NULL
    return change


cdef double descend_once(JointColumn* c) noexcept nogil:
    """Returns the largest change of a gradient, on the scale of a correlation."""
    cdef Pair* pair = &c.pair
    cdef const double* weights = c.joint.weights
    cdef double* inverse = c.history + REMEMBERED * pair.groups * c.width  # free until the last pass is over
    cdef double change = 0, step
    cdef Py_ssize_t a, k, at
    for k in range(pair.groups):
        inverse[k] = 1 / c.x[k * c.width + c.count]
    for a in range(c.count):
        for k in range(pair.groups):
            at, c.sums[k] = k * c.width + a, others_of(c, k, a)
            pair.pull[k] = -weights[k] * (c.target[at] + c.sums[k] * inverse[k])
            pair.curvature[k] = weights[k] * c.diagonal[at] * inverse[k]
        set_pair(pair, c.joint, c.lam, c.j, c.active[a])
        shrink(pair)
        for k in range(pair.groups):
            at = k * c.width + a
            step = pair.x[k] - c.x[at]
            c.quadratic[k] += step * (2 * c.sums[k] + c.diagonal[at] * (pair.x[k] + c.x[at]))
            c.x[at], change = pair.x[k], max(change, fabs(step) * c.diagonal[at] * inverse[k] * c.unit[at])
    return larger(update_diagonal(c), change)


cdef bint solve_small(double* matrix, double* right, int n) noexcept nogil:
    """By elimination, for a definite matrix."""
    cdef int a, b, k
    cdef double factor
    for a in range(n):
        if not matrix[a * n + a] > 0:
            return False
        for b in range(n):
            factor = matrix[b * n + a] / matrix[a * n + a] * (a != b)
            right[b] -= factor * right[a]
            for k in range(n):
                matrix[b * n + k] -= factor * matrix[a * n + k]
    for a in range(n):
        right[a] /= matrix[a * n + a]
    return True


cdef void extrapolate(JointColumn* c) noexcept nogil:
    """Anderson's step from the last passes. It is kept only if it lowers the objective."""
    cdef Py_ssize_t a, b, length = c.joint.groups * c.width
    cdef double* steps = c.history
    cdef double* last = c.history + REMEMBERED * length
    cdef double[REMEMBERED * REMEMBERED] products
    cdef double[REMEMBERED] shares
    cdef double total = 0, reach = 0, before = column_objective(c)
    memcpy(last, c.x, length * sizeof(double))
    for a in range(REMEMBERED * length):
        steps[a] = steps[a + length] - steps[a]
    for a in range(REMEMBERED):
        for b in range(a + 1):
            products[a * REMEMBERED + b] = dot(steps + a * length, steps + b * length, length)
            products[b * REMEMBERED + a] = products[a * REMEMBERED + b]
        products[a * REMEMBERED + a], shares[a] = products[a * REMEMBERED + a] * (1 + 1e-12), 1
    if not solve_small(products, shares, REMEMBERED):
        return
    for a in range(REMEMBERED):
        total += shares[a]
    for a in range(1, REMEMBERED):
        reach += shares[a - 1] / total
        for b in range(length):
            c.x[b] -= reach * steps[a * length + b]
    refresh_quadratic(c)
    if not column_objective(c) <= before + 1e-14 * fabs(before):
        memcpy(c.x, last, length * sizeof(double))
        refresh_quadratic(c)


cdef double descend_joint_column(JointColumn* c, double tol, int most_passes) noexcept nogil:
    """Returns the last pass's change."""
    cdef Py_ssize_t length = c.joint.groups * c.width
    cdef double change
    cdef int done = 0
    refresh_quadratic(c)
    while True:
        memcpy(c.history + done % REMEMBERED * length, c.x, length * sizeof(double))
        change, done = descend_once(c), done + 1
        if not change > tol or done == most_passes or (done % 4 == 0 and cancelled(c.worker)):
            return change
        stretch(c)
        if done % REMEMBERED == 0:
            extrapolate(c)
