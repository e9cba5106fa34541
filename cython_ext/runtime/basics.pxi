# The C library and the types that every kernel uses.

from libc.float cimport DBL_EPSILON, FLT_EPSILON  # no-cython-lint
from libc.math cimport INFINITY, NAN, copysign, exp, fabs, log, sqrt  # no-cython-lint
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t  # no-cython-lint
from libc.stdlib cimport calloc, free, realloc  # no-cython-lint
from libc.string cimport memcpy, memmove, memset  # no-cython-lint

from collections import namedtuple  # no-cython-lint

import numpy as np  # no-cython-lint

ctypedef fused real:
    float
    double

cdef enum:
    CACHE_LINE = 64  # bytes, which is also the size of the widest vector
    FLOATS_IN_LINE = 16
    DOUBLES_IN_LINE = 8

# How a kernel ended.
cpdef enum Status:
    SOLVED
    STALLED  # no more progress at this precision
    EXHAUSTED  # max_iter reached
    DIVERGED  # definiteness lost, or the objective has no lower bound
    DEFERRED  # left to another solver
    VANISHED  # a square-root lasso fitted its response exactly
    CANCELLED  # by Ctrl-C, or because memory ran out; `Team.check` raises which


cdef inline double larger(double a, double b) noexcept nogil:
    """The maximum, or NaN if either is NaN."""
    return a if a > b or a != a else b


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return (n + step - 1) // step * step


cdef inline Py_ssize_t pieces_of(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    """How many pieces of length `step` it takes to cover n."""
    return (n + step - 1) // step


cdef int require(bint holds, str what) except -1:
    """Kernels index without bounds, so every entry point checks its sizes."""
    if not holds:
        raise ValueError(f"internal error: {what}")
    return 0


cdef int require_below(const int* index, Py_ssize_t count, Py_ssize_t limit) except -1:
    """Require 0 <= index < limit throughout. As an unsigned number, a negative index is too large."""
    cdef unsigned largest = 0
    cdef Py_ssize_t i
    for i in range(count):
        largest = max(largest, <unsigned>index[i])
    return require(count == 0 or largest < limit, "an index is out of range")
