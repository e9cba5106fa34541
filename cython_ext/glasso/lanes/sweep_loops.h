/* The graphical lasso at several lambdas at once. With few variables, coordinate descent waits on its own last step
   and vectors go to waste. Here each vector lane runs the same descent for another lambda.

   No branch depends on one lane alone, so all take the same steps. W stays symmetric and in its box. Only the tests of
   convergence are scaled. vector_loops.h includes this file once for each type. */

/* These only tune speed. */
#define MOST_PASSES 100 /* of descent for one column in one sweep; the next sweep goes on from there */

/* The lanes' W and regressions, and what the column in hand needs. */
typedef struct {
    int p;
    const double *s, *weights;
    vector *w, *beta; /* p x p */
    vector *scale;    /* 1 / sqrt(W_jj) */
    vector *reciprocal;
    vector *root;
    /* The column's, by variable. */
    vector *target, *penalty;
    vector *slack;   /* W beta - s */
    vector *barrier; /* the slack at which it enters; infinite once it is listed */
    /* And by their place in the list. */
    int *active;
    vector *own; /* the coefficients */
} NAME(Lanes);

INLINE NAME(Lanes) NAME(lanes_of)(const LaneGroup *g) {
    const int p = g->p, padded = p + LANE_BLOCK;
    vector *matrices = g->state, *vectors = matrices + 2 * p * p;
    return (NAME(Lanes)){
        .p = p,
        .s = g->s,
        .weights = g->weights,
        .w = matrices,
        .beta = matrices + p * p,
        .scale = vectors,
        .reciprocal = vectors + padded,
        .root = vectors + 2 * padded,
        .penalty = vectors + 3 * padded,
        .target = vectors + 4 * padded,
        .slack = vectors + 5 * padded,
        .barrier = vectors + 6 * padded,
        .active = g->active,
        .own = vectors + 7 * padded,
    };
}

INLINE vector NAME(pick)(NAME(mask) condition, vector a, vector b) {
    return (vector)(((NAME(mask))a & condition) | ((NAME(mask))b & ~condition));
}

/* Where either is NaN, these two give b. */
INLINE vector NAME(greater)(vector a, vector b) {
#if VECTOR_BYTES == 64
    if (sizeof(real) == sizeof(float)) return (vector)_mm512_max_ps((__m512)a, (__m512)b);
    return (vector)_mm512_max_pd((__m512d)a, (__m512d)b);
#elif VECTOR_BYTES == 32
    if (sizeof(real) == sizeof(float)) return (vector)_mm256_max_ps((__m256)a, (__m256)b);
    return (vector)_mm256_max_pd((__m256d)a, (__m256d)b);
#else
    return NAME(pick)((NAME(mask))(a > b), a, b);
#endif
}

INLINE vector NAME(lesser)(vector a, vector b) {
#if VECTOR_BYTES == 64
    if (sizeof(real) == sizeof(float)) return (vector)_mm512_min_ps((__m512)a, (__m512)b);
    return (vector)_mm512_min_pd((__m512d)a, (__m512d)b);
#elif VECTOR_BYTES == 32
    if (sizeof(real) == sizeof(float)) return (vector)_mm256_min_ps((__m256)a, (__m256)b);
    return (vector)_mm256_min_pd((__m256d)a, (__m256d)b);
#else
    return NAME(pick)((NAME(mask))(a < b), a, b);
#endif
}

INLINE vector NAME(clipped)(vector x, vector limit) { return NAME(lesser)(limit, NAME(greater)(-limit, x)); }

INLINE vector NAME(vector_of)(const double *values) {
    vector x;
    for (int lane = 0; lane < LANES; lane++) x[lane] = values[lane];
    return x;
}

/* Of the pair at this place. A forced zero stays one at lambda = 0. */
INLINE vector NAME(pair_penalty)(const double *weights, int at, vector lam) {
    if (!weights) return lam;
    const real weight = weights[at];
    return weight == INFINITY ? (vector){0} + weight : lam * weight;
}

/* Starts each lane on the anchor's line, within its own box. A coefficient stops at zero. */
static void NAME(start_lanes)(const LaneGroup *g, const Anchor *anchor) {
    const int p = g->p;
    const NAME(Lanes) q = NAME(lanes_of)(g);
    const vector lam = NAME(vector_of)(g->lam), step = lam - (real)anchor->lam, zero = {0};
    for (int j = 0; j < p; j++) {
        for (int k = 0; k < p; k++) {
            const int at = j * p + k;
            const real s = g->s[at], last = anchor->beta[at];
            const vector gap = (real)(anchor->w[at] - g->s[at]) + step * (real)anchor->w_slope[at];
            const vector beta = last + step * (real)anchor->beta_slope[at];
            q.w[at] = s + NAME(clipped)(gap, NAME(pair_penalty)(q.weights, at, lam));
            q.beta[at] = NAME(pick)((NAME(mask))(beta * last > 0), beta, zero);
        }
        q.w[j * p + j] = (real)g->s[j * p + j] + lam * (real)g->diagonal_weights[j];
        for (int lane = 0; lane < LANES; lane++) q.root[j][lane] = sqrt(q.w[j * p + j][lane]);
        q.reciprocal[j] = 1 / q.w[j * p + j];
        q.scale[j] = 1 / q.root[j];
    }
}

/* Takes from a block's two sums what the active coefficients from `first` to before `end` fit of it. */
INLINE void NAME(subtract_fits)(vector *even, vector *odd, const vector **rows, const int *active, const vector *own,
                                int first, int end) {
    for (int a = first; a < end; a += 2) {
        UNROLLED for (int r = 0; r < LANE_BLOCK; r++) {
            even[r] -= rows[r][active[a]] * own[a];
            odd[r] -= rows[r][active[a + 1]] * own[a + 1];
        }
    }
}

/* Coordinate descent over a column's m active coefficients, until no lane's scaled step is above `allowed`. */
INLINE void NAME(descend_lanes)(const NAME(Lanes) *q, int m, vector allowed) {
    const int p = q->p, *active = q->active;
    vector *own = q->own;
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        vector longest = {0};
        for (int first = 0; first < m; first += LANE_BLOCK) {
            const vector *rows[LANE_BLOCK];
            vector gaps[LANE_BLOCK], odd[LANE_BLOCK];
            int variables[LANE_BLOCK];
            UNROLLED for (int r = 0; r < LANE_BLOCK; r++) {
                variables[r] = active[first + r];
                rows[r] = q->w + variables[r] * p;
                gaps[r] = q->target[variables[r]];
                odd[r] = (vector){0};
            }
            /* The coefficients that have just moved come last, so that these sums can begin before they are known. */
            NAME(subtract_fits)(gaps, odd, rows, active, own, first, m);
            NAME(subtract_fits)(gaps, odd, rows, active, own, 0, first);
            UNROLLED for (int r = 0; r < LANE_BLOCK; r++) gaps[r] += odd[r];
            UNROLLED for (int r = 0; r < LANE_BLOCK; r++) {
                const int k = variables[r];
                const vector reciprocal = q->reciprocal[k], limit = q->penalty[k] * reciprocal;
                const vector least = gaps[r] * reciprocal - limit, most = gaps[r] * reciprocal + limit;
                const vector step = NAME(lesser)(most, NAME(greater)(least, -own[first + r]));
                UNROLLED for (int later = r + 1; later < LANE_BLOCK; later++) gaps[later] -= step * rows[later][k];
                own[first + r] += step;
                longest = NAME(greater)(NAME(sizes)(step) * q->root[k], longest);
            }
        }
        if (!NAME(lanes_above)(longest - allowed, 0)) return;
    }
}

/* Finds W beta - s for `count` variables from `first` on. Returns by how much any that is not listed leaves its box. */
INLINE vector NAME(fit_lanes)(const NAME(Lanes) *q, int m, int first, const int count) {
    vector sums[2 * LANE_BLOCK], outside = {0};
    UNROLLED for (int r = 0; r < count; r++) sums[r] = -q->target[first + r];
    for (int a = 0; a < m; a++) {
        const vector *row = q->w + q->active[a] * q->p + first;
        UNROLLED for (int r = 0; r < count; r++) sums[r] += row[r] * q->own[a];
    }
    UNROLLED for (int r = 0; r < count; r++) {
        q->slack[first + r] = sums[r];
        outside = NAME(greater)(NAME(sizes)(sums[r]) - q->barrier[first + r], outside);
    }
    return outside;
}

/* Solves column j's lasso on the m listed coefficients, and finds its slack. Returns whether any other must enter. */
INLINE int NAME(solve_listed)(const NAME(Lanes) *q, int j, int m, real tol) {
    const int p = q->p;
    vector *beta = q->beta + j * p;
    for (int a = 0; a < m; a++) {
        q->own[a] = beta[q->active[a]];
        q->barrier[q->active[a]] = q->penalty[j];
    }
    UNROLLED for (int a = 0; a < LANE_BLOCK; a++) { /* j itself, which never enters, pads the last block */
        q->active[m + a] = j;
        q->own[m + a] = (vector){0};
    }
    NAME(descend_lanes)(q, m, tol * q->root[j]);
    for (int a = 0; a < m; a++) beta[q->active[a]] = q->own[a];
    vector outside = {0};
    int first = 0;
    for (; first + 2 * LANE_BLOCK <= p; first += 2 * LANE_BLOCK) outside += NAME(fit_lanes)(q, m, first, 2 * LANE_BLOCK);
    for (; first + LANE_BLOCK <= p; first += LANE_BLOCK) outside += NAME(fit_lanes)(q, m, first, LANE_BLOCK);
    for (; first < p; first++) outside += NAME(fit_lanes)(q, m, first, 1);
    return NAME(lanes_above)(outside, 0);
}

/* Solves column j's lasso on the coefficients that any lane has or needs, and writes it into W. Gives the largest move. */
INLINE vector NAME(update_lanes)(const NAME(Lanes) *q, vector lam, int j, real tol) {
    const int p = q->p;
    int m = 0;
    for (int k = 0; k < p; k++) {
        q->target[k] = (real)q->s[j * p + k] - (vector){0};
        q->barrier[k] = q->penalty[k] = NAME(pair_penalty)(q->weights, j * p + k, lam);
        q->active[m] = k;
        m += NAME(lanes_above)(NAME(sizes)(q->beta[j * p + k]), 0) != 0;
    }
    q->barrier[j] = q->penalty[j] = (vector){0} + (real)INFINITY;
    for (int solved = -1; solved < m && NAME(solve_listed)(q, j, m, tol);) {
        solved = m;
        for (int k = 0; k < p; k++) {
            q->active[m] = k;
            m += NAME(lanes_above)(NAME(sizes)(q->slack[k]) - q->barrier[k], 0) != 0;
        }
    }
    vector moved = {0};
    for (int k = 0; k < p; k++) {
        if (k == j) continue;
        const vector fresh = q->target[k] + NAME(clipped)(q->slack[k], q->penalty[k]);
        moved = NAME(greater)(NAME(sizes)(fresh - q->w[j * p + k]) * q->scale[k], moved);
        q->w[j * p + k] = q->w[k * p + j] = fresh;
    }
    return moved * q->scale[j];
}

/* One sweep, whose columns are solved to `tol`. Returns the largest scaled move of an entry of W. */
static double NAME(sweep_lanes)(const LaneGroup *g, double tol) {
    const NAME(Lanes) q = NAME(lanes_of)(g);
    const vector lam = NAME(vector_of)(g->lam);
    vector moved = {0};
    for (int j = 0; j < q.p; j++) moved = NAME(greater)(NAME(update_lanes)(&q, lam, j, tol), moved);
    double change = 0;
    for (int lane = 0; lane < LANES; lane++) change = moved[lane] > change ? moved[lane] : change;
    return change;
}

/* Makes the `last` lane the anchor. Its line passes through the `earlier` one. */
static void NAME(anchor_lanes)(const LaneGroup *g, int earlier, int last, Anchor *anchor) {
    const NAME(Lanes) q = NAME(lanes_of)(g);
    const double rate = g->lam[earlier] > g->lam[last] ? 1 / (g->lam[earlier] - g->lam[last]) : 0;
    anchor->lam = g->lam[last];
    for (int at = 0; at < g->p * g->p; at++) {
        anchor->w[at] = q.w[at][last];
        anchor->beta[at] = q.beta[at][last];
        anchor->w_slope[at] = (q.w[at][earlier] - q.w[at][last]) * rate;
        anchor->beta_slope[at] = (q.beta[at][earlier] - q.beta[at][last]) * rate;
    }
}
