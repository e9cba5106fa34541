# The maximum-likelihood correlation of every pair that has an ordinal variable, a task for each row of the matrix.

cdef double LARGEST_LATENT = 0.999  # where the likelihood rises all the way to 1, as lavaan has it
cdef double STAIRCASE_RHO = 0.9  # at which the empty cells of such a table are ranked
cdef double LAST_STEP = 1e-5  # over 1 - rho^2; Newton's method leaves about its square

ctypedef void (*Slopes)(Crosstab* t, double rho, double* score, double* curvature) noexcept nogil

cdef struct LatentJob:
    const int* codes  # p x n
    const Margin* margins
    const unsigned char* ordinal
    double* out
    Buffer** scratch
    Py_ssize_t p, n


cdef double likeliest(Slopes slopes, Crosstab* t, double start) noexcept nogil:
    """Newton's method, kept within a bracket of the score's root."""
    cdef double low = -LARGEST_LATENT, high = LARGEST_LATENT, rho = max(-0.95, min(0.95, start))
    cdef double score, curvature, step
    for _ in range(200):
        slopes(t, rho, &score, &curvature)
        if score > 0 or (score == 0 and curvature == 0 and rho > 0):  # it can underflow on the way to the end
            low = rho
        else:
            high = rho
        step = -score / curvature if curvature < 0 else INFINITY
        if not low <= rho + step <= high:
            rho = (low + high) / 2
        elif fabs(step) < LAST_STEP * (1 - rho * rho) ** 2:
            return rho + step
        else:
            rho += step
        if high - low < 1e-12:
            break
    return rho


cdef bint both_vary(const Crosstab* t) noexcept nogil:
    """Within the rows that they share."""
    cdef int a, b, row = -1, column = -1
    cdef bint rows_vary = False, columns_vary = False
    for a in range(t.rows.levels):
        for b in range(t.columns.levels):
            if t.counts[<Py_ssize_t>a * (t.columns.levels + 1) + b]:
                rows_vary |= row >= 0 and a != row
                columns_vary |= column >= 0 and b != column
                row, column = a, b
        if rows_vary and columns_vary:
            return True
    return False


cdef void fill_lone_empty_cell(int* counts) noexcept nogil:
    """Of a 2 x 2 table, in rows of three: it and its opposite get half a count from the other two."""
    cdef int i
    cdef int half = 1 if counts[0] == 0 or counts[4] == 0 else -1
    if (counts[0] == 0) + (counts[1] == 0) + (counts[3] == 0) + (counts[4] == 0) == 1:
        for i in range(5):
            counts[i] = 2 * counts[i] + (half if i % 4 == 0 else -half)


cdef bint is_staircase(const Crosstab* t, int direction) noexcept nogil:
    """Whether no two answers run against that direction."""
    cdef int a, b, step, reached = 0
    for a in range(t.rows.levels):
        for step in range(t.columns.levels):
            b = step if direction > 0 else t.columns.levels - 1 - step
            if t.counts[a * (t.columns.levels + 1) + b]:
                if step < reached:
                    return False
                reached = step
    return True


cdef void widen_staircase(Crosstab* t, int* counts) noexcept nogil:
    """Its likelihood rises all the way to 1 or -1, as it does by chance for rare answers that never coincide.

    Half a count in the likeliest empty cell gives it a maximum.
    """
    cdef int a, b, at, chosen = 0, width = t.columns.levels + 1
    cdef int direction = 1 if is_staircase(t, 1) else -1 if is_staircase(t, -1) else 0
    cdef double mass, largest = -INFINITY
    if direction == 0:
        return
    carry_masses(t, asin(direction * STAIRCASE_RHO))
    for a in range(t.rows.levels):
        for b in range(t.columns.levels):
            at = a * width + b
            mass = t.rows.shares[a] * t.columns.shares[b] + across_cell(t.gained + at, width)
            if counts[at] == 0 and mass > largest * (1 + 1e-9):  # a tie goes to the first, whatever the rounding
                chosen, largest = at, max(mass, 0)
            counts[at] *= 2
    counts[chosen] = 1


cdef void correlate_with_earlier(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef LatentJob* job = <LatentJob*>context
    cdef Py_ssize_t i, k, j = job.p - 1 - index, across, down, width, cells, corners
    cdef const int* rows
    cdef const int* columns
    cdef int* counts
    cdef Crosstab t
    for k in range(j):
        if cancelled(worker):
            return
        if not (job.ordinal[j] or job.ordinal[k]):
            continue
        down, across = (j, k) if job.ordinal[k] else (k, j)
        t.rows, t.columns, t.angle = job.margins[down], job.margins[across], 0
        width = t.columns.levels + 1
        cells = (t.rows.levels + 1) * width
        corners = cells * job.ordinal[down]
        t.gained = <double*>reserve(job.scratch[worker.rank], 3 * corners * sizeof(double) + cells * sizeof(int))
        if t.gained == NULL:
            out_of_memory(worker)
            return
        memset(t.gained, 0, 3 * corners * sizeof(double) + cells * sizeof(int))
        t.density, t.slope, counts = t.gained + corners, t.gained + 2 * corners, <int*>(t.gained + 3 * corners)
        t.counts, rows, columns = counts, job.codes + down * job.n, job.codes + across * job.n
        for i in range(job.n):
            counts[rows[i] * width + columns[i]] += 1
        if not both_vary(&t):
            job.out[j * job.p + k] = 0
        elif job.ordinal[down]:
            if cells == 9:
                fill_lone_empty_cell(counts)
            else:
                widen_staircase(&t, counts)
            job.out[j * job.p + k] = likeliest(polychoric_slopes, &t, job.out[j * job.p + k])
        else:
            job.out[j * job.p + k] = likeliest(polyserial_slopes, &t, job.out[j * job.p + k])
        job.out[k * job.p + j] = job.out[j * job.p + k]


def latent_correlations(double[:, ::1] matrix, const int[:, ::1] codes, const int64_t[::1] starts,
                        const double[::1] points, const double[::1] shares, const unsigned char[::1] ordinal,
                        Team team):
    """Overwrites the guesses in `matrix`. Variable j has the levels from starts[j] on, and `Margin` tells the rest."""
    cdef Py_ssize_t j, p = side_of(matrix), n = codes.shape[1]
    cdef Memory memory = Memory()
    cdef Margin* margins = <Margin*>memory.zeros(p, sizeof(Margin))
    cdef Buffer** scratch = <Buffer**>memory.zeros(team.board.threads, sizeof(Buffer*))
    require(codes.shape[0] == ordinal.shape[0] == starts.shape[0] - 1 == p and n > 0, "codes of another size")
    require(starts[0] == 0 and starts[p] == points.shape[0] == shares.shape[0], "levels of another number")
    for j in range(p):
        require(starts[j] <= starts[j + 1], "levels out of order")
        margins[j] = Margin(starts[j + 1] - starts[j], <double*>address(points) + starts[j],
                            <double*>address(shares) + starts[j])
        require_below(&codes[j, 0], n, margins[j].levels + 1)
    for j in range(team.board.threads):
        scratch[j] = memory.buffer()
    cdef LatentJob job = LatentJob(&codes[0, 0], margins, &ordinal[0], &matrix[0, 0], scratch, p, n)
    team.run(correlate_with_earlier, &job, p)


def level_codes(const double[:, ::1] columns, const int64_t[::1] starts, const double[::1] values):
    """Where each entry stands among its variable's sorted values. A gap gets the place after the last."""
    cdef Py_ssize_t i, j, left, at, count
    cdef const double* known = <double*>address(values)
    cdef double x
    require(starts.shape[0] == columns.shape[0] + 1 and starts[columns.shape[0]] == values.shape[0], "other levels")
    result = np.empty((columns.shape[0], columns.shape[1]), np.intc)
    cdef int[:, ::1] codes = result
    with nogil:
        for j in range(columns.shape[0]):
            count = starts[j + 1] - starts[j]
            for i in range(columns.shape[1]):
                x, at, left = columns[j, i], 0, count
                while left > 1:
                    at += (left // 2) * (known[starts[j] + at + left // 2] <= x)
                    left -= left // 2
                codes[j, i] = at if x == x else count
    return result
