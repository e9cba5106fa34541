/* What the lanes' loops share with solver.pxi. Everything is in the input's units. */
#pragma once

#define MOST_LANES 16     /* floats in the widest vector */
#define LANE_BLOCK 4      /* rows whose sums are made together, so that none waits on its own last step */
#define LANE_VECTORS(p) (2 * (p) * (p) + 8 * ((p) + LANE_BLOCK))       /* of a group's `state` */
#define CERTIFYING_VECTORS(p) ((2 * ((p) + LANE_BLOCK) + 3) * (p))     /* and of its `scratch` */

/* One solution, and how it moves with lambda. Row j of `beta` is the regression of variable j on the others. */
typedef struct {
    double lam;
    double *w, *beta, *w_slope, *beta_slope; /* p x p */
} Anchor;

/* Some lambdas of one problem, one for each lane. The results are by lane. */
typedef struct {
    int p;
    const double *s;
    const double *weights; /* or NULL for all ones */
    const double *diagonal_weights;
    const double *scored; /* the covariances on which `fit` scores each T */
    double lam[MOST_LANES];
    void *state;
    void *scratch;
    int *active; /* p + LANE_BLOCK */
    double *precision; /* by vectors of doubles: p x p of them for the first lanes, and then for any others */
    double residual[MOST_LANES]; /* infinite unless the lane is certified */
    double fit[MOST_LANES];      /* log det T - tr(scored T) */
    int n_edges[MOST_LANES];
} LaneGroup;
