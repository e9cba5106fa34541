# The data rounded to bytes, whose products take a half to a third of the time of those in single precision.
#
# Each variable x is rounded to whole multiples of a step of its own, with an error e. By the Cauchy-Schwarz
# inequality, the product of two is then within |e_j| |x_k| + |x_j - e_j| |e_k| of the true one. No variable's norm may
# exceed 1.
#
# The samples are taken in stretches. The step keeps every stretch's norm so small that its products fit in 16 bits.
# The processor multiplies unsigned bytes by signed ones, so the columns are stored with an offset, which the rows'
# starting sums take off again.
#
# A sliver holds BYTE_SLIVER columns. For each pair of samples it has each column's two bytes, with the columns of its
# first half in the even places. Rows are laid out for one band at a time, with their two bytes twice in each word.

cdef enum:
    BYTE_OFFSET = 90  # and the largest multiple of a step: two products of 180 and 90 still fit in 16 bits
    LARGEST_STRETCH_SQUARE = 32767  # of its norm
    MOST_PAIRS_IN_STRETCH = 64  # of samples; more need a coarser step, and fewer more conversions

cdef double FIRST_STRETCH_NORM = 179  # before rounding, which as a rule leaves it within the limit
cdef double COARSER_STEP = 1.01
cdef double BYTE_ROUNDING = 1e-6  # in single precision, for each stretch and for the comparison with the floor

cdef struct ByteData:
    const double* data  # p x n
    Py_ssize_t p, n
    double unit  # the largest variance, by which all products are divided
    int n_stretches, depth  # pairs of samples in each, with zeros after the last sample
    uint8_t* slivers
    # By variable, and zero for those that only fill the last sliver.
    float* steps
    float* errors  # norms
    float* allowances  # minus a column's share of the bound on the error


cdef inline uint8_t* first_bytes(const ByteData* rounded, Py_ssize_t j) noexcept nogil:
    """Those of a variable's first two samples. The next two lie 2 * BYTE_SLIVER further."""
    cdef Py_ssize_t column = j % BYTE_SLIVER
    cdef Py_ssize_t place = 2 * (column % (BYTE_SLIVER // 2)) + column // (BYTE_SLIVER // 2)
    return rounded.slivers + (j - column) * 2 * rounded.n_stretches * rounded.depth + 2 * place


cdef double round_variable(const ByteData* rounded, Py_ssize_t j, double step) noexcept nogil:
    """Store its bytes. Returns the squared norm of the error, or -1 if the step is too fine."""
    cdef const double* x = rounded.data + j * rounded.n
    cdef uint8_t* out = first_bytes(rounded, j)
    cdef Py_ssize_t i, stretch, length = 2 * rounded.depth
    cdef int multiple, square
    cdef double value, error = 0
    for stretch in range(rounded.n_stretches):
        square = 0
        for i in range(stretch * length, (stretch + 1) * length):
            value = x[i] if i < rounded.n else 0
            multiple = <int>(value / step + (BYTE_OFFSET + 0.5)) - BYTE_OFFSET
            out[i // 2 * 2 * BYTE_SLIVER + i % 2] = multiple + BYTE_OFFSET
            square += multiple * multiple
            error += (value - multiple * step) ** 2
        if square > LARGEST_STRETCH_SQUARE:
            return -1
    return error


cdef void round_sliver(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef ByteData* rounded = <ByteData*>context
    cdef Py_ssize_t j, first, length = 2 * rounded.depth
    cdef const double* x
    cdef double step, error
    for j in range(index * BYTE_SLIVER, min((index + 1) * BYTE_SLIVER, rounded.p)):
        x = rounded.data + j * rounded.n
        step = max(max_abs(x, rounded.n) / BYTE_OFFSET, BYTE_ROUNDING * sqrt(rounded.unit))
        first = 0
        while first < rounded.n:
            step = max(step, sqrt(dot(x + first, x + first, min(length, rounded.n - first))) / FIRST_STRETCH_NORM)
            first += length
        error = round_variable(rounded, j, step)
        while error < 0:
            step *= COARSER_STEP
            error = round_variable(rounded, j, step)
        rounded.steps[j] = step / sqrt(rounded.unit)
        rounded.errors[j] = sqrt(error / rounded.unit)


cdef ByteData round_to_bytes(const double[:, ::1] data, double unit, Memory memory, Team team) except *:
    cdef ByteData rounded
    cdef Py_ssize_t j, padded = round_up(data.shape[0], BYTE_SLIVER)
    cdef Py_ssize_t pairs = pieces_of(data.shape[1], 2)
    rounded.data = &data[0, 0]
    rounded.p = data.shape[0]
    rounded.n = data.shape[1]
    rounded.unit = unit
    rounded.n_stretches = pieces_of(pairs, MOST_PAIRS_IN_STRETCH)
    rounded.depth = pieces_of(pairs, rounded.n_stretches)
    rounded.slivers = <uint8_t*>memory.zeros(padded * rounded.n_stretches * rounded.depth, 2)
    rounded.steps = <float*>memory.zeros(padded + BYTE_ROWS, sizeof(float))
    rounded.errors = <float*>memory.zeros(padded, sizeof(float))
    rounded.allowances = <float*>memory.zeros(padded, sizeof(float))
    team.run(round_sliver, &rounded, padded // BYTE_SLIVER)
    cdef double longest = 1 + max_abs(rounded.errors, rounded.p)  # of the rounded variables
    for j in range(rounded.p):
        rounded.allowances[j] = -longest * (rounded.errors[j] + longest * BYTE_ROUNDING * (rounded.n_stretches + 1))
    return rounded


cdef inline Py_ssize_t words_in_group(const ByteData* rounded) noexcept nogil:
    return BYTE_ROWS * rounded.n_stretches * (rounded.depth + 1)


cdef void lay_out_band(uint32_t* band, const ByteData* rounded, Py_ssize_t top, int count) noexcept nogil:
    """These variables as rows, in groups of BYTE_ROWS. Each stretch begins with the rows' starting sums."""
    cdef const uint8_t* pair
    cdef uint32_t* start
    cdef int j, k, stretch, one, other, total
    memset(band, 0, pieces_of(count, BYTE_ROWS) * words_in_group(rounded) * sizeof(uint32_t))
    for j in range(count):
        pair = first_bytes(rounded, top + j)
        start = band + j // BYTE_ROWS * words_in_group(rounded) + j % BYTE_ROWS
        for stretch in range(rounded.n_stretches):
            total = 0
            for k in range(1, rounded.depth + 1):
                one = pair[0] - BYTE_OFFSET
                other = pair[1] - BYTE_OFFSET
                start[k * BYTE_ROWS] = word_twice(<uint8_t>one + 256 * <uint8_t>other)
                total += one + other
                pair += 2 * BYTE_SLIVER
            start[0] = word_twice(-BYTE_OFFSET * total)
            start += BYTE_ROWS * (rounded.depth + 1)


cdef inline uint32_t word_twice(int word) noexcept nogil:
    return <uint32_t><uint16_t>word * 0x10001U


cdef void multiply_byte_tile(float* out, Py_ssize_t stride, const uint32_t* band, const ByteData* rounded,
                             const Tile* tile) noexcept nogil:
    """out = this tile of the rounded variables' products, over the unit. It fills whole groups and slivers."""
    cdef Py_ssize_t sliver, stretch, left
    for sliver in range(pieces_of(tile.columns, BYTE_SLIVER)):
        left = tile.left + sliver * BYTE_SLIVER
        for stretch in range(rounded.n_stretches):
            loops.multiply_bytes(out + sliver * BYTE_SLIVER, stride, band + stretch * BYTE_ROWS * (rounded.depth + 1),
                                 words_in_group(rounded), rounded.steps + tile.top, tile.rows,
                                 first_bytes(rounded, left) + stretch * rounded.depth * 2 * BYTE_SLIVER,
                                 rounded.steps + left, rounded.depth, stretch > 0)


def byte_errors(const double[:, ::1] data, double unit):
    """For each variable, the norm of its error when it is rounded to bytes, over the root of the unit."""
    cdef Memory memory = Memory()
    cdef ByteData rounded = round_to_bytes(data, unit, memory, Team())
    return np.array(<float[:rounded.p]>rounded.errors)
