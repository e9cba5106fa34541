/* Compiles vector_loops.h for both precisions, with the instruction set chosen at load time. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "dispatch.h"
#include "vector_ops.h"

#define real float
#define bits int32_t
#define NAME(name) name##_float
#define ABS fabsf
#define NEGLIGIBLE 1e-15f
#define STRIDED(x, by) {x[0], x[by], x[2 * by], x[3 * by], x[4 * by], x[5 * by], x[6 * by], x[7 * by]}
#include "vector_loops.h"
#undef real
#undef bits
#undef NAME
#undef ABS
#undef NEGLIGIBLE
#undef STRIDED

#define real double
#define bits int64_t
#define NAME(name) name##_double
#define ABS fabs
#define NEGLIGIBLE 1e-100
#define STRIDED(x, by) {x[0], x[by], x[2 * by], x[3 * by]}
#include "vector_loops.h"

/* out = roots * (x - m), where m is the mean of x under the weights roots^2, which sum to `total`.
   Returns m. */
DISPATCHED double weigh_and_center(float *restrict out, const float *x, const float *roots, double total,
                                   ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = roots[i] * x[i];
    const float mean = dot_float(out, roots, n) / total;
    for (ptrdiff_t i = 0; i < n; i++) out[i] = roots[i] * (x[i] - mean);
    return mean;
}
