/* What the joint kernels share with their vector loops, which are in joint_loops.h. */
#pragma once
#include <stddef.h>

typedef enum {
    COUPLING_GROUP,   /* the length of a pair's values */
    COUPLING_FUSED,   /* the differences between every two groups */
    COUPLING_SEQUENCE /* those between neighbours */
} Coupling;

#define MOST_EVEN_GROUPS 64
#define MOST_EVENLY_FUSED 12 /* groups; the formulas for fusion take time in the square of their number */

/* A view of column.pxi's JointColumn, which describes the arrays. */
typedef struct {
    Coupling coupling;
    int groups, count;
    ptrdiff_t width;
    double sparsity, similarity; /* at lambda = 1 */
    const double *lambdas, *weights, *gram, *diagonal, *target, *unit;
    double *x, *products, *quadratic;
    int *order; /* scratch, for count + 1 */
    unsigned random_state;
    double penalty; /* on the values off the diagonal, after a pass */
} EvenColumn;
