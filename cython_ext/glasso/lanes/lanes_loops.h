/* The graphical lasso at several lambdas at once. With few variables, coordinate descent waits on its own last step
   and vectors go to waste. Here each vector lane runs the same descent for another lambda.

   1. Shrink each lane's last W into the box S +- penalty of its new lambda.
   2. Sweep: for each column j, solve the lasso of j on the others by coordinate descent, and write W beta into W.
   3. Once a sweep changes little, assemble the precision matrix T from the regressions.
   4. Invert T and check the optimality conditions directly, which is cheap at this size. If any lane fails, go to 2.

   No branch depends on one lane alone, so all take the same steps until the slowest is done. W stays symmetric and in
   its box. Everything is in the input's units, and only the tests of convergence are scaled. */
#define LANES (VECTOR_BYTES / 8)

/* These only tune speed. */
#define MOST_PASSES 100   /* of descent for one column in one sweep; the next sweep goes on from there */
#define FIRST_CHANGE 0.01 /* a guess at how far a new lambda moves W, which sets the first inner tolerance */
#define INNER_SHARE 0.08  /* of the last change: a column solved more exactly is only solved again */
#define STUCK_CHANGE (16 * DBL_EPSILON) /* a sweep that moves less has only rounding left to move */

/* These are part of the certificate, like those in proof.pxi. */
#define ENTRY_ROUNDING (4 * DBL_EPSILON) /* a scaled entry below this cannot be told from zero */
#define ACCURACY_OF_T 1e-3 /* near singularity a residual of tol says little about T, so aim at this over T_jj */
#define LARGEST_SHIFT 0.9  /* a move of inv(T) below 1, relative to T's norm, keeps it definite */

typedef double lanes __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef int64_t mask __attribute__((vector_size(8 * LANES), aligned(8)));

#define PICK(condition, a, b) ((lanes)(((mask)(a) & (mask)(condition)) | ((mask)(b) & ~(mask)(condition))))
#define MAGNITUDE(x) ((lanes)((mask)(x) & INT64_MAX))
#if VECTOR_BYTES == 64
#define MAX(a, b) ((lanes)_mm512_max_pd(a, b))
#define MIN(a, b) ((lanes)_mm512_min_pd(a, b))
#elif VECTOR_BYTES == 32
#define MAX(a, b) ((lanes)_mm256_max_pd(a, b))
#define MIN(a, b) ((lanes)_mm256_min_pd(a, b))
#else
#define MAX(a, b) PICK((a) > (b), a, b)
#define MIN(a, b) PICK((a) < (b), a, b)
#endif
#define RAISE(largest, x) (largest = MAX(x, largest))
#define CLIP(x, limit) MIN(limit, MAX(-(limit), x))
#define NONZERO(x) lanes_above_double(MAGNITUDE(x), 0)
#define LARGEST(x) max_abs_double((const double *)&(x), LANES)

typedef struct {
    int p;
    const double *s;
    const lanes *penalty;
    lanes *w;          /* p x p, like the next three */
    lanes *beta;       /* row j is the regression of variable j on the others */
    lanes *factor;     /* the Cholesky factor L of T */
    lanes *inverse;    /* inv(L), transposed */
    lanes *fit;        /* W beta, for the column in hand */
    lanes *scale;      /* 1 / sqrt(W_jj) */
    lanes *reciprocal; /* 1 / W_jj */
} Problem;

#define GROUP 4 /* rows that are added in one pass over fit */

/* fit += by[r] * W[first + r]. Rows beyond the last have a factor of zero. */
INLINE void add_rows(lanes *restrict fit, const lanes *restrict w, int first, const lanes *by, int p) {
    const lanes *rows[GROUP];
    lanes any = {0};
    UNROLLED for (int r = 0; r < GROUP; r++) {
        rows[r] = w + (first + r < p ? first + r : first) * p;
        any += MAGNITUDE(by[r]);
    }
    if (!NONZERO(any)) return;
    for (int i = 0; i < p; i++) {
        lanes sum = fit[i];
        UNROLLED for (int r = 0; r < GROUP; r++) sum += by[r] * rows[r][i];
        fit[i] = sum;
    }
}

/* Solves column j's lasso and writes it into W. Returns the largest move. */
INLINE double update_column(const Problem *q, int j, double tol) {
    const int p = q->p;
    const double *s = q->s + j * p;
    const lanes *penalty = q->penalty + j * p, zero = {0};
    lanes *beta = q->beta + j * p, *fit = q->fit, *w = q->w;
    /* fit = W beta, afresh, since the other columns have changed W. */
    for (int k = 0; k < p; k++) fit[k] = zero;
    for (int first = 0; first < p; first += GROUP) {
        lanes by[GROUP];
        UNROLLED for (int r = 0; r < GROUP; r++) by[r] = first + r < p ? beta[first + r] : zero;
        add_rows(fit, w, first, by, p);
    }
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        /* A group's steps reach fit together, so each coordinate corrects for the earlier ones of its group. */
        for (int first = 0; first < p; first += GROUP) {
            lanes steps[GROUP];
            UNROLLED for (int r = 0; r < GROUP; r++) {
                const int k = first + r;
                steps[r] = zero;
                if (k == j || k >= p) continue;
                lanes pull = (s[k] + w[k * p + k] * beta[k]) - fit[k];
                UNROLLED for (int e = 0; e < r; e++) pull -= steps[e] * w[(first + e) * p + k];
                const lanes fresh = (pull - CLIP(pull, penalty[k])) * q->reciprocal[k];
                steps[r] = fresh - beta[k];
                beta[k] = fresh;
            }
            add_rows(fit, w, first, steps, p);
        }
        /* Stop once the lasso's optimality conditions hold in every lane. */
        lanes worst = zero;
        const lanes allowed = tol / q->scale[j];
        for (int k = 0; k < p; k++) {
            lanes gap = s[k] - fit[k];
            lanes pull = gap + w[k * p + k] * beta[k];
            lanes violation = MAGNITUDE(gap - CLIP(pull, penalty[k])) * q->scale[k];
            if (k != j) RAISE(worst, violation);
        }
        if (!lanes_above_double(worst - allowed, 0)) break;
    }
    lanes moved = zero;
    for (int k = 0; k < p; k++) {
        if (k == j) continue;
        lanes gap = fit[k] - s[k];
        lanes fresh = s[k] + CLIP(gap, penalty[k]);
        lanes move = MAGNITUDE(fresh - w[j * p + k]) * q->scale[k];
        RAISE(moved, move);
        w[j * p + k] = w[k * p + j] = fresh;
    }
    moved *= q->scale[j];
    return LARGEST(moved);
}

/* Builds T from the regressions, and averages the two values that they give each pair. */
INLINE void assemble(const Problem *q, lanes *t) {
    const int p = q->p;
    const lanes zero = {0};
    for (int j = 0; j < p; j++) {
        lanes schur = q->w[j * p + j];
        for (int k = 0; k < p; k++) schur -= q->beta[j * p + k] * q->w[j * p + k];
        t[j * p + j] = 1 / schur;
        for (int k = 0; k < j; k++) {
            lanes x = -0.5 * (q->beta[j * p + k] * t[j * p + j] + q->beta[k * p + j] * t[k * p + k]);
            t[j * p + k] = t[k * p + j] = PICK(MAGNITUDE(x) > ENTRY_ROUNDING * q->scale[j] * q->scale[k], x, zero);
        }
    }
}

/* Factorises t = L L' and inverts L. The diagonal of L is kept as reciprocals. An indefinite lane turns to NaN. */
INLINE void invert_factor(const Problem *q, const lanes *t) {
    const int p = q->p;
    const lanes zero = {0};
    lanes *l = q->factor, *u = q->inverse;
    for (int j = 0; j < p; j++) {
        for (int k = 0; k <= j; k++) {
            lanes x = t[j * p + k];
            for (int i = 0; i < k; i++) x -= l[j * p + i] * l[k * p + i];
            if (k < j) l[j * p + k] = x * l[k * p + k];
            else for (int lane = 0; lane < LANES; lane++) l[j * p + j][lane] = 1 / sqrt(x[lane]);
        }
        for (int k = 0; k < j; k++) {
            lanes x = zero;
            for (int i = k; i < j; i++) x -= l[j * p + i] * u[k * p + i];
            u[k * p + j] = x * l[j * p + j];
        }
        u[j * p + j] = l[j * p + j];
    }
}

/* Stores for each lane a bound on the optimality residual of t, or infinity if that is not good enough. */
INLINE void measure(const Problem *q, const lanes *t, double tol, double *residual) {
    const int p = q->p;
    const lanes zero = {0}, *u = q->inverse;
    lanes worst = zero;    /* violation */
    lanes total = zero;    /* of the violations, which keeps a NaN that a maximum may lose */
    lanes norm = zero;     /* the largest absolute row sum of the scaled t */
    lanes diagonal = zero; /* and its largest diagonal entry */
    invert_factor(q, t);
    for (int j = 0; j < p; j++) {
        lanes row_sum = zero;
        lanes own = t[j * p + j] * q->w[j * p + j];
        for (int k = 0; k <= j; k++) {
            const lanes limit = q->penalty[j * p + k], x = t[j * p + k];
            lanes slack = zero - q->s[j * p + k]; /* inv(t) - S must be +-limit on the support, and within elsewhere */
            for (int i = j; i < p; i++) slack += u[j * p + i] * u[k * p + i];
            lanes aim = PICK(x > 0, limit, PICK(x < 0, -limit, CLIP(slack, limit)));
            lanes violation = MAGNITUDE(slack - aim) * (q->scale[j] * q->scale[k]);
            RAISE(worst, violation);
            total += violation;
        }
        for (int k = 0; k < p; k++) row_sum += MAGNITUDE(t[j * p + k]) * (q->w[k * p + k] * q->scale[k]);
        row_sum /= q->scale[j];
        RAISE(norm, row_sum);
        RAISE(diagonal, own);
    }
    for (int lane = 0; lane < LANES; lane++) {
        double bound = worst[lane] + p * DBL_EPSILON * norm[lane];
        int is_accurate = isfinite(total[lane]) && bound <= fmin(tol, ACCURACY_OF_T / diagonal[lane]);
        /* If inv(t) stays definite when it is moved into the box, a minimiser exists. */
        int has_minimizer = p * bound * norm[lane] < LARGEST_SHIFT;
        int certified = is_accurate && has_minimizer;
        residual[lane] = certified ? bound : INFINITY;
    }
}

/* Solves one lambda in each lane, from the state that the last call left in `memory`.
   `memory` holds 4 p^2 + 3 p vectors, zero at first. `penalty` and `precision` are p x p x LANES.
   `ratio` is each lambda over the lane's last one. A residual is infinite unless its lane is certified.
   Returns the number of sweeps. */
static int solve_lanes(int p, const double *s, const double *penalty, const double *ratio, double tol,
                       int max_sweeps, double *memory, double *precision, double *residual) {
    lanes *matrices = (lanes *)memory;
    lanes *vectors = matrices + 4 * p * p;
    const Problem q = {
        .p = p,
        .s = s,
        .penalty = (const lanes *)penalty,
        .w = matrices, /* start_lanes in solver.pxi writes these first two */
        .beta = matrices + p * p,
        .factor = matrices + 2 * p * p,
        .inverse = matrices + 3 * p * p,
        .fit = vectors,
        .scale = vectors + p,
        .reciprocal = vectors + 2 * p,
    };
    for (int i = 0; i < p * p; i++) {
        lanes gap = *(const lanes *)ratio * (q.w[i] - s[i]);
        q.w[i] = s[i] + CLIP(gap, q.penalty[i]);
    }
    for (int j = 0; j < p; j++) {
        q.w[j * p + j] = s[j * p + j] + q.penalty[j * p + j];
        q.reciprocal[j] = 1 / q.w[j * p + j];
        for (int lane = 0; lane < LANES; lane++) q.scale[j][lane] = sqrt(q.reciprocal[j][lane]);
    }
    double change = FIRST_CHANGE;
    double goal = tol;
    for (int sweep = 1;; sweep++) {
        const double inner_tol = fmax(INNER_SHARE * change, ENTRY_ROUNDING);
        change = 0;
        for (int j = 0; j < p; j++) change = fmax(change, update_column(&q, j, inner_tol));
        if (change > goal && sweep < max_sweeps) continue;
        assemble(&q, (lanes *)precision);
        measure(&q, (lanes *)precision, tol, residual);
        if (LARGEST(*residual) <= tol || sweep >= max_sweeps || change < STUCK_CHANGE) return sweep;
        goal = change / 2;
    }
}
