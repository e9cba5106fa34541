# One column of every group's precision, given the rest of each W. With x off the diagonal and t on it, it minimises
#     sum over groups of weight * (x' W x / t + 2 s' x + s_jj t - log t)  +  2 penalty(x)  +  penalty(t),
# which is convex, over the variables that are active in any group.
#
# Most columns are solved by the cheap passes of even.pxi. For the others:
#
# 1. A pass of coordinate descent solves each variable's values in all groups exactly, and then the diagonal entries.
# 2. After each pass, x and t are stretched to their best common scale.
# 3. After every few passes, Anderson's extrapolation is tried.
# 4. Whenever the passes have cost as much as a Newton step would, one is taken; see face.pxi.
#
# No step raises the objective beyond rounding, and `quadratic` is up to date between steps. A pass always comes last,
# so zeros and ties are exact.

cdef enum:
    REMEMBERED = 5  # passes between extrapolations
    FEWEST_PASSES_PER_STEP = 10  # before a Newton step; a well-conditioned column is done by then
    MOST_PASSES_PER_STEP = 200
    PASSES_PER_CANCEL_CHECK = 4

cdef double LONGEST_STRETCH = 2
cdef double ANDERSON_RIDGE = 1e-12  # share of the diagonal that is added, since successive steps are nearly parallel
cdef double OBJECTIVE_ROUNDING = 1e-14  # relative to the terms that are summed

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
    int* unknown  # which unknown of a Newton step each value of x is
    Buffer* gram_memory
    Buffer* face_memory
    # For even.pxi.
    double* lambdas  # by active variable alone
    double* products  # gram @ x
    const int* counting  # 0, 1, 2, ...
    int* order
    unsigned random_state


cdef JointColumn new_joint_column(Memory memory, const Joint* joint, Worker* worker) except *:
    cdef Py_ssize_t room = joint.groups * round_up(joint.size + 1, 8)
    return JointColumn(
        joint=joint, worker=worker, lam=0, j=0, count=0, width=0, active=memory.ints(joint.size), gram=NULL,
        x=memory.doubles(room), diagonal=memory.doubles(room), target=memory.doubles(room), unit=memory.doubles(room),
        history=memory.doubles((REMEMBERED + 1) * room), quadratic=memory.doubles(joint.groups),
        sums=memory.doubles(joint.groups), pair=new_pair(memory, joint.coupling, joint.groups),
        unknown=memory.ints(room), gram_memory=memory.buffer(), face_memory=memory.buffer(),
        lambdas=memory.doubles(joint.size), products=memory.doubles(room), counting=new_counting(memory, joint.size),
        order=memory.ints(joint.size + 1), random_state=0)


cdef inline int copies_of(const JointColumn* c, Py_ssize_t a) noexcept nogil:
    """How often the precision holds active variable a's value: once on the diagonal, and twice off it."""
    return 1 if a == c.count else 2


cdef inline double others_of(const JointColumn* c, Py_ssize_t k, Py_ssize_t a) noexcept nogil:
    """Entry a of W x in group k, without the term of a itself."""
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


cdef inline double penalty_of_variable(JointColumn* c, Py_ssize_t a) noexcept nogil:
    set_pair(&c.pair, c.joint, c.lam, c.j, c.active[a])
    return penalty_on(&c.pair, c.x + a, c.width)


cdef double penalty_off_diagonal(JointColumn* c) noexcept nogil:
    cdef Py_ssize_t a
    cdef double total = 0
    for a in range(c.count):
        total += penalty_of_variable(c, a)
    return total


cdef double homogeneous_part(JointColumn* c, double penalty) noexcept nogil:
    """The objective without its logarithms, given the `penalty` off the diagonal."""
    cdef Py_ssize_t k, at
    cdef double total = 2 * penalty + penalty_of_variable(c, c.count)
    for k in range(c.joint.groups):
        at = k * c.width + c.count
        total += c.joint.weights[k] * (c.quadratic[k] / c.x[at] + c.target[at] * c.x[at]
                                       + 2 * dot(c.target + k * c.width, c.x + k * c.width, c.count))
    return total


cdef double column_objective(JointColumn* c) noexcept nogil:
    cdef double total = homogeneous_part(c, penalty_off_diagonal(c))
    cdef Py_ssize_t k
    for k in range(c.joint.groups):
        total -= c.joint.weights[k] * log(c.x[k * c.width + c.count])
    return total


cdef double objective_rounding(JointColumn* c) noexcept nogil:
    """How far rounding can move the objective. Its terms grow with t, though their sum stays small."""
    cdef double total = 0, spread
    cdef Py_ssize_t a, k
    for k in range(c.joint.groups):
        spread = 0  # its square bounds the sum of the sizes of the terms in x' W x
        for a in range(c.count + 1):
            spread += fabs(c.x[k * c.width + a]) * sqrt(c.diagonal[k * c.width + a])
        total += c.joint.weights[k] * (1 + spread * spread / c.x[k * c.width + c.count])
    return OBJECTIVE_ROUNDING * total


cdef double stretch(JointColumn* c, double penalty) noexcept nogil:
    """x and t lie in a valley along their common scale. Moving along it keeps every zero and every tie.

    `penalty` is that off the diagonal. Returns the factor.
    """
    cdef double part = homogeneous_part(c, penalty), factor = LONGEST_STRETCH
    cdef Py_ssize_t k
    if part > 0:
        factor = min(sum_abs(c.joint.weights, c.joint.groups) / part, LONGEST_STRETCH)
    for k in range(c.joint.groups * c.width):
        c.x[k] *= factor
    for k in range(c.joint.groups):
        c.quadratic[k] *= factor * factor
    return factor


cdef double update_diagonal(JointColumn* c) noexcept nogil:
    """Solves for t in every group, given x. Returns the largest relative change."""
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
    """One pass over the active variables. Returns the largest change of a gradient, on the scale of a correlation."""
    cdef Pair* pair = &c.pair
    cdef const double* weights = c.joint.weights
    cdef double* inverse = c.history + REMEMBERED * pair.groups * c.width  # free until the last pass is over
    cdef double change = 0, step
    cdef Py_ssize_t a, k, at
    for k in range(pair.groups):
        inverse[k] = 1 / c.x[k * c.width + c.count]
    for a in range(c.count):
        for k in range(pair.groups):
            at = k * c.width + a
            c.sums[k] = others_of(c, k, a)
            pair.pull[k] = -weights[k] * (c.target[at] + c.sums[k] * inverse[k])
            pair.curvature[k] = weights[k] * c.diagonal[at] * inverse[k]
        set_pair(pair, c.joint, c.lam, c.j, c.active[a])
        shrink(pair)
        for k in range(pair.groups):
            at = k * c.width + a
            step = pair.x[k] - c.x[at]
            c.quadratic[k] += step * (2 * c.sums[k] + c.diagonal[at] * (pair.x[k] + c.x[at]))
            c.x[at] = pair.x[k]
            change = max(change, fabs(step) * c.diagonal[at] * inverse[k] * c.unit[at])
    return larger(update_diagonal(c), change)


cdef bint solve_small(double* matrix, double* right, int n) noexcept nogil:
    """Overwrites `right` by the solution of n linear equations. False unless the matrix is definite."""
    cdef int a, b, k
    cdef double factor
    for a in range(n):
        if not matrix[a * n + a] > 0:
            return False
        for b in range(n):
            if b == a:
                continue
            factor = matrix[b * n + a] / matrix[a * n + a]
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
        products[a * REMEMBERED + a] *= 1 + ANDERSON_RIDGE
        shares[a] = 1
    if not solve_small(products, shares, REMEMBERED):
        return
    for a in range(REMEMBERED):
        total += shares[a]
    for a in range(1, REMEMBERED):
        reach += shares[a - 1] / total
        for b in range(length):
            c.x[b] -= reach * steps[a * length + b]
    refresh_quadratic(c)
    if not column_objective(c) <= before + OBJECTIVE_ROUNDING * fabs(before):
        memcpy(c.x, last, length * sizeof(double))
        refresh_quadratic(c)


include "even.pxi"
include "face.pxi"


cdef double descend_joint_column(JointColumn* c, double tol, int most_passes) noexcept nogil:
    """Descends until a pass changes no gradient by more than `tol`. Returns the last pass's change."""
    cdef Py_ssize_t length = c.joint.groups * c.width
    cdef double change
    cdef int done = 0, since_step = 0
    if is_even(c):
        change = descend_even_column(c, tol)
        if not change > tol:
            return change
    refresh_quadratic(c)
    while True:
        memcpy(c.history + done % REMEMBERED * length, c.x, length * sizeof(double))
        change = descend_once(c)
        done += 1
        since_step += 1
        if not change > tol or done == most_passes:
            return change
        if done % PASSES_PER_CANCEL_CHECK == 0 and cancelled(c.worker):
            return change
        stretch(c, penalty_off_diagonal(c))
        if done % REMEMBERED != 0:
            continue
        extrapolate(c)
        if since_step < FEWEST_PASSES_PER_STEP:
            continue
        if since_step >= MOST_PASSES_PER_STEP or since_step >= price_of_face_step(c):
            step_on_face(c)
            since_step = 0
