# Cuts a matrix into tiles, above all the product X X' of the data's rows.
#
# The tiles depend only on the sizes, never on the threads, so each entry is always summed in the same order. A job
# chooses a side, and takes either one tile in each task or one band of tiles from left to right. A symmetric matrix
# needs only the tiles with left <= top. Those at its edge are cut short.

cdef struct Tile:
    Py_ssize_t top, left  # its first row and column in the matrix
    int rows, columns
    Py_ssize_t side  # the columns of a whole tile
    Py_ssize_t width  # and of the matrix


cdef Py_ssize_t side_of(const double[:, ::1] matrix) except -1:
    require(matrix.shape[0] == matrix.shape[1], "a matrix that is not square")
    return matrix.shape[0]


cdef inline Tile tile_at(Py_ssize_t top, Py_ssize_t left, Py_ssize_t rows, Py_ssize_t side,
                         Py_ssize_t width) noexcept nogil:
    """A tile with this corner and so many rows, in a matrix of this width."""
    return Tile(top=top, left=left, rows=rows, columns=min(side, width - left), side=side, width=width)


cdef inline void step_right(Tile* tile) noexcept nogil:
    """Move to the next tile of the band. The caller tells from `left` when it has passed the last."""
    tile[0] = tile_at(tile.top, tile.left + tile.side, tile.rows, tile.side, tile.width)


cdef inline Tile first_tile_of_band(Py_ssize_t index, Py_ssize_t p, Py_ssize_t side) noexcept nogil:
    """Where a band of a p x p lower triangle begins. The longest bands come first, so that threads end together."""
    cdef Py_ssize_t top = (pieces_of(p, side) - 1 - index) * side
    return tile_at(top, 0, min(side, p - top), side, p)


cdef inline Py_ssize_t count_tiles(Py_ssize_t p, Py_ssize_t side) noexcept nogil:
    """How many tiles cover the lower triangle of a p x p matrix."""
    cdef Py_ssize_t bands = pieces_of(p, side)
    return bands * (bands + 1) // 2


cdef inline Tile lower_tile(Py_ssize_t index, Py_ssize_t p, Py_ssize_t side) noexcept nogil:
    """One of those tiles, counted band by band. Band b begins at the index b (b + 1) / 2."""
    cdef Py_ssize_t band = <Py_ssize_t>((sqrt(8.0 * index + 1) - 1) / 2)
    cdef Py_ssize_t top = band * side
    cdef Py_ssize_t left = (index - band * (band + 1) // 2) * side
    return tile_at(top, left, min(side, p - top), side, p)


cdef inline void multiply_tile(real* out, Py_ssize_t out_stride, const real* x, const real* y, Py_ssize_t n,
                               const Tile* tile) noexcept nogil:
    """out = this tile of x @ y.T, where the rows of both have length n."""
    multiply(out, x + tile.top * n, n, y + tile.left * n, n, True, tile.rows, tile.columns, n, out_stride)
