# The logistic regression of a binary variable on a few others and on the covariates, with an intercept for each
# stratum, and a z for every variable. Each response is one task:
#
# 1. Leave out the strata in which the response never varies, and merge the rows that agree on all that is fitted.
# 2. Minimise minus the log of the weighted likelihood, times a normal prior on the slopes, by damped Newton steps.
#    Centring the columns within each stratum eliminates the intercepts from Newton's equations.
# 3. Give every variable Rao's z for entering.
# 4. Give each predictor the signed root of its likelihood ratio instead, from a fit without it.
#
# A row's `stretch` multiplies its predictors and covariates. _models/nodewise/terms.py says why.

from scipy.linalg.cython_lapack cimport dpotrs

cdef enum:
    MOST_FIT_STEPS = 100
    MOST_FIT_HALVINGS = 30
    NO_COLUMN = -1

cdef double FLAT_PRIOR = 1e-9  # a precision that only keeps Newton's equations solvable
cdef double FIT_ROUNDING = 1e-12  # relative, of a loss or a Hessian's diagonal
cdef double LONGEST_INTERCEPT_STEP = 2  # so that one badly fitted stratum does not shorten the steps of all

cdef struct BinaryData:
    const double* outcomes  # n x p zeros and ones
    const double* covariates  # by covariate, then by row
    const double* weights
    const double* stretch  # the same throughout a stratum
    const int* cells  # rows of one cell have the same stratum and covariates
    Strata strata
    Py_ssize_t n, p, n_covariates

# One thread's regression, on m merged rows and k columns: the predictors, and then the covariates.
cdef struct SmallLogistic:
    const BinaryData* data
    int response, n_predictors, n_kept
    Py_ssize_t m, k
    int* predictors
    int* kept  # the rows of the strata that are not left out
    int* merged_row  # of each of those
    int* numbers  # scratch for merging
    int* start
    Strata strata  # of the merged rows
    double* curvature  # of each stratum's intercept
    const int* counting  # 0, 1, 2, ...
    # One value for each merged row.
    int* example  # one of its rows
    double* weight
    double* signed_weight  # negative where the response is zero
    double* eta
    double* best_eta
    double* change  # of eta, in a whole step
    double* trial_eta
    double* error  # the response less its fitted chance, times the weight
    double* variance  # times the weight
    # One value for each column.
    double* slope
    double* best_slope
    double* precision
    double* gradient  # minus the derivative of the loss
    double* step
    # Matrices, which lie in `memory`.
    Buffer* memory
    double* columns  # k x m
    double* centered  # k x m, by the variances within each stratum
    double* weighted  # k x m, the same times the variances
    double* factor  # k x k, Cholesky's of the Hessian
    double* inverse  # k x k, of the Hessian at the best fit
    double* shares  # m x p: the weighted mean of each variable, stretched
    double* products  # k x p
    double* stratum_sums  # p
    double* information  # p


cdef void keep_varying_strata(SmallLogistic* q) noexcept nogil:
    cdef const BinaryData* data = q.data
    cdef const double* y = data.outcomes + q.response
    cdef Py_ssize_t s, i, first, end
    cdef bint varies
    q.n_kept = 0
    q.strata.count = 0
    for s in range(data.strata.count):
        first = data.strata.start[s]
        end = data.strata.start[s + 1]
        varies = False
        for i in range(first, end):
            if y[i * data.p] != y[first * data.p]:
                varies = True
                break
        if varies:
            q.start[q.strata.count] = q.n_kept
            q.strata.count += 1
            for i in range(first, end):
                q.kept[q.n_kept] = i
                q.merged_row[q.n_kept] = data.cells[i]
                q.n_kept += 1


cdef void split_merged_rows(SmallLogistic* q, int variable) noexcept nogil:
    """Part the rows that differ in this variable. They are numbered as they appear, so each stratum stays a run."""
    cdef const double* x = q.data.outcomes + variable
    cdef Py_ssize_t i, key
    memset(q.numbers, 0, 2 * q.m * sizeof(int))
    q.m = 0
    for i in range(q.n_kept):
        key = 2 * <Py_ssize_t>q.merged_row[i] + (x[q.kept[i] * q.data.p] > 0)
        if q.numbers[key] == 0:
            q.example[q.m] = q.kept[i]
            q.m += 1
            q.numbers[key] = q.m
        q.merged_row[i] = q.numbers[key] - 1


cdef void merge_rows(SmallLogistic* q) noexcept nogil:
    """Step 1."""
    cdef Py_ssize_t a, s, i
    keep_varying_strata(q)
    q.m = q.data.n  # which no cell's number reaches
    split_merged_rows(q, q.response)
    for a in range(q.n_predictors):
        split_merged_rows(q, q.predictors[a])
    for s in range(q.strata.count):
        q.start[s] = q.merged_row[q.start[s]]
    q.start[q.strata.count] = q.m
    memset(q.weight, 0, q.m * sizeof(double))
    for i in range(q.n_kept):
        q.weight[q.merged_row[i]] += q.data.weights[q.kept[i]]


cdef bint gather_columns(SmallLogistic* q, bint with_tests) noexcept nogil:
    """Lay out the matrices, and fill in the merged rows. Returns False if memory has run out."""
    cdef const BinaryData* data = q.data
    cdef Py_ssize_t a, i, row, m = q.m, k = q.k
    cdef Py_ssize_t size = 3 * k * m + 2 * k * k
    if with_tests:
        size += (m + k) * data.p
    q.columns = <double*>reserve(q.memory, size * sizeof(double))
    if q.columns == NULL:
        return False
    q.centered = q.columns + k * m
    q.weighted = q.centered + k * m
    q.factor = q.weighted + k * m
    q.inverse = q.factor + k * k
    if with_tests:
        q.shares = q.inverse + k * k
        q.products = q.shares + m * data.p
    for i in range(m):
        row = q.example[i]
        q.signed_weight[i] = q.weight[i] * (2 * data.outcomes[row * data.p + q.response] - 1)
        for a in range(q.n_predictors):
            q.columns[a * m + i] = data.stretch[row] * data.outcomes[row * data.p + q.predictors[a]]
        for a in range(data.n_covariates):
            q.columns[(q.n_predictors + a) * m + i] = data.stretch[row] * data.covariates[a * data.n + row]
    return True


cdef void start_at_log_odds(SmallLogistic* q) noexcept nogil:
    cdef double ones, zeros, log_odds
    cdef int s, i
    memset(q.slope, 0, q.k * sizeof(double))
    for s in range(q.strata.count):
        ones = zeros = 0
        for i in range(q.start[s], q.start[s + 1]):
            if q.signed_weight[i] > 0:
                ones += q.weight[i]
            else:
                zeros += q.weight[i]
        log_odds = log(ones / zeros)
        for i in range(q.start[s], q.start[s + 1]):
            q.eta[i] = log_odds


cdef double minus_log_prior(const SmallLogistic* q, double length) noexcept nogil:
    cdef double slope, total = 0
    cdef Py_ssize_t a
    for a in range(q.k):
        slope = q.slope[a] + length * q.step[a]
        total += q.precision[a] * slope * slope / 2
    return total


cdef double loss_along_step(SmallLogistic* q, double length) noexcept nogil:
    """The loss, with the prior, at this share of the step. Leaves that point's `error` and `variance`."""
    loops.add_multiple(q.trial_eta, q.eta, q.change, 0, length, q.m)
    cdef double loss = loops.logistic_loss(q.error, q.trial_eta, q.signed_weight, q.m)
    loops.logistic_variances(q.variance, q.error, q.signed_weight, LEAST_SAMPLE_WEIGHT, q.m)
    return loss + minus_log_prior(q, length)


cdef void move_along_step(SmallLogistic* q, double length) noexcept nogil:
    loops.add_multiple(q.slope, q.slope, q.step, 0, length, q.k)
    loops.add_multiple(q.eta, q.eta, q.change, 0, length, q.m)


cdef void clear_step(SmallLogistic* q) noexcept nogil:
    memset(q.step, 0, q.k * sizeof(double))
    memset(q.change, 0, q.m * sizeof(double))


cdef void add_slopes_to_change(SmallLogistic* q) noexcept nogil:
    """Add what `step` does to eta, with the intercepts following the slopes."""
    combine(q.trial_eta, q.centered, q.m, q.counting, q.step, q.k, q.m)
    loops.add_multiple(q.change, q.change, q.trial_eta, 0, 1, q.m)


cdef double eliminate_intercepts(SmallLogistic* q) noexcept nogil:
    """Centre the columns, and find their gradients. Put the intercepts' step in `change`, and return its decrement."""
    cdef double gradient, step, decrement = 0
    cdef Py_ssize_t a, s, i, first, end, m = q.m
    for s in range(q.strata.count):
        first = q.start[s]
        end = q.start[s + 1]
        q.curvature[s] = sum_of(q.variance + first, end - first)
        gradient = sum_of(q.error + first, end - first)
        step = gradient / max(q.curvature[s], fabs(gradient) / LONGEST_INTERCEPT_STEP)
        decrement += step * gradient
        for i in range(first, end):
            q.change[i] = step
    for a in range(q.k):
        loops.center_in_strata(q.centered + a * m, q.weighted + a * m, q.columns + a * m, q.variance, q.curvature,
                               q.start, q.strata.count)
    dot_rows(q.gradient, q.centered, m, q.counting, q.k, q.error, m)
    for a in range(q.k):
        q.gradient[a] -= q.precision[a] * q.slope[a]
    return decrement


cdef double find_newton_step(SmallLogistic* q, int held) noexcept nogil:
    """Find the step that leaves the column `held` as it is, and return Newton's decrement."""
    cdef double decrement = eliminate_intercepts(q)
    cdef int k = q.k, one = 1, failure
    cdef Py_ssize_t a, b
    if k == 0:
        return decrement
    for a in range(k):
        dot_rows(q.factor + a * k + a, q.centered, q.m, q.counting + a, k - a, q.weighted + a * q.m, q.m)
        for b in range(a, k):
            if a == held or b == held:
                q.factor[a * k + b] = 0
        q.factor[a * k + a] = q.factor[a * k + a] * (1 + FIT_ROUNDING) + q.precision[a]
    if held != NO_COLUMN:
        q.gradient[held] = 0
    memcpy(q.step, q.gradient, k * sizeof(double))
    dpotrf(b"L", &k, q.factor, &k, &failure)  # the raised diagonal makes it definite
    dpotrs(b"L", &k, &one, q.factor, &k, q.step, &k, &failure)
    add_slopes_to_change(q)
    return decrement + dot(q.step, q.gradient, q.k)


cdef double minimize_small_logistic(SmallLogistic* q, int held, double goal, Worker* worker) noexcept nogil:
    """Step 2, until the decrement is below `goal`. Returns the loss."""
    cdef double new_loss, length
    cdef bint is_last
    clear_step(q)
    cdef double loss = loss_along_step(q, 0)
    for _ in range(MOST_FIT_STEPS):
        is_last = find_newton_step(q, held) < goal
        length = 1
        new_loss = loss_along_step(q, length)
        for _ in range(MOST_FIT_HALVINGS):
            if new_loss <= loss * (1 + FIT_ROUNDING):
                break
            length /= 2
            new_loss = loss_along_step(q, length)
        move_along_step(q, length)
        loss = new_loss
        if is_last or cancelled(worker):
            break
    return loss


cdef void invert_hessian(SmallLogistic* q) noexcept nogil:
    """At the present fit, to which the centred columns then belong too."""
    cdef int k = q.k, failure
    cdef Py_ssize_t a, b
    find_newton_step(q, NO_COLUMN)
    if k == 0:
        return
    dpotri(b"L", &k, q.factor, &k, &failure)
    for a in range(k):
        for b in range(a, k):
            q.inverse[a * k + b] = q.inverse[b * k + a] = q.factor[a * k + b]


cdef void average_variables(SmallLogistic* q) noexcept nogil:
    """Fill in `shares`."""
    cdef const BinaryData* data = q.data
    cdef Py_ssize_t i, row, p = data.p
    cdef double part
    cdef double* shares
    memset(q.shares, 0, q.m * p * sizeof(double))
    for i in range(q.n_kept):
        row = q.kept[i]
        part = data.stretch[row] * data.weights[row] / q.weight[q.merged_row[i]]
        shares = q.shares + q.merged_row[i] * p
        loops.add_multiple(shares, shares, data.outcomes + row * p, 0, part, p)


cdef void score_tests(SmallLogistic* q, double precision, double* z) noexcept nogil:
    """Step 3, after `invert_hessian`. `z` holds the scores on the way."""
    cdef Py_ssize_t a, b, s, j, first, k = q.k, p = q.data.p
    cdef double stretch
    average_variables(q)
    combine(z, q.shares, p, q.counting, q.error, q.m, p)
    memset(q.information, 0, p * sizeof(double))
    for s in range(q.strata.count):
        first = q.start[s]
        stretch = q.data.stretch[q.example[first]]
        combine(q.stratum_sums, q.shares, p, q.counting + first, q.variance + first, q.start[s + 1] - first, p)
        for j in range(p):  # zeros and ones are their own squares
            q.information[j] += q.stratum_sums[j] * (stretch - q.stratum_sums[j] / q.curvature[s])

    if k > 0:  # what the columns explain of a variable tells nothing new
        multiply(q.products, q.weighted, q.m, q.shares, p, False, k, p, q.m, p)
    for a in range(k):
        for b in range(k):
            for j in range(p):
                q.information[j] -= q.products[a * p + j] * q.inverse[a * k + b] * q.products[b * p + j]
    for j in range(p):
        z[j] /= sqrt(max(q.information[j], 0) + precision)
    z[q.response] = 0


cdef void likelihood_ratio_tests(SmallLogistic* q, double best_loss, double goal, double* z,
                                 Worker* worker) noexcept nogil:
    """Step 4, after `invert_hessian`. It spoils the fit."""
    cdef Py_ssize_t a, b, k = q.k
    cdef double gain
    memcpy(q.best_slope, q.slope, k * sizeof(double))
    memcpy(q.best_eta, q.eta, q.m * sizeof(double))
    for a in range(q.n_predictors):
        if cancelled(worker):
            return
        memcpy(q.slope, q.best_slope, k * sizeof(double))
        memcpy(q.eta, q.best_eta, q.m * sizeof(double))
        clear_step(q)
        for b in range(k):  # the step that would be exact if the loss were quadratic
            q.step[b] = -q.inverse[a * k + b] / q.inverse[a * k + a] * q.best_slope[a]
        add_slopes_to_change(q)
        move_along_step(q, 1)
        gain = minimize_small_logistic(q, a, goal, worker) - best_loss
        z[q.predictors[a]] = copysign(sqrt(2 * max(gain, 0)), q.best_slope[a])


cdef struct SmallLogisticJob:
    SmallLogistic** by_thread
    const int* responses
    const unsigned char* is_predictor  # by response, then by variable
    double precision, goal
    # The fields of `LogisticFits`. `z` is null if no tests are wanted.
    double* slopes
    double* intercepts
    double* losses
    double* largest_variances
    double* errors
    double* z


cdef void report_small_logistic(const SmallLogistic* q, SmallLogisticJob* job, Py_ssize_t index,
                                double loss) noexcept nogil:
    cdef const BinaryData* data = q.data
    cdef double* slopes = job.slopes + index * (data.p + data.n_covariates)
    cdef Py_ssize_t a, i, merged
    job.losses[index] = loss - minus_log_prior(q, 0)
    job.intercepts[index] = q.eta[0]
    for a in range(q.k):
        job.intercepts[index] -= q.slope[a] * q.columns[a * q.m]
    for a in range(q.n_predictors):
        slopes[q.predictors[a]] = q.slope[a]
        job.largest_variances[index] = larger(job.largest_variances[index], q.inverse[a * q.k + a])
    memcpy(slopes + data.p, q.slope + q.n_predictors, data.n_covariates * sizeof(double))
    for i in range(q.n_kept):
        merged = q.merged_row[i]
        job.errors[index * data.n + q.kept[i]] = q.error[merged] / q.weight[merged]


cdef void small_logistic(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The task for one response."""
    cdef SmallLogisticJob* job = <SmallLogisticJob*>context
    cdef SmallLogistic* q = job.by_thread[worker.rank]
    cdef Py_ssize_t a, j, p = q.data.p
    q.response = job.responses[index]
    q.n_predictors = 0
    for j in range(p):
        if job.is_predictor[index * p + j]:
            q.predictors[q.n_predictors] = j
            q.n_predictors += 1
    q.k = q.n_predictors + q.data.n_covariates
    for a in range(q.k):
        q.precision[a] = max(job.precision, FLAT_PRIOR) if a < q.n_predictors else FLAT_PRIOR

    merge_rows(q)
    if q.m == 0 or cancelled(worker):
        return
    if not gather_columns(q, job.z != NULL):
        out_of_memory(worker)
        return
    start_at_log_odds(q)
    cdef double loss = minimize_small_logistic(q, NO_COLUMN, job.goal, worker)
    invert_hessian(q)
    report_small_logistic(q, job, index, loss)
    if job.z != NULL:
        score_tests(q, max(job.precision, FLAT_PRIOR), job.z + index * p)
        likelihood_ratio_tests(q, loss, job.goal, job.z + index * p, worker)


cdef SmallLogistic* new_small_logistic(Memory memory, const BinaryData* data) except NULL:
    cdef SmallLogistic* q = <SmallLogistic*>memory.zeros(1, sizeof(SmallLogistic))
    cdef Py_ssize_t n = data.n, most_columns = data.p + data.n_covariates
    q.data = data
    q.predictors = memory.ints(data.p)
    q.kept = memory.ints(n)
    q.merged_row = memory.ints(n)
    q.numbers = memory.ints(2 * n)
    q.start = memory.ints(data.strata.count + 1)
    q.strata.start = q.start
    q.curvature = memory.doubles(data.strata.count)
    q.counting = new_counting(memory, max(n, most_columns))
    q.example = memory.ints(n)
    q.weight = memory.doubles(n)
    q.signed_weight = memory.doubles(n)
    q.eta = memory.doubles(n)
    q.best_eta = memory.doubles(n)
    q.change = memory.doubles(n)
    q.trial_eta = memory.doubles(n)
    q.error = memory.doubles(n)
    q.variance = memory.doubles(n)
    q.slope = memory.doubles(most_columns)
    q.best_slope = memory.doubles(most_columns)
    q.precision = memory.doubles(most_columns)
    q.gradient = memory.doubles(most_columns)
    q.step = memory.doubles(most_columns)
    q.memory = memory.buffer()
    q.stratum_sums = memory.doubles(data.p)
    q.information = memory.doubles(data.p)
    return q


# Each field has a row or an entry for each response, which is zero if that varies in no stratum.
LogisticFits = namedtuple("LogisticFits", [
    "slopes",  # on all the variables, and then on the covariates
    "intercepts",  # of the first stratum in which the response varies
    "losses",  # minus the log-likelihood
    "largest_variances",  # of a predictor's slope
    "errors",  # for each row, the response less its fitted chance
    "z",  # for each variable; None without tests
])


def logistic_fits(const double[:, ::1] outcomes, const double[:, ::1] covariates, const double[::1] weights,
                  const double[::1] stretch, const int[::1] cells, const int[::1] starts, const int[::1] responses,
                  const unsigned char[:, ::1] is_predictor, double precision, double goal, bint with_tests, Team team):
    """Fit each response on the variables that its row of `is_predictor` marks, and return `LogisticFits`.

    The first six arguments are as in `BinaryData`. `precision` is that of the prior on the predictors' slopes, and
    `goal` is Newton's decrement at which a fit stops.
    """
    cdef Py_ssize_t rank, count = responses.shape[0], n = outcomes.shape[0], p = outcomes.shape[1]
    require(covariates.shape[1] == weights.shape[0] == stretch.shape[0] == cells.shape[0] == n
            and is_predictor.shape[0] == count and is_predictor.shape[1] == p, "binary data of other sizes")
    require_below(&responses[0], count, p)
    require_below(&cells[0], n, n)
    cdef const double* first_covariate = NULL
    if covariates.shape[0] > 0:
        first_covariate = &covariates[0, 0]
    cdef BinaryData data = BinaryData(
        outcomes=&outcomes[0, 0], covariates=first_covariate, weights=&weights[0], stretch=&stretch[0],
        cells=&cells[0], strata=view_strata(starts, n), n=n, p=p, n_covariates=covariates.shape[0])

    cdef Memory memory = Memory()
    cdef SmallLogistic** by_thread = <SmallLogistic**>memory.zeros(team.board.threads, sizeof(void*))
    for rank in range(team.board.threads):
        by_thread[rank] = new_small_logistic(memory, &data)
    fits = LogisticFits(
        slopes=np.zeros((count, p + data.n_covariates)), intercepts=np.zeros(count), losses=np.zeros(count),
        largest_variances=np.zeros(count), errors=np.zeros((count, n)), z=np.zeros((count, p)) if with_tests else None)
    cdef SmallLogisticJob job = SmallLogisticJob(
        by_thread=by_thread, responses=&responses[0], is_predictor=&is_predictor[0, 0], precision=precision, goal=goal,
        slopes=<double*>address(fits.slopes), intercepts=<double*>address(fits.intercepts),
        losses=<double*>address(fits.losses), largest_variances=<double*>address(fits.largest_variances),
        errors=<double*>address(fits.errors), z=<double*>address(fits.z))
    team.run(small_logistic, &job, count)
    return fits
