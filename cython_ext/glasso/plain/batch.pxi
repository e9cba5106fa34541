# Many plain problems, each along its own lambdas. A task is one problem, so a thread never waits for another.

cdef struct BatchJob:
    const Plain* problems  # one that is left out has no variables
    const int* order  # the largest first, so that no thread is left with a long task at the end
    Py_ssize_t count
    const double* lambdas  # problem by problem, each decreasing
    const int64_t* first_lambda  # of each problem
    PlainFit* fits  # for each of those
    void** solvers  # a `PlainSolver` for each thread
    unsigned char* succeeded
    double tol
    int max_sweeps


cdef void check_problem(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef BatchJob* job = <BatchJob*>context
    job.succeeded[index] = (<PlainSolver>job.solvers[worker.rank]).load(job.problems + index)


cdef void solve_problem(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef BatchJob* job = <BatchJob*>context
    cdef void* solver = job.solvers[worker.rank]
    cdef Py_ssize_t at, number = job.order[index]
    cdef PlainFit* last = NULL
    report_done(worker, <double>index / job.count)
    if not (<PlainSolver>solver).load(job.problems + number):
        return
    for at in range(job.first_lambda[number], job.first_lambda[number + 1]):
        if not (<PlainSolver>solver).step(job.lambdas[at], job.tol, job.max_sweeps, last, job.fits + at, worker):
            return
        last = job.fits + at
    job.succeeded[number] = True


cdef const double* square_of(array, Py_ssize_t p) except NULL:
    require(array.shape == (p, p) and array.dtype == np.float64, "a matrix of another shape or type")
    return <double*>address(array)


cdef class PlainBatch:
    """`covs` has None for a problem to leave out. Problem i has the lambdas from first_lambda[i] to the next."""

    cdef BatchJob job
    cdef Team team
    cdef Memory memory
    cdef EntryLists storage
    cdef list solvers
    cdef tuple arrays

    def __cinit__(self, list covs, list weights, const double[::1] lambdas, const int64_t[::1] first_lambda,
                  bint penalize_diagonal, int largest_in_double, double tightest_in_single, Team team):
        cdef Py_ssize_t i, at, count = len(covs)
        require(0 < count == len(weights) == first_lambda.shape[0] - 1, "lists of other lengths")
        require(first_lambda[0] == 0 and first_lambda[count] == lambdas.shape[0] > 0, "lambdas of another number")
        self.team = team
        self.memory = Memory()
        self.storage = EntryLists(lambdas.shape[0])
        cdef Plain* problems = <Plain*>self.memory.zeros(count, sizeof(Plain))
        cdef int[::1] sizes = np.zeros(count, np.intc)
        for i in range(count):
            require(first_lambda[i] <= first_lambda[i + 1], "lambdas out of order")
            if covs[i] is not None:
                sizes[i] = problems[i].p = len(covs[i])
                problems[i].s = square_of(covs[i], sizes[i])
                problems[i].penalize_diagonal = penalize_diagonal
                if weights[i] is not None:
                    problems[i].weights = square_of(weights[i], sizes[i])
        cdef PlainFit* fits = <PlainFit*>self.memory.zeros(lambdas.shape[0], sizeof(PlainFit))
        cdef int64_t* starts = <int64_t*>self.memory.zeros(np.diff(first_lambda) @ np.add(sizes, 2), sizeof(int64_t))
        for i in range(count):
            for at in range(first_lambda[i], first_lambda[i + 1]):
                fits[at].entries = self.storage.lists + at
                fits[at].starts = starts
                starts += sizes[i] + 2
        capacity = max(np.max(sizes), 1)
        self.solvers = [PlainSolver(capacity, largest_in_double, tightest_in_single, team) for _ in range(team.threads)]
        cdef void** solvers = <void**>self.memory.zeros(team.threads, sizeof(void*))
        for i in range(team.threads):
            solvers[i] = <void*>self.solvers[i]
        order = np.argsort(np.negative(sizes), kind="stable").astype(np.intc)
        self.arrays = list(covs), list(weights), lambdas, first_lambda, order
        self.job = BatchJob(problems=problems, order=<int*>address(order), count=count, lambdas=&lambdas[0],
                            first_lambda=&first_lambda[0], fits=fits, solvers=solvers, succeeded=NULL, tol=0,
                            max_sweeps=0)

    cdef run(self, Task task):
        require(self.solvers is not None, "a batch that has been solved")
        succeeded = np.zeros(self.job.count, bool)
        self.job.succeeded = <unsigned char*>address(succeeded)
        self.team.run(task, &self.job, self.job.count)
        return succeeded

    def are_plain(self):
        """For each problem, whether its S and its weights are."""
        return self.run(check_problem)

    def solve(self, double tol, int max_sweeps):
        """Returns for each problem whether all its lambdas were solved. It then frees its scratch."""
        self.job.tol = tol
        self.job.max_sweeps = max_sweeps
        succeeded = self.run(solve_problem)
        self.solvers = None
        self.arrays += (succeeded,)
        return succeeded.copy()

    def fit(self, Py_ssize_t problem, Py_ssize_t rank):
        """A solved problem's precision matrix at one of its lambdas, its residual and sweeps, and its route."""
        require(self.solvers is None and 0 <= problem < self.job.count and self.job.succeeded[problem], "no such fit")
        cdef Py_ssize_t at = self.job.first_lambda[problem] + rank, p = self.job.problems[problem].p
        require(0 <= rank and at < self.job.first_lambda[problem + 1], "no such lambda")
        cdef PlainFit* fit = self.job.fits + at
        route = ("float32",) * fit.used_single + ("float64",) * fit.used_double
        return copy_of_columns(fit.entries, fit.starts, p), fit.residual, fit.sweeps, route
