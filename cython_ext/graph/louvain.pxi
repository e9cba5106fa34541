# One level of Louvain's method: each node in turn joins the neighbouring community that raises the modularity most,
# until none moves. _graph/communities.py then makes the communities the nodes of the next level.

cdef double LEAST_MODULARITY_GAIN = 1e-14  # a smaller one is rounding, which could move a node to and fro for ever

cdef struct Level:
    # Each node's edges to others, as a run.
    int64_t* first_edge
    int* neighbor
    double* weight
    double* strength  # by node, with its loop counted twice
    double total  # of those
    int* community  # by node
    double* community_strength
    SparseSum ties  # of the node in hand, by community


cdef bint move_node(Level* level, int node) noexcept nogil:
    """Returns whether it has changed its community."""
    cdef int a, other, own = level.community[node], best = own
    cdef double share = level.strength[node] / level.total
    cdef double gain, best_gain = LEAST_MODULARITY_GAIN * level.total
    cdef int64_t edge
    for edge in range(level.first_edge[node], level.first_edge[node + 1]):
        add_entry(&level.ties, level.community[level.neighbor[edge]], level.weight[edge])
    level.community_strength[own] -= level.strength[node]
    cdef double of_staying = level.ties.value[own] - share * level.community_strength[own]
    for a in range(level.ties.count):
        other = level.ties.index[a]
        gain = level.ties.value[other] - share * level.community_strength[other] - of_staying
        if gain > best_gain:
            best_gain = gain
            best = other
    clear_sum(&level.ties)
    level.community_strength[best] += level.strength[node]
    level.community[node] = best
    return best != own


cdef void list_level_edges(Level* level, int size, const int* sources, const int* targets, const double* weights,
                           Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t edge, j
    cdef int64_t* cursor = level.first_edge + 1  # each runs from the start of its list to the end
    for edge in range(count):
        level.strength[sources[edge]] += weights[edge]
        level.strength[targets[edge]] += weights[edge]
        if sources[edge] != targets[edge]:
            cursor[sources[edge] + 1] += 1
            cursor[targets[edge] + 1] += 1
    for j in range(size):
        cursor[j + 1] += cursor[j]
    for edge in range(count):
        if sources[edge] != targets[edge]:
            level.neighbor[cursor[sources[edge]]] = targets[edge]
            level.weight[cursor[sources[edge]]] = weights[edge]
            cursor[sources[edge]] += 1
            level.neighbor[cursor[targets[edge]]] = sources[edge]
            level.weight[cursor[targets[edge]]] = weights[edge]
            cursor[targets[edge]] += 1


def louvain_level(const int[::1] order, const int[::1] sources, const int[::1] targets, const double[::1] weights,
                  Team team):
    """For each node, one that stands for its community. The nodes take their turns in this `order`.

    The weights are positive. An edge may be a loop, and may be listed several times.
    """
    cdef int j, size = order.shape[0]
    cdef Py_ssize_t count = weights.shape[0]
    cdef bint has_moved = True
    check_edge_lists(size, sources, targets, weights, np.array([0, count], np.int64))
    require_below(&order[0], size, size)
    communities = np.arange(size, dtype=np.intc)
    cdef Memory memory = Memory()
    cdef Level level = Level(
        first_edge=<int64_t*>memory.zeros(size + 2, sizeof(int64_t)), neighbor=memory.ints(2 * count),
        weight=memory.doubles(2 * count), strength=memory.doubles(size), total=0, community=<int*>address(communities),
        community_strength=memory.doubles(size), ties=new_sum(memory, size))
    list_level_edges(&level, size, <int*>address(sources), <int*>address(targets), <double*>address(weights), count)
    level.total = sum_of(level.strength, size)
    memcpy(level.community_strength, level.strength, size * sizeof(double))
    with nogil:
        while has_moved and count > 0 and not cancelled(team.workers):
            has_moved = False
            for j in range(size):
                has_moved |= move_node(&level, order[j])
    team.check()
    return communities
