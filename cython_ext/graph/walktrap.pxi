# Communities by short random walks (Pons and Latapy, 2006), for many graphs on the same nodes. A task is one graph.
#
# 1. Give each node a loop of its edges' mean weight. Its "profile" is where WALK_STEPS steps from it end, with each
#    chance over the root of that end's strength.
# 2. Merge the two adjacent communities whose profiles are nearest by Ward's criterion, for as long as any are adjacent.
# 3. Keep the stage with the highest modularity.
#
# The cost of a merged community's borders follows from the old ones by Lance and Williams's formula. Where a neighbour
# bordered on only one part, the cost of that merge stands in for the other's. Such a guess is worked out properly once
# it is the cheapest. It may be too high, and then puts a merge off; igraph's communities show the same.
#
# A community is known by one of its nodes. The weights are positive, and nodes without edges take no part.

cdef enum:
    WALK_STEPS = 4

cdef struct Border:  # between two adjacent communities
    int one, other
    double weight
    double cost  # of merging them
    bint is_exact

cdef struct Walks:
    int size, n_borders
    Border* borders
    int* number  # of each node among those with edges, or -1
    Buffer* memory
    double* profiles  # size x size
    # By node, and then by community.
    double* strength
    double* loop
    int* count  # of its edges, and then of its nodes
    int* border_with  # scratch: its border with the community in hand, or -1
    int* was_exact  # scratch: whether that border's old cost was
    int* merged_into
    int* merged_at  # the stage at which that happened
    double* scratch

cdef struct WalktrapJob:
    Walks* by_thread
    int p
    const int* sources
    const int* targets
    const double* weights
    const int64_t* first_edge
    int* communities  # by graph and node


cdef void list_borders(Walks* walks, const WalktrapJob* job, Py_ssize_t graph) noexcept nogil:
    cdef int64_t edge
    cdef int j
    for j in range(job.p):
        walks.number[j] = -1
    for edge in range(job.first_edge[graph], job.first_edge[graph + 1]):
        walks.number[job.sources[edge]] = walks.number[job.targets[edge]] = 0
    walks.size = 0
    for j in range(job.p):
        if walks.number[j] == 0:
            walks.number[j] = walks.size
            walks.size += 1
    memset(walks.strength, 0, walks.size * sizeof(double))
    memset(walks.count, 0, walks.size * sizeof(int))
    walks.n_borders = 0
    cdef Border border
    for edge in range(job.first_edge[graph], job.first_edge[graph + 1]):
        border = Border(walks.number[job.sources[edge]], walks.number[job.targets[edge]], job.weights[edge], 0, False)
        walks.borders[walks.n_borders] = border
        walks.n_borders += 1
        walks.strength[border.one] += border.weight
        walks.strength[border.other] += border.weight
        walks.count[border.one] += 1
        walks.count[border.other] += 1


cdef bint walk_from_every_node(Walks* walks, Worker* worker) noexcept nogil:
    """Step 1. Returns False if it was cancelled."""
    cdef Py_ssize_t j, k, size = walks.size
    cdef double* leaving = walks.scratch  # the chance of being at a node, over its strength
    cdef double* profile
    cdef Border border
    walks.profiles = <double*>reserve(walks.memory, size * size * sizeof(double))
    if walks.profiles == NULL:
        out_of_memory(worker)
        return False
    for j in range(size):
        walks.loop[j] = walks.strength[j] / walks.count[j]
    for j in range(size):
        if cancelled(worker):
            return False
        profile = walks.profiles + j * size
        memset(profile, 0, size * sizeof(double))
        profile[j] = 1
        for _ in range(WALK_STEPS):
            for k in range(size):
                leaving[k] = profile[k] / (walks.strength[k] + walks.loop[k])
                profile[k] = leaving[k] * walks.loop[k]
            for k in range(walks.n_borders):
                border = walks.borders[k]
                profile[border.one] += leaving[border.other] * border.weight
                profile[border.other] += leaving[border.one] * border.weight
        for k in range(size):
            profile[k] /= sqrt(walks.strength[k] + walks.loop[k])
    return True


cdef void price_border(Walks* walks, Border* border) noexcept nogil:
    cdef Py_ssize_t size = walks.size
    cdef double* gap = walks.scratch
    loops.add_multiple(gap, walks.profiles + border.one * size, walks.profiles + border.other * size, 0, -1, size)
    border.cost = dot(gap, gap, size) / (1.0 / walks.count[border.one] + 1.0 / walks.count[border.other])
    border.is_exact = True


cdef void merge_borders(Walks* walks, Border merged) noexcept nogil:
    """Give the borders of both its communities to the first. Each is priced as if it were its neighbour's only one."""
    cdef int k, part, neighbor, n_left = 0
    cdef double share
    cdef Border border
    cdef Border* first
    for k in range(walks.size):
        walks.border_with[k] = -1
    for k in range(walks.n_borders):
        border = walks.borders[k]
        part = border.one
        neighbor = border.other
        if neighbor in (merged.one, merged.other):
            part, neighbor = neighbor, part
        if neighbor in (merged.one, merged.other):
            continue
        if part in (merged.one, merged.other):
            share = ((walks.count[part] + walks.count[neighbor])
                     / <double>(walks.count[merged.one] + walks.count[merged.other] + walks.count[neighbor]))
            if walks.border_with[neighbor] >= 0:
                first = walks.borders + walks.border_with[neighbor]
                first.weight += border.weight
                first.cost += share * (border.cost - merged.cost)
                first.is_exact = walks.was_exact[neighbor] and border.is_exact
                continue
            walks.border_with[neighbor] = n_left
            walks.was_exact[neighbor] = border.is_exact
            border = Border(one=merged.one, other=neighbor, weight=border.weight,
                            cost=merged.cost + share * (border.cost - merged.cost), is_exact=False)
        walks.borders[n_left] = border
        n_left += 1
    walks.n_borders = n_left


cdef void merge_communities(Walks* walks, Border merged) noexcept nogil:
    cdef Py_ssize_t k, size = walks.size, kept = merged.one, lost = merged.other
    cdef double share = walks.count[lost] / <double>(walks.count[kept] + walks.count[lost])
    merge_borders(walks, merged)
    for k in range(size):
        walks.profiles[kept * size + k] += share * (walks.profiles[lost * size + k] - walks.profiles[kept * size + k])
    walks.count[kept] += walks.count[lost]
    walks.strength[kept] += walks.strength[lost]


cdef int agglomerate(Walks* walks, Worker* worker) noexcept nogil:
    """Step 2. Returns the number of merges that give the highest modularity."""
    cdef double total = sum_of(walks.strength, walks.size), gained = 0, most_gained = 0
    cdef int k, cheapest, stage = 0, best_stage = 0
    cdef Border border
    for k in range(walks.size):
        walks.count[k] = 1
        walks.merged_at[k] = walks.size
    for k in range(walks.n_borders):
        price_border(walks, walks.borders + k)
    while walks.n_borders > 0 and not cancelled(worker):
        cheapest = 0
        for k in range(walks.n_borders):
            if walks.borders[k].cost < walks.borders[cheapest].cost:
                cheapest = k
        if not walks.borders[cheapest].is_exact:
            price_border(walks, walks.borders + cheapest)
            continue
        border = walks.borders[cheapest]
        gained += border.weight / total - (walks.strength[border.one] / total) * (walks.strength[border.other] / total)
        merge_communities(walks, border)
        walks.merged_into[border.other] = border.one
        walks.merged_at[border.other] = stage
        stage += 1
        if gained > most_gained:
            most_gained = gained
            best_stage = stage
    return best_stage


cdef void walktrap_of_graph(void* context, Py_ssize_t graph, Worker* worker) noexcept nogil:
    cdef WalktrapJob* job = <WalktrapJob*>context
    cdef Walks* walks = job.by_thread + worker.rank
    cdef int j, community
    list_borders(walks, job, graph)
    if not walk_from_every_node(walks, worker):
        return
    cdef int stage = agglomerate(walks, worker)
    for j in range(job.p):
        community = walks.number[j]
        while community >= 0 and walks.merged_at[community] < stage:
            community = walks.merged_into[community]
        job.communities[graph * job.p + j] = community if community >= 0 else job.p + j


def walktrap(int p, const int[::1] sources, const int[::1] targets, const double[::1] weights,
             const int64_t[::1] first_edge, Team team):
    """By graph and node, a number that the members of a community share. Graph i has the edges from first_edge[i] on.

    Each edge is listed once, and none is a loop.
    """
    cdef Py_ssize_t rank, count = first_edge.shape[0] - 1
    cdef Py_ssize_t most = check_edge_lists(p, sources, targets, weights, first_edge)
    communities = np.zeros((count, p), np.intc)
    cdef Memory memory = Memory()
    cdef WalktrapJob job = WalktrapJob(
        by_thread=<Walks*>memory.zeros(team.threads, sizeof(Walks)), p=p, sources=<int*>address(sources),
        targets=<int*>address(targets), weights=<double*>address(weights), first_edge=&first_edge[0],
        communities=<int*>address(communities))
    for rank in range(team.threads):
        job.by_thread[rank] = Walks(
            size=0, n_borders=0, borders=<Border*>memory.zeros(most, sizeof(Border)), number=memory.ints(p),
            memory=memory.buffer(), profiles=NULL, strength=memory.doubles(p), loop=memory.doubles(p),
            count=memory.ints(p), border_with=memory.ints(p), was_exact=memory.ints(p), merged_into=memory.ints(p),
            merged_at=memory.ints(p), scratch=memory.doubles(p))
    team.run(walktrap_of_graph, &job, count)
    return communities
