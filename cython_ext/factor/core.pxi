# The inverse of a dense definite matrix, in place, by Gauss-Jordan elimination on blocks of its upper triangle.
#
# That takes as many operations as LAPACK's two calls, but nearly all are in products that threads can share, and
# Ctrl-C gets through between them. For each block K on the diagonal, with R the rest of its rows:
#
# 1. Factorise K = L L'. The K are the Schur complements of a Cholesky factorisation, so they prove definiteness.
# 2. Keep the panel P = inv(L) R, and overwrite R by inv(K) R and K by -inv(K).
# 3. Subtract P'P from all the rest.
#
# That leaves minus the inverse. BLAS reads by columns, so it sees each of these matrices transposed.

from scipy.linalg.cython_blas cimport dsymm, dtrmm, ssymm, strmm
from scipy.linalg.cython_lapack cimport dlauum, dtrtri, slauum, spotrf, strtri

cdef enum:
    CORE_BLOCK = 2 * SLIVER  # rows; with more, two slivers no longer fit in the first-level cache

cdef struct CoreInversion:
    void* matrix
    void* panel  # P, cut into slivers of columns, each with room for CORE_BLOCK rows
    void* tiles  # scratch: a square for each block of columns
    int size
    int first, count  # the block K
    bint is_single


cdef bint invert_block_factor(real* block, int count, int stride) noexcept nogil:
    """Overwrite K by inv(L). False unless K is definite."""
    cdef int failure
    cdef Py_ssize_t j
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


cdef void negate_upper(real* square, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(count):
        for k in range(j, count):
            square[j * stride + k] = -square[j * stride + k]


cdef void finish_block(real* block, int count, int stride) noexcept nogil:
    """Overwrite inv(L) by -inv(K)."""
    cdef int failure
    if real is float:
        slauum(b"L", &count, block, &stride, &failure)
    else:
        dlauum(b"L", &count, block, &stride, &failure)
    negate_upper(block, count, stride)


cdef void times_triangle(CoreInversion* c, real* triangle, char* transposed, real* rows, int width) noexcept nogil:
    """Multiply `rows`, which lie CORE_BLOCK apart, by inv(L) or by its transpose."""
    cdef real one = 1
    cdef int stride = CORE_BLOCK
    if real is float:
        strmm(b"R", b"L", transposed, b"N", &width, &c.count, &one, triangle, &c.size, rows, &stride)
    else:
        dtrmm(b"R", b"L", transposed, b"N", &width, &c.count, &one, triangle, &c.size, rows, &stride)


cdef void copy_rows(real* out, Py_ssize_t out_stride, const real* rows, Py_ssize_t stride, int count,
                    int width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        memcpy(out + j * out_stride, rows + j * stride, width * sizeof(real))


cdef void solve_panel(CoreInversion* c, real* matrix, Py_ssize_t left) noexcept nogil:
    """Step 2, for one block of columns. Left of the diagonal, R is stored transposed."""
    cdef Py_ssize_t sliver, size = c.size
    cdef int width = min(<Py_ssize_t>CORE_BLOCK, size - left)
    cdef real* rows = matrix + c.first * size
    cdef real* tile = <real*>c.tiles + left * CORE_BLOCK
    cdef real* panel = <real*>c.panel + left * CORE_BLOCK
    if left == c.first:
        return
    if left < c.first:
        transpose(tile, CORE_BLOCK, matrix + left * size + c.first, size, width, c.count)
    else:
        copy_rows(tile, CORE_BLOCK, rows + left, size, c.count, width)
    times_triangle(c, rows + c.first, b"T", tile, width)
    for sliver in range(CORE_BLOCK // SLIVER):
        copy_rows(panel + sliver * SLIVER * CORE_BLOCK, SLIVER, tile + sliver * SLIVER, CORE_BLOCK, c.count, SLIVER)
    times_triangle(c, rows + c.first, b"N", tile, width)
    if left < c.first:
        transpose(matrix + left * size + c.first, size, tile, CORE_BLOCK, c.count, width)
    else:
        copy_rows(rows + left, size, tile, CORE_BLOCK, c.count, width)


cdef void update_strip(CoreInversion* c, real* matrix, Py_ssize_t top) noexcept nogil:
    """Step 3, for SLIVER rows from the diagonal on."""
    cdef Py_ssize_t sliver, left, size = c.size
    cdef real* panel = <real*>c.panel
    cdef int height = min(<Py_ssize_t>SLIVER, size - top)
    if top == c.first:  # step 2 has no more use for inv(L)
        finish_block(matrix + top * size + top, c.count, c.size)
    if c.first <= top < c.first + c.count:
        return
    for sliver in range(top // SLIVER, pieces_of(size, SLIVER)):
        left = sliver * SLIVER
        if not c.first <= left < c.first + c.count:
            subtract_products(matrix + top * size + left, size, panel + top * CORE_BLOCK, panel + left * CORE_BLOCK,
                              c.count, height, min(<Py_ssize_t>SLIVER, size - left))


cdef void solve_panel_task(void* context, Py_ssize_t task, Worker* _worker) noexcept nogil:
    cdef CoreInversion* c = <CoreInversion*>context
    if c.is_single:
        solve_panel(c, <float*>c.matrix, task * CORE_BLOCK)
    else:
        solve_panel(c, <double*>c.matrix, task * CORE_BLOCK)


cdef void update_strip_task(void* context, Py_ssize_t task, Worker* _worker) noexcept nogil:
    cdef CoreInversion* c = <CoreInversion*>context
    if c.is_single:
        update_strip(c, <float*>c.matrix, task * SLIVER)
    else:
        update_strip(c, <double*>c.matrix, task * SLIVER)


cdef Py_ssize_t core_scratch_length(Py_ssize_t size) noexcept nogil:
    """The numbers in the panel and the tiles. A single block needs neither."""
    return 2 * CORE_BLOCK * round_up(size, CORE_BLOCK) if size > CORE_BLOCK else 0


cdef bint invert_core(real* matrix, int size, real* scratch, Worker* worker) noexcept nogil:
    """False unless the matrix is definite."""
    cdef CoreInversion c
    cdef Py_ssize_t block, blocks = pieces_of(size, CORE_BLOCK)
    c.matrix = matrix
    c.panel = scratch
    c.tiles = scratch + core_scratch_length(size) // 2
    c.size = size
    c.is_single = real is float
    for block in range(blocks):
        c.first = block * CORE_BLOCK
        c.count = min(<int>CORE_BLOCK, size - c.first)
        if cancelled(worker) or not invert_block_factor(matrix + <Py_ssize_t>c.first * size + c.first, c.count, size):
            return False
        run_tasks(worker, solve_panel_task, &c, blocks)
        run_tasks(worker, update_strip_task, &c, pieces_of(size, SLIVER))
    negate_upper(matrix, size, size)
    return True


cdef void multiply_symmetric(real* out, real* upper, int size, real* vectors, int count) noexcept nogil:
    """out = matrix @ vectors, from the matrix's upper triangle. Both have `count` columns."""
    cdef real one = 1, zero = 0
    if real is float:
        ssymm(b"R", b"L", &count, &size, &one, upper, &size, vectors, &count, &zero, out, &count)
    else:
        dsymm(b"R", b"L", &count, &size, &one, upper, &size, vectors, &count, &zero, out, &count)
