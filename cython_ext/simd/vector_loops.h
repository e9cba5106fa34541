/* The inner loops, written once over the type `real`. loops.c includes this file for double and for float, and defines
   `bits`, the integer of the same size, and NAME, which appends the type to a name.

   Helpers for vectors come first, then sums of rows, gathers, the lasso's steps, passes over one row, and reductions.
   Sums have a fixed order, so one processor always gives the same bits. No pointer needs to be aligned. */
#define LANES ((int)(VECTOR_BYTES / sizeof(real)))
#define vector NAME(vector)
typedef real vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
typedef bits NAME(mask) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
#define AT(pointer) (*(vector *)(pointer))

INLINE NAME(mask) NAME(lane_numbers)(void) {
    static const bits numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const NAME(mask) *)numbers;
}

/* The absolute value of each lane. */
INLINE vector NAME(sizes)(vector x) {
    const bits all_but_sign = (bits)(UINT64_MAX >> (65 - 8 * sizeof(real)));
    return (vector)((NAME(mask))x & all_but_sign);
}

/* The sum of the lanes, by halves. */
INLINE real NAME(total)(vector x) {
    typedef real quarter __attribute__((vector_size(16)));
    union { vector whole; quarter parts[VECTOR_BYTES / 16]; } split = {x};
    quarter sum = split.parts[0];
#if VECTOR_BYTES == 64
    sum = (sum + split.parts[2]) + (split.parts[1] + split.parts[3]);
#elif VECTOR_BYTES == 32
    sum += split.parts[1];
#endif
    enum { COUNT = 16 / sizeof(real) };
    if (COUNT == 2) return sum[0] + sum[1];
    return (sum[0] + sum[COUNT / 2]) + (sum[1] + sum[COUNT - 1]);
}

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

/* `combine` for rows of `count` vectors, at most 8, whose sums stay in registers. Up to 4 sums would each wait for
   their own last addition, so they are kept apart for the even and the odd rows. */
INLINE void NAME(combine_vectors)(real *restrict out, const real *restrict rows, ptrdiff_t stride, const int *index,
                                  const real *weight, int m, const int count) {
    vector even[8], odd[4];
    int a = 0;
    UNROLLED for (int v = 0; v < count; v++) even[v] = odd[v % 4] = (vector){0};
    for (; count <= 4 && a + 2 <= m; a += 2) {
        const real *r0 = rows + index[a] * stride, *r1 = rows + index[a + 1] * stride;
        UNROLLED for (int v = 0; v < count; v++) {
            even[v] += weight[a] * AT(r0 + v * LANES);
            odd[v % 4] += weight[a + 1] * AT(r1 + v * LANES);
        }
    }
    for (; a < m; a++) {
        const real *r = rows + index[a] * stride;
        UNROLLED for (int v = 0; v < count; v++) even[v] += weight[a] * AT(r + v * LANES);
    }
    UNROLLED for (int v = 0; v < count && count <= 4; v++) even[v] += odd[v % 4];
    UNROLLED for (int v = 0; v < count; v++) AT(out + v * LANES) = even[v];
}

/* out = sum of weight[a] * rows[index[a]] over a < m; rows have length n. */
static void NAME(combine)(real *restrict out, const real *restrict rows, ptrdiff_t stride, const int *index,
                          const real *weight, int m, ptrdiff_t n) {
    ptrdiff_t i = 0;
    if (n * sizeof(real) <= SHORT_ROW_BYTES) { /* the sums stay in registers */
#define SOME(count) NAME(combine_vectors)(out + i, rows + i, stride, index, weight, m, count)
        for (; i + 8 * LANES <= n; i += 8 * LANES) SOME(8);
        if (i + 4 * LANES <= n) {
            SOME(4);
            i += 4 * LANES;
        }
        if (i + 2 * LANES <= n) {
            SOME(2);
            i += 2 * LANES;
        }
        if (i + LANES <= n) {
            SOME(1);
            i += LANES;
        }
        if (i < n && n >= LANES) { /* the last vector overlaps the one before */
            i = n - LANES;
            SOME(1);
            i = n;
        }
#undef SOME
        for (; i < n; i++) {
            real sum = 0;
            for (int a = 0; a < m; a++) sum += weight[a] * rows[index[a] * stride + i];
            out[i] = sum;
        }
        return;
    }
    /* Long rows are added 8, 4, 2 or 1 at a time, in one pass over `out` for each group. */
    memset(out, 0, n * sizeof(real));
#define TERM(k) w##k * r##k[i]
#define ROW(k) const real *r##k = rows + index[a + k] * stride, w##k = weight[a + k]
    int a = 0;
    for (; a + 8 <= m; a += 8) {
        ROW(0); ROW(1); ROW(2); ROW(3); ROW(4); ROW(5); ROW(6); ROW(7);
        for (i = 0; i < n; i++)
            out[i] += (TERM(0) + TERM(1) + TERM(2) + TERM(3)) + (TERM(4) + TERM(5) + TERM(6) + TERM(7));
    }
    for (; a + 4 <= m; a += 4) {
        ROW(0); ROW(1); ROW(2); ROW(3);
        for (i = 0; i < n; i++) out[i] += TERM(0) + TERM(1) + TERM(2) + TERM(3);
    }
    for (; a + 2 <= m; a += 2) {
        ROW(0); ROW(1);
        for (i = 0; i < n; i++) out[i] += TERM(0) + TERM(1);
    }
    for (; a < m; a++) {
        ROW(0);
        for (i = 0; i < n; i++) out[i] += TERM(0);
    }
#undef ROW
#undef TERM
}

/* out = sum of weight[a] * rows[index[a]] over a < m, less 1 at position `one` if there is such a position.
   The rows are adjacent and have length STRIP_WIDTH. They are summed in double, whatever their type. */
static void NAME(combine_exactly)(real *restrict out, const real *restrict rows, const int *index, const double *weight,
                                  int m, int one) {
    enum { COUNT = DOUBLES == 8 ? 4 : 8 }; /* vectors at a time: the whole row, or as many as stay in registers */
    double sums[STRIP_WIDTH] __attribute__((aligned(LINE_BYTES)));
    for (int start = 0; start < STRIP_WIDTH; start += COUNT * DOUBLES) {
        vector_double parts[COUNT] = {{0}};
        for (int a = 0; a < m; a++) {
            const real *r = rows + (ptrdiff_t)index[a] * STRIP_WIDTH + start;
            UNROLLED for (int v = 0; v < COUNT; v++, r += DOUBLES)
                if (sizeof(real) == sizeof(float)) parts[v] += weight[a] * WIDEN((const float *)r);
                else parts[v] += weight[a] * *(const vector_double *)r;
        }
        UNROLLED for (int v = 0; v < COUNT; v++) *(vector_double *)(sums + start + v * DOUBLES) = parts[v];
    }
    if (0 <= one && one < STRIP_WIDTH) sums[one] -= 1;
    for (int i = 0; i < STRIP_WIDTH; i++) out[i] = ABS(sums[i]) < NEGLIGIBLE ? 0 : sums[i];
}

/* out = matrix[index, :n]. */
static void NAME(gather_rows)(real *restrict out, const real *restrict matrix, ptrdiff_t stride, const int *index,
                              int m, ptrdiff_t n) {
    const int ahead = PREFETCHED_BYTES / (n * sizeof(real));
    for (int a = 0; a < m; a++, out += n) {
        const real *row = matrix + index[a] * stride;
        const real *later = matrix + index[a + ahead < m ? a + ahead : a] * stride;
        ptrdiff_t i = 0;
        for (; i + LANES <= n; i += LANES) {
            __builtin_prefetch(later + i, 0, 2); /* to read, into the second-level cache */
            AT(out + i) = AT(row + i);
        }
        for (; i < n; i++) out[i] = row[i];
    }
}

/* out = matrix[index, index] as factorize_upper takes it, in rows that have room for m up to a whole cache line.
   Four rows are gathered at a time, so that they share the reading of the index. */
static void NAME(gather_upper)(float *restrict out, ptrdiff_t width, const real *restrict matrix, ptrdiff_t stride,
                               const int *index, int m) {
    const int end = (m + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
    for (int a = 0; a < m; a += 4) {
        const real *r[4];
        UNROLLED for (int k = 0; k < 4; k++) {
            r[k] = matrix + index[a + k < m ? a + k : a] * stride;
            memset(out + (a + k) * width + a / LINE_FLOATS * LINE_FLOATS, 0, LINE_BYTES);
            memset(out + (a + k) * width + end - LINE_FLOATS, 0, LINE_BYTES);
        }
        for (int b = a; b < m; b++)
            UNROLLED for (int k = 0; k < 4; k++) out[(a + k) * width + b] = r[k][index[b]];
    }
}

/* out = matrix[index, index], with the diagonal and each row's padding set to zero. */
static void NAME(gather_gram)(real *restrict out, ptrdiff_t width, const real *restrict matrix,
                              ptrdiff_t stride, const int *index, int m) {
    for (int a = 0; a < m; a++) memset(out + (a + 1) * width - LINE_BYTES / sizeof(real), 0, LINE_BYTES);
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
   -low and high are the penalties on negative and positive values. Runs at least `fewest` passes and at most
   `*passes`, stores how many there, and returns the optimality residual. Vectors are zero-padded to `width`. */
static double NAME(descend)(const real *restrict gram, ptrdiff_t width, int m, const real *low,
                                const real *high, real *restrict beta, real *restrict pull, double tol,
                                int fewest, int *passes) {
    for (int pass = 0;; pass++) {
        if (pass >= fewest) {
            bits largest = 0;
            for (ptrdiff_t a = 0; a < width; a++) {
                /* At the optimum, pull - beta is the penalty of beta's sign, or lies between the two if beta is 0. */
                real below = low[a], above = high[a];
                real aim = NAME(clip)(pull[a], below, above);
                aim = beta[a] > 0 ? above : aim;
                aim = beta[a] < 0 ? below : aim;
                largest = NAME(raise)(largest, ABS(pull[a] - beta[a] - aim));
            }
            if (!(NAME(from_bits)(largest) > tol) || pass >= *passes) {
                *passes = pass;
                return NAME(from_bits)(largest);
            }
        }
        real next = pull[0]; /* kept one step ahead, off the slower store-to-load path */
        for (int a = 0; a < m; a++) {
            const real *row = gram + a * width;
            real fresh = next - NAME(clip)(next, low[a], high[a]); /* soft thresholding */
            real step = fresh - beta[a];
            int ahead = a + 1 < m ? a + 1 : a;
            beta[a] = fresh;
            next = pull[ahead] - step * row[ahead];
            for (ptrdiff_t b = 0; b < width; b += LANES) AT(pull + b) -= step * AT(row + b);
        }
    }
}

/* Replaces fit by old + omega * (fit - old), clipped to s +- bound, and returns the largest |fit - old|.
   Tiny values become zero: subnormal numbers are slow. */
static double NAME(relax)(real *restrict fit, const real *old, const real *s, const real *bound, double omega,
                          ptrdiff_t n) {
    bits moved = 0;
    const real extra = omega - 1;
    for (ptrdiff_t i = 0; i < n; i++) {
        real step = fit[i] - old[i];
        real x = NAME(clip)(fit[i] + extra * step, s[i] - bound[i], s[i] + bound[i]);
        moved = NAME(raise)(moved, ABS(step));
        fit[i] = ABS(x) < NEGLIGIBLE ? 0 : x;
    }
    return NAME(from_bits)(moved);
}

/* Sets fit to the face of its box wherever beta is not zero, and stores by variable how far that moved it.
   Returns the largest move, and takes beta @ (2 * face - fit) from *schur. */
static double NAME(pin_support)(real *restrict fit, const real *restrict s, const real *restrict bound,
                                const int *restrict index, const double *restrict beta, int m, double *restrict gaps,
                                double *schur) {
    double largest = 0, sum = 0;
    for (int a = 0; a < m; a++) {
        if (__builtin_expect(beta[a] == 0, 0)) continue;
        const int k = index[a];
        const double face = s[k] - copysign(bound[k], beta[a]);
        const double gap = face - fit[k];
        largest = fabs(gap) > largest ? fabs(gap) : largest;
        sum += beta[a] * (face + gap);
        gaps[k] = gap;
        fit[k] = face;
    }
    *schur -= sum;
    return largest;
}

/* A bit for each lane of x that exceeds the limit. */
INLINE unsigned NAME(lanes_above)(vector x, real limit) {
#if VECTOR_BYTES == 64
    if (sizeof(real) == sizeof(float)) return _mm512_cmp_ps_mask((__m512)x, _mm512_set1_ps(limit), _CMP_GT_OQ);
    return _mm512_cmp_pd_mask((__m512d)x, _mm512_set1_pd(limit), _CMP_GT_OQ);
#elif VECTOR_BYTES == 32
    if (sizeof(real) == sizeof(float)) return _mm256_movemask_ps((__m256)(x > limit));
    return _mm256_movemask_pd((__m256d)(x > limit));
#elif defined(__aarch64__)
    if (sizeof(real) == sizeof(float)) return vaddvq_u32((uint32x4_t)(x > limit) & (uint32x4_t){1, 2, 4, 8});
    return vaddvq_u64((uint64x2_t)(x > limit) & (uint64x2_t){1, 2});
#else
    unsigned found = 0;
    UNROLLED for (int k = 0; k < LANES; k++) found |= (x[k] > limit) << k;
    return found;
#endif
}

/* Lists the i with |w - s| > bound + margin, and returns their number. */
static int NAME(list_outside)(int *restrict out, const real *w, const real *s, const real *bound,
                                  double margin, ptrdiff_t n) {
    const real limit = margin;
    int count = 0;
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        const vector gap = NAME(sizes)(AT(w + i) - AT(s + i));
        for (unsigned found = NAME(lanes_above)(gap - AT(bound + i), limit); found; found &= found - 1)
            out[count++] = (int)i + __builtin_ctz(found);
    }
    for (; i < n; i++)
        if (ABS(w[i] - s[i]) - bound[i] > limit) out[count++] = (int)i;
    return count;
}

/* out = row, rounded to this type. */
static void NAME(narrow)(real *restrict out, const double *row, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = row[i];
}

/* out[i] = row[index[i]] * factor * scale[i]. */
static void NAME(scale_row)(real *restrict out, const double *row, const int *index, const double *scale,
                                double factor, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = row[index[i]] * (factor * scale[i]);
}

/* Rescales w by factor * scale, moves it towards s by the given ratio, and clips it to s +- bound. */
static void NAME(shrink_row)(real *restrict w, const real *s, const real *bound, const double *scale,
                                 double factor, double ratio, ptrdiff_t n) {
    const real kept = ratio, rest = 1 - ratio;
    for (ptrdiff_t i = 0; i < n; i++)
        w[i] = NAME(clip)(kept * (w[i] * (real)(factor * scale[i])) + rest * s[i], s[i] - bound[i], s[i] + bound[i]);
}

/* Transposes LANES vectors in place, by interleaving their lanes once for each bit of a lane's number. */
INLINE void NAME(transpose_square)(vector *x) {
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        vector y[LANES];
        UNROLLED for (int k = 0; k < LANES / 2; k++) {
            y[2 * k] = __builtin_shufflevector(x[k], x[k + LANES / 2], INTERLEAVED(0));
            y[2 * k + 1] = __builtin_shufflevector(x[k], x[k + LANES / 2], INTERLEAVED(LANES / 2));
        }
        UNROLLED for (int k = 0; k < LANES; k++) x[k] = y[k];
    }
}

/* row += omega * (fit - row), over n entries. */
static void NAME(move_towards)(real *restrict row, const real *restrict fit, double omega, ptrdiff_t n) {
    const real step = (real)omega;
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) AT(row + i) += step * (AT(fit + i) - AT(row + i));
    for (; i < n; i++) row[i] += step * (fit[i] - row[i]);
}

/* out[i, a] = rows[a, i] for a < m and i < n. */
static void NAME(transpose)(real *restrict out, ptrdiff_t out_stride, const real *restrict rows, ptrdiff_t stride,
                            int m, ptrdiff_t n) {
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        int a = 0;
        for (; a + LANES <= m; a += LANES) {
            vector x[LANES];
            UNROLLED for (int k = 0; k < LANES; k++) x[k] = AT(rows + (a + k) * stride + i);
            /* Another core may hold the lines to come, so ask for them early. */
            if (i + 2 * LANES <= n)
                UNROLLED for (int k = 0; k < LANES; k++) PREFETCH_TO_WRITE(out + (i + LANES + k) * out_stride + a);
            NAME(transpose_square)(x);
            UNROLLED for (int k = 0; k < LANES; k++) AT(out + (i + k) * out_stride + a) = x[k];
        }
        for (; a < m; a++)
            UNROLLED for (int k = 0; k < LANES; k++) out[(i + k) * out_stride + a] = rows[a * stride + i + k];
    }
    for (; i < n; i++)
        for (int a = 0; a < m; a++) out[i * out_stride + a] = rows[a * stride + i];
}

/* The sum of |x|. Here and in `dot`, several partial sums keep each addition from waiting for the last. */
static double NAME(sum_abs)(const real *x, ptrdiff_t n) {
    vector even = {0}, odd = {0};
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        even += NAME(sizes)(AT(x + i));
        odd += NAME(sizes)(AT(x + i + LANES));
    }
    double sum = NAME(total)(even + odd);
    for (; i < n; i++) sum += ABS(x[i]);
    return sum;
}

/* The largest |x|, or NaN if there is one. */
static double NAME(max_abs)(const real *x, ptrdiff_t n) {
    bits largest = 0;
    for (ptrdiff_t i = 0; i < n; i++) largest = NAME(raise)(largest, ABS(x[i]));
    return NAME(from_bits)(largest);
}

static double NAME(dot)(const real *x, const real *y, ptrdiff_t n) {
    vector s0 = {0}, s1 = {0}, s2 = {0}, s3 = {0};
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        s0 += AT(x + i) * AT(y + i);
        s1 += AT(x + i + LANES) * AT(y + i + LANES);
        s2 += AT(x + i + 2 * LANES) * AT(y + i + 2 * LANES);
        s3 += AT(x + i + 3 * LANES) * AT(y + i + 3 * LANES);
    }
    for (; i + LANES <= n; i += LANES) s0 += AT(x + i) * AT(y + i);
    double sum = NAME(total)((s0 + s1) + (s2 + s3));
    for (; i < n; i++) sum += x[i] * y[i];
    return sum;
}

/* out[a] = dot(rows[index[a]], y) for a < m. Four rows at a time share each load of y. */
static void NAME(dot_rows)(double *restrict out, const real *rows, ptrdiff_t stride, const int *index, int m,
                           const real *y, ptrdiff_t n) {
    int a = 0;
    for (; a + 4 <= m; a += 4) {
        const real *row[4];
        vector even[4], odd[4];
        UNROLLED for (int k = 0; k < 4; k++) {
            row[k] = rows + index[a + k] * stride;
            even[k] = odd[k] = (vector){0};
        }
        ptrdiff_t i = 0;
        for (; i + 2 * LANES <= n; i += 2 * LANES) {
            UNROLLED for (int k = 0; k < 4; k++) {
                even[k] += AT(row[k] + i) * AT(y + i);
                odd[k] += AT(row[k] + i + LANES) * AT(y + i + LANES);
            }
        }
        UNROLLED for (int k = 0; k < 4; k++) {
            double sum = NAME(total)(even[k] + odd[k]);
            for (ptrdiff_t last = i; last < n; last++) sum += row[k][last] * y[last];
            out[a + k] = sum;
        }
    }
    for (; a < m; a++) out[a] = NAME(dot)(rows + index[a] * stride, y, n);
}

static double NAME(sum_of)(const real *x, ptrdiff_t n) {
    vector parts[4] = {{0}};
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        UNROLLED for (int k = 0; k < 4; k++) parts[k] += AT(x + i + k * LANES);
    }
    double sum = NAME(total)((parts[0] + parts[1]) + (parts[2] + parts[3]));
    for (; i < n; i++) sum += x[i];
    return sum;
}

#include "glasso/lanes/sweep_loops.h"

#undef LANES
#undef vector
#undef AT
#undef real
#undef bits
#undef NAME
#undef ABS
#undef NEGLIGIBLE
#undef INTERLEAVED
