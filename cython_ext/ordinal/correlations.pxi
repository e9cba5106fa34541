# The maximum-likelihood correlation of every pair that has an ordinal variable, with the thresholds held fixed. It is
# polychoric if both variables are ordinal, and otherwise polyserial. For each pair:
#
# 1. Count the two-way table of their levels. A continuous variable has a level for each of its values.
# 2. If either is constant in the rows that they share, the correlation is 0.
# 3. If both are ordinal and the likelihood would rise all the way to 1 or -1, put half a count in an empty cell.
# 4. Find the root of the score, by Newton's method within a bracket.
#
# A task is one variable's pairs with all earlier ones. It reads its guesses from that row of the lower triangle, and
# writes only those entries and their mirror images. Where half a count is needed, all are doubled, which leaves the
# maximum where it is.

from libc.limits cimport INT_MAX

cdef double LARGEST_LATENT = 0.999  # where the likelihood rises all the way to 1, as lavaan has it
cdef double LARGEST_LATENT_START = 0.95  # nearer to 1 the likelihood bends sharply, and its quadrature is dearer
cdef double STAIRCASE_RHO = 0.9  # at which the empty cells of a staircase are ranked
cdef double TIED_MASSES = 1e-9  # a smaller relative difference between two cells may be rounding
cdef double LAST_STEP = 1e-5  # over (1 - rho^2)^2; Newton's method leaves about its square
cdef double NARROWEST_RHO_BRACKET = 1e-12  # where bisection ends, as it does at either limit of rho

cdef enum:
    MOST_RHO_STEPS = 200  # only a limit: bisection alone would need about 41

ctypedef void (*Slopes)(Crosstab* t, double rho, double* score, double* curvature) noexcept nogil

cdef struct LatentJob:
    const int* codes  # p x n: each entry's level, or the number of levels if it is missing
    const double* weights  # what each row counts for, or NULL for 1
    # Whole weights are tallied for all of a variable's ordinal pairs at once, in tables that stand side by side.
    const int* repeats  # or NULL
    const int* places  # n x n_ordinal: each entry's column in those tables
    const int* first_place  # of each variable's table, and one more
    const int* n_earlier  # the ordinal variables before each, and then all of them
    Buffer** tallies  # by thread
    const Margin* margins
    const unsigned char* ordinal
    double* out  # p x p
    Buffer** scratch  # by thread
    Py_ssize_t p, n


cdef double likeliest(Slopes slopes, Crosstab* t, double start) noexcept nogil:
    """Step 4: the rho at which the score is zero. Newton's steps that would leave the bracket give way to bisection."""
    cdef double low = -LARGEST_LATENT, high = LARGEST_LATENT
    cdef double rho = max(-LARGEST_LATENT_START, min(LARGEST_LATENT_START, start))
    cdef double score, curvature, step
    cdef bint has_underflowed
    for _ in range(MOST_RHO_STEPS):
        slopes(t, rho, &score, &curvature)
        has_underflowed = score == 0 and curvature == 0  # as they can on the way to 1 or -1
        if score > 0 or (has_underflowed and rho > 0):
            low = rho
        else:
            high = rho
        if curvature < 0:
            step = -score / curvature
        else:  # Newton's step would not lead to a maximum
            step = INFINITY
        if not low <= rho + step <= high:
            rho = (low + high) / 2
        elif fabs(step) < LAST_STEP * (1 - rho * rho) ** 2:
            return rho + step
        else:
            rho += step
        if high - low < NARROWEST_RHO_BRACKET:
            break
    return rho


cdef bint both_vary(const Crosstab* t) noexcept nogil:
    """Whether each of the two variables takes more than one value, in the rows where both are observed."""
    cdef int a, b
    cdef int last_row = -1, last_column = -1  # of the last cell with a count
    cdef bint rows_vary = False, columns_vary = False
    for a in range(t.rows.levels):
        for b in range(t.columns.levels):
            if t.counts[<Py_ssize_t>a * (t.columns.levels + 1) + b]:
                rows_vary |= last_row >= 0 and a != last_row
                columns_vary |= last_column >= 0 and b != last_column
                last_row = a
                last_column = b
        if rows_vary and columns_vary:
            return True
    return False


cdef void fill_lone_empty_cell(double* counts) noexcept nogil:
    """Step 3 for a 2 x 2 table with exactly one empty cell, which keeps its margins.

    That cell and the one opposite each gain half a count, and the other two each lose as much. Light rows may
    make that less, so that no cell is emptied.
    """
    cdef double* top = counts
    cdef double* bottom = counts + 3  # each row ends with its count of missing values
    cdef int n_empty = (top[0] == 0) + (top[1] == 0) + (bottom[0] == 0) + (bottom[1] == 0)
    cdef double diagonal_gain = -min(1, top[0], bottom[1])
    if n_empty != 1:
        return
    if top[0] == 0 or bottom[1] == 0:
        diagonal_gain = min(1, top[1], bottom[0])
    top[0] = 2 * top[0] + diagonal_gain
    top[1] = 2 * top[1] - diagonal_gain
    bottom[0] = 2 * bottom[0] - diagonal_gain
    bottom[1] = 2 * bottom[1] + diagonal_gain


cdef bint is_staircase(const Crosstab* t, int direction) noexcept nogil:
    """Whether no two observations are ordered against this direction of association, which is 1 or -1."""
    cdef int a, b, step
    cdef int reached = 0  # the furthest step with a count so far
    for a in range(t.rows.levels):
        for step in range(t.columns.levels):
            if direction > 0:
                b = step
            else:
                b = t.columns.levels - 1 - step
            if t.counts[a * (t.columns.levels + 1) + b]:
                if step < reached:
                    return False
                reached = step
    return True


cdef void widen_staircase(Crosstab* t, double* counts) noexcept nogil:
    """Step 3 for a larger table: if it is a staircase, put half a count in its likeliest empty cell.

    A staircase's likelihood rises all the way to 1 or -1. Rare answers that never coincide give one by chance.
    """
    cdef int a, b, at, direction, chosen = 0
    cdef int width = t.columns.levels + 1
    cdef double mass, largest = -INFINITY
    if is_staircase(t, 1):
        direction = 1
    elif is_staircase(t, -1):
        direction = -1
    else:
        return
    carry_masses(t, asin(direction * STAIRCASE_RHO))
    for a in range(t.rows.levels):
        for b in range(t.columns.levels):
            at = a * width + b
            mass = t.rows.shares[a] * t.columns.shares[b] + across_cell(t.gained + at, width)
            if counts[at] == 0 and mass > largest * (1 + TIED_MASSES):  # a tie goes to the first
                chosen = at
                largest = max(mass, 0)
            counts[at] *= 2
    counts[chosen] = 1


cdef const int* tally_with_earlier(const LatentJob* job, Py_ssize_t j, Buffer* scratch) noexcept nogil:
    """The tables of the ordinal variable j with all earlier ones. A row's tallies never wait for each other."""
    cdef Py_ssize_t i, k, width = job.first_place[j], n_earlier = job.n_earlier[j]
    cdef size_t size = (job.margins[j].levels + 1) * width * sizeof(int)
    cdef int* tallies = <int*>reserve(scratch, size)
    cdef const int* places
    cdef int* own
    cdef int repeats
    if tallies == NULL:
        return NULL
    memset(tallies, 0, size)
    for i in range(job.n):
        own = tallies + job.codes[j * job.n + i] * width
        places = job.places + i * job.n_earlier[job.p]
        repeats = job.repeats[i]
        for k in range(0, n_earlier - 1, 2):
            own[places[k]] += repeats
            own[places[k + 1]] += repeats
        if n_earlier % 2:
            own[places[n_earlier - 1]] += repeats
    return tallies


cdef double* cross_tabulate(Crosstab* t, const LatentJob* job, Py_ssize_t down, Py_ssize_t across,
                            const int* tallies, Buffer* scratch) noexcept nogil:
    """Step 1: set up `t` at rho = 0, with variable `down` as its rows and the ordinal variable `across` as its columns.

    Returns its counts, which the caller may change, or NULL if memory has run out.
    """
    cdef const int* rows = job.codes + down * job.n
    cdef const int* columns = job.codes + across * job.n
    cdef Py_ssize_t i, level, width = job.margins[across].levels + 1
    cdef Py_ssize_t cells = (job.margins[down].levels + 1) * width
    cdef Py_ssize_t corners = 0  # a polyserial likelihood keeps nothing by corner
    if job.ordinal[down]:
        corners = cells
    cdef Py_ssize_t n_heights = PANEL_NODES * corners + MOST_ABREAST
    cdef size_t size = (3 * corners + cells + n_heights) * sizeof(double)
    cdef double* memory = <double*>reserve(scratch, size)
    if memory == NULL:
        return NULL
    memset(memory, 0, (3 * corners + cells) * sizeof(double))
    cdef double* counts = memory + 3 * corners
    if tallies != NULL:
        for i in range(job.margins[down].levels + 1):
            for level in range(width):
                counts[i * width + level] = tallies[i * job.first_place[down] + job.first_place[across] + level]
    else:
        for i in range(job.n):
            counts[rows[i] * width + columns[i]] += 1 if job.weights == NULL else job.weights[i]
    t[0] = Crosstab(rows=job.margins[down], columns=job.margins[across], counts=counts, gained=memory,
                    density=memory + corners, slope=memory + 2 * corners, heights=counts + cells, angle=0)
    return counts


cdef double correlation_of_table(Crosstab* t, double* counts, bint both_ordinal, double guess) noexcept nogil:
    """Steps 2 to 4: the correlation of one pair, from its table."""
    if not both_vary(t):
        return 0
    if not both_ordinal:
        return likeliest(polyserial_slopes, t, guess)
    if t.rows.levels == 2 and t.columns.levels == 2:
        fill_lone_empty_cell(counts)
    else:
        widen_staircase(t, counts)
    return likeliest(polychoric_slopes, t, guess)


cdef void correlate_with_earlier(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for one variable: its correlations with all earlier ones."""
    cdef LatentJob* job = <LatentJob*>context
    cdef Py_ssize_t k, j = job.p - 1 - index  # the longest tasks go first
    cdef Buffer* scratch = job.scratch[worker.rank]
    cdef Crosstab t
    cdef double* counts
    cdef double rho
    cdef const int* tallies = NULL  # and without them, each table is counted by itself
    if job.ordinal[j] and job.repeats != NULL:
        tallies = tally_with_earlier(job, j, job.tallies[worker.rank])
    for k in range(j):
        if cancelled(worker):
            return
        if job.ordinal[k]:
            counts = cross_tabulate(&t, job, j, k, tallies, scratch)
        elif job.ordinal[j]:
            counts = cross_tabulate(&t, job, k, j, NULL, scratch)
        else:
            continue
        if counts == NULL:
            out_of_memory(worker)
            return
        rho = correlation_of_table(&t, counts, job.ordinal[j] and job.ordinal[k], job.out[j * job.p + k])
        job.out[j * job.p + k] = rho
        job.out[k * job.p + j] = rho


cdef const int* whole_numbers(const double[::1] weights, Py_ssize_t n, Memory memory) except? NULL:
    """The weights, or ones for None; NULL unless an int holds each, and their sum."""
    cdef int* numbers = memory.ints(n)
    cdef double weight, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        weight = 1 if weights is None else weights[i]
        total += weight
        if weights is not None and not (weight >= 0 and total < INT_MAX and weight == <int>weight):
            return NULL
        numbers[i] = <int>weight
    return numbers


def latent_correlations(double[:, ::1] matrix, const int[:, ::1] codes, const int64_t[::1] starts,
                        const double[::1] points, const double[::1] shares, const unsigned char[::1] ordinal,
                        const double[::1] weights, Team team):
    """Overwrite the guesses in `matrix` by the latent correlations, for every pair that has an ordinal variable.

    `codes` comes from `level_codes`. Variable j's `points` and `shares`, as in `Margin`, begin at starts[j].
    `weights` has what each row counts for, or is None.
    """
    cdef Py_ssize_t i, j, rank, p = side_of(matrix), n = codes.shape[1]
    require(codes.shape[0] == ordinal.shape[0] == starts.shape[0] - 1 == p and n > 0, "codes of another size")
    require(starts[0] == 0 and starts[p] == points.shape[0] == shares.shape[0], "levels of another number")
    require(weights is None or weights.shape[0] == n, "weights of another number")
    cdef Memory memory = Memory()
    cdef Margin* margins = <Margin*>memory.zeros(p, sizeof(Margin))
    for j in range(p):
        require(starts[j] <= starts[j + 1], "levels out of order")
        margins[j] = Margin(levels=starts[j + 1] - starts[j], points=<double*>address(points) + starts[j],
                            shares=<double*>address(shares) + starts[j])
        require_below(&codes[j, 0], n, margins[j].levels + 1)
    cdef Buffer** scratch = <Buffer**>memory.zeros(2 * team.board.threads, sizeof(Buffer*))
    for rank in range(2 * team.board.threads):
        scratch[rank] = memory.buffer()
    cdef int* first_place = memory.ints(p + 1)
    cdef int* n_earlier = memory.ints(p + 1)
    for j in range(p):
        first_place[j + 1] = first_place[j] + (margins[j].levels + 1 if ordinal[j] else 0)
        n_earlier[j + 1] = n_earlier[j] + (ordinal[j] != 0)
    cdef const double* row_weights = NULL
    if weights is not None:
        row_weights = &weights[0]
    cdef int* places = memory.ints(n * n_earlier[p])
    cdef LatentJob job = LatentJob(
        codes=&codes[0, 0], weights=row_weights, repeats=whole_numbers(weights, n, memory), places=places,
        first_place=first_place, n_earlier=n_earlier, tallies=scratch + team.board.threads, margins=margins,
        ordinal=&ordinal[0], out=&matrix[0, 0], scratch=scratch, p=p, n=n)
    with nogil:
        for i in range(n):
            for j in range(p):
                if ordinal[j]:
                    places[i * n_earlier[p] + n_earlier[j]] = first_place[j] + codes[j, i]
    team.run(correlate_with_earlier, &job, p)


cdef inline Py_ssize_t level_of(double x, const double* values, Py_ssize_t count) noexcept nogil:
    """The place of x among `count` sorted values, or `count` if x is NaN."""
    cdef Py_ssize_t half, at = 0, left = count
    while left > 1:  # a binary search without branches, which would be hard to predict
        half = left // 2
        at += half * (values[at + half] <= x)
        left -= half
    return at if x == x else count


def level_codes(const double[:, ::1] columns, const int64_t[::1] starts, const double[::1] values):
    """Each entry's place among its variable's sorted values, which for row j of `columns` begin at starts[j].

    A missing value gets the place after the last.
    """
    cdef Py_ssize_t i, j, count
    cdef const double* own_values
    cdef const double* all_values = <double*>address(values)
    require(starts.shape[0] == columns.shape[0] + 1 and starts[columns.shape[0]] == values.shape[0], "other levels")
    result = np.empty((columns.shape[0], columns.shape[1]), np.intc)
    cdef int[:, ::1] codes = result
    with nogil:
        for j in range(columns.shape[0]):
            own_values = all_values + starts[j]
            count = starts[j + 1] - starts[j]
            for i in range(columns.shape[1]):
                codes[j, i] = level_of(columns[j, i], own_values, count)
    return result
