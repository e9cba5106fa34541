/* The passes over the rows of a logistic regression. loops.c includes this file after exponential_loops.h.

   A row's "signed weight" is its weight if its response is one, and minus that if it is zero. Its "margin" is its log
   odds times that sign, and its "error" is its weight times the response less the fitted chance. */

/* `logistic_loss` for ABREAST vectors of rows, by lane. */
INLINE vector_double logistic_loss_abreast(double *error, const double *eta, const double *signed_weights) {
    vector_double margin[ABREAST], small[ABREAST], logarithm[ABREAST], loss = {0};
    EACH_ABREAST {
        const mask_double sign_bit = (mask_double)DOUBLES_AT(signed_weights + v * DOUBLES) & INT64_MIN;
        margin[v] = (vector_double)((mask_double)DOUBLES_AT(eta + v * DOUBLES) ^ sign_bit);
    }
    exp_of_minus_sizes(small, margin);
    EACH_ABREAST {
        const vector_double miss = pick_double((mask_double)(margin[v] > 0), small[v], all_lanes(1)) / (1 + small[v]);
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
