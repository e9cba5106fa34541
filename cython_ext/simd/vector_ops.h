/* The inner loops. loops.c is compiled once for each instruction set, and `loops` points to the one in use.
   The files named *_loops.h define and describe them. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "glasso/lanes/group.h"
#include "joint/even_column.h"
#include "ranks/rank_shapes.h"

#define MOST_ABREAST 32 /* doubles that go through an exponential together */
#define BYTE_SLIVER 64 /* the columns that multiply_bytes takes: two of the widest vectors */
#define BYTE_ROWS 6 /* and the rows that it takes together, whose sums fill twelve registers */

/* Each loop is listed once, as X(result, name, arguments), which gives both the table's type and its values. */
#define LOOPS_OF(X, real)                                                                                         \
    X(void, combine_##real, (real *, const real *, ptrdiff_t, const int *, const real *, int, ptrdiff_t))         \
    X(void, combine_exactly_##real, (real *, const real *, const int *, const double *, int, int))                \
    X(void, gather_gram_##real, (real *, ptrdiff_t, const real *, ptrdiff_t, const int *, int))                   \
    X(void, move_towards_##real, (real *, const real *, double, ptrdiff_t))                                       \
    X(void, gather_rows_##real, (real *, const real *, ptrdiff_t, const int *, int, ptrdiff_t))                   \
    X(void, gather_upper_##real, (float *, ptrdiff_t, const real *, ptrdiff_t, const int *, int))                 \
    X(double, descend_##real,                                                                                     \
      (const real *, ptrdiff_t, int, const real *, const real *, real *, real *, double, int, int *))             \
    X(double, relax_##real, (real *, const real *, const real *, const real *, double, ptrdiff_t))                \
    X(double, pin_support_##real,                                                                                 \
      (real *, const real *, const real *, const int *, const double *, int, double *, double *))                 \
    X(int, list_outside_##real, (int *, const real *, const real *, const real *, double, ptrdiff_t))             \
    X(void, narrow_##real, (real *, const double *, ptrdiff_t))                                                   \
    X(void, scale_row_##real, (real *, const double *, const int *, const double *, double, ptrdiff_t))           \
    X(void, shrink_row_##real, (real *, const real *, const real *, const double *, double, double, ptrdiff_t))   \
    X(void, transpose_##real, (real *, ptrdiff_t, const real *, ptrdiff_t, int, ptrdiff_t))                       \
    X(void, dot_rows_##real, (double *, const real *, ptrdiff_t, const int *, int, const real *, ptrdiff_t))      \
    X(double, sum_of_##real, (const real *, ptrdiff_t))                                                           \
    X(double, sum_abs_##real, (const real *, ptrdiff_t))                                                          \
    X(double, max_abs_##real, (const real *, ptrdiff_t))                                                          \
    X(void, start_lanes_##real, (const LaneGroup *, const Anchor *))                                              \
    X(double, sweep_lanes_##real, (const LaneGroup *, double))                                                    \
    X(void, anchor_lanes_##real, (const LaneGroup *, int, int, Anchor *))                                         \
    X(double, dot_##real, (const real *, const real *, ptrdiff_t))

#define JOINT_LOOPS(X)                                                                                              \
    X(double, descend_evenly, (EvenColumn *))                                                                       \
    X(int, list_suspects, (int *, const double *, const int *, ptrdiff_t, int, Coupling, double, double))           \
    X(void, weigh_gaps, (double *, const double *, const double *, double, ptrdiff_t))                              \
    X(double, overshoot, (double *, const double *, const double *, double, ptrdiff_t))

#define RANK_LOOPS(X)                                                                                               \
    X(void, agree_by_blocks, (double *, const Ordered *, const Bundle *, int, void *))                              \
    X(void, agree_by_trees, (double *, const Ordered *, const Bundle *, int, void *))                               \
    X(void, tabulate_series, (double *, const double *, int, const double *, int))                                  \
    X(void, find_series_roots,                                                                                      \
      (double *, const double *, const double *, int, const double *, const double *, int, int))

#define ALL_LOOPS(X)                                                                       \
    LOOPS_OF(X, float)                                                                     \
    LOOPS_OF(X, double)                                                                    \
    JOINT_LOOPS(X)                                                                         \
    RANK_LOOPS(X)                                                                          \
    X(double, logistic_loss, (double *, const double *, const double *, ptrdiff_t))        \
    X(void, add_multiple, (double *, const double *, const double *, double, double, ptrdiff_t)) \
    X(void, logistic_variances, (double *, const double *, const double *, double, ptrdiff_t)) \
    X(void, scaled_roots, (float *, const double *, double, ptrdiff_t))                    \
    X(double, weigh_and_center, (float *, const float *, const float *, double, ptrdiff_t)) \
    X(void, center_in_strata,                                                              \
      (double *, double *, const double *, const double *, const double *, const int *, int)) \
    X(void, update_gram, (double *, ptrdiff_t, int, const double *, const double *, const double *)) \
    X(void, multiply_bytes,                                                                \
      (float *, ptrdiff_t, const uint32_t *, ptrdiff_t, const float *, int, const uint8_t *, const float *, int, int)) \
    X(void, widen, (double *, const float *, ptrdiff_t))                                   \
    X(void, decay, (double *, ptrdiff_t))                                                  \
    X(void, add_logarithms, (double *, const double *, ptrdiff_t))                         \
    X(void, multiply_floats, (float *, const float *, const float *, ptrdiff_t))           \
    X(void, add_products, (double *, const double *, const double *, ptrdiff_t))           \
    X(int, factorize_upper, (float *, ptrdiff_t, float *, int, float))                     \
    X(void, solve_forward, (const float *, ptrdiff_t, const float *, int, float *))        \
    X(void, solve_backward, (const float *, ptrdiff_t, const float *, int, float *))       \
    X(void, absorb_row, (float *, ptrdiff_t, float *, int, int))                           \
    X(int, certify_lanes, (LaneGroup *, int, int, double))

#define AS_MEMBER(result, name, arguments) result(*name) arguments;
typedef struct {
    const char *name;
    int lanes; /* doubles in a vector */
    ALL_LOOPS(AS_MEMBER)
} Loops;

extern const Loops *loops;

/* The n-th best set that this processor runs, or NULL. */
const Loops *supported_loops(int n);

/* For the kernels: each name calls the float or the double loop, by the type of one argument. */
#ifndef INSTRUCTIONS
#define BY_TYPE(name, x) \
    _Generic((x), float *: loops->name##_float, const float *: loops->name##_float, default: loops->name##_double)
#define combine(out, ...) BY_TYPE(combine, out)(out, __VA_ARGS__)
#define combine_exactly(out, ...) BY_TYPE(combine_exactly, out)(out, __VA_ARGS__)
#define gather_gram(out, ...) BY_TYPE(gather_gram, out)(out, __VA_ARGS__)
#define move_towards(row, ...) BY_TYPE(move_towards, row)(row, __VA_ARGS__)
#define gather_rows(out, ...) BY_TYPE(gather_rows, out)(out, __VA_ARGS__)
#define gather_upper(out, width, matrix, ...) BY_TYPE(gather_upper, matrix)(out, width, matrix, __VA_ARGS__)
#define descend(gram, ...) BY_TYPE(descend, gram)(gram, __VA_ARGS__)
#define relax(fit, ...) BY_TYPE(relax, fit)(fit, __VA_ARGS__)
#define pin_support(fit, ...) BY_TYPE(pin_support, fit)(fit, __VA_ARGS__)
#define list_outside(out, w, ...) BY_TYPE(list_outside, w)(out, w, __VA_ARGS__)
#define narrow(out, ...) BY_TYPE(narrow, out)(out, __VA_ARGS__)
#define scale_row(out, ...) BY_TYPE(scale_row, out)(out, __VA_ARGS__)
#define shrink_row(w, ...) BY_TYPE(shrink_row, w)(w, __VA_ARGS__)
#define transpose(out, ...) BY_TYPE(transpose, out)(out, __VA_ARGS__)
#define dot_rows(out, rows, ...) BY_TYPE(dot_rows, rows)(out, rows, __VA_ARGS__)
#define sum_of(x, n) BY_TYPE(sum_of, x)(x, n)
#define sum_abs(x, n) BY_TYPE(sum_abs, x)(x, n)
#define max_abs(x, n) BY_TYPE(max_abs, x)(x, n)
#define dot(x, ...) BY_TYPE(dot, x)(x, __VA_ARGS__)
#endif
