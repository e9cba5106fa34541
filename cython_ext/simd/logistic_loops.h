/* The passes over the rows of a logistic regression. loops.c includes this file after vector_loops.h.

   A row's "signed weight" is its weight if its response is one, and minus that if it is zero. Its "margin" is its log
   odds times that sign, and its "error" is its weight times the response less the fitted chance. */
#define DOUBLES ((int)(VECTOR_BYTES / sizeof(double)))
#define DOUBLES_AT(pointer) (*(vector_double *)(pointer))
#define ABREAST 4 /* vectors that go through a polynomial together, since each term waits for the one before */
#define EACH_ABREAST UNROLLED for (int v = 0; v < ABREAST; v++)
#define LARGEST_MARGIN 200.0 /* beyond it a chance is below 1e-86; far smaller ones would be slow */

INLINE vector_double all_lanes(double x) { return (vector_double){0} + x; }

INLINE vector_double either(mask_double is_first, vector_double first, vector_double second) {
    return (vector_double)((is_first & (mask_double)first) | (~is_first & (mask_double)second));
}

/* out = the polynomial in x with these coefficients, of which the highest comes first. */
INLINE void polynomials(vector_double *out, const vector_double *x, const double *coefficients, const int count) {
    EACH_ABREAST out[v] = all_lanes(coefficients[0]);
    UNROLLED for (int k = 1; k < count; k++) EACH_ABREAST out[v] = out[v] * x[v] + coefficients[k];
}

/* out = exp(-|x|), as 2^k exp(r) with an integer k and |r| <= log(2) / 2. */
INLINE void exp_of_minus_sizes(vector_double *out, const vector_double *x) {
    /* Taylor's series for exp(r), cut short in Chebyshev's polynomials on that range. It errs by 2e-16. */
    static const double series[] = {2.7632652169579545e-07, 2.7640194893802356e-06, 2.480148544815057e-05,
                                    0.00019841170236135905, 0.001388888895234707,   0.008333333385695266,
                                    0.041666666666487974,   0.16666666666554325,    0.5000000000000019,
                                    1.0000000000000067,     1.0};
    const double log2_of_e = 0x1.71547652b82fep0;
    const double log_2_head = 0x1.62e42feep-1, log_2_tail = 0x1.a39ef35793c76p-33; /* k times the head is exact */
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves the exponent field of 2^k in the lowest bits */
    typedef uint64_t unsigned_bits __attribute__((vector_size(VECTOR_BYTES)));
    vector_double r[ABREAST], power[ABREAST];
    EACH_ABREAST {
        vector_double size = sizes_double(x[v]);
        size = either((mask_double)(size > LARGEST_MARGIN), all_lanes(LARGEST_MARGIN), size);
        const vector_double rounded = rounder - size * log2_of_e;
        const vector_double minus_k = rounder - rounded;
        r[v] = (minus_k * log_2_head - size) + minus_k * log_2_tail;
        power[v] = (vector_double)((unsigned_bits)rounded << 52);
    }
    polynomials(out, r, series, sizeof series / sizeof *series);
    EACH_ABREAST out[v] *= power[v];
}

/* x = exp(-|x|), or 0 where that is negligible. It runs on to a multiple of MOST_ABREAST, for which x must have room. */
static void decay(double *x, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i += ABREAST * DOUBLES) {
        vector_double *some = (vector_double *)(x + i), decayed[ABREAST];
        exp_of_minus_sizes(decayed, some);
        EACH_ABREAST some[v] = either((mask_double)(sizes_double(some[v]) < LARGEST_MARGIN), decayed[v], all_lanes(0));
    }
}

/* out = log(1 + x) for x in [0, 1], as log(c) + 2 atanh(z). Here z = (1 + x - c) / (1 + x + c), and c is 1 or 2,
   whichever keeps z smaller. */
INLINE void log_of_one_plus(vector_double *out, const vector_double *x) {
    /* Taylor's series for 2 atanh(z) / z in z^2 <= 0.02944, cut short in the same way. It errs by 4e-16. */
    static const double series[] = {0.1683852182458628,  0.18121859410618782, 0.222234369955683, 0.28571415984302273,
                                    0.40000000061991625, 0.666666666665523,   2.0000000000000004};
    const double log_2 = 0x1.62e42fefa39efp-1, root_2_less_1 = 0.41421356;
    vector_double c_less_1[ABREAST], z[ABREAST], square[ABREAST];
    EACH_ABREAST {
        c_less_1[v] = either((mask_double)(x[v] > root_2_less_1), all_lanes(1), all_lanes(0));
        z[v] = (x[v] - c_less_1[v]) / (x[v] + 2 + c_less_1[v]);
        square[v] = z[v] * z[v];
    }
    polynomials(out, square, series, sizeof series / sizeof *series);
    EACH_ABREAST out[v] = out[v] * z[v] + c_less_1[v] * log_2;
}

/* `logistic_loss` for ABREAST vectors of rows, by lane. */
INLINE vector_double logistic_loss_abreast(double *error, const double *eta, const double *signed_weights) {
    vector_double margin[ABREAST], small[ABREAST], logarithm[ABREAST], loss = {0};
    EACH_ABREAST {
        const mask_double sign_bit = (mask_double)DOUBLES_AT(signed_weights + v * DOUBLES) & INT64_MIN;
        margin[v] = (vector_double)((mask_double)DOUBLES_AT(eta + v * DOUBLES) ^ sign_bit);
    }
    exp_of_minus_sizes(small, margin);
    EACH_ABREAST {
        const vector_double miss = either((mask_double)(margin[v] > 0), small[v], all_lanes(1)) / (1 + small[v]);
        DOUBLES_AT(error + v * DOUBLES) = DOUBLES_AT(signed_weights + v * DOUBLES) * miss;
    }
    log_of_one_plus(logarithm, small);
    EACH_ABREAST {
        const vector_double of_row = (sizes_double(margin[v]) - margin[v]) / 2 + logarithm[v];
        loss += sizes_double(DOUBLES_AT(signed_weights + v * DOUBLES)) * of_row;
    }
    return loss;
}

/* Writes the errors at the log odds `eta`, and returns the weighted sum of the losses. A row's loss is
   max(-margin, 0) + log(1 + exp(-|margin|)), in which nothing can overflow. */
static double logistic_loss(double *restrict error, const double *eta, const double *signed_weights, ptrdiff_t n) {
    enum { ROWS = ABREAST * DOUBLES };
    vector_double loss = {0};
    ptrdiff_t i = 0;
    for (; i + ROWS <= n; i += ROWS) loss += logistic_loss_abreast(error + i, eta + i, signed_weights + i);
    if (i < n) { /* the last rows are filled up with some that weigh nothing */
        double last_error[ROWS], last_eta[ROWS] = {0}, last_weights[ROWS] = {0};
        const size_t bytes = (n - i) * sizeof(double);
        memcpy(last_eta, eta + i, bytes);
        memcpy(last_weights, signed_weights + i, bytes);
        loss += logistic_loss_abreast(last_error, last_eta, last_weights);
        memcpy(error + i, last_error, bytes);
    }
    return total_double(loss);
}

/* out = x + factor * (y + shift), where out may be x. */
static void add_multiple(double *out, const double *x, const double *y, double shift, double factor, ptrdiff_t n) {
    ptrdiff_t i = 0;
    for (; i + DOUBLES <= n; i += DOUBLES) {
        DOUBLES_AT(out + i) = DOUBLES_AT(x + i) + factor * (DOUBLES_AT(y + i) + shift);
    }
    for (; i < n; i++) out[i] = x[i] + factor * (y[i] + shift);
}

/* Each row's weight times the variance of its response, which counts as at least `least`. */
static void logistic_variances(double *restrict out, const double *error, const double *signed_weights, double least,
                               ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) {
        const double miss = error[i] / signed_weights[i];
        const double variance = miss * (1 - miss);
        out[i] = fabs(signed_weights[i]) * (variance > least ? variance : least);
    }
}

/* out = sqrt(factor * x) */
static void scaled_roots(float *restrict out, const double *x, double factor, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = sqrt(factor * x[i]);
}

/* out = roots * (x - m), where m is the mean of x under the weights roots^2, which sum to `total`.
   Returns m. */
static double weigh_and_center(float *restrict out, const float *x, const float *roots, double total, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = roots[i] * x[i];
    const float mean = dot_float(out, roots, n) / total;
    for (ptrdiff_t i = 0; i < n; i++) out[i] = roots[i] * (x[i] - mean);
    return mean;
}

/* `centered` = x less its mean in each stratum, under `weights` whose sums there are `totals`; `weighted` = that times
   the weights. Stratum s has the rows from start[s] to start[s + 1]. */
static void center_in_strata(double *restrict centered, double *restrict weighted, const double *x,
                             const double *weights, const double *totals, const int *start, int count) {
    for (int s = 0; s < count; s++) {
        const double mean = dot_double(weights + start[s], x + start[s], start[s + 1] - start[s]) / totals[s];
        for (int i = start[s]; i < start[s + 1]; i++) {
            centered[i] = x[i] - mean;
            weighted[i] = centered[i] * weights[i];
        }
    }
}

/* Adds the outer product of `gained` to an m x m matrix, and takes away that of `lost`. Then it multiplies the rows and
   the columns by `scale`, and leaves zeros on the diagonal. */
static void update_gram(double *restrict gram, ptrdiff_t width, int m, const double *gained, const double *lost,
                        const double *scale) {
    for (int a = 0; a < m; a++) {
        double *row = gram + a * width;
        for (int b = 0; b < m; b++) {
            row[b] = (row[b] + gained[a] * gained[b] - lost[a] * lost[b]) * (scale[a] * scale[b]);
        }
        row[a] = 0;
    }
}

#undef DOUBLES
#undef DOUBLES_AT
#undef ABREAST
#undef EACH_ABREAST
#undef LARGEST_MARGIN
