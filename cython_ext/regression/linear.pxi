# One lasso or square-root lasso on a correlation matrix R. Neighbourhood selection, TIGER and sparse coding all come
# here. With `target` the response's correlations, the lasso is
#
#     minimise  variance / 2 + lam * sum(weight * |beta|),    where variance = 1 - 2 target' beta + beta' R beta.
#
# The square-root lasso has spread = sqrt(variance) as its first term. Its solution is the lasso's at lam * spread; for
# a plain lasso, `spread` stays 1. In each round:
#
# 1. Solve on the active set (lasso/descent.pxi).
# 2. List the other variables that may violate their conditions, with their gradients: the candidates if there are any,
#    or else from a stored R, or else from its strong pairs.
# 3. Stop if none does. Otherwise admit the worst, and go back to 1.
#
# Between rounds and between lambdas, `active` holds every non-zero coefficient. While `fit_known`, `fit` is R @ beta
# and `terms` lists beta. `residual` bounds the violation, over `spread`, of every condition that was checked, with an
# allowance for rounding. A "gradient" here is target - R @ beta, which is minus the derivative of variance / 2.

cdef double LEAST_SPREAD = 1e-5  # a residual with a smaller norm has vanished

# A larger active set makes each round dearer, and saves rounds.
cdef double WATCHED = 0.1  # a gradient within this share of lambda of its penalty enters with the violators
cdef double KEPT = 0.15  # and a zero stays in the active set while it is this near
cdef enum:
    FEWEST_REGRESSION_ENTRANTS = 6  # that a round may admit,
    ACTIVE_PER_FURTHER_ENTRANT = 4  # with one more for every so many that are active
    LARGEST_UNPOLLED_REGRESSION = 64  # a larger active set pauses for Ctrl-C in each round

cdef double REGRESSION_AIM = 0.9  # the share of tol that is aimed at, which leaves room for rounding
cdef double ACCURACY_PER_LAMBDA = 1e-3  # a small penalty decides the support only if the errors are smaller still
cdef double FINEST_REGRESSION_TOL = 1e-12  # that a small penalty can ask for; rounding is not far below

# The square-root lasso's search for its variance. These trade the number of lassos against the work in each.
cdef double FIRST_ROOT_ACCURACY = 0.3  # of each lasso, as a share of tol
cdef double FINEST_ROOT_ACCURACY = 1e-14
cdef double ROOT_REFINEMENT = 10  # of that accuracy, when the bracket has collapsed
cdef double COLLAPSED_BRACKET = 1e-9  # a bracket's relative width, at which it can no longer hold the root
cdef double LONGEST_SECANT_FALL = 100  # these three are ratios of one guess to the next
cdef double UNBRACKETED_FALL = 10
cdef double UNBRACKETED_RISE = 4
cdef enum:
    MOST_VARIANCE_GUESSES = 100
    GUESSES_PER_BISECTION = 8  # one is forced so often, in case the secant steps creep

# One thread's scratch.
cdef struct RegressionScratch:
    ActiveLasso work
    Entries active
    Entries gradients  # of the coordinates that may violate
    char* is_active  # zero between uses
    double* fit  # R @ beta, or where R is only implied, the response's data minus their fit
    double* limits  # by variable: the gradient that it may have
    const double* zeros
    SparseSum strong_sum
    double* strong_share  # of 1 + |beta|, by variable: the part whose correlations with it are listed


cdef RegressionScratch** new_regression_scratch(Memory memory, const Covariance* r, Team team) except NULL:
    """Scratch for each of the team's threads."""
    cdef RegressionScratch** scratch = <RegressionScratch**>memory.zeros(team.board.threads, sizeof(void*))
    cdef Py_ssize_t rank, p = r.p
    cdef Py_ssize_t positions = 3 * p + SPARE_POSITIONS  # a factor keeps the places of those that have left
    for rank in range(team.board.threads):
        scratch[rank] = <RegressionScratch*>memory.zeros(1, sizeof(RegressionScratch))
        scratch[rank][0] = RegressionScratch(
            work=new_active_lasso(memory, p, team.workers + rank), active=fixed_entries(memory, positions),
            gradients=fixed_entries(memory, p), is_active=<char*>memory.zeros(p, 1), fit=memory.doubles(max(p, r.n)),
            limits=memory.doubles(p), zeros=memory.doubles(p), strong_sum=new_sum(memory, p),
            strong_share=memory.doubles(p))
    return scratch


cdef struct Regression:
    const Covariance* r
    int response  # a variable of R, or -1 if `target` is given
    const double* target  # correlations with the response; NULL if R is only implied
    const double* weights  # or NULL
    const int* candidates  # or NULL for all variables
    int candidate_count
    bint square_root, non_negative
    Entries* active
    Lasso* lasso
    RegressionScratch* scratch
    double tol
    # Results.
    double spread, residual
    bint covered  # false if the strong pairs were too few to check every coordinate
    bint fit_known


cdef inline void start_regression(Regression* q, RegressionScratch* scratch) noexcept nogil:
    """Give the regression its scratch, and an empty active set."""
    q.scratch = scratch
    q.lasso = &scratch.work.lasso
    q.active = &scratch.active
    q.active.count = 0


cdef void take_up_start(Regression* q) noexcept nogil:
    """Work out what a solve at the last lambda would have left, from its coefficients in the active set.

    That is the fit and the residual norm. It applies only where R is stored and every variable is a candidate.
    """
    cdef Terms* terms = &q.scratch.work.terms
    cdef double* fit = q.scratch.fit
    cdef double variance = 1
    cdef int a, k
    if q.r.matrix == NULL or q.candidates != NULL or q.active.count == 0:
        return
    list_terms(<double*>NULL, q.active, terms)
    combine(fit, q.r.matrix, q.r.p, terms.index, terms.weight, terms.count, q.r.p)
    q.fit_known = True
    if q.square_root:
        for a in range(q.active.count):
            k = q.active.index[a]
            variance -= q.active.value[a] * (2 * q.target[k] - fit[k])
        q.spread = sqrt(min(max(variance, LEAST_SPREAD * LEAST_SPREAD), 1.0))


cdef inline double target_of(const Regression* q, int k) noexcept nogil:
    """The correlation of variable k with the response."""
    if q.target == NULL:
        return covariance_entry(q.r, q.response, k)
    return q.target[k]


cdef inline double penalty_of(const Regression* q, int k, double lam) noexcept nogil:
    """The penalty on variable k."""
    if q.weights == NULL:
        return pair_penalty(q.r, lam, q.response, k)
    return weighted(lam, q.weights[k])


cdef inline double accuracy_beside(double tol, double lam) noexcept nogil:
    """The accuracy to solve to: `tol`, or finer where lambda is small."""
    return min(tol, max(ACCURACY_PER_LAMBDA * lam, FINEST_REGRESSION_TOL))


cdef inline double gradient_rounding(double size) noexcept nogil:
    """The residual's allowance for rounding in a gradient, where `size` is 1 + sum(|beta|)."""
    return 4 * DBL_EPSILON * size


cdef inline int most_regression_entrants(const Entries* active) noexcept nogil:
    """How many variables one round may add to this active set."""
    return FEWEST_REGRESSION_ENTRANTS + active.count // ACTIVE_PER_FURTHER_ENTRANT


cdef double largest_penalty(const Regression* q, double lam) noexcept nogil:
    """The largest penalty in the active set, by which an error in the residual norm is multiplied.

    It is capped at 1, since a square-root lasso pays no higher penalty.
    """
    cdef double largest = 0
    cdef int a
    for a in range(q.active.count):
        largest = max(largest, penalty_of(q, q.active.index[a], lam))
    return min(largest, 1.0)


cdef void set_penalties(const Regression* q, double lam) noexcept nogil:
    """Give the lasso on the active set its penalties at this lambda."""
    cdef double* high = <double*>q.lasso.high
    cdef double* low = <double*>q.lasso.low
    cdef int a
    for a in range(q.active.count):
        high[a] = penalty_of(q, q.active.index[a], lam)
        if q.non_negative:
            low[a] = -INFINITY
        else:
            low[a] = -high[a]


cdef bint gather_active(const Regression* q) noexcept nogil:
    """Set up the lasso on the active set, but for its penalties. False if memory has run out."""
    cdef Entries* active = q.active
    cdef int a, b, m = active.count
    cdef double* gram = open_lasso(<double*>NULL, q.lasso, m)
    cdef Py_ssize_t width = q.lasso.width
    if gram == NULL:
        return False
    for a in range(m):
        set_coordinate(q.lasso, a, target_of(q, active.index[a]), 0.0, active.value[a])
    if q.r.matrix != NULL:
        gather_gram(gram, width, q.r.matrix, q.r.p, active.index, m)
        return True
    memset(gram, 0, m * width * sizeof(double))
    for a in range(m):
        for b in range(a):
            gram[a * width + b] = gram[b * width + a] = covariance_entry(q.r, active.index[a], active.index[b])
    return True


cdef inline double residual_variance(const Lasso* lasso) noexcept nogil:
    """1 - 2 target' beta + beta' R beta, for a solved lasso. There R @ beta is target - pull + beta."""
    cdef double* beta = <double*>lasso.beta
    return 1 - dot(beta, lasso.target, lasso.size) - dot(beta, lasso.pull, lasso.size) + dot(beta, beta, lasso.size)


cdef inline double bracketed_guess(double guess, double gap, double low, double high) noexcept nogil:
    """The next guess at the variance where a secant step will not do: a bisection, once the bracket has both ends."""
    if low == 0 and gap < 0:
        return guess / UNBRACKETED_FALL
    if high == INFINITY:
        return guess * UNBRACKETED_RISE
    return sqrt(low * high)


cdef Status solve_square_root(Regression* q, double lam, double tol) noexcept nogil:
    """Solve the square-root lasso on the active set, and set `q.spread`.

    It looks for the guess at the variance that the lasso at lam * sqrt(guess) reproduces. That lasso's variance is
    piecewise linear in the guess, so secant steps end exactly.
    """
    cdef double least = LEAST_SPREAD * LEAST_SPREAD
    cdef double penalty = largest_penalty(q, lam)
    cdef double accuracy = FIRST_ROOT_ACCURACY * tol
    cdef double guess = max(q.spread * q.spread, least)
    cdef double low = 0, high = INFINITY  # the bracket
    cdef double last_guess = 0, last_gap = 0
    cdef double variance, gap, next_guess
    cdef bint is_inside
    cdef int attempt
    for attempt in range(MOST_VARIANCE_GUESSES):
        set_penalties(q, lam * sqrt(guess))
        if solve_lasso(<double*>NULL, q.lasso, accuracy * sqrt(guess), 1) not in (SOLVED, STALLED):
            return DIVERGED
        variance = residual_variance(q.lasso)
        q.spread = sqrt(max(variance, least))
        gap = variance - guess
        if penalty * fabs(gap) <= tol * guess or (guess == least and gap < 0):
            if variance > least:
                return SOLVED
            return VANISHED

        if gap > 0:  # the guess was too low
            low = guess
        else:
            high = guess
        if high < low * (1 + COLLAPSED_BRACKET):  # inexact solves have spoilt it
            low = 0
            high = INFINITY
            accuracy = max(accuracy / ROOT_REFINEMENT, FINEST_ROOT_ACCURACY)

        if attempt == 0:
            next_guess = variance
        else:
            next_guess = guess - gap * (guess - last_guess) / (gap - last_gap)
        is_inside = max(low, guess / LONGEST_SECANT_FALL) < next_guess < high
        if not is_inside or (attempt + 1) % GUESSES_PER_BISECTION == 0:
            next_guess = bracketed_guess(guess, gap, low, high)
        last_guess = guess
        last_gap = gap
        guess = min(max(next_guess, least), 1.0)
    return STALLED


cdef void list_from_matrix(Regression* q, double level) noexcept nogil:
    """List the coordinates whose gradient exceeds `level` times their weight, with that gradient."""
    cdef RegressionScratch* scratch = q.scratch
    cdef Entries* listed = &scratch.gradients
    cdef Terms* terms = &scratch.work.terms
    cdef int a, k, p = q.r.p
    if not q.fit_known:
        combine(scratch.fit, q.r.matrix, p, terms.index, terms.weight, terms.count, p)
    if q.weights == NULL:
        listed.count = list_outside(listed.index, scratch.fit, q.target, scratch.zeros, level, p)
    else:
        for k in range(p):
            scratch.limits[k] = weighted(level, q.weights[k])
        listed.count = list_outside(listed.index, scratch.fit, q.target, scratch.limits, 0, p)
    for a in range(listed.count):
        listed.value[a] = q.target[listed.index[a]] - scratch.fit[listed.index[a]]
    q.fit_known = True


cdef void list_from_strong_pairs(Regression* q, double lam) noexcept nogil:
    """List the coordinates whose gradient may exceed lam, and set `q.covered`.

    A gradient is a sum of correlations, with factors whose sizes add up to `total`. The strong pairs give a part of
    it, to within their slack, and every other correlation is below the floor.
    """
    cdef const Compressed* strong = &q.r.strong
    cdef Terms* terms = &q.scratch.work.terms
    cdef SparseSum partial = q.scratch.strong_sum
    cdef double* weight = <double*>terms.weight
    cdef double* known = q.scratch.strong_share
    cdef int* listed = q.scratch.gradients.index
    cdef double total = 1 + sum_abs(weight, terms.count)
    cdef double floor = q.r.floor
    cdef double factor, bound
    cdef int a, k, row, count = 0
    cdef int64_t at
    q.covered = (floor + q.r.slack) * total <= lam  # then a variable without a strong pair cannot violate
    if not q.covered:  # Python will check on the data, so list only the likely ones
        floor = (1 - WATCHED) * lam / total
    for a in range(terms.count + 1):
        if a < terms.count:
            row = terms.index[a]
            factor = -weight[a]
        else:
            row = q.response
            factor = 1
        for at in range(strong.start[row], strong.start[row + 1]):
            k = strong.index[at]
            # Until k is in this sum, `known` holds what an earlier one left.
            known[k] = fabs(factor) + (known[k] if partial.reason[k] != UNLISTED else 0)
            add_entry(&partial, k, factor * strong.value[at])
    if q.r.listed.start != NULL:  # no bound holds for a pair with a weight of its own
        for at in range(q.r.listed.start[q.response], q.r.listed.start[q.response + 1]):
            list_entry(&partial, q.r.listed.index[at], STRONG_PAIR)
    for a in range(partial.count):  # without branches, as in `list_terms`
        k = partial.index[a]
        bound = fabs(partial.value[k]) + floor * (total - known[k]) + q.r.slack * total
        listed[count] = k
        count += (bound > lam) | (partial.reason[k] == STRONG_PAIR)
    clear_sum(&partial)
    q.scratch.gradients.count = count


cdef void gradients_from_data(Regression* q) noexcept nogil:
    """Fill in the listed coordinates' gradients where R is only implied: their products with the residuals."""
    cdef Entries* listed = &q.scratch.gradients
    cdef Terms* terms = &q.scratch.work.terms
    cdef double* residuals = q.scratch.fit
    cdef Py_ssize_t a, i, n = q.r.n
    combine(residuals, q.r.data, n, terms.index, terms.weight, terms.count, n)
    for i in range(n):
        residuals[i] = q.r.data[q.response * n + i] - residuals[i]
    for a in range(listed.count):
        listed.value[a] = dot(residuals, q.r.data + listed.index[a] * n, n)


cdef void gradients_from_matrix(Regression* q) noexcept nogil:
    """Fill in the listed coordinates' gradients from a stored R, without computing the whole fit."""
    cdef Entries* listed = &q.scratch.gradients
    cdef Terms* terms = &q.scratch.work.terms
    cdef double* weight = <double*>terms.weight
    cdef double gradient
    cdef Py_ssize_t a, b, k
    for a in range(listed.count):
        k = listed.index[a]
        gradient = q.target[k]
        for b in range(terms.count):
            gradient -= weight[b] * q.r.matrix[terms.index[b] * q.r.p + k]
        listed.value[a] = gradient


cdef void list_gradients(Regression* q, double lam) noexcept nogil:
    """Step 2: list the coordinates that may violate, with their gradients, in the scratch's `gradients`."""
    cdef Entries* listed = &q.scratch.gradients
    if q.candidates != NULL:
        listed.count = q.candidate_count
        memcpy(listed.index, q.candidates, listed.count * sizeof(int))
        if q.r.matrix != NULL:
            gradients_from_matrix(q)
        else:
            gradients_from_data(q)
    elif q.r.matrix != NULL:
        list_from_matrix(q, (1 - WATCHED) * lam)
    else:
        list_from_strong_pairs(q, common_penalty(q.r, lam))
        gradients_from_data(q)


cdef double admit_worst(Regression* q, double lam, double tol) noexcept nogil:
    """Return the largest violation off the active set. If it is above `tol`, admit the worst and the nearest."""
    cdef Entries* active = q.active
    cdef Entries* listed = &q.scratch.gradients
    cdef Entries* violators = &q.scratch.work.violators
    cdef char* is_active = q.scratch.is_active
    cdef int a, k
    cdef double violation, worst = 0
    list_gradients(q, lam)
    for a in range(active.count):
        is_active[active.index[a]] = True
    violators.count = 0
    for a in range(listed.count):
        k = listed.index[a]
        if k == q.response or is_active[k] or (q.non_negative and listed.value[a] < 0):
            continue
        violation = fabs(listed.value[a]) - penalty_of(q, k, lam)
        worst = max(worst, violation)
        if violation > -WATCHED * lam:
            push(violators, k, violation)
    for a in range(active.count):
        is_active[active.index[a]] = False
    if worst > tol:
        admit_violators(active, violators, most_regression_entrants(active), q.lasso.worker)
    return worst


cdef double active_violation(const Lasso* lasso) noexcept nogil:
    """The largest violation within the active set, for a solved lasso."""
    cdef double* beta = <double*>lasso.beta
    cdef double* high = <double*>lasso.high
    cdef double* low = <double*>lasso.low
    cdef double gradient, worst = 0
    cdef int a
    for a in range(lasso.size):
        gradient = (<double*>lasso.pull)[a] - beta[a]
        if beta[a] != 0:
            worst = larger(worst, fabs(gradient - copysign(high[a], beta[a])))
        else:
            worst = max(worst, max(gradient - high[a], low[a] - gradient))
    return worst


cdef inline void set_regression_residual(Regression* q, double lam, double violation) noexcept nogil:
    """Set `q.residual` from the largest violation, with the allowances for rounding."""
    cdef double size = 1 + sum_abs(q.active.value, q.active.count)
    q.residual = (violation + gradient_rounding(size)) / q.spread
    if q.square_root:  # the residual variance is a difference of large terms
        q.residual += largest_penalty(q, lam) * DBL_EPSILON * (size / q.spread) ** 2


cdef Status solve_regression(Regression* q, double lam, int max_rounds) noexcept nogil:
    """Solve at this lambda, starting from the coefficients in the active set."""
    cdef double tol = accuracy_beside(q.tol, lam)
    cdef double aim = REGRESSION_AIM * tol
    cdef double inside, outside
    cdef Status status
    cdef int m
    q.residual = INFINITY
    q.covered = True
    if q.fit_known:  # the last lambda's gradients tell who will enter, at no cost
        admit_worst(q, lam * q.spread, tol * q.spread)
    for _ in range(max_rounds):
        m = q.active.count
        if not gather_active(q):
            return CANCELLED
        if m > LARGEST_UNPOLLED_REGRESSION and cancelled(q.lasso.worker):
            return CANCELLED

        # Step 1.
        if q.square_root:
            status = solve_square_root(q, lam, tol)
        else:
            set_penalties(q, lam)
            status = solve_lasso(<double*>NULL, q.lasso, aim, 0)
        if status == DIVERGED or status == CANCELLED:
            return status
        if q.square_root and status != VANISHED:  # judge it by the norm that it has, not by the last guess
            set_penalties(q, lam * q.spread)
        inside = active_violation(q.lasso)
        store_solution(<double*>NULL, q.lasso, q.active, &q.scratch.work.terms, KEPT * lam * q.spread)
        if m > 0:
            q.fit_known = False

        # Steps 2 and 3.
        outside = admit_worst(q, lam * q.spread, aim * q.spread)
        set_regression_residual(q, lam, larger(inside, outside))
        if outside <= aim * q.spread:
            if status == VANISHED:
                return VANISHED
            return SOLVED if q.residual <= q.tol else STALLED
    return SOLVED if q.residual <= q.tol else EXHAUSTED
