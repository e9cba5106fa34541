# The first two derivatives in rho of the log-likelihood of an ordinal variable, given a standardised continuous one z.
# Given z, the ordinal variable's latent normal has mean rho * z and spread sqrt(1 - rho^2). For each observed pair:
#
# 1. Put the level's two thresholds in the standard units of that normal.
# 2. If both lie above its mean, mirror them. Only lower tails keep their digits when they are small.
# 3. The level's chance is the difference of the two lower tails, and so are its derivatives.
#
# Only the ratios of the derivatives to the chance are used. So far out, all three are divided by the density at the
# higher cut, and none underflows.

from libc.math cimport M_SQRT1_2, erfc

cdef double FAR_TAIL = -25  # beyond it erfc nears underflow, and Mills's series is exact
cdef double NORMAL_HEIGHT = 0.3989422804014327  # 1 / sqrt(2 pi)

# A threshold in standard units given z.
cdef struct Cut:
    double at
    double first, second  # its derivatives in rho


cdef inline Cut cut_at(double threshold, double z, double rho, double spread, double sign) noexcept nogil:
    """The cut at this threshold, mirrored if `sign` is -1. `spread` is sqrt(1 - rho^2)."""
    if fabs(threshold) == INFINITY:
        return Cut(at=sign * threshold, first=0, second=0)
    cdef double variance = spread * spread
    cdef double first = (rho * threshold - z) / (variance * spread)
    cdef double second = (threshold / spread + 3 * rho * first) / variance
    return Cut(at=sign * (threshold - rho * z) / spread, first=sign * first, second=sign * second)


cdef inline double add_tail(Cut cut, double sign, double reference, double* first, double* second) noexcept nogil:
    """Return `sign` times the mass below a cut, and add its derivatives to `first` and `second`.

    If `reference` is beyond FAR_TAIL, all three are divided by the density there.
    """
    cdef double density, mass, y
    if cut.at == INFINITY:
        return sign
    if cut.at == -INFINITY:
        return 0
    if reference > FAR_TAIL:
        density = NORMAL_HEIGHT * exp(-cut.at * cut.at / 2)
        mass = erfc(-cut.at * M_SQRT1_2) / 2
    else:
        density = exp((reference * reference - cut.at * cut.at) / 2)
        y = 1 / (cut.at * cut.at)
        mass = -density / cut.at * (1 - y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y))))  # Mills's series
    first[0] += sign * density * cut.first
    second[0] += sign * density * (cut.second - cut.at * cut.first * cut.first)
    return sign * mass


cdef void polyserial_slopes(Crosstab* t, double rho, double* score, double* curvature) noexcept nogil:
    """Set `score` and `curvature` to the log-likelihood's first and second derivatives at rho.

    The table's rows are the continuous variable's values, and its columns the ordinal one's levels.
    """
    cdef int a, b
    cdef double spread = sqrt(1 - rho * rho)
    cdef double count, z, below, above, mass, first, second
    cdef Cut low, high
    score[0] = 0
    curvature[0] = 0
    for a in range(t.rows.levels):
        z = t.rows.points[a]
        for b in range(t.columns.levels):
            count = t.counts[<Py_ssize_t>a * (t.columns.levels + 1) + b]
            if count == 0:
                continue
            below = t.columns.points[b - 1] if b > 0 else -INFINITY
            above = t.columns.points[b]
            if below > rho * z:
                low = cut_at(above, z, rho, spread, -1)
                high = cut_at(below, z, rho, spread, -1)
            else:
                low = cut_at(below, z, rho, spread, 1)
                high = cut_at(above, z, rho, spread, 1)
            first = 0
            second = 0
            mass = add_tail(high, 1, high.at, &first, &second)
            mass += add_tail(low, -1, high.at, &first, &second)
            score[0] += count * first / mass
            curvature[0] += count * (second - first * first / mass) / mass
