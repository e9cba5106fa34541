# Stepwise covariance selection among listed pairs, at a false discovery rate.
#
# With E edges among m possible ones, a pair passes if its p-value is below w * fdr * E / m. That is Benjamini and
# Hochberg's threshold, with a weight w that averages about 1. The weight is larger between nodes that have many other
# edges, since real graphs have hubs. The search repeats two steps until no pair can be added:
#
# 1. Drop each failing edge that is the weakest of those at both of its nodes, until none fails.
# 2. Add each passing pair that is the strongest of those at both of its nodes.
#
# A step changes at most one edge at a node, ties apart, and then the nodes that changed are tested again. Nothing
# depends on the order of the nodes. Each pair may be added only a few times, so the search ends, and every edge then
# passes.

cdef enum:
    MOST_ADDITIONS = 3  # of one pair; a pair that keeps coming back is in a cycle with others
    NODES_IN_TASK = 16

cdef double DEGREE_OFFSET = 3  # a node's weight is its degree plus this; a smaller one favours hubs more

cdef struct Stepwise:
    Pairs pairs
    const double* log_priors  # of each pair
    double log_level  # of fdr / m
    Py_ssize_t n_edges
    double* z
    double* surprises  # of each z, once it has been needed, and until then negative
    unsigned char* additions
    double* log_weights  # for each node: as it is, and without one of its edges
    double* best  # for each node, the highest score of the contenders there
    int* contenders
    double* scores  # of the contenders
    int* changed
    Py_ssize_t n_changed
    unsigned char* is_waiting  # for each node, whether it has changed and its pairs are yet to be combined
    Buffer** buffers  # one for each thread


cdef void test_some_nodes(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Stepwise* search = <Stepwise*>context
    cdef Py_ssize_t i
    for i in range(index * NODES_IN_TASK, min((index + 1) * NODES_IN_TASK, search.n_changed)):
        test_ends_of(&search.pairs, search.changed[i], search.buffers[worker.rank], worker)


cdef void test_changed_nodes(Stepwise* search, Worker* worker) noexcept nogil:
    """Bring the tests and the weights up to date with the graph."""
    cdef Pairs* pairs = &search.pairs
    cdef Py_ssize_t i, place, pair
    cdef int j
    run_tasks(worker, test_some_nodes, search, pieces_of(search.n_changed, NODES_IN_TASK))
    for i in range(search.n_changed):
        search.is_waiting[search.changed[i]] = True
    for i in range(search.n_changed):
        j = search.changed[i]
        search.is_waiting[j] = False
        search.log_weights[2 * j] = log(pairs.degrees[j] + DEGREE_OFFSET)
        search.log_weights[2 * j + 1] = log(pairs.degrees[j] - 1 + DEGREE_OFFSET)
        for place in range(pairs.first_end[j], pairs.first_end[j + 1]):
            if search.is_waiting[pairs.ends[place].partner]:  # the pair is met again from there
                continue
            pair = pairs.ends[place].pair
            search.z[pair] = combined_z(pairs.ends + pairs.places[2 * pair], pairs.ends + pairs.places[2 * pair + 1])
            search.surprises[pair] = -1


cdef Py_ssize_t list_contenders(Stepwise* search, bint is_adding) noexcept nogil:
    """List the absent pairs that pass, or the edges that fail, with a score that is highest for the clearest cases."""
    cdef Pairs* pairs = &search.pairs
    cdef Py_ssize_t pair, count = 0
    cdef Py_ssize_t n_others = search.n_edges if is_adding else max(search.n_edges - 1, 0)  # beside the pair in hand
    cdef double log_mean_weight = 2 * log(2.0 * n_others / pairs.s.p + DEGREE_OFFSET)
    cdef double needed = log_mean_weight - search.log_level - log(n_others + 1)
    cdef const double* log_weights = search.log_weights + (not is_adding)
    cdef unsigned char state = NO_EDGE if is_adding else EDGE
    cdef double margin, z
    for pair in range(pairs.count):
        if pairs.states[pair] != state:
            continue
        margin = search.log_priors[pair] - needed
        margin += log_weights[2 * pairs.heads[pair]] + log_weights[2 * pairs.tails[pair]]
        z = search.z[pair]
        if is_adding:
            if search.additions[pair] == MOST_ADDITIONS or z == 0 or margin + most_surprise(z) <= 0:
                continue
        elif margin + least_surprise(z) >= 0:
            continue
        if search.surprises[pair] < 0:
            search.surprises[pair] = surprise_of(z)
        margin += search.surprises[pair]
        if not is_adding:
            margin = -margin
        if margin > 0:
            search.contenders[count] = pair
            search.scores[count] = margin
            count += 1
    return count


cdef inline void note_change(Stepwise* search, int j) noexcept nogil:
    if search.best[j] > 0:
        search.best[j] = 0  # so that a tie does not list it twice
        search.changed[search.n_changed] = j
        search.n_changed += 1


cdef bint take_step(Stepwise* search, bint is_adding, Worker* worker) noexcept nogil:
    """Add or drop the contenders that lead at both of their nodes. False if there was none."""
    cdef Pairs* pairs = &search.pairs
    cdef Py_ssize_t i, n_winners = 0, count = list_contenders(search, is_adding)
    cdef int pair, head, tail, change = 1 if is_adding else -1
    if count == 0 or cancelled(worker):
        return False
    memset(search.best, 0, pairs.s.p * sizeof(double))
    for i in range(count):
        head = pairs.heads[search.contenders[i]]
        tail = pairs.tails[search.contenders[i]]
        search.best[head] = max(search.best[head], search.scores[i])
        search.best[tail] = max(search.best[tail], search.scores[i])
    for i in range(count):
        pair = search.contenders[i]
        if search.scores[i] == search.best[pairs.heads[pair]] == search.best[pairs.tails[pair]]:
            search.contenders[n_winners] = pair
            n_winners += 1
    search.n_changed = 0
    for i in range(n_winners):
        pair = search.contenders[i]
        pairs.states[pair] = EDGE if is_adding else NO_EDGE
        search.additions[pair] += is_adding
        search.n_edges += change
        pairs.degrees[pairs.heads[pair]] += change
        pairs.degrees[pairs.tails[pair]] += change
        note_change(search, pairs.heads[pair])
        note_change(search, pairs.tails[pair])
    test_changed_nodes(search, worker)
    return True


cdef void list_ends(Pairs* pairs, int* filled) noexcept nogil:
    """Give each node its ends, and its degree. `filled` is zero for each node."""
    cdef Py_ssize_t pair, j
    cdef int side, node
    cdef int64_t place
    for pair in range(pairs.count):
        pairs.first_end[pairs.heads[pair] + 1] += 1
        pairs.first_end[pairs.tails[pair] + 1] += 1
    for j in range(pairs.s.p):
        pairs.first_end[j + 1] += pairs.first_end[j]
    for pair in range(pairs.count):
        pairs.correlations[pair] = covariance_entry(pairs.s, pairs.heads[pair], pairs.tails[pair])
        for side in range(2):
            node = pairs.tails[pair] if side else pairs.heads[pair]
            place = pairs.first_end[node] + filled[node]
            filled[node] += 1
            pairs.ends[place].pair = pair
            pairs.ends[place].partner = pairs.heads[pair] + pairs.tails[pair] - node
            pairs.places[2 * pair + side] = place
            pairs.degrees[node] += pairs.states[pair] != NO_EDGE


cdef void run_stepwise(Stepwise* search, Worker* worker) noexcept nogil:
    cdef Py_ssize_t j, pair
    list_ends(&search.pairs, search.changed)
    for pair in range(search.pairs.count):
        search.n_edges += search.pairs.states[pair] != NO_EDGE
    search.n_changed = search.pairs.s.p
    for j in range(search.n_changed):
        search.changed[j] = j
    test_changed_nodes(search, worker)
    while take_step(search, False, worker) or take_step(search, True, worker):
        pass


def stepwise_search(Source source, const int[::1] heads, const int[::1] tails, const double[::1] rows,
                    const double[::1] log_priors, unsigned char[::1] states, double level, Team team):
    """Go on from these `states` of distinct pairs, and change them in place. `level` is fdr over the pair count.

    Returns each pair's z, and the coefficients of its tail in its head's regression and of its head in its tail's.
    """
    cdef Py_ssize_t pair, p = source.s.p, count = heads.shape[0]
    z = np.zeros(count)
    coefficients = np.zeros((count, 2))
    if count == 0:
        return z, coefficients
    require(tails.shape[0] == rows.shape[0] == log_priors.shape[0] == states.shape[0] == count < 2**31,
            "the pairs' arrays differ in length")
    require_below(&heads[0], count, p)
    require_below(&tails[0], count, p)
    cdef Memory memory = Memory()
    cdef Stepwise search
    search.pairs = Pairs(
        s=&source.s, count=count, heads=&heads[0], tails=&tails[0], rows=&rows[0], states=&states[0],
        correlations=memory.doubles(count), ends=<End*>memory.zeros(2 * count, sizeof(End)),
        first_end=<int64_t*>memory.zeros(p + 1, sizeof(int64_t)),
        places=<int64_t*>memory.zeros(2 * count, sizeof(int64_t)), degrees=memory.ints(p)
    )
    search.log_priors = &log_priors[0]
    search.log_level = log(level)
    search.n_edges = 0
    search.z = <double*>address(z)
    search.surprises = memory.doubles(count)
    search.additions = <unsigned char*>memory.zeros(count, 1)
    search.log_weights = memory.doubles(2 * p)
    search.best = memory.doubles(p)
    search.contenders = memory.ints(count)
    search.scores = memory.doubles(count)
    search.changed = memory.ints(p)
    search.is_waiting = <unsigned char*>memory.zeros(p, 1)
    search.buffers = <Buffer**>memory.zeros(team.board.threads, sizeof(Buffer*))
    for rank in range(team.board.threads):
        search.buffers[rank] = memory.buffer()
    with nogil:
        run_stepwise(&search, team.workers)
    team.check()
    cdef double* out = <double*>address(coefficients)
    for pair in range(2 * count):
        out[pair] = search.pairs.ends[search.pairs.places[pair]].coefficient
    return z, coefficients
