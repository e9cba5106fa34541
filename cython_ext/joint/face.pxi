# Newton's step for one column, which finishes what coordinate descent cannot when W is ill-conditioned.
#
# The penalty has a kink wherever a value is zero or two coupled values are tied. With those zeros and ties held fixed
# the objective is smooth; that set of points is the column's face. Each set of tied non-zero values is one unknown.
#
# 1. Number the unknowns, and factorise the Hessian in them.
# 2. Follow Newton's direction to the first kink. Hold that new zero or tie too, which bends the direction, and go on
#    to the end of the step. The quadratic model falls all the way.
# 3. Shorten the whole move until the true objective falls as well.
#
# The step only ever adds zeros and ties. The passes of coordinate descent between two steps release them.

from scipy.linalg.cython_lapack cimport dpotrs

cdef enum:
    HELD_AT_ZERO = -1  # in place of an unknown's number
    MOST_FACE_UNKNOWNS = 2000  # Ctrl-C must wait for one factorisation
    MOST_FACE_HALVINGS = 12

cdef double FACE_RIDGE = 1e-13  # share of the Hessian's diagonal that is added, lest rounding make it singular

cdef struct Face:
    int size  # the number of unknowns
    int* unknown  # for each value in the column's x
    double* hessian  # and then its Cholesky factor
    double* direction  # minus the gradient, and then what is left of the step
    double* bends  # a row for each kink met; the rows are orthonormal in the Hessian's metric
    double* start  # x before the step

# Where along the direction an unknown meets another, or zero.
cdef struct Kink:
    double length
    int unknown, other
    Py_ssize_t variable  # its place in the active set


cdef int number_unknowns(JointColumn* c) noexcept nogil:
    """Fills `c.unknown`, and returns how many unknowns there are."""
    cdef Py_ssize_t a, at
    cdef int k, other, size = 0
    for a in range(c.count + 1):
        set_pair(&c.pair, c.joint, c.lam, c.j, c.active[a])
        for k in range(c.joint.groups):
            at = k * c.width + a
            if c.x[at] == 0:
                c.unknown[at] = HELD_AT_ZERO
                continue
            for other in range(first_coupled(&c.pair, k), k):
                if c.x[other * c.width + a] == c.x[at]:
                    c.unknown[at] = c.unknown[other * c.width + a]
                    break
            else:
                c.unknown[at] = size
                size += 1
    return size


cdef void add_likelihood(JointColumn* c, Face* face, int k) noexcept nogil:
    """Adds the derivatives of group k's smooth terms."""
    cdef const double* x = c.x + k * c.width
    cdef const double* target = c.target + k * c.width
    cdef const int* unknown = face.unknown + k * c.width
    cdef const double* gram_row
    cdef double* row
    cdef double weight = c.joint.weights[k], t = x[c.count], diagonal, product
    cdef double factor = 2 * weight / t
    cdef Py_ssize_t a, b, own = unknown[c.count], size = face.size
    for a in range(c.count):
        if unknown[a] == HELD_AT_ZERO:
            continue
        row = face.hessian + unknown[a] * size
        gram_row = c.gram + (k * c.count + a) * c.width
        diagonal = c.diagonal[k * c.width + a]
        product = others_of(c, k, a) + diagonal * x[a]  # (W x)[a]
        face.direction[unknown[a]] -= factor * product + 2 * weight * target[a]
        for b in range(c.count):
            if unknown[b] != HELD_AT_ZERO:
                row[unknown[b]] += factor * gram_row[b]
        row[unknown[a]] += factor * diagonal
        row[own] -= factor * product / t
        face.hessian[own * size + unknown[a]] -= factor * product / t
    face.direction[own] -= weight * (target[c.count] - (c.quadratic[k] / t + 1) / t)
    face.hessian[own * size + own] += weight * (2 * c.quadratic[k] / t + 1) / (t * t)


cdef void add_penalty(JointColumn* c, Face* face, Py_ssize_t a) noexcept nogil:
    """Adds the derivatives of the penalty on active variable a. Only the group coupling has any curvature."""
    cdef const double* x = c.x + a
    cdef const int* unknown = face.unknown + a
    cdef Py_ssize_t width = c.width
    cdef double* row
    cdef double length = 0, value, force, sparsity, similarity
    cdef int k, other
    set_pair(&c.pair, c.joint, c.lam, c.j, c.active[a])
    sparsity = copies_of(c, a) * c.pair.sparsity
    similarity = copies_of(c, a) * c.pair.similarity
    for k in range(c.joint.groups):
        length += x[k * width] ** 2
    length = sqrt(length)
    for k in range(c.joint.groups):
        value = x[k * width]
        for other in range(first_coupled(&c.pair, k), k):
            if value != x[other * width]:
                force = copysign(similarity, value - x[other * width])
                if value != 0:
                    face.direction[unknown[k * width]] -= force
                if x[other * width] != 0:
                    face.direction[unknown[other * width]] += force
        if value == 0:
            continue
        face.direction[unknown[k * width]] -= copysign(sparsity, value)
        if c.pair.coupling == GROUP:
            face.direction[unknown[k * width]] -= similarity * value / length
            row = face.hessian + unknown[k * width] * face.size
            row[unknown[k * width]] += similarity / length
            for other in range(c.joint.groups):
                if x[other * width] != 0:
                    row[unknown[other * width]] -= similarity / length * (value / length) * (x[other * width] / length)


cdef inline void solve_on_face(Face* face, double* right) noexcept nogil:
    """Multiplies `right` by the inverse of the factorised Hessian."""
    cdef int one = 1, failure
    dpotrs(b"L", &face.size, &one, face.hessian, &face.size, right, &face.size, &failure)


cdef bint find_face_direction(JointColumn* c, Face* face) noexcept nogil:
    """Sets Newton's direction. False if the Hessian is not definite."""
    cdef Py_ssize_t a, size = face.size
    cdef int k, failure
    memset(face.hessian, 0, size * size * sizeof(double))
    memset(face.direction, 0, size * sizeof(double))
    for k in range(c.joint.groups):
        add_likelihood(c, face, k)
    for a in range(c.count + 1):
        add_penalty(c, face, a)
    for a in range(size):
        face.hessian[a * size + a] *= 1 + FACE_RIDGE
    dpotrf(b"L", &face.size, face.hessian, &face.size, &failure)
    if failure:
        return False
    solve_on_face(face, face.direction)
    return True


cdef Kink first_kink(JointColumn* c, const Face* face) noexcept nogil:
    """The nearest kink along the direction. Its length is 1 if the step ends before any.

    Signs are read from the start, since rounding can carry a value just past a kink that it met along with another.
    """
    cdef Kink kink = Kink(1, HELD_AT_ZERO, HELD_AT_ZERO, 0)
    cdef Py_ssize_t a, at, there
    cdef int k, other, unknown
    cdef double rate, length
    for a in range(c.count + 1):
        set_pair(&c.pair, c.joint, c.lam, c.j, c.active[a])
        for k in range(c.joint.groups):
            at = k * c.width + a
            unknown = face.unknown[at]
            if unknown == HELD_AT_ZERO:
                continue
            if a < c.count and face.start[at] * face.direction[unknown] < 0:
                length = max(-c.x[at] / face.direction[unknown], 0.0)
                if length < kink.length:
                    kink = Kink(length, unknown, HELD_AT_ZERO, a)
            for other in range(first_coupled(&c.pair, k), k):
                there = other * c.width + a
                if face.unknown[there] == HELD_AT_ZERO:
                    continue
                rate = face.direction[unknown] - face.direction[face.unknown[there]]
                if (face.start[at] - face.start[there]) * rate < 0:
                    length = max((c.x[there] - c.x[at]) / rate, 0.0)
                    if length < kink.length:
                        kink = Kink(length, unknown, face.unknown[there], a)
    return kink


cdef inline double gap_at(const Kink* kink, const double* vector) noexcept nogil:
    """The difference that the kink holds at zero, in a vector of the unknowns."""
    if kink.other == HELD_AT_ZERO:
        return vector[kink.unknown]
    return vector[kink.unknown] - vector[kink.other]


cdef void hold_kink(JointColumn* c, Face* face, const Kink* kink) noexcept nogil:
    """Makes the zero or the tie exact, and lets the kink's other unknown stand for both from now on."""
    cdef Py_ssize_t k, at
    cdef double value = 0
    for k in range(c.joint.groups):
        at = k * c.width + kink.variable
        if face.unknown[at] == kink.other:
            value = c.x[at]
    for k in range(c.joint.groups):
        at = k * c.width + kink.variable
        if face.unknown[at] == kink.unknown:
            face.unknown[at] = kink.other
            c.x[at] = value


cdef bint bend_direction(Face* face, const Kink* kink, Py_ssize_t earlier) noexcept nogil:
    """Projects the rest of the step onto the smaller face, after so many earlier kinks. False if rounding forbids."""
    cdef Py_ssize_t a, b, size = face.size
    cdef double* bend = face.bends + earlier * size
    cdef double share, norm
    memset(bend, 0, size * sizeof(double))
    bend[kink.unknown] = 1
    if kink.other != HELD_AT_ZERO:
        bend[kink.other] = -1
    solve_on_face(face, bend)
    for b in range(earlier):
        share = gap_at(kink, face.bends + b * size)
        for a in range(size):
            bend[a] -= share * face.bends[b * size + a]
    if not gap_at(kink, bend) > 0:
        return False
    norm = sqrt(gap_at(kink, bend))
    share = gap_at(kink, face.direction) / norm
    for a in range(size):
        bend[a] /= norm
        face.direction[a] = (1 - kink.length) * (face.direction[a] - share * bend[a])
    return True


cdef void follow_direction(JointColumn* c, Face* face) noexcept nogil:
    """Moves x to the end of the step, bending at each kink. Every kink removes one unknown."""
    cdef Py_ssize_t a, k, at, met
    cdef Kink kink
    for met in range(face.size):
        kink = first_kink(c, face)
        for k in range(c.joint.groups):
            for a in range(c.count + 1):
                at = k * c.width + a
                if face.unknown[at] != HELD_AT_ZERO:
                    c.x[at] += kink.length * face.direction[face.unknown[at]]
        if kink.unknown == HELD_AT_ZERO:
            return
        hold_kink(c, face, &kink)
        if cancelled(c.worker) or not bend_direction(face, &kink, met):
            return


cdef void step_on_face(JointColumn* c) noexcept nogil:
    """Takes Newton's step. Leaves x as it is if the face is too large or the objective does not fall."""
    cdef Py_ssize_t at, length = c.joint.groups * c.width
    cdef Py_ssize_t size = number_unknowns(c)
    cdef double* memory
    cdef double highest
    cdef Face face
    if size > MOST_FACE_UNKNOWNS:
        return
    memory = <double*>reserve(c.face_memory, (2 * size * size + size + length) * sizeof(double))
    if memory == NULL:  # coordinate descent can go on without it
        return
    face.size = size
    face.unknown = c.unknown
    face.hessian = memory
    face.bends = face.hessian + size * size
    face.direction = face.bends + size * size
    face.start = face.direction + size
    memcpy(face.start, c.x, length * sizeof(double))
    refresh_quadratic(c)
    highest = column_objective(c) + objective_rounding(c)
    if not find_face_direction(c, &face):
        return
    follow_direction(c, &face)
    for _ in range(MOST_FACE_HALVINGS):
        refresh_quadratic(c)
        if column_objective(c) <= highest:
            return
        for at in range(length):
            c.x[at] = (c.x[at] + face.start[at]) / 2
    memcpy(c.x, face.start, length * sizeof(double))
    refresh_quadratic(c)


cdef double price_of_face_step(JointColumn* c) noexcept nogil:
    """About how many passes of coordinate descent take as long as one Newton step.

    The costs are rough counts of operations, weighted as nanoseconds. They only tune speed.
    """
    cdef double size = number_unknowns(c)
    cdef double values = c.joint.groups * (c.count + 1)
    cdef double factorization = size * size * size / 45
    cdef double assembly = 3 * size * size + 2 * values * c.count
    cdef double products = 0.15 * values * c.count
    cdef double proximal_maps = 25 * values
    return (factorization + assembly) / (products + proximal_maps)
