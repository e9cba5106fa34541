# The joint graphical lasso's input, and the passes over all its pairs: for the top lambda, for the components, and
# for the violations of the optimality conditions; and the projection that makes a W feasible.

cdef int PARTING_BISECTIONS = 48  # these leave the top lambda some 14 digits

cdef struct Joint:
    Py_ssize_t size
    int groups
    const double* s  # by group, row and column
    const double* weights  # of the groups
    const double* pair_weights  # none below 1; or NULL
    Coupling coupling
    double sparsity, similarity  # at lambda = 1


cdef inline double lambda_of_pair(const Joint* joint, double lam, Py_ssize_t j, Py_ssize_t i) noexcept nogil:
    if i != j and joint.pair_weights != NULL:
        return lam * joint.pair_weights[j * joint.size + i]
    return lam


cdef inline void set_pair(Pair* pair, const Joint* joint, double lam, Py_ssize_t j, Py_ssize_t i) noexcept nogil:
    """Sets the penalties of the pair (j, i). Only the coupling of all pairs reaches the diagonal."""
    lam = lambda_of_pair(joint, lam, j, i)
    pair.sparsity = lam * joint.sparsity
    pair.similarity = lam * joint.similarity
    if i == j:
        pair.sparsity = 0
        if joint.coupling != FUSED:
            pair.similarity = 0


cdef inline bint links(Pair* pair, const Joint* joint, double lam, Py_ssize_t j, Py_ssize_t i) noexcept nogil:
    """Whether the pair cannot lie between two components."""
    cdef int k
    set_pair(pair, joint, lam, j, i)
    for k in range(joint.groups):
        pair.pull[k] = -joint.weights[k] * joint.s[(k * joint.size + j) * joint.size + i]
    return excess_of(pair) > 0


cdef double lambda_that_parts(Pair* pair, const Joint* joint, double low, Py_ssize_t j, Py_ssize_t i) noexcept nogil:
    """The least lambda at which the pair does not link, by bisection from a `low` one at which it does."""
    cdef double high = max(2 * low, 1e-300), middle
    while high < INFINITY and links(pair, joint, high, j, i):
        low = high
        high *= 4
    for _ in range(PARTING_BISECTIONS):
        middle = (low + high) / 2
        if links(pair, joint, middle, j, i):
            low = middle
        else:
            high = middle
    return high


cdef inline int root_of(int* parent, int j) noexcept nogil:
    while parent[j] != j:
        parent[j] = parent[parent[j]]
        j = parent[j]
    return j


cdef class JointSource:
    """The covariances of all groups, with their weights and the penalty's form."""

    cdef Joint joint
    cdef object kept

    def __init__(self, const double[:, :, ::1] s, const double[::1] weights, pair_weights, Coupling coupling,
                 double sparsity, double similarity):
        require(s.shape[0] == weights.shape[0] > 0 and s.shape[1] == s.shape[2] > 0, "groups of other sizes")
        require(pair_weights is None or side_of(pair_weights) == s.shape[1], "weights of another size")
        self.kept = s, weights, pair_weights
        self.joint = Joint(s.shape[1], s.shape[0], &s[0, 0, 0], &weights[0], <double*>address(pair_weights), coupling,
                           sparsity, similarity)

    def top_lambda(self, Team team):
        """The least lambda at which every graph is empty."""
        cdef Memory memory = Memory()
        cdef Pair pair = new_pair(memory, self.joint.coupling, self.joint.groups)
        cdef Py_ssize_t i, j
        cdef double top = 0
        with nogil:
            for j in range(self.joint.size):
                if cancelled(team.workers):
                    break
                for i in range(j):
                    if links(&pair, &self.joint, top, j, i):
                        top = lambda_that_parts(&pair, &self.joint, top, j, i)
        team.check()
        return top

    def components(self, double lam, Team team):
        """For each variable, one member of its component."""
        cdef Memory memory = Memory()
        cdef Pair pair = new_pair(memory, self.joint.coupling, self.joint.groups)
        cdef int i, j
        roots = np.arange(self.joint.size, dtype=np.intc)
        cdef int* parent = <int*>address(roots)
        with nogil:
            for j in range(self.joint.size):
                if cancelled(team.workers):
                    break
                for i in range(j):
                    if root_of(parent, i) != root_of(parent, j) and links(&pair, &self.joint, lam, j, i):
                        parent[root_of(parent, j)] = root_of(parent, i)
            for j in range(self.joint.size):
                parent[j] = root_of(parent, j)
        team.check()
        return roots

    def make_feasible(self, double lam, double[:, :, ::1] w, Team team):
        """Moves each pair of `w` to the nearest values at which weight * (W - S) is a subgradient at zero."""
        cdef const Joint* joint = &self.joint
        cdef Py_ssize_t i, j, k, size = joint.size
        require(w.shape[0] == joint.groups and w.shape[1] == w.shape[2] == size, "a W of another size")
        cdef Memory memory = Memory()
        cdef Pair pair = new_pair(memory, joint.coupling, joint.groups)
        with nogil:
            for j in range(size):
                if cancelled(team.workers):
                    break
                for i in range(j + 1):
                    set_pair(&pair, joint, lam, j, i)
                    for k in range(joint.groups):
                        pair.pull[k] = joint.weights[k] * (w[k, j, i] - joint.s[(k * size + j) * size + i])
                    if excess_of(&pair) > 0:
                        for k in range(joint.groups):
                            w[k, j, i] -= pair.x[k] / joint.weights[k]
                            w[k, i, j] = w[k, j, i]
        team.check()

    def violation(self, double lam, tuple precisions, const double[:, :, ::1] inverses, const double[:, ::1] scales,
                  Team team):
        """The largest violation of the optimality conditions, and the penalty.

        `precisions` has row i of group k as its row i * groups + k. `scales` are 1 over the standard deviations.
        """
        cdef const Joint* joint = &self.joint
        cdef Py_ssize_t i, j, k, at, size = joint.size, groups = joint.groups
        require(inverses.shape[0] == scales.shape[0] == groups
                and inverses.shape[1] == inverses.shape[2] == scales.shape[1] == size, "inverses of other sizes")
        cdef Compressed t = view_compressed(precisions, size * groups, size)
        cdef Memory memory = Memory()
        cdef Pair pair = new_pair(memory, joint.coupling, groups)
        cdef double* column = memory.doubles(size * groups)
        cdef double worst = 0, penalty = 0, squares, copies
        with nogil:
            for j in range(size):
                memset(column, 0, size * groups * sizeof(double))
                for at in range(t.start[j], t.start[j + 1]):
                    column[t.index[at]] = t.value[at]
                if cancelled(team.workers):
                    break
                for i in range(j + 1):
                    set_pair(&pair, joint, lam, j, i)
                    squares = 0
                    for k in range(groups):
                        pair.pull[k] = joint.weights[k] * (inverses[k, j, i] - joint.s[(k * size + j) * size + i])
                        squares += fabs(column[i * groups + k])
                    if squares != 0:
                        copies = 1 if i == j else 2
                        penalty += copies * penalty_on(&pair, column + i * groups, 1)
                        find_violation(&pair, column + i * groups)
                    elif excess_of(&pair) == 0:
                        continue
                    squares = 0
                    for k in range(groups):
                        squares += (pair.x[k] * scales[k, i] * scales[k, j] / joint.weights[k]) ** 2
                    worst = larger(squares, worst)
        team.check()
        return sqrt(worst), penalty
