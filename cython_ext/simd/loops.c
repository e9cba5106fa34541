/* All the loops, for the instruction set INSTRUCTIONS, whose vectors have VECTOR_BYTES.

   The build compiles this file once for each set. It defines what differs between the sets, includes vector_loops.h
   once for double and once for float, and ends in the table `loops_<set>`, from which dispatch.c chooses. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "vector_ops.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#ifdef __x86_64__ /* the builtin would ask only for a shared copy */
#define PREFETCH_TO_WRITE(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif

#define DOUBLES ((int)(VECTOR_BYTES / sizeof(double))) /* in a vector */
#define SHORT_ROW_BYTES 2048 /* longer rows are summed a few at a time, which suits the prefetcher */
#define PREFETCHED_BYTES 3072 /* how far gather_rows reads ahead: further hides more delay, but crowds the cache */
#define LINE_BYTES 64
#define LINE_FLOATS 16
#define STRIP_WIDTH 32 /* of the rows that combine_exactly takes; glasso/dense/certificate.pxi must agree */

/* Lane numbers k, k + LANES, k + 1, k + 1 + LANES, ..., with which a shuffle interleaves two vectors.
   WIDEN loads floats as a vector of doubles. */
#define PAIRS_1(k) k, k + LANES
#define PAIRS_2(k) PAIRS_1(k), PAIRS_1(k + 1)
#define PAIRS_4(k) PAIRS_2(k), PAIRS_2(k + 2)
#define PAIRS_8(k) PAIRS_4(k), PAIRS_4(k + 4)
#if VECTOR_BYTES == 64
#include <immintrin.h>
#define WIDEN(x) ((vector_double)_mm512_cvtps_pd(_mm256_loadu_ps(x)))
#define DOUBLE_PAIRS PAIRS_4
#define FLOAT_PAIRS PAIRS_8
#elif VECTOR_BYTES == 32
#include <immintrin.h>
#define WIDEN(x) ((vector_double)_mm256_cvtps_pd(_mm_loadu_ps(x)))
#define DOUBLE_PAIRS PAIRS_2
#define FLOAT_PAIRS PAIRS_4
#else
#ifdef __aarch64__ /* its baseline is NEON */
#include <arm_neon.h>
#define WIDEN(x) ((vector_double)vcvt_f64_f32(vld1_f32(x)))
#else
#define WIDEN(x) ((vector_double){(x)[0], (x)[1]})
#endif
#define DOUBLE_PAIRS PAIRS_1
#define FLOAT_PAIRS PAIRS_2
#endif

#define INTERLEAVED DOUBLE_PAIRS
#define real double
#define bits int64_t
#define NAME(name) name##_double
#define ABS fabs
#define NEGLIGIBLE 1e-100 /* the product of two larger numbers is not subnormal, which would be slow */
#include "vector_loops.h"

#define INTERLEAVED FLOAT_PAIRS
#define real float
#define bits int32_t
#define NAME(name) name##_float
#define ABS fabsf
#define NEGLIGIBLE 1e-15f
#include "vector_loops.h"

#include "factor_loops.h"
#include "byte_loops.h"
#include "exponential_loops.h"
#include "logistic_loops.h"
#include "glasso/lanes/certificate_loops.h"
#include "joint/joint_loops.h"
#include "ranks/kendall_loops.h"
#include "ranks/series_loops.h"

static void add_products(double *restrict out, const double *x, const double *y, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] += x[i] * y[i];
}

static void multiply_floats(float *restrict out, const float *x, const float *y, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = x[i] * y[i];
}

static void widen(double *restrict out, const float *row, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = row[i];
}

/* TABLE_OF lets INSTRUCTIONS expand before it is pasted into a name. */
#define AS_VALUE(result, name, arguments) name,
#define TABLE(set) const Loops loops_##set = {#set, DOUBLES, ALL_LOOPS(AS_VALUE)};
#define TABLE_OF(set) TABLE(set)
TABLE_OF(INSTRUCTIONS)
