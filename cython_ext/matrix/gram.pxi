# Whole-matrix passes over S, cut into fixed tiles so that the thread count changes no bit.

cdef enum:
    TILE = 256

cdef struct GramJob:
    const double* data
    double* out
    Py_ssize_t p, n


cdef Py_ssize_t side_of(const double[:, ::1] matrix) except -1:
    require(matrix.shape[0] == matrix.shape[1], "a matrix that is not square")
    return matrix.shape[0]


cdef inline void lower_tile(Py_ssize_t index, Py_ssize_t* row, Py_ssize_t* column) noexcept nogil:
    """The corner of the index-th tile of a lower triangle, in units of tiles."""
    row[0] = <Py_ssize_t>((sqrt(8.0 * index + 1) - 1) / 2)
    column[0] = index - row[0] * (row[0] + 1) // 2


cdef inline Py_ssize_t count_tiles(Py_ssize_t p, Py_ssize_t side) noexcept nogil:
    cdef Py_ssize_t across = (p + side - 1) // side
    return across * (across + 1) // 2


cdef void gram_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Py_ssize_t top, left, a, b, p = job.p
    lower_tile(index, &top, &left)
    top, left = top * TILE, left * TILE
    cdef int rows = min(<Py_ssize_t>TILE, p - top), columns = min(<Py_ssize_t>TILE, p - left)
    cdef double* tile = job.out + top * p + left
    multiply(tile, job.data + top * job.n, job.n, job.data + left * job.n, job.n, True, rows, columns,
             job.n, p)
    if top == left:
        for a in range(rows):
            for b in range(a):
                tile[b * p + a] = tile[a * p + b]
    else:
        transpose(job.out + left * p + top, p, tile, p, rows, columns)


def gram_matrix(const double[:, ::1] data, Team team):
    """data @ data.T, exactly symmetric."""
    out = np.empty((data.shape[0], data.shape[0]))
    cdef GramJob job = GramJob(&data[0, 0], <double*>address(out), data.shape[0], data.shape[1])
    team.run(gram_tile, &job, count_tiles(job.p, TILE))
    return out


cdef struct SymmetryJob:
    const double* matrix
    double* copy  # or NULL
    const double* scale
    double* gaps
    Py_ssize_t p


cdef void symmetry_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SymmetryJob* job = <SymmetryJob*>context
    cdef Py_ssize_t top, left, j, k, p = job.p
    cdef double gap = 0, difference
    lower_tile(index, &top, &left)
    for j in range(top * 64, min(p, top * 64 + 64)):
        for k in range(left * 64, min(j + 1, left * 64 + 64)):
            difference = job.matrix[j * p + k] - job.matrix[k * p + j]
            if difference != 0:
                gap = larger(gap, fabs(difference) / (job.scale[j] * job.scale[k]))
    job.gaps[index] = gap
    if job.copy != NULL:
        for j in range(top * 64, min(p, top * 64 + 64)):
            memcpy(job.copy + j * p + left * 64, job.matrix + j * p + left * 64, min(64, p - left * 64) * 8)
        for j in range(left * 64, left * 64 + 64 if left < top else 0):
            memcpy(job.copy + j * p + top * 64, job.matrix + j * p + top * 64, min(64, p - top * 64) * 8)


def asymmetry(const double[:, ::1] matrix, const double[::1] scale, copy, Team team):
    """The largest |M_jk - M_kj| / (scale_j scale_k). It is not finite if some entry is not.

    The same pass fills `copy`, unless that is None.
    """
    require(side_of(matrix) == scale.shape[0], "scales of another size")
    require(copy is None or copy.nbytes == matrix.nbytes, "a copy of another size")
    gaps = np.zeros(count_tiles(matrix.shape[0], 64))
    cdef SymmetryJob job = SymmetryJob(&matrix[0, 0], <double*>address(copy), &scale[0],
                                       <double*>address(gaps), matrix.shape[0])
    team.run(symmetry_tile, &job, len(gaps))
    return gaps.max()


def spanning_tree(Source source, Team team):
    """Prim's maximum spanning tree of |S| / weights, as (head, tail, strength) of each edge.

    Its edges above lambda connect exactly what all the pairs above lambda connect.
    """
    cdef Py_ssize_t p = source.s.p, step, a, best
    require(source.s.matrix != NULL, "a spanning tree needs S stored")
    heads, tails = np.zeros(p, np.intc), np.arange(p, dtype=np.intc)
    strengths = np.zeros(p)
    cdef int* head = <int*>address(heads)
    cdef int* tail = <int*>address(tails)
    cdef double* strength = <double*>address(strengths)
    cdef const double* row
    cdef const double* weights
    cdef double value, top
    cdef int joined = p - 1, moved_head, moved_tail
    with nogil:
        # Entries before `step` are still outside the tree, in increasing order.
        for step in range(p - 1, 0, -1):
            row, best, top = source.s.matrix + joined * p, 0, -1
            weights = NULL if source.s.weights == NULL else source.s.weights + joined * p
            for a in range(step):
                value = fabs(row[tail[a]])
                if weights != NULL and value != 0:
                    value /= weights[tail[a]]
                if value > strength[a]:
                    strength[a], head[a] = value, joined
                if strength[a] > top:
                    best, top = a, strength[a]
            moved_head, moved_tail = head[best], tail[best]
            memmove(head + best, head + best + 1, (step - 1 - best) * sizeof(int))
            memmove(tail + best, tail + best + 1, (step - 1 - best) * sizeof(int))
            memmove(strength + best, strength + best + 1, (step - 1 - best) * sizeof(double))
            head[step - 1], tail[step - 1], strength[step - 1] = moved_head, moved_tail, top
            joined = moved_tail
            if step % 256 == 0 and cancelled(team.workers):
                break
    team.check()
    return heads[:p - 1], tails[:p - 1], strengths[:p - 1]


def average_triangles(double[:, ::1] matrix):
    """matrix = (matrix + matrix.T) / 2, in place."""
    cdef Py_ssize_t tile, top, left, j, k, p = side_of(matrix)
    with nogil:
        for tile in range(count_tiles(p, 32)):
            lower_tile(tile, &top, &left)
            for j in range(top * 32, min(p, top * 32 + 32)):
                for k in range(left * 32, min(j, left * 32 + 32)):
                    matrix[j, k] = matrix[k, j] = 0.5 * matrix[j, k] + 0.5 * matrix[k, j]


def largest_off_diagonal(const double[:, ::1] matrix):
    cdef double largest = 0
    cdef Py_ssize_t j, p = side_of(matrix)
    with nogil:
        for j in range(1, p):
            largest = max(largest, max_abs(&matrix[j, 0], j))
    return largest
