/* Loop bodies over the type `real`. Sums have a fixed order, so results never depend on the CPU. */
#define LANES ((int)(32 / sizeof(real)))
#define vector NAME(vector)
typedef real vector __attribute__((vector_size(32), aligned(sizeof(real)), may_alias));
#define AT(pointer) (*(vector *)(pointer))

/* Non-negative floats order like their bits, with NaN on top. An integer maximum vectorises
   without fast-math, and never hides a NaN. */
INLINE bits NAME(raise)(bits largest, real x) {
    bits b;
    memcpy(&b, &x, sizeof b);
    return b > largest ? b : largest;
}

INLINE real NAME(from_bits)(bits b) {
    real x;
    memcpy(&x, &b, sizeof x);
    return x;
}

INLINE real NAME(clip)(real x, real low, real high) {
    x = x > high ? high : x;
    return x < low ? low : x;
}

/* out = sum of weight[a] * rows[index[a]] over a < m; rows have length n. */
DISPATCHED void NAME(combine)(real *restrict out, const real *restrict rows, ptrdiff_t stride,
                              const int *index, const real *weight, int m, ptrdiff_t n) {
    ptrdiff_t start = 0;
    if (n <= 32 * LANES) { /* short rows: the sums stay in registers */
        for (; start + 4 * LANES <= n; start += 4 * LANES) {
            vector s0 = {0}, s1 = {0}, s2 = {0}, s3 = {0};
            for (int a = 0; a < m; a++) {
                const real *r = rows + index[a] * stride + start;
                s0 += weight[a] * AT(r), s1 += weight[a] * AT(r + LANES);
                s2 += weight[a] * AT(r + 2 * LANES), s3 += weight[a] * AT(r + 3 * LANES);
            }
            AT(out + start) = s0, AT(out + start + LANES) = s1;
            AT(out + start + 2 * LANES) = s2, AT(out + start + 3 * LANES) = s3;
        }
        for (; start + LANES <= n; start += LANES) {
            vector sum = {0};
            for (int a = 0; a < m; a++) sum += weight[a] * AT(rows + index[a] * stride + start);
            AT(out + start) = sum;
        }
        for (; start < n; start++) {
            real sum = 0;
            for (int a = 0; a < m; a++) sum += weight[a] * rows[index[a] * stride + start];
            out[start] = sum;
        }
        return;
    }
    memset(out, 0, n * sizeof(real));
#define TERM(k) w##k * r##k[i]
#define ROW(k) const real *r##k = rows + index[a + k] * stride, w##k = weight[a + k]
    int a = 0;
    for (; a + 8 <= m; a += 8) {
        ROW(0); ROW(1); ROW(2); ROW(3); ROW(4); ROW(5); ROW(6); ROW(7);
        for (ptrdiff_t i = 0; i < n; i++)
            out[i] += ((TERM(0) + TERM(1)) + (TERM(2) + TERM(3))) + ((TERM(4) + TERM(5)) + (TERM(6) + TERM(7)));
    }
    for (; a + 4 <= m; a += 4) {
        ROW(0); ROW(1); ROW(2); ROW(3);
        for (ptrdiff_t i = 0; i < n; i++) out[i] += (TERM(0) + TERM(1)) + (TERM(2) + TERM(3));
    }
    for (; a + 2 <= m; a += 2) {
        ROW(0); ROW(1);
        for (ptrdiff_t i = 0; i < n; i++) out[i] += TERM(0) + TERM(1);
    }
    for (; a < m; a++) {
        ROW(0);
        for (ptrdiff_t i = 0; i < n; i++) out[i] += TERM(0);
    }
#undef ROW
}

/* The same, summed in double whatever the rows' type. */
DISPATCHED void NAME(combine_wide)(double *restrict out, const real *restrict rows, ptrdiff_t stride,
                                   const int *index, const double *weight, int m, ptrdiff_t n) {
    if (sizeof(real) == sizeof(double)) {
        combine_double(out, (const double *)rows, stride, index, weight, m, n);
        return;
    }
    memset(out, 0, n * sizeof(double));
#define ROW(k) const real *r##k = rows + index[a + k] * stride; const double w##k = weight[a + k]
    int a = 0;
    for (; a + 4 <= m; a += 4) {
        ROW(0); ROW(1); ROW(2); ROW(3);
        for (ptrdiff_t i = 0; i < n; i++) out[i] += (TERM(0) + TERM(1)) + (TERM(2) + TERM(3));
    }
    for (; a < m; a++) {
        ROW(0);
        for (ptrdiff_t i = 0; i < n; i++) out[i] += TERM(0);
    }
#undef ROW
#undef TERM
}

/* out = matrix[index, index], with the diagonal and each row's padding set to zero. */
DISPATCHED void NAME(gather_gram)(real *restrict out, ptrdiff_t width, const real *restrict matrix,
                                  ptrdiff_t stride, const int *index, int m) {
    for (int a = 0; a < m; a++) AT(out + (a + 1) * width - LANES) = (vector){0};
    int a = 0;
    for (; a + 4 <= m; a += 4) { /* a strip of the lower triangle, and its mirror image */
        const real *r0 = matrix + index[a] * stride, *r1 = matrix + index[a + 1] * stride;
        const real *r2 = matrix + index[a + 2] * stride, *r3 = matrix + index[a + 3] * stride;
        real *strip = out + a * width;
        for (int b = 0; b < a + 4; b++) {
            real x0 = r0[index[b]], x1 = r1[index[b]], x2 = r2[index[b]], x3 = r3[index[b]];
            real *mirror = out + b * width + a;
            mirror[0] = x0, mirror[1] = x1, mirror[2] = x2, mirror[3] = x3;
            strip[b] = x0, strip[width + b] = x1, strip[2 * width + b] = x2, strip[3 * width + b] = x3;
        }
    }
    for (; a < m; a++)
        for (int b = 0; b < a; b++) out[a * width + b] = out[b * width + a] = matrix[index[a] * stride + index[b]];
    for (a = 0; a < m; a++) out[a * width + a] = 0;
}

/* Coordinate descent on a lasso whose Gram matrix is I + gram. `pull` is target - gram * beta, and
   -low and high are the penalties on negative and positive values. Runs at least `fewest` and at most
   `most` passes, and returns the optimality residual. Vectors are zero-padded to `width`. */
DISPATCHED double NAME(descend)(const real *restrict gram, ptrdiff_t width, int m, const real *low,
                                const real *high, real *restrict beta, real *restrict pull, double tol,
                                int fewest, int most) {
    for (int pass = 0;; pass++) {
        if (pass >= fewest) {
            bits largest = 0;
            for (ptrdiff_t a = 0; a < width; a++) {
                real below = low[a], above = high[a], aim = NAME(clip)(pull[a], below, above);
                aim = beta[a] > 0 ? above : aim;
                aim = beta[a] < 0 ? below : aim;
                largest = NAME(raise)(largest, ABS(pull[a] - beta[a] - aim));
            }
            if (!(NAME(from_bits)(largest) > tol) || pass >= most) return NAME(from_bits)(largest);
        }
        real next = pull[0]; /* kept one step ahead, off the slower store-to-load path */
        for (int a = 0; a < m; a++) {
            const real *row = gram + a * width;
            real fresh = next - NAME(clip)(next, low[a], high[a]), step = fresh - beta[a];
            int ahead = a + 1 < m ? a + 1 : a;
            beta[a] = fresh;
            next = pull[ahead] - step * row[ahead];
            for (ptrdiff_t b = 0; b < width; b += LANES) AT(pull + b) -= step * AT(row + b);
        }
    }
}

/* out = old + omega * (fit - old), clipped to s +- bound. Returns the largest |fit - old|, and stores
   how far fit lies outside the box. Tiny values become zero: subnormal numbers are slow. */
DISPATCHED double NAME(relax)(real *restrict out, const real *fit, const real *old, const real *s,
                              const real *bound, double omega, ptrdiff_t n, double *outside) {
    bits moved = 0, beyond = 0;
    const real extra = omega - 1;
    for (ptrdiff_t i = 0; i < n; i++) {
        real step = fit[i] - old[i];
        real x = NAME(clip)(fit[i] + extra * step, s[i] - bound[i], s[i] + bound[i]);
        moved = NAME(raise)(moved, ABS(step));
        beyond = NAME(raise)(beyond, ABS(fit[i] - s[i]) - bound[i]);
        out[i] = ABS(x) < NEGLIGIBLE ? 0 : x;
    }
    *outside = NAME(from_bits)(beyond);
    return NAME(from_bits)(moved);
}

/* Lists the i with |w - s| > bound + margin, and returns their number. */
DISPATCHED int NAME(list_outside)(int *restrict out, const real *w, const real *s, const real *bound,
                                  double margin, ptrdiff_t n) {
    const real limit = margin;
    int count = 0;
    for (ptrdiff_t start = 0; start < n; start += 32) {
        ptrdiff_t end = start + 32 < n ? start + 32 : n;
        if (end - start == 32) {
            bits any = 0;
#pragma GCC unroll 1
            for (ptrdiff_t i = start; i < start + 32; i++) any |= ABS(w[i] - s[i]) - bound[i] > limit;
            if (!any) continue;
        }
        for (ptrdiff_t i = start; i < end; i++) {
            out[count] = (int)i;
            count += ABS(w[i] - s[i]) - bound[i] > limit;
        }
    }
    return count;
}

DISPATCHED void NAME(narrow)(real *restrict out, const double *row, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = row[i];
}

/* out[i] = row[index[i]] * factor * scale[i]. */
DISPATCHED void NAME(scale_row)(real *restrict out, const double *row, const int *index, const double *scale,
                                double factor, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = row[index[i]] * (factor * scale[i]);
}

/* Rescales w by factor * scale, moves it towards s by the given ratio, and clips it to s +- bound. */
DISPATCHED void NAME(shrink_row)(real *restrict w, const real *s, const real *bound, const double *scale,
                                 double factor, double ratio, ptrdiff_t n) {
    const real kept = ratio, rest = 1 - ratio;
    for (ptrdiff_t i = 0; i < n; i++)
        w[i] = NAME(clip)(kept * (w[i] * (real)(factor * scale[i])) + rest * s[i], s[i] - bound[i], s[i] + bound[i]);
}

/* out[i, a] = rows[a, i] for a < m and i < n; both have the given stride. */
DISPATCHED void NAME(transpose)(real *restrict out, const real *restrict rows, ptrdiff_t stride, int m,
                                ptrdiff_t n) {
    /* Another core may hold any of these lines: ask early, and fill each with few stores. */
    const int line = 2 * LANES;
    for (int a = 0; a < m; a++) __builtin_prefetch(rows + a * stride + line);
    for (ptrdiff_t i = 0; i < n; i++) {
        real *to = out + i * stride;
        const real *from = rows + i;
        for (int a = i % line; a < m; a += line) __builtin_prefetch(from + a * stride + 2 * line);
        for (int a = 0; a < m && i + 12 < n; a += line) PREFETCH_TO_WRITE(to + 12 * stride + a);
        int a = 0;
        for (; a + LANES <= m; a += LANES, from += LANES * stride) AT(to + a) = (vector)STRIDED(from, stride);
        for (; a < m; a++, from += stride) to[a] = *from;
    }
}

DISPATCHED double NAME(sum_abs)(const real *x, ptrdiff_t n) {
    real lanes[4 * LANES] = {0};
    double sum = 0;
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES)
        for (int k = 0; k < 4 * LANES; k++) lanes[k] += ABS(x[i + k]);
    for (int k = 0; i && k < LANES; k++)
        sum += (lanes[k] + lanes[k + LANES]) + (lanes[k + 2 * LANES] + lanes[k + 3 * LANES]);
    for (; i < n; i++) sum += ABS(x[i]);
    return sum;
}

DISPATCHED double NAME(max_abs)(const real *x, ptrdiff_t n) {
    bits largest = 0;
    for (ptrdiff_t i = 0; i < n; i++) largest = NAME(raise)(largest, ABS(x[i]));
    return NAME(from_bits)(largest);
}

DISPATCHED double NAME(dot)(const real *x, const real *y, ptrdiff_t n) {
    vector s0 = {0}, s1 = {0}, s2 = {0}, s3 = {0};
    double sum = 0;
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        s0 += AT(x + i) * AT(y + i), s1 += AT(x + i + LANES) * AT(y + i + LANES);
        s2 += AT(x + i + 2 * LANES) * AT(y + i + 2 * LANES), s3 += AT(x + i + 3 * LANES) * AT(y + i + 3 * LANES);
    }
    for (; i + LANES <= n; i += LANES) s0 += AT(x + i) * AT(y + i);
    s0 = (s0 + s1) + (s2 + s3);
    for (int k = 0; k < LANES; k++) sum += s0[k];
    for (; i < n; i++) sum += x[i] * y[i];
    return sum;
}

#undef LANES
#undef vector
#undef AT
