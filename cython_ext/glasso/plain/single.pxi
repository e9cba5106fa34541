# One plain problem at one lambda, with dense results, as R's glasso gives them.
#
# R calls `hdglasso_glasso` through its `.C`, which needs neither R's headers nor a compiler. Every argument is an
# array of doubles. These solves are too short to listen for Ctrl-C, so they never run any Python.

cdef extern from * nogil:
    """
    typedef void (*GlassoForR)(double *, double *, double *, double *, double *, double *, double *);
    static GlassoForR glasso_for_r;

    Py_EXPORTED_SYMBOL void hdglasso_glasso(double *settings, double *s, double *rho, double *zeros, double *w,
                                            double *wi, double *outcome) {
        if (glasso_for_r) glasso_for_r(settings, s, rho, zeros, w, wi, outcome);
    }
    """
    ctypedef void (*GlassoForR)(double*, double*, double*, double*, double*, double*, double*) noexcept nogil
    GlassoForR glasso_for_r

cdef enum Setting:  # the places in R's `settings`
    N_VARIABLES, RHO_LENGTH, N_ZEROS, PENALIZES_DIAGONAL, TOLERANCE, SWEEP_LIMIT

cdef enum Told:  # and in its `outcome`
    IS_SOLVED, RESIDUAL_BOUND, N_SWEEPS, OBJECTIVE


cdef class SingleSolver:
    """For problems of up to `capacity` variables. It serves one thread at a time."""

    cdef Team team
    cdef PlainSolver solver
    cdef EntryLists storage
    cdef Memory memory
    cdef PlainFit fit
    cdef int most_sweeps
    cdef double objective

    def __cinit__(self, int capacity, int most_sweeps, int largest_in_double, double tightest_in_single):
        self.team = Team()
        self.team.board.next_poll = INFINITY
        self.solver = PlainSolver(capacity, largest_in_double, tightest_in_single, self.team)
        self.storage = EntryLists(1)
        self.memory = Memory()
        self.fit.entries = self.storage.lists
        self.fit.starts = <int64_t*>self.memory.zeros(capacity + 2, sizeof(int64_t))
        self.most_sweeps = most_sweeps

    cdef bint run(self, const Plain* problem, double lam, double tol, double max_sweeps, double* w,
                  double* wi) noexcept nogil:
        """Fill W, and T in `wi`, which starts as zeros. False if the problem must go the ordinary way."""
        cdef Worker* worker = self.team.workers
        cdef const Covariance* s = &self.solver.s
        cdef Py_ssize_t j, k, at
        cdef double value, weight
        self.team.board.cancelled = self.team.board.out_of_memory = 0
        if not (0 < tol < INFINITY and 1 <= max_sweeps < INFINITY and self.solver.load(problem)):
            return False
        if not self.solver.step(lam, tol, <int>min(max_sweeps, self.most_sweeps), NULL, &self.fit, worker):
            return False
        self.objective = -self.solver.invert(&self.fit, w, worker)
        for j in range(s.p):
            for at in range(self.fit.starts[j], self.fit.starts[j + 1]):
                k = self.fit.entries.index[at]
                wi[j * s.p + k] = value = self.fit.entries.value[at]
                weight = 1 if s.weights == NULL else s.weights[j * s.p + k]
                if k == j:
                    weight = self.solver.diagonal_weights[j]
                self.objective += value * s.matrix[j * s.p + k] + lam * weight * fabs(value)
        return self.objective < INFINITY

    def solve(self, const double[:, ::1] s, double lam, const double[:, ::1] weights, const double[:, ::1] zeros,
              bint penalize_diagonal, double tol, int max_sweeps):
        """(W, T, residual, sweeps, objective), or None unless the problem is plain. `zeros` is 2 x k."""
        cdef Py_ssize_t p = s.shape[0]
        if not 0 < p <= self.solver.capacity or s.shape[1] != p:
            return None
        cdef Plain problem = Plain(p=p, s=&s[0, 0], weights=NULL, weights_are_finite=True,
                                   penalize_diagonal=penalize_diagonal, zeros=NULL, n_zeros=0, origin=0)
        if weights is not None:
            if not weights.shape[0] == weights.shape[1] == p:
                return None
            problem.weights = &weights[0, 0]
        if zeros is not None:
            require(zeros.shape[0] == 2 and zeros.shape[1] > 0, "zeros that are no pairs")
            problem.zeros = &zeros[0, 0]
            problem.n_zeros = zeros.shape[1]
        w = np.empty((p, p))
        wi = np.zeros((p, p))
        cdef double* w_memory = <double*>address(w)
        cdef double* wi_memory = <double*>address(wi)
        cdef bint is_solved
        with nogil:
            is_solved = self.run(&problem, lam, tol, max_sweeps, w_memory, wi_memory)
        return (w, wi, self.fit.residual, self.fit.sweeps, self.objective) if is_solved else None

    def serve_r(self):
        """Answer R's calls from now on, and no others."""
        global solver_for_r, glasso_for_r
        solver_for_r = self
        glasso_for_r = answer_r


cdef SingleSolver solver_for_r


cdef void answer_r(double* settings, double* s, double* rho, double* zeros, double* w, double* wi,
                   double* outcome) noexcept nogil:
    """R has made sure of the arrays' lengths. `rho` is one number or a matrix."""
    cdef double diagonal = settings[<int>PENALIZES_DIAGONAL]
    cdef bint is_matrix = settings[<int>RHO_LENGTH] > 1
    cdef double lam = 1 if is_matrix else rho[0]
    cdef Plain problem = Plain(p=<int>settings[<int>N_VARIABLES], s=s, weights=NULL, weights_are_finite=True,
                               penalize_diagonal=diagonal == 1, zeros=zeros, n_zeros=<Py_ssize_t>settings[<int>N_ZEROS],
                               origin=1)
    if is_matrix:
        problem.weights = rho
    if diagonal != 0 and diagonal != 1:  # it is NA
        return
    if solver_for_r.run(&problem, lam, settings[<int>TOLERANCE], settings[<int>SWEEP_LIMIT], w, wi):
        outcome[<int>IS_SOLVED] = 1
        outcome[<int>RESIDUAL_BOUND] = solver_for_r.fit.residual
        outcome[<int>N_SWEEPS] = solver_for_r.fit.sweeps
        outcome[<int>OBJECTIVE] = solver_for_r.objective
