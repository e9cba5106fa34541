/* With few variables, coordinate descent waits on its own last step and vectors go to waste. Here each
   vector lane runs the same descent for another lambda. Everything is in the input's units. */
#define LANES (VECTOR_BYTES / 8)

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
    lanes *w, *beta, *factor, *inverse; /* p x p */
    lanes *fit, *scale, *reciprocal;    /* W beta; 1 / sqrt(W_jj); 1 / W_jj */
} Problem;

#define GROUP 4 /* rows that are added in one pass over fit */

/* fit += by[r] * W[first + r]. Rows beyond the last have a factor of zero. */
INLINE void add_rows(lanes *restrict fit, const lanes *restrict w, int first, const lanes *by, int p) {
    const lanes *rows[GROUP];
    lanes any = {0};
    UNROLLED for (int r = 0; r < GROUP; r++)
        rows[r] = w + (first + r < p ? first + r : first) * p, any += MAGNITUDE(by[r]);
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
    lanes *beta = q->beta + j * p, *fit = q->fit, *w = q->w, moved = zero;
    for (int k = 0; k < p; k++) fit[k] = zero;
    for (int first = 0; first < p; first += GROUP) {
        lanes by[GROUP];
        UNROLLED for (int r = 0; r < GROUP; r++) by[r] = first + r < p ? beta[first + r] : zero;
        add_rows(fit, w, first, by, p);
    }
    for (int pass = 0; pass < 100; pass++) {
        for (int first = 0; first < p; first += GROUP) {
            lanes steps[GROUP];
            UNROLLED for (int r = 0; r < GROUP; r++) {
                const int k = first + r;
                steps[r] = zero;
                if (k == j || k >= p) continue;
                lanes pull = (s[k] + w[k * p + k] * beta[k]) - fit[k];
                UNROLLED for (int e = 0; e < r; e++) pull -= steps[e] * w[(first + e) * p + k];
                const lanes fresh = (pull - CLIP(pull, penalty[k])) * q->reciprocal[k];
                steps[r] = fresh - beta[k], beta[k] = fresh;
            }
            add_rows(fit, w, first, steps, p);
        }
        lanes worst = zero;
        const lanes allowed = tol / q->scale[j];
        for (int k = 0; k < p; k++) {
            lanes gap = s[k] - fit[k], pull = gap + w[k * p + k] * beta[k];
            lanes violation = MAGNITUDE(gap - CLIP(pull, penalty[k])) * q->scale[k];
            if (k != j) RAISE(worst, violation);
        }
        if (!lanes_above_double(worst - allowed, 0)) break;
    }
    for (int k = 0; k < p; k++) {
        if (k == j) continue;
        lanes gap = fit[k] - s[k], fresh = s[k] + CLIP(gap, penalty[k]);
        lanes move = MAGNITUDE(fresh - w[j * p + k]) * q->scale[k];
        RAISE(moved, move);
        w[j * p + k] = w[k * p + j] = fresh;
    }
    moved *= q->scale[j];
    return LARGEST(moved);
}

INLINE void assemble(const Problem *q, lanes *t) {
    const int p = q->p;
    const lanes zero = {0};
    for (int j = 0; j < p; j++) {
        lanes schur = q->w[j * p + j];
        for (int k = 0; k < p; k++) schur -= q->beta[j * p + k] * q->w[j * p + k];
        t[j * p + j] = 1 / schur;
        for (int k = 0; k < j; k++) {
            lanes x = -0.5 * (q->beta[j * p + k] * t[j * p + j] + q->beta[k * p + j] * t[k * p + k]);
            t[j * p + k] = t[k * p + j] = PICK(MAGNITUDE(x) > 4 * DBL_EPSILON * q->scale[j] * q->scale[k], x, zero);
        }
    }
}

/* The audit itself: inverts t through its Cholesky factor L. An indefinite lane turns to NaN. */
INLINE void measure(const Problem *q, const lanes *t, double tol, double *residual) {
    const int p = q->p;
    const lanes zero = {0};
    lanes *l = q->factor, *u = q->inverse, worst = zero, norm = zero, diagonal = zero, total = zero;
    for (int j = 0; j < p; j++) { /* the diagonal of l holds reciprocals; u is inv(L) transposed */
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
    for (int j = 0; j < p; j++) {
        lanes row_sum = zero, own = t[j * p + j] * q->w[j * p + j];
        for (int k = 0; k <= j; k++) {
            lanes slack = zero - q->s[j * p + k], limit = q->penalty[j * p + k], x = t[j * p + k];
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
        /* The last test keeps inv(t) definite when it is moved into the box: a minimiser exists. */
        int certified = isfinite(total[lane]) && bound <= fmin(tol, 1e-3 / diagonal[lane]) &&
                        p * bound * norm[lane] < 0.9;
        residual[lane] = certified ? bound : INFINITY;
    }
}

/* Solves one lambda in each lane, from the state that the last call left in `memory`.
   `memory` holds 4 p^2 + 3 p vectors, zero at first. `penalty` and `precision` are p x p x LANES.
   `ratio` is each lambda over the lane's last one. A residual is infinite unless its lane is certified.
   Returns the number of sweeps. */
static int solve_lanes(int p, const double *s, const double *penalty, const double *ratio, double tol,
                           int max_sweeps, double *memory, double *precision, double *residual) {
    lanes *at = (lanes *)memory, *vectors = at + 4 * p * p;
    const Problem q = {p, s, (const lanes *)penalty, at, at + p * p, at + 2 * p * p, at + 3 * p * p,
                       vectors, vectors + p, vectors + 2 * p};
    for (int i = 0; i < p * p; i++) {
        lanes gap = *(const lanes *)ratio * (q.w[i] - s[i]);
        q.w[i] = s[i] + CLIP(gap, q.penalty[i]);
    }
    for (int j = 0; j < p; j++) {
        q.w[j * p + j] = s[j * p + j] + q.penalty[j * p + j];
        q.reciprocal[j] = 1 / q.w[j * p + j];
        for (int lane = 0; lane < LANES; lane++) q.scale[j][lane] = sqrt(q.reciprocal[j][lane]);
    }
    double change = 0.01, goal = tol;
    for (int sweep = 1;; sweep++) {
        const double inner_tol = fmax(0.08 * change, 4 * DBL_EPSILON);
        change = 0;
        for (int j = 0; j < p; j++) change = fmax(change, update_column(&q, j, inner_tol));
        if (change > goal && sweep < max_sweeps) continue;
        assemble(&q, (lanes *)precision);
        measure(&q, (lanes *)precision, tol, residual);
        if (LARGEST(*residual) <= tol || sweep >= max_sweeps || change < 16 * DBL_EPSILON) return sweep;
        goal = change / 2;
    }
}
