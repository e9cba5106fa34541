# A small graphical lasso from end to end without Python, for callers who have thousands of them.
#
# It takes the dense solver's own steps, and so ends in the same certificate. It handles only the plain case: a finite,
# symmetric S in moderate units, valid penalties, and sweeps that succeed. Anything else it declines, with no reason
# given. The caller then goes the ordinary way, which has the checks, the messages and the rescues.

cdef double PLAIN_ASYMMETRY = 1e-12  # relative; what computing the two triangles apart leaves
cdef double PLAIN_RANGE = 1e50  # of a variance or a penalty, and of its reciprocal
cdef double INVERSE_SHARE_OF_TOL = 1e-4  # an inverse that is less exact belongs to a nearly singular S

# A problem as its caller holds it. Nothing in it has been checked but the sizes.
cdef struct Plain:
    int p
    const double* s
    const double* weights  # or NULL
    bint weights_are_finite  # whether they must be, as R's rho must
    bint penalize_diagonal
    const double* zeros  # the first variable of each forced zero, and then the second of each
    Py_ssize_t n_zeros
    int origin  # the number that `zeros` give the first variable

# The solution at one lambda. Its `starts` have p + 2 places.
cdef struct PlainFit:
    Entries* entries
    int64_t* starts
    double residual
    int sweeps
    bint used_single, used_double


cdef inline Compressed view_of_fit(const PlainFit* fit) noexcept nogil:
    if fit == NULL:
        return Compressed(NULL, NULL, NULL)
    return Compressed(fit.entries.value, fit.entries.index, fit.starts)


cdef inline bint is_moderate(double x) noexcept nogil:
    return 1 / PLAIN_RANGE < x < PLAIN_RANGE


cdef inline double mean_of_triangles(double lower, double upper) noexcept nogil:
    return lower if lower == upper else lower / 2 + upper / 2


cdef double factorize_columns(const Entries* columns, int size, Assembly* scratch, Worker* worker) noexcept nogil:
    """Leave a matrix's Cholesky factor in `scratch`. Returns its log-determinant, or minus infinity if it has none."""
    cdef Py_ssize_t j, width = round_up(size, CHOLESKY_ALIGNMENT)
    cdef double log_determinant = 0
    if not cholesky_succeeds(columns, size, scratch, worker):
        return -INFINITY
    for j in range(size):
        log_determinant += 2 * log((<double*>on_cache_line(scratch.factor.memory))[j * width + j])
    return log_determinant


cdef void invert_factorized(int size, Assembly* scratch, double* inverse) noexcept nogil:
    """Write the dense inverse of the matrix whose factor is in `scratch`."""
    cdef Py_ssize_t j, k, later, width = round_up(size, CHOLESKY_ALIGNMENT)
    cdef double pivot
    cdef const double* factor_row
    cdef double* row
    for j in range(size - 1, -1, -1):  # each row follows from the factor's, and the rows below it
        factor_row = <double*>on_cache_line(scratch.factor.memory) + j * width
        row = inverse + j * size
        later = size - j - 1
        pivot = factor_row[j]
        if later:
            combine(row + j + 1, row + size + j + 1, size, scratch.counting, factor_row + j + 1, later, later)
        for k in range(j + 1, size):
            row[k] /= -pivot
            inverse[k * size + j] = row[k]
        row[j] = (1 / pivot - dot(factor_row + j + 1, row + j + 1, later)) / pivot


cdef class PlainSolver:
    """Solves one problem after another, of up to `capacity` variables. `load` it, and `step` down its lambdas."""

    cdef int capacity, largest_in_double
    cdef double tightest_in_single
    cdef double top_lam  # the least that gives the loaded problem no penalised edge
    cdef ComponentSolver components
    cdef Memory memory
    cdef Covariance s
    cdef double* matrix
    cdef double* weights
    cdef double* variances
    cdef double* diagonal_weights
    cdef double* spreads
    cdef double* square  # scratch
    cdef Entries* columns  # views of a matrix that is to be inverted

    def __cinit__(self, int capacity, int largest_in_double, double tightest_in_single, Team team):
        require(capacity > 0, "a solver for no variables")
        self.capacity = capacity
        self.largest_in_double = largest_in_double
        self.tightest_in_single = tightest_in_single
        ones = np.ones(capacity)
        self.components = ComponentSolver(Source(ones, data=ones[:, None]), ones, 0, team)
        self.memory = Memory()
        self.matrix = self.memory.doubles(capacity * capacity)
        self.weights = self.memory.doubles(capacity * capacity)
        self.square = self.memory.doubles(capacity * capacity)
        self.variances = self.memory.doubles(capacity)
        self.diagonal_weights = self.memory.doubles(capacity)
        self.spreads = self.memory.doubles(capacity)
        self.columns = <Entries*>self.memory.zeros(capacity, sizeof(Entries))

    cdef bint load_matrix(self, const double* given) noexcept nogil:
        cdef Py_ssize_t j, k, p = self.s.p
        cdef double lower, upper, unit
        for j in range(p):
            if not is_moderate(given[j * p + j]):
                return False
            self.matrix[j * p + j] = self.variances[j] = given[j * p + j]
            self.spreads[j] = sqrt(self.variances[j])
            for k in range(j):
                lower = given[j * p + k]
                upper = given[k * p + j]
                unit = self.spreads[j] * self.spreads[k]
                if not (fabs(lower - upper) <= PLAIN_ASYMMETRY * unit and fabs(lower) < PLAIN_RANGE * unit):
                    return False
                self.matrix[j * p + k] = self.matrix[k * p + j] = mean_of_triangles(lower, upper)
        return True

    cdef bint load_weights(self, const Plain* problem) noexcept nogil:
        cdef Py_ssize_t j, k, p = self.s.p
        cdef double lower = 1, upper = 1
        for j in range(p):
            for k in range(j + 1):
                if problem.weights != NULL:
                    lower = problem.weights[j * p + k]
                    upper = problem.weights[k * p + j]
                if lower == upper == INFINITY:
                    if k == j or problem.weights_are_finite:
                        return False
                elif not ((lower == 0 or is_moderate(lower)) and fabs(lower - upper) <= PLAIN_ASYMMETRY * lower):
                    return False
                self.weights[j * p + k] = self.weights[k * p + j] = mean_of_triangles(lower, upper)
        return True

    cdef bint load_zeros(self, const Plain* problem) noexcept nogil:
        cdef Py_ssize_t i, p = self.s.p
        cdef double one, other
        for i in range(problem.n_zeros):
            one = problem.zeros[i] - problem.origin
            other = problem.zeros[problem.n_zeros + i] - problem.origin
            if not (0 <= one < p and 0 <= other < p and one != other and one == <int>one and other == <int>other):
                return False
            self.weights[<int>one * p + <int>other] = self.weights[<int>other * p + <int>one] = INFINITY
        return True

    cdef bint load(self, const Plain* problem) noexcept nogil:
        """Copy the problem, and start its path. False unless it is plain."""
        cdef Py_ssize_t j, k, p = problem.p
        cdef bint is_weighted = problem.weights != NULL or problem.n_zeros > 0
        cdef double weight = 1, top_lam = 0
        if not 0 < p <= self.capacity:
            return False
        self.s.p = p
        self.s.matrix = self.matrix
        self.s.variances = self.variances
        self.s.weights = self.weights if is_weighted else NULL
        if not self.load_matrix(problem.s):
            return False
        if is_weighted and not (self.load_weights(problem) and self.load_zeros(problem)):
            return False
        for j in range(p):
            self.diagonal_weights[j] = problem.penalize_diagonal * (self.weights[j * p + j] if is_weighted else 1)
            for k in range(j):
                if is_weighted:
                    weight = self.weights[j * p + k]
                if weight > 0:
                    top_lam = max(top_lam, fabs(self.matrix[j * p + k]) / weight)
        self.top_lam = top_lam
        self.components.begin(&self.s, self.diagonal_weights, top_lam)
        return True

    cdef void connect(self, double lam) noexcept nogil:
        cdef int j, k, p = self.s.p
        cdef double penalty = lam
        for j in range(p):
            for k in range(j):
                if self.s.weights != NULL:
                    penalty = weighted(lam, self.weights[j * p + k])
                if fabs(self.matrix[j * p + k]) > penalty:
                    self.components.join(j, k)

    cdef bint step(self, double lam, double tol, int max_sweeps, const PlainFit* last, PlainFit* fit,
                   Worker* worker) noexcept nogil:
        """Fill `fit` at the next lambda, from the `last` one or NULL. False if it must go the ordinary way."""
        cdef Compressed start = view_of_fit(last)
        cdef int largest_in_double = self.s.p if tol < self.tightest_in_single else self.largest_in_double
        cdef bint again = False
        fit.sweeps = 0
        fit.used_single = fit.used_double = False
        if lam == 0 and self.s.weights == NULL:
            return self.invert_s(tol, fit, worker)
        if not (lam == 0 or is_moderate(lam)):
            return False
        self.connect(lam)
        while True:
            self.components.lay_out(lam, &start, largest_in_double, again)
            self.components.solve_blocks(tol, max_sweeps, &start, NULL, worker)
            if cancelled(worker):
                return False
            fit.sweeps += self.components.sweeps
            fit.used_single |= self.components.used_single
            fit.used_double |= self.components.used_double
            if not self.components.n_retriable:
                break
            again = True
        if self.components.n_failed or not make_room(fit.entries, self.components.count_entries(fit.starts)):
            return False
        self.components.write_precision(fit.entries.value, fit.entries.index, fit.starts)
        fit.residual = self.components.residual
        return True

    cdef double log_determinant(self, const PlainFit* fit, Worker* worker) noexcept nogil:
        cdef int j
        cdef int64_t first
        for j in range(self.s.p):
            first = fit.starts[j]
            self.columns[j] = Entries(fit.entries.index + first, fit.entries.value + first,
                                      fit.starts[j + 1] - first, 0)
        return factorize_columns(self.columns, self.s.p, &self.components.scratch[worker.rank].assembly, worker)

    cdef double invert(self, const PlainFit* fit, double* w, Worker* worker) noexcept nogil:
        """Write the inverse of the fit's precision matrix, and return that matrix's log-determinant."""
        cdef double log_determinant = self.log_determinant(fit, worker)
        if log_determinant > -INFINITY:
            invert_factorized(self.s.p, &self.components.scratch[worker.rank].assembly, w)
        return log_determinant

    cdef bint invert_s(self, double tol, PlainFit* fit, Worker* worker) noexcept nogil:
        """The fit without any penalty. Its certificate is the distance of its own inverse from S."""
        cdef Assembly* scratch = &self.components.scratch[worker.rank].assembly
        cdef int j, k, p = self.s.p
        for j in range(p):
            self.columns[j] = Entries(<int*>scratch.counting, self.matrix + j * p, p, 0)
        if factorize_columns(self.columns, p, scratch, worker) == -INFINITY:
            return False
        invert_factorized(p, scratch, self.square)
        if not make_room(fit.entries, p * p):
            return False
        fit.entries.count = 0
        for j in range(p):
            fit.starts[j] = fit.entries.count
            for k in range(p):
                if self.square[j * p + k] != 0:
                    push(fit.entries, k, self.square[j * p + k])
        fit.starts[p] = fit.entries.count
        if self.invert(fit, self.square, worker) == -INFINITY:
            return False
        cdef double distance = 0, largest_precision = 0
        for j in range(p):
            for k in range(j + 1):
                distance = larger(distance, fabs(self.square[j * p + k] - self.matrix[j * p + k])
                                  / (self.spreads[j] * self.spreads[k]))
            for k in range(fit.starts[j], fit.starts[j + 1]):
                if fit.entries.index[k] == j:
                    largest_precision = larger(largest_precision, fit.entries.value[k] * self.variances[j])
        fit.residual = distance + p * p * DBL_EPSILON * largest_precision  # with the rounding of the second inverse
        fit.used_double = True
        return fit.residual <= INVERSE_SHARE_OF_TOL * tol
