# Block coordinate descent with W in sparse rows, for large components whose W decays with distance in the graph.
#
# The problem and the column update are those of dense/block.pxi, but entries of W below a cut-off are dropped, and S
# is read only where it matters. This file updates one column j:
#
# 1. Solve its lasso on the active set, with a Gram matrix gathered from W.
# 2. Add up fit = W @ beta from the rows of the non-zero coefficients.
# 3. Clip fit to its box and admit the violators. A pair that is neither in fit nor in the list of strong pairs has
#    W = 0 and |S| <= floor < lambda, so it cannot violate. Unless the violations are slight, go to 1.
# 4. Keep the entries of fit that are above the cut-off, or near their limit.
#
# W is in the input's units, so that it serves the next lambda as it is. The regressions are scaled.
#
# A new column must also replace one entry in each of many rows, and searching them would be slow. So a row holds what
# its own last update wrote, and then what later columns appended. An own entry is stale once its column has been
# updated in turn, which the cyclic order of the turns tells. That order scatters the variables, so that the columns of
# a batch, solved against the same W, are seldom neighbours.

cdef struct SparseProblem:
    const Covariance* s
    Entries* w  # off-diagonal, in the input's units
    int* own  # how many entries of each row its own update wrote
    Entries* columns  # each variable's regression on the others
    char* is_member
    const double* scale  # 1 / sqrt(W_jj)
    double smallest_scale  # among the members
    double lam
    double inner_tol  # on a lasso's optimality residual
    double change  # the largest move in the last sweep
    double drop  # the cut-off for entries of W, in scaled units
    Py_ssize_t stored  # the sum of `own`
    unsigned now  # the turn just before the batch in hand

cdef struct SparseScratch:
    ActiveLasso column
    SparseSum fit  # W @ beta
    int* position  # 1 + a variable's place in the active set; zero between uses
    int* owned  # places in a new column whose rows this thread writes

cdef double BACKING_OFF = 1.1  # the factor on lambda for a column that would cost W its definiteness
cdef double LEAST_SCHUR = 0.05  # a Schur complement below this share of lambda counts as such a loss
cdef double MOST_POSTPONED = 1e-3  # a violation that may wait for the next sweep; a larger one risks definiteness
cdef unsigned AFTER_THE_SWEEP = 0xFFFFFFFF  # as `now`: every turn has been taken

cdef enum:
    MOST_SPARSE_ROUNDS = 300  # for one column, those that back off included; then dense storage takes over


cdef inline unsigned turn_of(int k) noexcept nogil:
    """When variable k is updated in a sweep: the fractional part of (k + 1) times the golden ratio, in 32 bits.

    Those lie far apart for variables that are near each other.
    """
    return <unsigned>(k + 1) * <unsigned>2654435769


cdef inline bint is_current(int row, int k, unsigned now) noexcept nogil:
    """Whether column k has yet to be updated since `row` was. The differences wrap around, as the turns do."""
    return <unsigned>(turn_of(k) - turn_of(row)) > <unsigned>(now - turn_of(row))


cdef void add_w_row(const SparseProblem* q, int row, double factor, SparseSum* total) noexcept nogil:
    """total += factor * W[row], with its diagonal and without its stale entries."""
    cdef Entries w = q.w[row]
    cdef SparseSum own = total[0]  # copies stay in registers
    cdef int a, written = q.own[row]
    cdef unsigned now = q.now
    add_entry(&own, row, factor / (q.scale[row] * q.scale[row]))
    for a in range(written):  # a stale entry adds zero: a branch here would be a coin toss
        add_entry(&own, w.index[a], factor * w.value[a] * <int>is_current(row, w.index[a], now))
    for a in range(written, w.count):
        add_entry(&own, w.index[a], factor * w.value[a])
    total.count = own.count


cdef Status fit_sparse_column(const SparseProblem* q, int j, double lam, Lasso* lasso, int* position) noexcept nogil:
    """Step 1: solve column j's lasso on its active set, in scaled units."""
    cdef Entries* active = q.columns + j
    cdef Entries* w
    cdef int a, b, k, row, m = active.count
    cdef double units
    cdef double* gram = open_lasso(<double*>NULL, lasso, m)
    if gram == NULL:
        return CANCELLED
    memset(gram, 0, m * lasso.width * sizeof(double))
    for a in range(m):
        k = active.index[a]
        position[k] = a + 1
        units = q.scale[j] * q.scale[k]
        set_coordinate(lasso, a, covariance_entry(q.s, j, k) * units, pair_penalty(q.s, lam, j, k) * units,
                       active.value[a])
    if m > 1:  # the Gram matrix is stored without its diagonal
        for a in range(m):
            row = active.index[a]
            w = q.w + row
            for b in range(w.count):
                k = w.index[b]
                if position[k] and (b >= q.own[row] or is_current(row, k, q.now)):
                    gram[a * lasso.width + position[k] - 1] = w.value[b] * (q.scale[row] * q.scale[k])
    for a in range(m):
        position[active.index[a]] = 0
    return solve_lasso(gram, lasso, q.inner_tol, 1)


cdef inline void list_weighted_pairs(const SparseProblem* q, int j, SparseSum* column) noexcept nogil:
    """A pair with a weight of its own counts as strong, since no bound on the others holds for it."""
    cdef int64_t at
    if q.s.listed.start != NULL:
        for at in range(q.s.listed.start[j], q.s.listed.start[j + 1]):
            if q.is_member[q.s.listed.index[at]]:
                list_entry(column, q.s.listed.index[at], STRONG_PAIR)


cdef double clip_sparse_column(const SparseProblem* q, int j, double lam, SparseSum* fit,
                               Entries* violators) noexcept nogil:
    """Step 3: clip the column to its box, and list its violators. Returns the worst violation.

    S is computed only where the list of strong pairs leaves a violation possible.
    """
    cdef const Compressed* strong = &q.s.strong
    cdef Entries* active = q.columns + j
    cdef int a, k
    cdef int64_t at
    cdef double s, penalty, beyond, worst = 0
    cdef double common = common_penalty(q.s, lam)
    for at in range(strong.start[j], strong.start[j + 1]):
        k = strong.index[at]
        if fabs(fit.value[k] - strong.value[at]) > common - q.s.slack and q.is_member[k]:
            list_entry(fit, k, STRONG_PAIR)
    list_weighted_pairs(q, j, fit)
    for a in range(active.count):
        list_entry(fit, active.index[a], ACTIVE)
    violators.count = 0
    for a in range(fit.count):
        k = fit.index[a]
        if k == j or (fit.reason[k] == SUMMED and fabs(fit.value[k]) <= common - q.s.floor):
            continue
        s = covariance_entry(q.s, j, k)
        penalty = pair_penalty(q.s, lam, j, k)
        beyond = (fabs(fit.value[k] - s) - penalty) * (q.scale[j] * q.scale[k])
        if beyond > 0:
            fit.value[k] = s + copysign(penalty, fit.value[k] - s)
        if beyond > q.inner_tol and fit.reason[k] != ACTIVE:
            push(violators, k, beyond)
            worst = max(worst, beyond)
    return worst


cdef bint keep_sparse_column(const SparseProblem* q, int j, SparseSum* fit, Entries* out) noexcept nogil:
    """Step 4: move the entries of `fit` that matter to `out`. False if memory has run out."""
    cdef double cutoff = q.drop / q.scale[j]
    cdef int a, k
    cdef bint matters
    if not make_room(out, fit.count + 1):
        return False
    cdef Entries kept = Entries(out.index, out.value, 0, 0)
    for a in range(fit.count):
        k = fit.index[a]
        matters = (fabs(fit.value[k]) * q.scale[k] > cutoff) | (fit.reason[k] != SUMMED)
        # Without a branch: the next entry overwrites one that is not counted.
        kept.index[kept.count] = k
        kept.value[kept.count] = fit.value[k]
        kept.count += matters & (k != j)
    clear_sum(fit)
    out.count = kept.count
    return True


cdef double solve_sparse_column(const SparseProblem* q, int j, Entries* out, SparseScratch* scratch,
                                Worker* worker) noexcept nogil:
    """Put the new column j in `out`. Returns how far it moved or is from its box; infinite after a failure.

    The start need not be feasible. A column that would cost W its definiteness is solved at a larger
    lambda for now, and later sweeps bring it in.
    """
    cdef Entries* active = q.columns + j
    cdef Lasso* lasso = &scratch.column.lasso
    cdef Terms* terms = &scratch.column.terms
    cdef double* weight = <double*>terms.weight
    cdef double squared_scale = q.scale[j] * q.scale[j]
    cdef double lam = q.lam
    cdef double moved = 0
    cdef double outside, schur
    cdef int a, k
    for _ in range(MOST_SPARSE_ROUNDS):
        if fit_sparse_column(q, j, lam, lasso, scratch.position) in (DIVERGED, CANCELLED):
            break
        for a in range(active.count):
            moved = larger(moved, fabs((<double*>lasso.beta)[a] - active.value[a]))
        store_solution(weight, lasso, active, terms, q.change)

        for a in range(terms.count):
            k = terms.index[a]
            add_w_row(q, k, weight[a] * q.scale[k] / q.scale[j], &scratch.fit)
        schur = 1
        for a in range(terms.count):
            k = terms.index[a]
            schur -= weight[a] * scratch.fit.value[k] * (q.scale[j] * q.scale[k])

        outside = clip_sparse_column(q, j, lam, &scratch.fit, &scratch.column.violators)
        admit_violators(active, &scratch.column.violators, DESCENT_ENTRANTS + active.count, worker)
        if not schur > LEAST_SCHUR * min(q.lam * squared_scale, 1.0):
            lam *= BACKING_OFF
        elif outside <= min(q.change, MOST_POSTPONED) * schur:
            if not keep_sparse_column(q, j, &scratch.fit, out):
                out_of_memory(worker)
                break
            return larger(moved, max(outside, (lam - q.lam) * squared_scale))
        clear_sum(&scratch.fit)
    return INFINITY
