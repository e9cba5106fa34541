# Kendall's tau of every pair of columns, with ties, gaps and weights.
#
# 1. Lay the columns out in bundles. An entry has a code, which is its level, and an amount: its row's weight, or 0 for
#    a gap. Whole amounts with a small sum take 16 bits, and others a double.
# 2. For each column j, sort the rows by it. A row's lower rows are those with a smaller value in j.
# 3. For each bundle, sum over the rows how many of their lower rows agree with them, less how many disagree
#    (kendall_loops.h). Integers go by blocks, in time n sqrt(levels) but in wide vectors. Doubles go by trees, in time
#    n log(levels).

cdef enum:
    LARGEST_COUNTED = 32767  # sum of the amounts
    MOST_BUNDLED = BUNDLE_BYTES // 2  # columns
    # These only tune speed. They were timed on AVX2, with 50 to 50,000 rows.
    MOST_LEVELS_FOR_BLOCKS = 16000
    LONGEST_SINGLE_BLOCK = 100  # so few rows are quicker to compare than to tally

cdef double BLOCK_PER_ROOT = 2  # a block's rows over the root of the levels: balances comparing against summing tallies

ctypedef fused amount:
    short
    double

cdef struct ConcordanceScratch:
    Ordered ordered
    int* level_ends
    void* for_loops

cdef struct Concordance:
    Py_ssize_t n, p
    const int* codes  # by column and row
    const int64_t* sizes  # each column's number of levels, which is the code of its gaps
    const double* weights
    bint is_counted, has_gaps
    int width  # the columns in a bundle
    Bundle* bundles
    double* agreement
    double* untied
    ConcordanceScratch* scratch


cdef inline void fill_bundle(amount* codes, amount* amounts, const Concordance* job, Py_ssize_t first) noexcept nogil:
    """With the columns from `first` on. Gaps, and columns beyond the last, are left at zero."""
    cdef Py_ssize_t i, j
    for j in range(first, min(first + job.width, job.p)):
        for i in range(job.n):
            if job.codes[j * job.n + i] < job.sizes[j]:
                codes[i * job.width + j - first] = <amount>job.codes[j * job.n + i]
                amounts[i * job.width + j - first] = <amount>job.weights[i]


cdef void bundle_task(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef Concordance* job = <Concordance*>context
    cdef Bundle* bundle = job.bundles + index
    cdef Py_ssize_t j, first = index * job.width
    bundle.levels = 1
    for j in range(first, min(first + job.width, job.p)):
        bundle.levels = max(bundle.levels, job.sizes[j])
    if job.is_counted:
        fill_bundle(<short*>bundle.codes, <short*>bundle.amounts, job, first)
    else:
        fill_bundle(<double*>bundle.codes, <double*>bundle.amounts, job, first)


cdef void order_rows(const Concordance* job, Py_ssize_t j, ConcordanceScratch* scratch) noexcept nogil:
    """A counting sort by column j, without its gaps."""
    cdef const int* codes = job.codes + j * job.n
    cdef int* ends = scratch.level_ends
    cdef Py_ssize_t i, level, size = job.sizes[j]
    cdef int first = 0
    memset(ends, 0, (size + 2) * sizeof(int))
    for i in range(job.n):
        ends[codes[i] + 1] += 1
    for level in range(size):
        ends[level + 1] += ends[level]
    for i in range(job.n):
        scratch.ordered.rows[ends[codes[i]]] = i
        ends[codes[i]] += 1
    for level in range(size):
        for i in range(first, ends[level]):
            scratch.ordered.n_lower[i] = first
        first = ends[level]
    scratch.ordered.count = first


cdef inline void sum_untied(double* out, const Ordered* by, const amount* amounts) noexcept nogil:
    """For each column of a bundle, the weight of the pairs of its observed rows that differ in the ordering column."""
    cdef double[MOST_BUNDLED] lower, sums
    cdef Py_ssize_t a, k, added = 0, width = BUNDLE_BYTES // sizeof(amount)
    for k in range(width):
        lower[k] = 0
        sums[k] = 0
    for a in range(by.count):
        while added < by.n_lower[a]:
            for k in range(width):
                lower[k] += amounts[<Py_ssize_t>by.rows[added] * width + k]
            added += 1
        for k in range(width):
            sums[k] += lower[k] * amounts[<Py_ssize_t>by.rows[a] * width + k]
    memcpy(out, sums, width * sizeof(double))


cdef inline int depth_of_trees(int levels) noexcept nogil:
    cdef int depth = 1
    while (<int64_t>1 << depth * DIGIT_BITS) < levels:
        depth += 1
    return depth


cdef Py_ssize_t rows_of_scratch(const Concordance* job, int levels) noexcept nogil:
    """What `sum_agreement` needs for bundles of up to so many levels. A tree's leaves are most of it."""
    if job.is_counted:
        return 4 * job.n + 2 * levels
    return (<Py_ssize_t>5 << depth_of_trees(levels) * DIGIT_BITS) // 4


cdef inline void sum_agreement(double* out, const Concordance* job, const Bundle* bundle,
                               ConcordanceScratch* scratch) noexcept nogil:
    cdef int block = <int>(BLOCK_PER_ROOT * sqrt(bundle.levels))
    if job.is_counted:
        if job.n <= LONGEST_SINGLE_BLOCK:
            block = job.n
        loops.agree_by_blocks(out, &scratch.ordered, bundle, block, scratch.for_loops)
    else:
        loops.agree_by_trees(out, &scratch.ordered, bundle, depth_of_trees(bundle.levels), scratch.for_loops)


cdef void concordance_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """One column's row of `untied`, and of the lower triangle of `agreement`. The longest rows come first."""
    cdef Concordance* job = <Concordance*>context
    cdef ConcordanceScratch* scratch = job.scratch + worker.rank
    cdef Py_ssize_t b, first, used, j = job.p - 1 - index
    cdef double[MOST_BUNDLED] agreement, untied
    order_rows(job, j, scratch)
    for b in range(pieces_of(job.p, job.width)):
        first = b * job.width
        used = min(job.width, job.p - first) * sizeof(double)
        if job.has_gaps or b == 0:  # without gaps, it is the same for every column
            if job.is_counted:
                sum_untied(untied, &scratch.ordered, <const short*>job.bundles[b].amounts)
            else:
                sum_untied(untied, &scratch.ordered, <const double*>job.bundles[b].amounts)
        memcpy(job.untied + j * job.p + first, untied, used)
        if first <= j:
            sum_agreement(agreement, job, job.bundles + b, scratch)
            memcpy(job.agreement + j * job.p + first, agreement, used)
            if job.n > LONGEST_SINGLE_BLOCK and cancelled(worker):
                return


def concordance(const int[:, ::1] codes, const int64_t[::1] sizes, const double[::1] weights, Team team):
    """Two p x p sums over the pairs of rows, each weighted by the product of its rows' weights.

    The first is of the concordant less the discordant pairs. The second, at (j, k), is of those that differ in column j
    and are observed in column k. Row j of `codes` has column j's levels, from 0, with sizes[j] for a gap.
    """
    cdef Py_ssize_t j, k, p = codes.shape[0], n = codes.shape[1]
    cdef int rank
    require(p == sizes.shape[0] > 0 and n == weights.shape[0] > 0, "codes of another size")
    for j in range(p):
        require(0 <= sizes[j] <= n, "more levels than rows")
        require_below(&codes[j, 0], n, sizes[j] + 1)
    amounts = np.asarray(weights)
    cdef double[:, ::1] agreement = np.empty((p, p))
    cdef double[:, ::1] untied = np.empty((p, p))
    cdef Memory memory = Memory()
    cdef Concordance job
    job.n = n
    job.p = p
    job.codes = &codes[0, 0]
    job.sizes = &sizes[0]
    job.weights = &weights[0]
    cdef int most_levels = max(np.max(sizes), 1)
    is_small = max(amounts.sum(), n) <= LARGEST_COUNTED and most_levels <= MOST_LEVELS_FOR_BLOCKS
    job.is_counted = is_small and amounts.min() >= 0 and not (amounts % 1).any()
    job.has_gaps = (np.max(codes, axis=1) == sizes).any()
    job.width = BUNDLE_BYTES // (sizeof(short) if job.is_counted else sizeof(double))
    job.bundles = <Bundle*>memory.zeros(pieces_of(p, job.width), sizeof(Bundle))
    for k in range(pieces_of(p, job.width)):
        job.bundles[k].codes = memory.zeros(n, BUNDLE_BYTES)
        job.bundles[k].amounts = memory.zeros(n, BUNDLE_BYTES)
    job.agreement = &agreement[0, 0]
    job.untied = &untied[0, 0]
    job.scratch = <ConcordanceScratch*>memory.zeros(team.board.threads, sizeof(ConcordanceScratch))
    for rank in range(team.board.threads):
        job.scratch[rank] = ConcordanceScratch(
            ordered=Ordered(count=0, rows=memory.ints(n), n_lower=memory.ints(n)), level_ends=memory.ints(n + 2),
            for_loops=memory.zeros(rows_of_scratch(&job, most_levels), BUNDLE_BYTES))
    team.run(bundle_task, &job, pieces_of(p, job.width))
    team.run(concordance_task, &job, p)
    with nogil:
        for j in range(p):
            for k in range(j):
                agreement[k, j] = agreement[j, k]
    return np.asarray(agreement), np.asarray(untied)
