/* The inner loops, for float and double. vector_loops.h defines and describes them. */
#pragma once
#include <stddef.h>

#define DECLARE_LOOPS(real)                                                                          \
    void combine_##real(real *, const real *, ptrdiff_t, const int *, const real *, int, ptrdiff_t); \
    void combine_wide_##real(double *, const real *, ptrdiff_t, const int *, const double *, int,    \
                             ptrdiff_t);                                                             \
    void gather_gram_##real(real *, ptrdiff_t, const real *, ptrdiff_t, const int *, int);           \
    double descend_##real(const real *, ptrdiff_t, int, const real *, const real *, real *, real *,  \
                          double, int, int);                                                         \
    double relax_##real(real *, const real *, const real *, const real *, const real *, double,      \
                        ptrdiff_t, double *);                                                        \
    int list_outside_##real(int *, const real *, const real *, const real *, double, ptrdiff_t);     \
    void narrow_##real(real *, const double *, ptrdiff_t);                                           \
    void scale_row_##real(real *, const double *, const int *, const double *, double, ptrdiff_t);   \
    void shrink_row_##real(real *, const real *, const real *, const double *, double, double,       \
                           ptrdiff_t);                                                               \
    void transpose_##real(real *, const real *, ptrdiff_t, int, ptrdiff_t);                          \
    double sum_abs_##real(const real *, ptrdiff_t);                                                  \
    double max_abs_##real(const real *, ptrdiff_t);                                                  \
    double dot_##real(const real *, const real *, ptrdiff_t);

DECLARE_LOOPS(float)
DECLARE_LOOPS(double)
double weigh_and_center(float *, const float *, const float *, double, ptrdiff_t);

#define BY_TYPE(name, x)                                                               \
    _Generic((x), float *: name##_float, const float *: name##_float, default: name##_double)
#define combine(out, ...) BY_TYPE(combine, out)(out, __VA_ARGS__)
#define combine_wide(out, rows, ...) BY_TYPE(combine_wide, rows)(out, rows, __VA_ARGS__)
#define gather_gram(out, ...) BY_TYPE(gather_gram, out)(out, __VA_ARGS__)
#define descend(gram, ...) BY_TYPE(descend, gram)(gram, __VA_ARGS__)
#define relax(out, ...) BY_TYPE(relax, out)(out, __VA_ARGS__)
#define list_outside(out, w, ...) BY_TYPE(list_outside, w)(out, w, __VA_ARGS__)
#define narrow(out, ...) BY_TYPE(narrow, out)(out, __VA_ARGS__)
#define scale_row(out, ...) BY_TYPE(scale_row, out)(out, __VA_ARGS__)
#define shrink_row(w, ...) BY_TYPE(shrink_row, w)(w, __VA_ARGS__)
#define transpose(out, ...) BY_TYPE(transpose, out)(out, __VA_ARGS__)
#define sum_abs(x, n) BY_TYPE(sum_abs, x)(x, n)
#define max_abs(x, n) BY_TYPE(max_abs, x)(x, n)
#define dot(x, ...) BY_TYPE(dot, x)(x, __VA_ARGS__)
