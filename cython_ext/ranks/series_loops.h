/* The inner loops of series.pxi. loops.c includes this file. */
#define DOUBLES_AT(pointer) (*(vector_double *)(pointer))
#define POINTS_AT_ONCE 4 /* their even and odd sums, and what those load, fill sixteen registers */

/* Evaluates SERIES_AT_ONCE series on a grid that is symmetric about its middle point, 0. A row of `coefficients` is a
   power of x, from 1 to the even `degree`. A row of `out` is a point, and holds the running maximum. */
static void tabulate_series(double *restrict out, const double *coefficients, int degree, const double *grid,
                            int points) {
    const int middle = points / 2;
    for (int lane = 0; lane < SERIES_AT_ONCE; lane += DOUBLES) {
        DOUBLES_AT(out + middle * SERIES_AT_ONCE + lane) = (vector_double){0};
        for (int first = 0; first < middle; first += POINTS_AT_ONCE) {
            vector_double odd[POINTS_AT_ONCE] = {{0}}, even[POINTS_AT_ONCE] = {{0}};
            double x[POINTS_AT_ONCE];
            UNROLLED for (int g = 0; g < POINTS_AT_ONCE; g++) x[g] = grid[first + g];
            for (int d = degree - 2; d >= 0; d -= 2)
                UNROLLED for (int g = 0; g < POINTS_AT_ONCE; g++) {
                    odd[g] = odd[g] * (x[g] * x[g]) + DOUBLES_AT(coefficients + d * SERIES_AT_ONCE + lane);
                    even[g] = even[g] * (x[g] * x[g]) + DOUBLES_AT(coefficients + (d + 1) * SERIES_AT_ONCE + lane);
                }
            UNROLLED for (int g = 0; g < POINTS_AT_ONCE; g++) {
                DOUBLES_AT(out + (first + g) * SERIES_AT_ONCE + lane) = (even[g] * x[g] + odd[g]) * x[g];
                DOUBLES_AT(out + (points - 1 - first - g) * SERIES_AT_ONCE + lane) = (even[g] * x[g] - odd[g]) * x[g];
            }
        }
    }
    for (int at = SERIES_AT_ONCE; at < points * SERIES_AT_ONCE; at++)
        out[at] = out[at] > out[at - SERIES_AT_ONCE] ? out[at] : out[at - SERIES_AT_ONCE];
}

/* Each series' root for its target: bracketed in the `table` of tabulate_series, interpolated, and refined by Newton
   steps within the bracket. */
static void find_series_roots(double *restrict roots, const double *targets, const double *coefficients, int degree,
                              const double *table, const double *grid, int points, int steps) {
    enum { VECTORS = SERIES_AT_ONCE / DOUBLES };
    double low[SERIES_AT_ONCE], high[SERIES_AT_ONCE];
    int64_t above[SERIES_AT_ONCE];
    for (int lane = 0; lane < SERIES_AT_ONCE; lane += DOUBLES) {
        mask_double below = {0};
        for (int g = 1; g < points - 1; g++)
            below -= (mask_double)(DOUBLES_AT(table + g * SERIES_AT_ONCE + lane) < DOUBLES_AT(targets + lane));
        *(mask_double *)(above + lane) = below + 1;
    }
    for (int lane = 0; lane < SERIES_AT_ONCE; lane++) {
        const double *at_high = table + above[lane] * SERIES_AT_ONCE + lane, at_low = at_high[-SERIES_AT_ONCE];
        const double rise = clip_double(*at_high - at_low, 1e-300, INFINITY);
        low[lane] = grid[above[lane] - 1];
        high[lane] = grid[above[lane]];
        roots[lane] = low[lane] + (high[lane] - low[lane]) * clip_double((targets[lane] - at_low) / rise, 0, 1);
    }
    for (int step = 0; step < steps; step++) {
        vector_double value[VECTORS] = {{0}}, slope[VECTORS] = {{0}};
        for (int d = degree - 1; d >= 0; d--) /* Horner's rule, for the series over x */
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                const vector_double x = DOUBLES_AT(roots + v * DOUBLES);
                slope[v] = slope[v] * x + value[v];
                value[v] = value[v] * x + DOUBLES_AT(coefficients + d * SERIES_AT_ONCE + v * DOUBLES);
            }
        double values[SERIES_AT_ONCE], slopes[SERIES_AT_ONCE];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            const vector_double x = DOUBLES_AT(roots + v * DOUBLES);
            DOUBLES_AT(values + v * DOUBLES) = value[v] * x;
            DOUBLES_AT(slopes + v * DOUBLES) = slope[v] * x + value[v];
        }
        for (int lane = 0; lane < SERIES_AT_ONCE; lane++) {
            const double move = (targets[lane] - values[lane]) / clip_double(slopes[lane], 1e-12, INFINITY);
            roots[lane] = clip_double(roots[lane] + move, low[lane], high[lane]);
        }
    }
}

#undef DOUBLES_AT
#undef POINTS_AT_ONCE
