/* The certificate of a group of lanes. It assembles each precision matrix T from the regressions, inverts it, and
   checks the optimality conditions directly, which is cheap at this size. It works in double precision, and so takes a
   group of floats in two halves. */

/* These are part of the certificate, like those in proof.pxi. */
#define ENTRY_ROUNDINGS 4  /* a scaled entry below so many cannot be told from zero */
#define ACCURACY_OF_T 1e-3 /* near singularity a residual of tol says little about T, so aim at this over T_jj */
#define LARGEST_SHIFT 0.9  /* a move of inv(T) below 1, relative to T's norm, keeps it definite */

typedef vector_double lanes;

typedef struct {
    const LaneGroup *g;
    int first; /* lane */
    lanes lam;
    lanes *t;
    lanes *factor;   /* the Cholesky factor L of T, with reciprocals on its diagonal */
    lanes *inverse;  /* inv(L), transposed */
    lanes *variance; /* W_jj, exactly */
    lanes *scale;    /* 1 / sqrt(W_jj) */
} Certificate;

INLINE lanes roots_of(lanes x) {
    for (int lane = 0; lane < DOUBLES; lane++) x[lane] = sqrt(x[lane]);
    return x;
}

/* Entry `at` of the state, whose W comes before the regressions. */
INLINE lanes of_state(const Certificate *c, int in_single, int at) {
    if (in_single) return WIDEN((const float *)c->g->state + at * 2 * DOUBLES + c->first);
    return ((const lanes *)c->g->state)[at];
}

/* Averages the two values that the regressions give each pair. */
INLINE void assemble(const Certificate *c, const int in_single) {
    const int p = c->g->p, beta = p * p;
    const double rounding = ENTRY_ROUNDINGS * (in_single ? FLT_EPSILON : DBL_EPSILON);
    lanes *t = c->t;
    for (int j = 0; j < p; j++) {
        lanes schur = c->variance[j] = c->g->s[j * p + j] + c->lam * c->g->diagonal_weights[j];
        c->scale[j] = 1 / roots_of(schur);
        for (int k = 0; k < p; k++) schur -= of_state(c, in_single, beta + j * p + k) * of_state(c, in_single, j * p + k);
        t[j * p + j] = 1 / schur;
        for (int k = 0; k < j; k++) {
            const lanes x = -0.5 * (of_state(c, in_single, beta + j * p + k) * t[j * p + j] +
                                    of_state(c, in_single, beta + k * p + j) * t[k * p + k]);
            const mask_double is_edge = (mask_double)(sizes_double(x) > rounding * c->scale[j] * c->scale[k]);
            t[j * p + k] = t[k * p + j] = pick_double(is_edge, x, (lanes){0});
        }
    }
}

/* The products of x with a block of rows that lie p apart, over the places from `first` to before `end`. */
INLINE void block_products(lanes *sums, const lanes *rows, int p, const lanes *x, int first, int end) {
    UNROLLED for (int r = 0; r < LANE_BLOCK; r++) sums[r] = (lanes){0};
    for (int i = first; i < end; i++) UNROLLED for (int r = 0; r < LANE_BLOCK; r++) sums[r] += rows[r * p + i] * x[i];
}

/* Factorises T = L L' and inverts L. An indefinite lane turns to NaN. Blocks run over the edge, into unused places. */
INLINE void invert_factor(const Certificate *c) {
    const int p = c->g->p;
    lanes *l = c->factor, *u = c->inverse;
    lanes sums[LANE_BLOCK], pivot = {0};
    for (int j = 0; j < p; j++) {
        for (int i = j; i < p; i += LANE_BLOCK) {
            block_products(sums, l + i * p, p, l + j * p, 0, j);
            if (i == j) pivot = 1 / roots_of(c->t[j * p + j] - sums[0]);
            UNROLLED for (int r = 0; r < LANE_BLOCK; r++)
                if (i + r < p) l[(i + r) * p + j] = (c->t[j * p + i + r] - sums[r]) * pivot;
        }
        for (int k = 0; k < j; k += LANE_BLOCK) { /* below its diagonal, u is zero from the outset */
            block_products(sums, u + k * p, p, l + j * p, k, j);
            UNROLLED for (int r = 0; r < LANE_BLOCK; r++)
                if (k + r < j) u[(k + r) * p + j] = -sums[r] * pivot;
        }
        u[j * p + j] = l[j * p + j] = pivot;
    }
}

/* Stores for each lane a bound on the optimality residual of T, or infinity if that is not good enough. */
INLINE int measure(const Certificate *c, double tol, double *residual) {
    const LaneGroup *g = c->g;
    const int p = g->p;
    const lanes zero = {0}, *u = c->inverse, *t = c->t;
    lanes worst = zero;    /* violation */
    lanes total = zero;    /* of the violations, which keeps a NaN that a maximum may lose */
    lanes norm = zero;     /* the largest absolute row sum of the scaled T */
    lanes diagonal = zero; /* and its largest diagonal entry */
    for (int j = 0; j < p; j++) {
        for (int first = 0; first <= j; first += LANE_BLOCK) {
            lanes w[LANE_BLOCK];
            block_products(w, u + first * p, p, u + j * p, j, p);
            UNROLLED for (int r = 0; r < LANE_BLOCK; r++) {
                const int k = first + r;
                if (k > j) break;
                lanes limit = c->lam * g->diagonal_weights[j];
                if (k < j) limit = pair_penalty_double(g->weights, j * p + k, c->lam);
                const lanes x = t[j * p + k];
                const lanes slack = w[r] - g->s[j * p + k]; /* must be +-limit on the support, and within elsewhere */
                const lanes unless_positive = pick_double((mask_double)(x < 0), -limit, clipped_double(slack, limit));
                const lanes aim = pick_double((mask_double)(x > 0), limit, unless_positive);
                const lanes violation = sizes_double(slack - aim) * (c->scale[j] * c->scale[k]);
                worst = greater_double(violation, worst);
                total += violation;
            }
        }
        lanes row_sum = zero;
        for (int k = 0; k < p; k++) row_sum += sizes_double(t[j * p + k]) * (c->variance[k] * c->scale[k]);
        norm = greater_double(row_sum / c->scale[j], norm);
        diagonal = greater_double(t[j * p + j] * c->variance[j], diagonal);
    }
    int n_certified = 0;
    for (int lane = 0; lane < DOUBLES; lane++) {
        const double bound = worst[lane] + p * DBL_EPSILON * norm[lane];
        const int is_accurate = isfinite(total[lane]) && bound <= tol && bound * diagonal[lane] <= ACCURACY_OF_T;
        /* If inv(T) stays definite when it is moved into the box, a minimiser exists. */
        const int has_minimizer = p * bound * norm[lane] < LARGEST_SHIFT;
        residual[lane] = is_accurate && has_minimizer ? bound : INFINITY;
        n_certified += is_accurate && has_minimizer;
    }
    return n_certified == DOUBLES;
}

/* What a criterion needs of each T. */
INLINE void score(const Certificate *c, double *fit, int *n_edges) {
    const int p = c->g->p;
    const double *scored = c->g->scored;
    lanes trace = {0}, log_pivots = {0}, product = trace + 1;
    mask_double edges = {0};
    for (int j = 0; j < p; j++) {
        lanes row = c->t[j * p + j] * (scored[j * p + j] / 2);
        for (int k = 0; k < j; k++) {
            row += c->t[j * p + k] * scored[j * p + k];
            edges -= (mask_double)(c->t[j * p + k] != 0);
        }
        trace += 2 * row;
        product *= c->factor[j * p + j];
        if ((j + 1) % LANE_BLOCK && j + 1 < p) continue; /* a logarithm for each few, before the product overflows */
        for (int lane = 0; lane < DOUBLES; lane++) log_pivots[lane] += log(product[lane]);
        product = (lanes){0} + 1;
    }
    for (int lane = 0; lane < DOUBLES; lane++) {
        fit[lane] = -2 * log_pivots[lane] - trace[lane];
        n_edges[lane] = (int)edges[lane];
    }
}

/* Fills the results of a vector of doubles, from lane `first` on. Returns whether all of those are certified. */
static int certify_lanes(LaneGroup *g, int in_single, int first, double tol) {
    const int p = g->p, padded = (p + LANE_BLOCK) * p;
    lanes *scratch = g->scratch;
    const Certificate c = {
        .g = g,
        .first = first,
        .lam = vector_of_double(g->lam + first),
        .t = (lanes *)(g->precision + first * p * p),
        .factor = scratch,
        .inverse = scratch + padded,
        .variance = scratch + 2 * padded,
        .scale = scratch + 2 * padded + p,
    };
    if (in_single) assemble(&c, 1);
    else assemble(&c, 0);
    invert_factor(&c);
    const int is_certified = measure(&c, tol, g->residual + first);
    score(&c, g->fit + first, g->n_edges + first);
    return is_certified;
}
