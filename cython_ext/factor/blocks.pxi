# Dense steps on the blocks of a sparse factor, in either precision. All matrices are stored by rows.
#
# Most blocks are so small that plain loops are done before a call of BLAS or LAPACK has begun.

from scipy.linalg.cython_lapack cimport dtrtri, spotrf, strtri

cdef enum:
    MOST_MULTIPLY_ADDS_BY_LOOPS = 300
    LARGEST_FACTORIZED_BY_LOOPS = 12


cdef inline Operand as_it_is(const real* entries, int stride) noexcept nogil:
    return Operand(entries, stride, False)


cdef inline Operand transposed(const real* entries, int stride) noexcept nogil:
    return Operand(entries, stride, True)


cdef void add_product(real* out, int stride, bint keeps_out, real factor, Operand left, Operand right, int rows,
                      int columns, int inner) noexcept nogil:
    """out += factor * left @ right, where out counts as zero unless `keeps_out`."""
    if <int64_t>rows * columns * inner > MOST_MULTIPLY_ADDS_BY_LOOPS:
        blas_product(out, stride, <real>keeps_out, factor, left, right, rows, columns, inner)
        return
    cdef const real* a = <const real*>left.entries
    cdef const real* b = <const real*>right.entries
    cdef Py_ssize_t a_down = 1 if left.is_transposed else left.stride
    cdef Py_ssize_t a_along = left.stride if left.is_transposed else 1
    cdef Py_ssize_t b_down = 1 if right.is_transposed else right.stride
    cdef Py_ssize_t b_along = right.stride if right.is_transposed else 1
    cdef Py_ssize_t i, j, k
    cdef real total
    for i in range(rows):
        for j in range(columns):
            total = 0
            for k in range(inner):
                total += a[i * a_down + k * a_along] * b[k * b_down + j * b_along]
            out[i * stride + j] = factor * total + (out[i * stride + j] if keeps_out else 0)


cdef inline void copy_rows(real* out, Py_ssize_t out_stride, const real* rows, Py_ssize_t stride, int count,
                           int width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        memcpy(out + j * out_stride, rows + j * stride, width * sizeof(real))


cdef bint invert_small_factor(real* block, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    """`invert_cholesky_factor` by plain loops."""
    cdef Py_ssize_t i, j, k
    cdef real total
    cdef real* row
    for i in range(count):  # R, with the reciprocal of its diagonal
        row = block + i * stride
        for k in range(i):
            for j in range(i, count):
                row[j] -= block[k * stride + i] * block[k * stride + j]
        if not row[i] > 0:
            return False
        row[i] = <real>(1 / sqrt(row[i]))
        for j in range(i + 1, count):
            row[j] *= row[i]
    for i in range(count - 2, -1, -1):
        row = block + i * stride
        for j in range(count - 1, i, -1):
            total = 0
            for k in range(i + 1, j + 1):
                total += row[k] * block[k * stride + j]
            row[j] = -row[i] * total
    return True


cdef bint invert_cholesky_factor(real* block, int count, int stride) noexcept nogil:
    """Overwrite the upper triangle of R'R by inv(R), and the rest by zeros. False unless the block is definite."""
    cdef int failure
    cdef Py_ssize_t j
    for j in range(1, count):
        memset(block + j * stride, 0, j * sizeof(real))
    if count <= LARGEST_FACTORIZED_BY_LOOPS:
        return invert_small_factor(block, count, stride)
    if real is float:
        spotrf(b"L", &count, block, &stride, &failure)
    else:
        dpotrf(b"L", &count, block, &stride, &failure)
    if failure:
        return False
    for j in range(count):
        if not block[j * stride + j] > 0:  # not every LAPACK reports NaN
            return False
    if real is float:
        strtri(b"L", b"N", &count, block, &stride, &failure)
    else:
        dtrtri(b"L", b"N", &count, block, &stride, &failure)
    return True
