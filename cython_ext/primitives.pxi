# The C library, BLAS, the vector loops and growable memory, as every kernel uses them.

from libc.float cimport DBL_EPSILON, FLT_EPSILON  # no-cython-lint
from libc.math cimport INFINITY, copysign, exp, fabs, log, sqrt  # no-cython-lint
from libc.stdint cimport int64_t, uint64_t  # no-cython-lint
from libc.stdlib cimport calloc, free, realloc  # no-cython-lint
from libc.string cimport memcpy, memmove, memset  # no-cython-lint
from scipy.linalg.cython_blas cimport dgemm, sgemm

import numpy as np  # no-cython-lint

ctypedef fused real:
    float
    double

cpdef enum Status:
    SOLVED
    STALLED  # no more progress at this precision
    EXHAUSTED  # max_iter reached
    DIVERGED  # definiteness lost, or the objective has no lower bound
    DEFERRED  # left to another solver
    VANISHED  # a square-root lasso fitted its response exactly
    CANCELLED

cdef extern from "vector_ops.h" nogil:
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


cdef inline double larger(double a, double b) noexcept nogil:
    """The maximum, or NaN if either is NaN."""
    return a if a > b or a != a else b


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return (n + step - 1) // step * step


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


cdef struct Buffer:
    void* memory
    size_t capacity


cdef void* reserve(Buffer* buffer, size_t size) noexcept nogil:
    """At least `size` bytes on a cache line, contents undefined; NULL if memory has run out."""
    if size + 64 > buffer.capacity:
        free(buffer.memory)
        buffer.capacity = size + size // 4 + 64
        buffer.memory = realloc(NULL, buffer.capacity)
        if buffer.memory == NULL:
            buffer.capacity = 0
    return <void*>((<size_t>buffer.memory + 63) // 64 * 64)


# A growable sparse vector.
cdef struct Entries:
    int* index
    double* value
    Py_ssize_t count, capacity


cdef bint make_room(Entries* entries, Py_ssize_t count) noexcept nogil:
    if count <= entries.capacity:
        return True
    count += count // 2 + 4
    cdef void* memory = realloc(entries.index, count * sizeof(int))
    if memory == NULL:
        return False
    entries.index = <int*>memory
    memory = realloc(entries.value, count * sizeof(double))
    if memory == NULL:
        return False
    entries.value = <double*>memory
    entries.capacity = count
    return True


cdef inline void push(Entries* entries, int index, double value) noexcept nogil:
    """Append to entries that have room."""
    entries.index[entries.count] = index
    entries.value[entries.count] = value
    entries.count += 1


cdef class EntryLists:
    """Owns `count` sparse vectors."""

    cdef Entries* lists
    cdef Py_ssize_t count

    def __cinit__(self, Py_ssize_t count):
        self.lists = <Entries*>calloc(count + 1, sizeof(Entries))
        if self.lists == NULL:
            raise MemoryError()
        self.count = count

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.count):
            free(self.lists[i].index)
            free(self.lists[i].value)
        free(self.lists)

    cdef tuple joined(self, Py_ssize_t first, Py_ssize_t count):
        """Some consecutive vectors as the (data, indices, indptr) of a compressed matrix."""
        cdef Py_ssize_t i
        cdef Entries* entries = self.lists + first
        indptr = np.zeros(count + 1, np.int64)
        cdef int64_t* starts = <int64_t*>address(indptr)
        for i in range(count):
            starts[i + 1] = starts[i] + entries[i].count
        indices, data = np.empty(starts[count], np.intc), np.empty(starts[count])
        cdef int* index = <int*>address(indices)
        cdef double* value = <double*>address(data)
        for i in range(count):
            memcpy(index + starts[i], entries[i].index, entries[i].count * sizeof(int))
            memcpy(value + starts[i], entries[i].value, entries[i].count * sizeof(double))
        return data, indices, indptr


cdef extern from "Python.h":
    int PyObject_GetBuffer(object, Py_buffer*, int) except -1
    void PyBuffer_Release(Py_buffer*)
    int PyBUF_C_CONTIGUOUS


cdef void* address(array) except? NULL:
    """The memory of a C-contiguous array that the caller keeps alive; NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* memory = view.buf
    PyBuffer_Release(&view)
    return memory


# A read-only view of a compressed sparse matrix.
cdef struct Compressed:
    const double* value
    const int* index
    const int64_t* start


cdef Compressed view_compressed(tuple arrays) except *:
    """View (data, indices, indptr), typed float64, int32 and int64; None gives null pointers."""
    cdef Compressed view = Compressed(NULL, NULL, NULL)
    if arrays is not None:
        if (arrays[0].itemsize, arrays[1].itemsize, arrays[2].itemsize) != (8, 4, 8):
            raise TypeError("compressed arrays must be float64, int32 and int64")
        view = Compressed(<double*>address(arrays[0]), <int*>address(arrays[1]), <int64_t*>address(arrays[2]))
    return view
