/* Exponentials and logarithms of whole vectors. loops.c includes this file after vector_loops.h. */
#define DOUBLES_AT(pointer) (*(vector_double *)(pointer))
#define ABREAST 4 /* vectors that go through a polynomial together, since each term waits for the one before */
#define EACH_ABREAST UNROLLED for (int v = 0; v < ABREAST; v++)
#define LARGEST_EXPONENT 200.0 /* beyond it an exponential is below 1e-86; far smaller ones would be slow */

INLINE vector_double all_lanes(double x) { return (vector_double){0} + x; }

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
        size = pick_double((mask_double)(size > LARGEST_EXPONENT), all_lanes(LARGEST_EXPONENT), size);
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
        EACH_ABREAST some[v] = pick_double((mask_double)(sizes_double(some[v]) < LARGEST_EXPONENT), decayed[v], all_lanes(0));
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
        c_less_1[v] = pick_double((mask_double)(x[v] > root_2_less_1), all_lanes(1), all_lanes(0));
        z[v] = (x[v] - c_less_1[v]) / (x[v] + 2 + c_less_1[v]);
        square[v] = z[v] * z[v];
    }
    polynomials(out, square, series, sizeof series / sizeof *series);
    EACH_ABREAST out[v] = out[v] * z[v] + c_less_1[v] * log_2;
}

/* out += log(x) for x >= 1, as k log(2) + log(m) with an integer k and m in [1, 2). */
static void add_logarithms(double *restrict out, const double *x, ptrdiff_t n) {
    typedef uint64_t unsigned_bits __attribute__((vector_size(VECTOR_BYTES)));
    const uint64_t mantissa_bits = (1ULL << 52) - 1, bits_of_one = 1023ULL << 52, bits_of_rounder = 1075ULL << 52;
    const double log_2 = 0x1.62e42fefa39efp-1;
    ptrdiff_t i = 0;
    for (; i + ABREAST * DOUBLES <= n; i += ABREAST * DOUBLES) {
        vector_double k[ABREAST], m_less_1[ABREAST], logarithm[ABREAST];
        EACH_ABREAST {
            const unsigned_bits whole = (unsigned_bits)DOUBLES_AT(x + i + v * DOUBLES);
            k[v] = (vector_double)(whole >> 52 | bits_of_rounder) - (0x1p52 + 1023);
            m_less_1[v] = (vector_double)((whole & mantissa_bits) | bits_of_one) - 1;
        }
        log_of_one_plus(logarithm, m_less_1);
        EACH_ABREAST DOUBLES_AT(out + i + v * DOUBLES) += k[v] * log_2 + logarithm[v];
    }
    for (; i < n; i++) out[i] += log(x[i]);
}
