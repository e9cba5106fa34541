# The penalty on one pair's values x in all the groups: sparsity * |x|_1 + similarity * coupling(x).
#
# `shrink` minimises a separable quadratic plus this penalty, exactly. For the group coupling that is one equation in
# the length of x. For fusion, all groups start at their best common value; a minimum cut finds those that gain by
# moving away together, and each side is then solved alone. `find_violation` uses the same maps to measure how far
# given values are from optimal.

cpdef enum Coupling:
    GROUP = COUPLING_GROUP
    FUSED = COUPLING_FUSED
    SEQUENCE = COUPLING_SEQUENCE

# Minimise sum(curvature * x^2 / 2 - pull * x) plus the penalty. For a diagonal entry, which has `weights`, the terms
# are curvature / x - pull * x - weight * log(x). Solving it spoils `pull`.
cdef struct Pair:
    Coupling coupling
    int groups
    double sparsity, similarity
    double* pull
    double* curvature
    const double* weights
    double* x
    double* slope
    int* order
    char* moves

cdef double LEAST_GAIN = 1e-13  # as a share of the pulls; a smaller one could part two values in the wrong order
cdef int MOST_LENGTH_STEPS = 50
cdef double LAST_LENGTH_STEP = 1e-8  # relative; Newton's method then leaves an error of about its square


cdef Pair new_pair(Memory memory, Coupling coupling, int groups) except *:
    return Pair(coupling=coupling, groups=groups, sparsity=0, similarity=0, pull=memory.doubles(groups),
                curvature=memory.doubles(groups), weights=NULL, x=memory.doubles(groups), slope=memory.doubles(groups),
                order=memory.ints(groups), moves=<char*>memory.zeros(groups, 1))


cdef inline double soft_threshold(double value, double level) noexcept nogil:
    return value - min(max(value, -level), level)


cdef inline void sort_by(int* order, const double* key, int first, int end) noexcept nogil:
    cdef int a, b, k
    for a in range(first + 1, end):
        k = order[a]
        b = a
        while b > first and key[order[b - 1]] > key[k]:
            order[b] = order[b - 1]
            b -= 1
        order[b] = k


cdef double common_level(Pair* pair, int first, int end) noexcept nogil:
    """The best single value for these places in `order`. Also sets each one's slope upwards from there."""
    cdef double pull = 0, curvature = 0, weight = 0, level
    cdef int a, k
    for a in range(first, end):
        k = pair.order[a]
        pull += pair.pull[k]
        curvature += pair.curvature[k]
        if pair.weights != NULL:
            weight += pair.weights[k]
    if pair.weights == NULL:
        level = soft_threshold(pull, (end - first) * pair.sparsity) / curvature
    else:
        level = (weight + sqrt(weight * weight - 4 * pull * curvature)) / (-2 * pull)
    for a in range(first, end):
        k = pair.order[a]
        if pair.weights == NULL:
            pair.slope[k] = pair.curvature[k] * level - pair.pull[k] + (-pair.sparsity if level < 0 else pair.sparsity)
        else:
            pair.slope[k] = -(pair.curvature[k] / level + pair.weights[k]) / level - pair.pull[k]
    return level


cdef double best_of_all_pairs(Pair* pair, int first, int end) noexcept nogil:
    """Marks the groups that gain most by moving together, and returns the change in the objective."""
    cdef double total = 0, change, best = 0
    cdef int a, last = first
    sort_by(pair.order, pair.slope, first, end)
    for a in range(first + 1, end):
        total += pair.slope[pair.order[a - 1]]
        change = total + pair.similarity * (a - first) * (end - a)
        if change < best:
            best = change
            last = a
    for a in range(first, end):
        pair.moves[a] = a < last
    return best


cdef double best_of_sequence(Pair* pair, int first, int end) noexcept nogil:
    """Marks the groups of a sequence that gain most by moving, and returns the change in the objective.

    By dynamic programming: `x` holds what moving costs each group, given the best choice for those before it.
    """
    cdef double limit = pair.similarity, cost = 0, change = 0
    cdef bint moves, parted = False
    cdef int k
    for k in range(first, end):
        cost = pair.slope[k] + min(max(cost, -limit), limit)
        pair.x[k] = cost
    moves = cost < 0
    for k in range(end - 1, first - 1, -1):
        if (moves and pair.x[k] > limit) or (not moves and pair.x[k] < -limit):
            moves = not moves
            parted = True
            change += limit
        pair.moves[k] = moves
        if moves:
            change += pair.slope[k]
    return change if parted else 0


cdef bint part(Pair* pair, int first, int end, double direction) noexcept nogil:
    """If some of these gain by moving that way, the order of the parts is known, and each is solved alone."""
    cdef double size = 0, force = direction * pair.similarity, change
    cdef int a, start = first, moving = 0
    for a in range(first, end):
        size += fabs(pair.pull[pair.order[a]])
    if pair.coupling == FUSED:
        change = best_of_all_pairs(pair, first, end)
    else:
        change = best_of_sequence(pair, first, end)
    if not change < -LEAST_GAIN * size:
        return False
    for a in range(first, end):
        moving += pair.moves[a]
    for a in range(first, end):
        if pair.coupling == FUSED:
            pair.pull[pair.order[a]] += force * (moving - (end - first) * pair.moves[a])
        elif a > first:
            pair.pull[a] -= force * (pair.moves[a] - pair.moves[a - 1])
            pair.pull[a - 1] += force * (pair.moves[a] - pair.moves[a - 1])
    for a in range(first + 1, end + 1):
        if a == end or pair.moves[a] != pair.moves[start]:
            fuse(pair, start, a)
            start = a
    return True


cdef void fuse(Pair* pair, int first, int end) noexcept nogil:
    """Solves for these places in `order`, by divide and conquer. Groups that are never parted get the same bits."""
    cdef double level = common_level(pair, first, end)
    cdef int a
    if end - first > 1 and part(pair, first, end, 1):
        return
    if end - first > 1 and level == 0:
        for a in range(first, end):
            pair.slope[pair.order[a]] = pair.pull[pair.order[a]] + pair.sparsity
        if part(pair, first, end, -1):
            return
    for a in range(first, end):
        pair.x[pair.order[a]] = level


cdef inline void reset_order(Pair* pair) noexcept nogil:
    cdef int k
    for k in range(pair.groups):
        pair.order[k] = k


cdef void shrink_together(Pair* pair) noexcept nogil:
    """Solves the group coupling. Newton's method finds the length of x from below, as the equation is concave."""
    cdef double squares = 0, steepest = 0, limit = pair.similarity, length, total, slope, term, factor
    cdef int k
    for k in range(pair.groups):
        pair.x[k] = soft_threshold(pair.pull[k], pair.sparsity)
        squares += pair.x[k] * pair.x[k]
        if pair.x[k] != 0:
            steepest = max(steepest, pair.curvature[k])
    if squares <= limit * limit:
        memset(pair.x, 0, pair.groups * sizeof(double))
        return
    length = (sqrt(squares) - limit) / steepest
    for _ in range(MOST_LENGTH_STEPS):
        if not length > 0:
            break
        total = 0
        slope = 0
        for k in range(pair.groups):
            factor = 1 / (pair.curvature[k] * length + limit)
            term = (pair.x[k] * factor) ** 2
            total += term
            slope += term * factor * pair.curvature[k]
        term = total * (sqrt(total) - 1) / slope
        length += max(term, 0.0)
        if term <= LAST_LENGTH_STEP * length:
            break
    for k in range(pair.groups):
        pair.x[k] *= length / (pair.curvature[k] * length + limit)


cdef inline void shrink(Pair* pair) noexcept nogil:
    if pair.coupling == GROUP:
        shrink_together(pair)
    else:
        reset_order(pair)
        fuse(pair, 0, pair.groups)


cdef inline double excess_of(Pair* pair) noexcept nogil:
    """How far the pulls are from leaving x at zero; 0 if they do."""
    cdef double largest = 0
    cdef int k
    for k in range(pair.groups):
        largest = max(largest, fabs(pair.pull[k]))
        pair.curvature[k] = 1
    if largest <= pair.sparsity:
        return 0
    shrink(pair)
    largest = 0
    for k in range(pair.groups):
        largest = max(largest, fabs(pair.x[k]))
    return largest


cdef inline int first_coupled(const Pair* pair, int k) noexcept nogil:
    """The penalty charges the differences between group k and the groups from this one up to k."""
    if pair.coupling == GROUP or pair.similarity == 0:
        return k
    if pair.coupling == SEQUENCE:
        return max(k - 1, 0)
    return 0


cdef double penalty_on(const Pair* pair, const double* x, Py_ssize_t stride) noexcept nogil:
    cdef double sizes = 0, coupled = 0
    cdef int k, other
    for k in range(pair.groups):
        sizes += fabs(x[k * stride])
        if pair.coupling == GROUP:
            coupled += x[k * stride] ** 2
        else:
            for other in range(first_coupled(pair, k), k):
                coupled += fabs(x[k * stride] - x[other * stride])
    if pair.coupling == GROUP:
        coupled = sqrt(coupled)
    return pair.sparsity * sizes + pair.similarity * coupled


cdef void violate_together(Pair* pair, const double* at) noexcept nogil:
    cdef double squares = 0
    cdef int k
    for k in range(pair.groups):
        squares += at[k] * at[k]
    if squares == 0:
        shrink_together(pair)
        return
    for k in range(pair.groups):
        if at[k] == 0:
            pair.x[k] = soft_threshold(pair.pull[k], pair.sparsity)
        else:
            pair.x[k] = pair.pull[k] - copysign(pair.sparsity, at[k]) - pair.similarity * at[k] / sqrt(squares)


cdef void violate_fused(Pair* pair, const double* at) noexcept nogil:
    """Only ties and zeros leave the subgradient any freedom, so each set of equal values is a problem of its own."""
    cdef double sparsity = pair.sparsity, value, force
    cdef int a, first = 0, end, count = pair.groups
    reset_order(pair)
    if pair.coupling == FUSED:
        sort_by(pair.order, at, 0, count)
    while first < count:
        value = at[pair.order[first]]
        end = first + 1
        while end < count and at[pair.order[end]] == value:
            end += 1
        if pair.coupling == SEQUENCE and end < count:
            force = copysign(pair.similarity, value - at[end])
            pair.pull[end - 1] -= force
            pair.pull[end] += force
        force = 0
        if pair.coupling == FUSED:  # each smaller value pulls these down, and each larger one up
            force = pair.similarity * (first + end - count)
        if value == 0:
            pair.sparsity = sparsity
        else:  # away from zero, the lasso's subgradient is fixed
            force += copysign(sparsity, value)
            pair.sparsity = 0
        for a in range(first, end):
            pair.pull[pair.order[a]] -= force
        fuse(pair, first, end)
        first = end
    pair.sparsity = sparsity


cdef void find_violation(Pair* pair, const double* at) noexcept nogil:
    """Sets x to the pulls, less the nearest subgradient of the penalty at these values."""
    cdef int k
    for k in range(pair.groups):
        pair.curvature[k] = 1
    if pair.coupling == GROUP:
        violate_together(pair, at)
    else:
        violate_fused(pair, at)
