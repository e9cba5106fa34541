# The slopes in rho of a two-way table's log-likelihood, under a bivariate normal that is cut at known thresholds.
#
# A cell's mass grows with rho by the density at its corners (Plackett's identity). So the masses start as products
# at rho = 0, and are carried from each rho to the next by quadrature in the angle asin(rho).

from libc.math cimport M_PI, asin, cos, sin

cdef double PANEL = 0.25  # of the angle, over its cosine: the density sharpens towards rho = 1
cdef double SHORT_PANEL = 0.01  # three nodes are as exact on this as six on a whole one
cdef double CANCELLED_MASS = 1e-4  # of a cell's mass at rho = 0; a smaller one has lost too many digits
cdef double[9] NODES = [0.033765242898423986, 0.16939530676686774, 0.38069040695840155, 0.61930959304159845,
                        0.83060469323313226, 0.96623475710157601, 0.11270166537925831, 0.5, 0.88729833462074169]
cdef double[9] NODE_WEIGHTS = [0.085662246189585173, 0.1803807865240693, 0.23395696728634552, 0.23395696728634552,
                               0.1803807865240693, 0.085662246189585173, 5 / 18.0, 8 / 18.0, 5 / 18.0]

cdef struct Margin:
    int levels
    const double* points  # each level's upper threshold or, for a continuous variable, its standardised value
    const double* shares

cdef struct Crosstab:
    Margin rows, columns
    const int* counts  # like all that follow, (levels + 1) x (levels + 1); here the last are for gaps
    double* gained  # by the distribution function at each corner since rho = 0; nothing along the border
    double* density
    double* slope  # of the density
    double angle


cdef inline double exponent(double h, double k, double rho, double variance) noexcept nogil:
    return (h * h + k * k - 2 * h * k * rho) / (2 * variance)


cdef inline double density_slope(double h, double k, double rho, double variance) noexcept nogil:
    """Of the log of the density."""
    return (rho + h * k - 2 * rho * exponent(h, k, rho, variance)) / variance


cdef void carry_masses(Crosstab* t, double goal) noexcept nogil:
    cdef int a, b, node, first, width = t.columns.levels + 1
    cdef double step, longest, rho, weight
    while t.angle != goal:
        longest = PANEL * cos(t.angle)
        step = max(-longest, min(longest, goal - t.angle))
        first = 6 if fabs(step) < SHORT_PANEL / PANEL * longest else 0
        for node in range(first, 9 if first else 6):
            rho, weight = sin(t.angle + step * NODES[node]), step * NODE_WEIGHTS[node] / (2 * M_PI)
            for a in range(1, t.rows.levels):
                for b in range(1, t.columns.levels):
                    t.gained[a * width + b] += weight * exp(
                        -exponent(t.rows.points[a - 1], t.columns.points[b - 1], rho, 1 - rho * rho))
        t.angle = goal if fabs(step) < longest else t.angle + step


cdef double remote_cell(const Crosstab* t, int a, int b, double rho, double* first, double* second) noexcept nogil:
    """The mass of a cell far from the diagonal, and its slopes, all over one factor so that none underflows.

    That mass is nothing at rho = 1 or -1, so it is summed from there, and nothing cancels.
    """
    cdef double[4] h, k, sign
    cdef int i, j, c, node, count = 0, panel = 0
    cdef double variance = 1 - rho * rho, least = INFINITY, mass = 0, angle = asin(rho), rate, step, r, term, nearest
    for i in range(max(a - 1, 0), min(a + 1, t.rows.levels - 1)):
        for j in range(max(b - 1, 0), min(b + 1, t.columns.levels - 1)):
            h[count], k[count], sign[count] = t.rows.points[i], t.columns.points[j], 1 if a - i == b - j else -1
            least = min(least, exponent(h[count], k[count], rho, variance))
            count += 1
    first[0] = second[0] = 0
    for c in range(count):
        term = sign[c] * exp(least - exponent(h[c], k[c], rho, variance)) / sqrt(variance)
        first[0] += term
        second[0] += term * density_slope(h[c], k[c], rho, variance)
    nearest, rate = least, fabs(second[0] / first[0]) * sqrt(variance)
    while nearest < least + 35 and panel < 200:
        step, panel = copysign(min(PANEL * cos(angle), 1.5 / rate), rho), panel + 1
        for node in range(6):
            r, nearest = sin(angle + step * NODES[node]), INFINITY
            for c in range(count):
                term = exponent(h[c], k[c], r, 1 - r * r)
                mass -= step * NODE_WEIGHTS[node] * sign[c] * exp(least - term)
                nearest = min(nearest, term)
        angle += step
    return mass


cdef inline double across_cell(const double* corner, int width) noexcept nogil:
    return (corner[width + 1] - corner[width]) - (corner[1] - corner[0])


cdef void polychoric_slopes(Crosstab* t, double rho, double* score, double* curvature) noexcept nogil:
    cdef int a, b, at, width = t.columns.levels + 1
    cdef double h, k, independent, mass, first, second, variance = 1 - rho * rho
    cdef double height = 1 / (2 * M_PI * sqrt(variance))
    carry_masses(t, asin(rho))
    for a in range(1, t.rows.levels):
        for b in range(1, t.columns.levels):
            at, h, k = a * width + b, t.rows.points[a - 1], t.columns.points[b - 1]
            t.density[at] = height * exp(-exponent(h, k, rho, variance))
            t.slope[at] = t.density[at] * density_slope(h, k, rho, variance)
    score[0] = curvature[0] = 0
    for a in range(t.rows.levels):
        for b in range(t.columns.levels):
            at, independent = a * width + b, t.rows.shares[a] * t.columns.shares[b]
            if t.counts[at] == 0:
                continue
            mass = independent + across_cell(t.gained + at, width)
            first, second = across_cell(t.density + at, width), across_cell(t.slope + at, width)
            if mass < CANCELLED_MASS * independent:
                mass = remote_cell(t, a, b, rho, &first, &second)
            score[0] += t.counts[at] * first / mass
            curvature[0] += t.counts[at] * (second - first * first / mass) / mass
