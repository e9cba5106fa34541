# Cheap passes for one column, in which all groups take steps of the same length; see joint_loops.h.
#
# They suit a column whose curvatures are alike in all groups and whose W is well conditioned, as most are. Any other is
# left to the exact passes of column.pxi, with an objective that is no higher than it was.

cdef double MOST_UNEVENNESS = 8  # the ratio of a variable's curvatures; the flattest group's steps fall short by it
cdef int MOST_EVEN_PASSES = 30  # these take about as long as the exact passes before a first Newton step


cdef bint is_even(const JointColumn* c) noexcept nogil:
    """Whether the groups are few enough, and each active variable's curvatures alike enough."""
    cdef double[MOST_EVEN_GROUPS] factors
    cdef double curvature, flattest, steepest
    cdef Py_ssize_t a, k
    if c.joint.groups > (MOST_EVEN_GROUPS if c.joint.coupling == GROUP else MOST_EVENLY_FUSED):
        return False
    for k in range(c.joint.groups):
        factors[k] = c.joint.weights[k] / c.x[k * c.width + c.count]
    for a in range(c.count):
        flattest = INFINITY
        steepest = 0
        for k in range(c.joint.groups):
            curvature = factors[k] * c.diagonal[k * c.width + a]
            flattest = min(flattest, curvature)
            steepest = max(steepest, curvature)
        if not steepest <= MOST_UNEVENNESS * flattest:
            return False
    return True


cdef double descend_even_column(JointColumn* c, double tol) noexcept nogil:
    """Descends until a pass changes no gradient by more than `tol`, or gives up. Returns the last pass's change."""
    cdef const Joint* joint = c.joint
    cdef EvenColumn even = EvenColumn(
        coupling=<CouplingKind>joint.coupling, groups=joint.groups, count=c.count, width=c.width,
        sparsity=joint.sparsity, similarity=joint.similarity, lambdas=c.lambdas, weights=joint.weights, gram=c.gram,
        diagonal=c.diagonal, target=c.target, unit=c.unit, x=c.x, products=c.products, quadratic=c.quadratic,
        order=c.order, random_state=c.random_state, penalty=0)
    cdef double factor, change = INFINITY
    cdef Py_ssize_t a, k
    for a in range(c.count):
        c.lambdas[a] = lambda_of_pair(joint, c.lam, c.j, c.active[a])
    for k in range(joint.groups):
        combine(c.products + k * c.width, c.gram + k * c.count * c.width, c.width, c.counting, c.x + k * c.width,
                c.count, c.width)
    for _ in range(MOST_EVEN_PASSES):
        change = loops.descend_evenly(&even)
        change = larger(update_diagonal(c), change)
        if not change > tol:
            break
        factor = stretch(c, even.penalty)
        for a in range(joint.groups * c.width):
            c.products[a] *= factor
    c.random_state = even.random_state
    return change
