# The vector loops, which vector_loops.h describes, and BLAS.

from scipy.linalg.cython_blas cimport dgemm, sgemm

cdef extern from "simd/vector_ops.h" nogil:
    void combine(void* out, const void* rows, Py_ssize_t stride, const int* index, const void* weight, int m,
                 Py_ssize_t n)
    void combine_wide(double* out, const void* rows, Py_ssize_t stride, const int* index,
                      const double* weight, int m, Py_ssize_t n)
    void gather_gram(void* out, Py_ssize_t width, const void* matrix, Py_ssize_t stride, const int* index,
                     int m)
    double descend(const void* gram, Py_ssize_t width, int m, const void* low, const void* high, void* beta,
                   void* pull, double tol, int fewest, int most)
    double relax(void* out, const void* fit, const void* old, const void* s, const void* bound, double omega,
                 Py_ssize_t n, double* outside)
    int list_outside(int* out, const void* w, const void* s, const void* bound, double margin, Py_ssize_t n)
    void narrow(void* out, const double* row, Py_ssize_t n)
    void scale_row(void* out, const double* row, const int* index, const double* scale, double factor,
                   Py_ssize_t n)
    void shrink_row(void* w, const void* s, const void* bound, const double* scale, double factor,
                    double ratio, Py_ssize_t n)
    void transpose(void* out, const void* rows, Py_ssize_t stride, int m, Py_ssize_t n)
    double sum_abs(const void* x, Py_ssize_t n)
    double max_abs(const void* x, Py_ssize_t n)
    double dot(const void* x, const void* y, Py_ssize_t n)
    double weigh_and_center(float* out, const float* x, const float* roots, double total, Py_ssize_t n)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef inline void multiply(real* out, const real* left, int left_stride, const real* right, int right_stride,
                          bint right_transposed, int rows, int columns, int inner,
                          int out_stride) noexcept nogil:
    """out = left @ right, or left @ right.T, all row-major."""
    cdef real one = 1, zero = 0
    cdef char plain = b"N"
    cdef char flag = b"T" if right_transposed else b"N"
    if real is float:
        sgemm(&flag, &plain, &columns, &rows, &inner, &one, <real*>right, &right_stride, <real*>left,
              &left_stride, &zero, out, &out_stride)
    else:
        dgemm(&flag, &plain, &columns, &rows, &inner, &one, <real*>right, &right_stride, <real*>left,
              &left_stride, &zero, out, &out_stride)
