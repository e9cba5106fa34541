/* The joint graphical lasso's inner loops. loops.c includes this file.

   A variable's values in the groups have different curvatures, so their exact minimiser (coupling.pxi) takes a search.
   `descend_evenly` gives them all the largest curvature. That bounds the objective from above, so each step still
   descends, and the fixed points are the same. But each coupling's proximal map is then a formula without branches. */
#define DOUBLES_AT(pointer) (*(vector_double *)(pointer))

INLINE double least(double a, double b) { return a < b ? a : b; }
INLINE double most(double a, double b) { return a > b ? a : b; }
INLINE double between(double x, double low, double high) { return least(most(x, low), high); }

/* Pulls every two values together. They keep their order, so each moves by its rank, and those that cross are pooled.
   A pool's mean is computed once, so that its members tie exactly. */
INLINE void fuse_all_pairs(double *z, double similarity, const int groups) {
    double sorted[MOST_EVEN_GROUPS], pooled[MOST_EVEN_GROUPS], means[MOST_EVEN_GROUPS];
    int ranks[MOST_EVEN_GROUPS];
    for (int k = 0; k < groups; k++) {
        int rank = 0;
        for (int other = 0; other < k; other++) rank += z[other] <= z[k];
        for (int other = k + 1; other < groups; other++) rank += z[other] < z[k];
        ranks[k] = rank;
        sorted[k] = NAN; /* stays only if some z is NaN, and so two have one rank */
        pooled[k] = -INFINITY;
    }
    for (int k = 0; k < groups; k++) sorted[ranks[k]] = z[k];
    /* Isotonic regression: the largest over a run's first place, of the least mean over its last. */
    for (int first = 0; first < groups; first++) {
        double sum = 0, lowest = INFINITY;
        for (int last = first; last < groups; last++) {
            sum += sorted[last] - similarity * (2 * last + 1 - groups);
            means[last] = sum * (1.0 / (last - first + 1));
        }
        for (int k = groups - 1; k >= first; k--) {
            lowest = least(lowest, means[k]);
            pooled[k] = most(pooled[k], lowest);
        }
    }
    for (int k = 0; k < groups; k++) z[k] = pooled[ranks[k]];
}

/* The best value of group `last` in a sequence that ends there, under a further `force`. `sums` are those of z
   before each group. The run that is tied to it either ends at some earlier group, or reaches the first. */
INLINE double end_of_sequence(const double *sums, int last, double force, double similarity) {
    double value = (sums[last + 1] + force) * (1.0 / (last + 1));
    for (int first = 1; first <= last; first++) {
        const double sum = sums[last + 1] - sums[first] + force, share = 1.0 / (last - first + 1);
        value = between(value, (sum - similarity) * share, (sum + similarity) * share);
    }
    return value;
}

/* Pulls neighbours together. From the last backwards, each takes the next one's value as far as the penalty can
   make it. */
INLINE void fuse_neighbours(double *z, double similarity, const int groups) {
    double sums[MOST_EVEN_GROUPS + 1];
    sums[0] = 0;
    for (int k = 0; k < groups; k++) sums[k + 1] = sums[k] + z[k];
    z[groups - 1] = end_of_sequence(sums, groups - 1, 0, similarity);
    for (int k = groups - 2; k >= 0; k--)
        z[k] = between(z[k + 1], end_of_sequence(sums, k, -similarity, similarity),
                       end_of_sequence(sums, k, similarity, similarity));
}

/* Replaces z by its proximal map under a curvature of 1, and returns the penalty there. */
INLINE double shrink_evenly(double *z, double sparsity, double similarity, const Coupling coupling, const int groups) {
    double sizes = 0, coupled = 0;
    if (coupling == COUPLING_FUSED) fuse_all_pairs(z, similarity, groups);
    if (coupling == COUPLING_SEQUENCE) fuse_neighbours(z, similarity, groups);
    for (int k = 0; k < groups; k++) z[k] -= between(z[k], -sparsity, sparsity);
    if (coupling == COUPLING_GROUP) {
        double squares = DBL_MIN;
        for (int k = 0; k < groups; k++) squares += z[k] * z[k];
        const double length = sqrt(squares);
        coupled = most(length - similarity, 0);
        const double kept = coupled * length * (1 / squares); /* the division need not wait for the root */
        for (int k = 0; k < groups; k++) z[k] *= kept;
    }
    for (int k = 0; k < groups; k++) {
        sizes += fabs(z[k]);
        if (coupling == COUPLING_SEQUENCE && k > 0) coupled += fabs(z[k] - z[k - 1]);
        if (coupling == COUPLING_FUSED)
            for (int other = 0; other < k; other++) coupled += fabs(z[k] - z[other]);
    }
    return sparsity * sizes + similarity * coupled;
}

INLINE double even_pass(EvenColumn *column, const Coupling coupling, const int groups) {
    const EvenColumn c = *column; /* a copy stays in registers, whatever the stores may alias */
    const ptrdiff_t width = c.width;
    double factors[MOST_EVEN_GROUPS], inverse_weights[MOST_EVEN_GROUPS], next[MOST_EVEN_GROUPS];
    double change = 0, penalty = 0;
    for (int k = 0; k < groups; k++) {
        factors[k] = c.weights[k] / c.x[k * width + c.count];
        inverse_weights[k] = 1 / c.weights[k];
        next[k] = c.products[k * width + c.order[0]]; /* kept one step ahead, off the slower store-to-load path */
    }
    for (int turn = 0; turn < c.count; turn++) {
        const int a = c.order[turn], following = c.order[turn + 1];
        double z[MOST_EVEN_GROUPS], curvature = 0;
        for (int k = 0; k < groups; k++) curvature = most(curvature, factors[k] * c.diagonal[k * width + a]);
        const double reach = 1 / curvature, lambda = c.lambdas[a] * reach;
        for (int k = 0; k < groups; k++) {
            const ptrdiff_t at = k * width + a;
            const double own = c.weights[k] * c.target[at] + factors[k] * c.diagonal[at] * c.x[at];
            z[k] = (c.x[at] - reach * own) - reach * factors[k] * next[k];
        }
        penalty += curvature * shrink_evenly(z, lambda * c.sparsity, lambda * c.similarity, coupling, groups);
        for (int k = 0; k < groups; k++) {
            const ptrdiff_t at = k * width + a;
            const double *row = c.gram + (k * (ptrdiff_t)c.count + a) * width, step = z[k] - c.x[at];
            c.x[at] = z[k];
            next[k] = c.products[k * width + following] + step * row[following];
            change = most(change, fabs(step) * curvature * inverse_weights[k] * c.unit[at]);
            z[k] = step;
        }
        for (ptrdiff_t b = 0; b < c.count; b += DOUBLES)
            for (int k = 0; k < groups; k++)
                DOUBLES_AT(c.products + k * width + b) +=
                    z[k] * DOUBLES_AT(c.gram + (k * (ptrdiff_t)c.count + a) * width + b);
    }
    column->penalty = penalty;
    return change;
}

/* With the number of groups known, the compiler keeps their values in registers. */
INLINE double even_pass_by_groups(EvenColumn *c, const Coupling coupling) {
    switch (c->groups) {
        case 2: return even_pass(c, coupling, 2);
        case 3: return even_pass(c, coupling, 3);
        case 4: return even_pass(c, coupling, 4);
        default: return even_pass(c, coupling, c->groups);
    }
}

/* Sets `quadratic` from `products`. */
INLINE void sum_quadratics(EvenColumn *c) {
    for (int k = 0; k < c->groups; k++) {
        const double *x = c->x + k * c->width, *products = c->products + k * c->width;
        const double *diagonal = c->diagonal + k * c->width;
        vector_double sums = {0};
        int a = 0;
        for (; a + DOUBLES <= c->count; a += DOUBLES)
            sums += DOUBLES_AT(x + a) * (DOUBLES_AT(products + a) + DOUBLES_AT(diagonal + a) * DOUBLES_AT(x + a));
        double sum = total_double(sums);
        for (; a < c->count; a++) sum += x[a] * (products[a] + diagonal[a] * x[a]);
        c->quadratic[k] = sum;
    }
}

/* A new order for each pass. Where variables share a factor, a fixed one takes about twice as many passes. */
INLINE void shuffle_order(EvenColumn *c) {
    uint32_t state = c->random_state;
    for (int a = 0; a < c->count; a++) {
        state = state * 1664525u + 1013904223u; /* a linear congruential generator, whose high bits are used */
        const int place = ((uint64_t)state * (a + 1)) >> 32;
        c->order[a] = c->order[place];
        c->order[place] = a;
    }
    c->order[c->count] = 0; /* the pass reads one ahead */
    c->random_state = state;
}

/* One pass over the active variables. Returns the largest change of a gradient, on the scale of a correlation. */
static double descend_evenly(EvenColumn *c) {
    double change;
    shuffle_order(c);
    switch (c->coupling) {
        case COUPLING_GROUP: change = even_pass_by_groups(c, COUPLING_GROUP); break;
        case COUPLING_FUSED: change = even_pass_by_groups(c, COUPLING_FUSED); break;
        default: change = even_pass_by_groups(c, COUPLING_SEQUENCE);
    }
    sum_quadratics(c);
    return change;
}

#define SCREENED 64 /* variables at a time */

/* For `count` variables, a number that is positive if the penalties may be too weak to hold their pulls at zero.
   The test is exact but for the coupling of all pairs, where it tries only one subgradient. */
INLINE void measure_excess(double *restrict excess, const double *restrict pulls, ptrdiff_t stride, int count,
                           int groups, Coupling coupling, double sparsity, double similarity) {
    if (coupling == COUPLING_GROUP) {
        for (int i = 0; i < count; i++) excess[i] = -similarity * similarity;
        for (int k = 0; k < groups; k++)
            for (int i = 0; i < count; i++) {
                const double left = fabs(pulls[k * stride + i]) - sparsity;
                excess[i] += (left > 0 ? left : 0) * left;
            }
        return;
    }
    double low[SCREENED], high[SCREENED], left[SCREENED];
    for (int i = 0; i < count; i++) excess[i] = low[i] = high[i] = 0;
    for (int k = 0; k < groups; k++) {
        const double *own = pulls + k * stride;
        if (coupling == COUPLING_SEQUENCE) { /* the range of forces that group k can pass on to the next */
            const double limit = k + 1 < groups ? similarity : 0;
            for (int i = 0; i < count; i++) {
                const double lowest = low[i] + own[i] - sparsity, highest = high[i] + own[i] + sparsity;
                low[i] = lowest > -limit ? lowest : -limit;
                high[i] = highest < limit ? highest : limit;
                left[i] = low[i] - high[i];
            }
        } else { /* each group passes the others enough to even out their pulls, if it can */
            const double share = 1.0 / groups;
            for (int i = 0; i < count; i++) left[i] = own[i];
            for (int other = 0; other < groups; other++)
                for (int i = 0; i < count; i++)
                    left[i] -= clip_double((own[i] - pulls[other * stride + i]) * share, -similarity, similarity);
            for (int i = 0; i < count; i++) left[i] = fabs(left[i]) - sparsity;
        }
        for (int i = 0; i < count; i++) excess[i] = left[i] > excess[i] ? left[i] : excess[i];
    }
}

/* Lists the variables i < size with place[i] < 0 whose pulls may move them from zero, and returns their number.
   `pulls` has a row for each group. */
static int list_suspects(int *restrict out, const double *pulls, const int *place, ptrdiff_t size, int groups,
                         Coupling coupling, double sparsity, double similarity) {
    int found = 0;
    for (ptrdiff_t first = 0; first < size; first += SCREENED) {
        const int count = size - first < SCREENED ? size - first : SCREENED;
        double excess[SCREENED];
        measure_excess(excess, pulls + first, size, count, groups, coupling, sparsity, similarity);
        for (int i = 0; i < count; i++) {
            out[found] = first + i;
            found += (excess[i] > 0) & (place[first + i] < 0);
        }
    }
    return found;
}

/* out = weight * (fit - s). */
static void weigh_gaps(double *restrict out, const double *fit, const double *s, double weight, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = weight * (fit[i] - s[i]);
}

/* row += omega * (fit - row). Returns the largest |fit - row| * scales from before. */
static double overshoot(double *restrict row, const double *fit, const double *scales, double omega, ptrdiff_t n) {
    int64_t moved = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        const double step = fit[i] - row[i];
        moved = raise_double(moved, fabs(step) * scales[i]);
        row[i] = fit[i] + (omega - 1) * step;
    }
    return from_bits_double(moved);
}

#undef DOUBLES_AT
#undef SCREENED
