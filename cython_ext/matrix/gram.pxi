# Passes over a whole stored matrix: computing S from the data, checking and enforcing symmetry, and finding the
# spanning tree that gives the connected components at every lambda. Each task writes only its own tile and that tile's
# mirror image, so the thread count changes no bit.

cdef enum:
    GRAM_TILE = 256  # larger tiles suit BLAS, and smaller ones give threads more to share
    # A tile is read along its rows and its mirror image down its columns, so both must stay in cache.
    SYMMETRY_TILE = 64
    AVERAGING_TILE = 32
    TREE_STEPS_PER_POLL = 256  # between checks for Ctrl-C

cdef struct GramJob:
    const double* data
    double* out
    Py_ssize_t p, n


cdef void gram_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Compute one tile of the lower triangle, and copy it into the upper."""
    cdef GramJob* job = <GramJob*>context
    cdef Py_ssize_t a, b, p = job.p
    cdef Tile tile = lower_tile(index, p, GRAM_TILE)
    cdef double* corner = job.out + tile.top * p + tile.left
    multiply_tile(corner, p, job.data, job.data, job.n, &tile)
    if tile.top == tile.left:  # BLAS need not round the two triangles alike
        for a in range(tile.rows):
            for b in range(a):
                corner[b * p + a] = corner[a * p + b]
    else:
        transpose(job.out + tile.left * p + tile.top, p, corner, p, tile.rows, tile.columns)


def gram_matrix(const double[:, ::1] data, Team team):
    """data @ data.T, exactly symmetric."""
    out = np.empty((data.shape[0], data.shape[0]))
    cdef GramJob job = GramJob(data=&data[0, 0], out=<double*>address(out), p=data.shape[0], n=data.shape[1])
    team.run(gram_tile, &job, count_tiles(job.p, GRAM_TILE))
    return out


cdef struct SymmetryJob:
    const double* matrix
    double* copy  # or NULL
    const double* scale
    double* gaps  # by tile
    Py_ssize_t p


cdef inline void copy_rectangle(const SymmetryJob* job, Py_ssize_t top, Py_ssize_t left, int rows,
                                int columns) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(top, top + rows):
        memcpy(job.copy + j * job.p + left, job.matrix + j * job.p + left, columns * sizeof(double))


cdef void symmetry_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Compare one tile with its mirror image, and copy both while they are in cache."""
    cdef SymmetryJob* job = <SymmetryJob*>context
    cdef Py_ssize_t j, k, p = job.p
    cdef Tile tile = lower_tile(index, p, SYMMETRY_TILE)
    cdef double difference, gap = 0
    for j in range(tile.top, tile.top + tile.rows):
        for k in range(tile.left, min(j + 1, tile.left + tile.columns)):
            difference = job.matrix[j * p + k] - job.matrix[k * p + j]
            if difference != 0:
                gap = larger(gap, fabs(difference) / (job.scale[j] * job.scale[k]))
    job.gaps[index] = gap
    if job.copy != NULL:
        copy_rectangle(job, tile.top, tile.left, tile.rows, tile.columns)
        if tile.left < tile.top:
            copy_rectangle(job, tile.left, tile.top, tile.columns, tile.rows)


def asymmetry(const double[:, ::1] matrix, const double[::1] scale, copy, Team team):
    """The largest |M_jk - M_kj| / (scale_j scale_k). It is not finite if some entry is not.

    The same pass fills `copy`, unless that is None.
    """
    require(side_of(matrix) == scale.shape[0], "scales of another size")
    require(copy is None or copy.nbytes == matrix.nbytes, "a copy of another size")
    gaps = np.zeros(count_tiles(matrix.shape[0], SYMMETRY_TILE))
    cdef SymmetryJob job = SymmetryJob(matrix=&matrix[0, 0], copy=<double*>address(copy), scale=&scale[0],
                                       gaps=<double*>address(gaps), p=matrix.shape[0])
    team.run(symmetry_tile, &job, len(gaps))
    return gaps.max()


def center_and_scale(double[:, ::1] matrix, double divisor, const double[::1] means, const double[::1] scale):
    """Overwrite M by (M / divisor - means means') * (scale scale'), exactly symmetric, from its lower triangle."""
    cdef Py_ssize_t number, j, k, p = side_of(matrix)
    cdef Tile tile
    require(means.shape[0] == scale.shape[0] == p, "vectors of another size")
    with nogil:
        for number in range(count_tiles(p, AVERAGING_TILE)):
            tile = lower_tile(number, p, AVERAGING_TILE)
            for j in range(tile.top, tile.top + tile.rows):
                for k in range(tile.left, min(j + 1, tile.left + tile.columns)):
                    matrix[j, k] = matrix[k, j] = (matrix[j, k] / divisor - means[j] * means[k]) * (scale[j] * scale[k])


def spanning_tree(Source source, Team team):
    """Prim's maximum spanning tree of |S| / weights, as (head, tail, strength) of each edge.

    Its edges above lambda connect exactly what all the pairs above lambda connect.
    """
    cdef Py_ssize_t p = source.s.p, step, a, best
    require(source.s.matrix != NULL, "a spanning tree needs S stored")
    heads = np.zeros(p, np.intc)
    tails = np.arange(p, dtype=np.intc)
    strengths = np.zeros(p)
    cdef int* head = <int*>address(heads)
    cdef int* tail = <int*>address(tails)
    cdef double* strength = <double*>address(strengths)
    cdef const double* row
    cdef const double* weights = NULL
    cdef double value, top
    cdef int moved_head
    cdef int joined = p - 1  # the variable that entered the tree last
    with nogil:
        # Entries before `step` are the variables still outside the tree, in increasing order, each with its strongest
        # link into it. The entries from `step` on are the tree's edges.
        for step in range(p - 1, 0, -1):
            row = source.s.matrix + joined * p
            if source.s.weights != NULL:
                weights = source.s.weights + joined * p
            best = 0
            top = -1
            for a in range(step):
                value = fabs(row[tail[a]])
                if weights != NULL and value != 0:
                    value /= weights[tail[a]]
                if value > strength[a]:
                    strength[a] = value
                    head[a] = joined
                if strength[a] > top:
                    best = a
                    top = strength[a]
            # The strongest link joins the tree. Closing its gap keeps the reads of each row in order.
            moved_head = head[best]
            joined = tail[best]
            memmove(head + best, head + best + 1, (step - 1 - best) * sizeof(int))
            memmove(tail + best, tail + best + 1, (step - 1 - best) * sizeof(int))
            memmove(strength + best, strength + best + 1, (step - 1 - best) * sizeof(double))
            head[step - 1] = moved_head
            tail[step - 1] = joined
            strength[step - 1] = top
            if step % TREE_STEPS_PER_POLL == 0 and cancelled(team.workers):
                break
    team.check()
    return heads[:p - 1], tails[:p - 1], strengths[:p - 1]


def average_triangles(double[:, ::1] matrix):
    """matrix = (matrix + matrix.T) / 2, in place."""
    cdef Py_ssize_t index, j, k, p = side_of(matrix)
    cdef Tile tile
    with nogil:
        for index in range(count_tiles(p, AVERAGING_TILE)):
            tile = lower_tile(index, p, AVERAGING_TILE)
            for j in range(tile.top, tile.top + tile.rows):
                for k in range(tile.left, min(j, tile.left + tile.columns)):
                    matrix[j, k] = matrix[k, j] = 0.5 * matrix[j, k] + 0.5 * matrix[k, j]


def largest_off_diagonal(const double[:, ::1] matrix):
    """The largest absolute value off the diagonal of a symmetric matrix."""
    cdef double largest = 0
    cdef Py_ssize_t j, p = side_of(matrix)
    with nogil:
        for j in range(1, p):
            largest = max(largest, max_abs(&matrix[j, 0], j))
    return largest
