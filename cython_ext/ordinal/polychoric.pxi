# The first two derivatives in rho of a two-way table's log-likelihood,
#
#     sum(count * log(mass)) over the cells,
#
# where a cell's mass is that of a standard bivariate normal with correlation rho, cut at known thresholds. The
# distribution function at a corner grows with rho by the density there (Plackett's identity). So for each rho:
#
# 1. Carry the corners' distribution functions from the last rho to this one, by quadrature in the angle asin(rho).
#    At rho = 0 the masses are products of the margins' shares.
# 2. Compute the density and its slope at each corner. Their differences across a cell are its mass's derivatives.
# 3. Where a mass has cancelled to almost nothing, sum it afresh from rho = 1 or -1, where it is nothing.
#
# Between calls, `gained` is what each corner's distribution function has gained from rho = 0 to sin(`angle`). Corner
# (a, b) is the lower one of cell (a, b). Those along the border have an infinite threshold, and stay zero.

from libc.math cimport M_PI, asin, cos, sin

# Narrower panels of the quadrature are more exact, and take more exponentials.
cdef double PANEL = 0.25  # of the angle, over its cosine: the density sharpens towards rho = 1
cdef double SHORT_PANEL = 0.01  # three nodes are as exact on this as six on a whole one
cdef double REMOTE_PANEL_DECAY = 1.5  # about how far the log density may fall within a remote cell's panel

cdef double CANCELLED_MASS = 1e-4  # of a cell's mass at rho = 0; a smaller one has lost too many digits
cdef double NEGLIGIBLE_DECAY = 35  # of the log density; exp(-35) is near the rounding of a double

cdef enum:
    MOST_REMOTE_PANELS = 200  # only a limit, in case the density does not fall
    PANEL_NODES = 6
    SHORT_PANEL_NODES = 3

# Gauss-Legendre rules on [0, 1]: that for a whole panel, and then that for a short one.
cdef double[9] NODES = [0.033765242898423986, 0.16939530676686774, 0.38069040695840155, 0.61930959304159845,
                        0.83060469323313226, 0.96623475710157601, 0.11270166537925831, 0.5, 0.88729833462074169]
cdef double[9] NODE_WEIGHTS = [0.085662246189585173, 0.1803807865240693, 0.23395696728634552, 0.23395696728634552,
                               0.1803807865240693, 0.085662246189585173, 5 / 18.0, 8 / 18.0, 5 / 18.0]

# One variable's levels.
cdef struct Margin:
    int levels
    const double* points  # each level's upper threshold or, for a continuous variable, its standardised value
    const double* shares

# A pair of variables. Each array is (rows.levels + 1) x (columns.levels + 1).
cdef struct Crosstab:
    Margin rows, columns
    const double* counts  # by cell; the last row and column count the missing values
    # By corner.
    double* gained
    double* density
    double* slope  # of the density
    double* heights  # scratch, for the inner corners at each node of a panel
    double angle


cdef inline double exponent(double h, double k, double rho, double variance) noexcept nogil:
    """Minus the exponent of the bivariate normal density at (h, k). `variance` is 1 - rho^2."""
    return (h * h + k * k - 2 * h * k * rho) / (2 * variance)


cdef inline double density_slope(double h, double k, double rho, double precision) noexcept nogil:
    """The derivative in rho of the log of the density at (h, k). `precision` is 1 / (1 - rho^2)."""
    return (rho + h * k - rho * (h * h + k * k - 2 * h * k * rho) * precision) * precision


cdef inline double across_cell(const double* corner, int width) noexcept nogil:
    """The double difference over a cell's four corners, given its lower one. It turns a distribution into a mass."""
    return (corner[width + 1] - corner[width]) - (corner[1] - corner[0])


cdef void fill_heights(Crosstab* t, const double* rhos, int count) noexcept nogil:
    """For one rho after another, the exponential in the density at each inner corner."""
    cdef int a, b, node
    cdef double h, k, scale, twice_rho
    cdef double* height = t.heights
    for node in range(count):
        scale = 1 / (2 * (1 - rhos[node] * rhos[node]))
        twice_rho = 2 * rhos[node]
        for a in range(t.rows.levels - 1):
            h = t.rows.points[a]
            for b in range(t.columns.levels - 1):
                k = t.columns.points[b]
                height[b] = (h * h + k * (k - twice_rho * h)) * scale
            height += t.columns.levels - 1
    loops.decay(t.heights, height - t.heights)


cdef void carry_masses(Crosstab* t, double goal) noexcept nogil:
    """Step 1: bring `gained` from the present angle to `goal`, a panel at a time."""
    cdef int a, b, node, first_node, end_node
    cdef int width = t.columns.levels + 1
    cdef double step, longest, weight
    cdef double[PANEL_NODES] rhos
    cdef const double* height
    while t.angle != goal:
        longest = PANEL * cos(t.angle)
        step = max(-longest, min(longest, goal - t.angle))
        if fabs(step) < SHORT_PANEL / PANEL * longest:
            first_node = PANEL_NODES
            end_node = PANEL_NODES + SHORT_PANEL_NODES
        else:
            first_node = 0
            end_node = PANEL_NODES
        for node in range(first_node, end_node):
            rhos[node - first_node] = sin(t.angle + step * NODES[node])
        fill_heights(t, rhos, end_node - first_node)
        height = t.heights
        for node in range(first_node, end_node):
            weight = step * NODE_WEIGHTS[node] / (2 * M_PI)  # d rho = cos(angle) cancels the density's square root
            for a in range(1, t.rows.levels):
                for b in range(1, t.columns.levels):
                    t.gained[a * width + b] += weight * height[b - 1]
                height += t.columns.levels - 1
        if fabs(step) < longest:
            t.angle = goal  # exactly, whatever the rounding
        else:
            t.angle += step


cdef double remote_cell(const Crosstab* t, int a, int b, double rho, double* first, double* second) noexcept nogil:
    """Step 3: the mass of cell (a, b), far from the diagonal, with its derivatives in `first` and `second`.

    That mass is nothing at rho = 1 or -1, so it is summed from there, and nothing cancels. All three are divided by
    one factor, that of the densest corner, so that none underflows. Only their ratios are used.
    """
    cdef double[4] h, k, sign  # of the cell's finite corners
    cdef int i, j, c, node, corners = 0, panels = 0
    cdef double variance = 1 - rho * rho
    cdef double least = INFINITY  # of the corners' exponents at rho
    cdef double term, step, node_rho, node_exponent
    for i in range(max(a - 1, 0), min(a + 1, t.rows.levels - 1)):
        for j in range(max(b - 1, 0), min(b + 1, t.columns.levels - 1)):
            h[corners] = t.rows.points[i]
            k[corners] = t.columns.points[j]
            sign[corners] = 1 if a - i == b - j else -1  # as in `across_cell`
            least = min(least, exponent(h[corners], k[corners], rho, variance))
            corners += 1

    first[0] = 0
    second[0] = 0
    for c in range(corners):
        term = sign[c] * exp(least - exponent(h[c], k[c], rho, variance)) / sqrt(variance)
        first[0] += term
        second[0] += term * density_slope(h[c], k[c], rho, 1 / variance)

    # Integrate outwards from rho, until even the densest corner adds nothing.
    cdef double decay_rate = fabs(second[0] / first[0]) * sqrt(variance)  # of the log density, in the angle
    cdef double angle = asin(rho)
    cdef double nearest = least  # the least exponent at the last node
    cdef double mass = 0
    while nearest < least + NEGLIGIBLE_DECAY and panels < MOST_REMOTE_PANELS:
        step = copysign(min(PANEL * cos(angle), REMOTE_PANEL_DECAY / decay_rate), rho)
        for node in range(PANEL_NODES):
            node_rho = sin(angle + step * NODES[node])
            nearest = INFINITY
            for c in range(corners):
                node_exponent = exponent(h[c], k[c], node_rho, 1 - node_rho * node_rho)
                mass -= step * NODE_WEIGHTS[node] * sign[c] * exp(least - node_exponent)
                nearest = min(nearest, node_exponent)
        angle += step
        panels += 1
    return mass


cdef void polychoric_slopes(Crosstab* t, double rho, double* score, double* curvature) noexcept nogil:
    """Set `score` and `curvature` to the log-likelihood's first and second derivatives at rho."""
    cdef int a, b, at
    cdef int width = t.columns.levels + 1
    cdef double variance = 1 - rho * rho
    cdef double height = 1 / (2 * M_PI * sqrt(variance))
    cdef double h, k, independent, mass, reciprocal, first, second
    cdef double precision = 1 / variance
    carry_masses(t, asin(rho))
    fill_heights(t, &rho, 1)
    for a in range(1, t.rows.levels):
        h = t.rows.points[a - 1]
        for b in range(1, t.columns.levels):
            k = t.columns.points[b - 1]
            at = a * width + b
            t.density[at] = height * t.heights[(a - 1) * (t.columns.levels - 1) + b - 1]
            t.slope[at] = t.density[at] * density_slope(h, k, rho, precision)

    score[0] = 0
    curvature[0] = 0
    for a in range(t.rows.levels):
        for b in range(t.columns.levels):
            at = a * width + b
            if t.counts[at] == 0:
                continue
            independent = t.rows.shares[a] * t.columns.shares[b]
            mass = independent + across_cell(t.gained + at, width)
            first = across_cell(t.density + at, width)
            second = across_cell(t.slope + at, width)
            if mass < CANCELLED_MASS * independent:
                mass = remote_cell(t, a, b, rho, &first, &second)
            reciprocal = 1 / mass
            first *= reciprocal
            score[0] += t.counts[at] * first
            curvature[0] += t.counts[at] * (second * reciprocal - first * first)
