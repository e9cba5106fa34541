# The slopes in rho of the log-likelihood of an ordinal variable, given a standardised continuous one.

from libc.math cimport M_SQRT1_2, erfc

cdef double FAR_TAIL = -25  # beyond it erfc nears underflow, and Mills's series is exact
cdef double NORMAL_HEIGHT = 0.3989422804014327

cdef struct Cut:
    double at, first, second  # a threshold in standard units given z, and its slopes


cdef inline Cut cut_at(double threshold, double z, double rho, double spread, double sign) noexcept nogil:
    cdef double variance = spread * spread, first = (rho * threshold - z) / (variance * spread)
    if fabs(threshold) == INFINITY:
        return Cut(sign * threshold, 0, 0)
    return Cut(sign * (threshold - rho * z) / spread, sign * first,
               sign * (threshold / spread + 3 * rho * first) / variance)


cdef inline double add_tail(Cut cut, double sign, double reference, double* first, double* second) noexcept nogil:
    """The mass below a cut, whose slopes are added. If `reference` is far out, all are over the density there."""
    cdef double density, mass, y
    if fabs(cut.at) == INFINITY:
        return sign if cut.at > 0 else 0
    if reference > FAR_TAIL:
        density, mass = NORMAL_HEIGHT * exp(-cut.at * cut.at / 2), erfc(-cut.at * M_SQRT1_2) / 2
    else:
        density, y = exp((reference * reference - cut.at * cut.at) / 2), 1 / (cut.at * cut.at)
        mass = -density / cut.at * (1 - y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y))))
    first[0] += sign * density * cut.first
    second[0] += sign * density * (cut.second - cut.at * cut.first * cut.first)
    return sign * mass


cdef void polyserial_slopes(Crosstab* t, double rho, double* score, double* curvature) noexcept nogil:
    """The rows are the continuous variable's values."""
    cdef int a, b, count
    cdef double z, below, above, mass, first, second, spread = sqrt(1 - rho * rho)
    cdef Cut low, high
    score[0] = curvature[0] = 0
    for a in range(t.rows.levels):
        z = t.rows.points[a]
        for b in range(t.columns.levels):
            count = t.counts[<Py_ssize_t>a * (t.columns.levels + 1) + b]
            if count == 0:
                continue
            below, above = t.columns.points[b - 1] if b else -INFINITY, t.columns.points[b]
            if below > rho * z:  # mirrored, since only lower tails are exact
                low, high = cut_at(above, z, rho, spread, -1), cut_at(below, z, rho, spread, -1)
            else:
                low, high = cut_at(below, z, rho, spread, 1), cut_at(above, z, rho, spread, 1)
            first = second = 0
            mass = add_tail(high, 1, high.at, &first, &second) + add_tail(low, -1, high.at, &first, &second)
            score[0] += count * first / mass
            curvature[0] += count * (second - first * first / mass) / mass
