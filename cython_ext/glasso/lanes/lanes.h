/* The graphical lasso for few variables, at LANES values of lambda at once. */
#pragma once

#define LANES 4

/* Solves one lambda in each lane, from the state that the last call left in `memory`.
   `memory` holds lanes_memory(p) doubles, zero at first. `penalty` and `precision` are p x p x LANES.
   `ratio` is each lambda over the lane's last one. A residual is infinite unless its lane is certified.
   Returns the number of sweeps. */
int solve_lanes(int p, const double *s, const double *penalty, const double *ratio, double tol, int max_sweeps,
                double *memory, double *precision, double *residual);

static inline int lanes_memory(int p) { return LANES * (4 * p * p + 3 * p); }
