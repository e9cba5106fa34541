# Closeness and betweenness, by Dijkstra's search from each node and Brandes's sums.
#
# An edge's length is 1 over the size of its weight. A task is some sources of one graph, and has its own row of sums.

cdef double TIED_LENGTHS = 1e-12  # paths whose lengths differ by a smaller share are equally short

cdef struct Waiting:
    double distance
    int node

cdef struct SearchScratch:
    int64_t* first_step  # by node, and one more
    int* step_end
    double* step_length
    Waiting* heap
    int* order  # in which the nodes were reached
    double* distance
    double* n_paths
    double* onwards  # the share of the paths to further nodes, for each path to this one

cdef struct SearchesJob:
    int p, n_blocks
    bint is_directed
    const int* sources
    const int* targets
    const double* weights
    const int64_t* first_edge  # by graph, and one more
    SearchScratch* scratch
    double* closeness  # by graph and node
    double* passing  # by task and node
    Py_ssize_t n_tasks


cdef void list_steps(const SearchesJob* job, Py_ssize_t graph, SearchScratch* own) noexcept nogil:
    """Sort the graph's edges by where they begin. Loops, and edges of weight zero, lead nowhere."""
    cdef int64_t at, place
    cdef int node, side, tail, head
    cdef bint is_placing
    memset(own.first_step, 0, (job.p + 2) * sizeof(int64_t))
    for is_placing in range(2):  # first they are counted
        for at in range(job.first_edge[graph], job.first_edge[graph + 1]):
            tail = job.sources[at]
            head = job.targets[at]
            if tail == head or job.weights[at] == 0:
                continue
            for side in range(2 - job.is_directed):
                place = own.first_step[tail + 2 - is_placing]
                own.first_step[tail + 2 - is_placing] = place + 1
                if is_placing:
                    own.step_end[place] = head
                    own.step_length[place] = 1 / fabs(job.weights[at])
                tail, head = head, tail
        if not is_placing:
            for node in range(job.p):
                own.first_step[node + 2] += own.first_step[node + 1]


cdef inline void join_heap(Waiting* heap, Py_ssize_t place, Waiting fresh) noexcept nogil:
    while place and fresh.distance < heap[(place - 1) // 2].distance:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = fresh


cdef inline Waiting leave_heap(Waiting* heap, Py_ssize_t n_left) noexcept nogil:
    """Take the nearest. Its place sinks to a leaf, which the last one then takes."""
    cdef Waiting nearest = heap[0]
    cdef Py_ssize_t place = 0, child = 1
    while child < n_left:
        child += heap[child + 1].distance < heap[child].distance and child + 1 < n_left
        heap[place] = heap[child]
        place = child
        child = 2 * place + 1
    join_heap(heap, place, heap[n_left])
    return nearest


cdef int search_from(int source, SearchScratch* own) noexcept nogil:
    """Fill the distances, which start infinite, and the order. Returns the number of nodes reached."""
    cdef Waiting nearest
    cdef Py_ssize_t n_waiting = 1
    cdef int64_t step
    cdef int n_reached = 0
    cdef double distance
    own.distance[source] = 0
    own.heap[0] = Waiting(0, source)
    while n_waiting:
        n_waiting -= 1
        nearest = leave_heap(own.heap, n_waiting)
        if nearest.distance > own.distance[nearest.node]:  # a shorter way has been found since
            continue
        own.order[n_reached] = nearest.node
        n_reached += 1
        for step in range(own.first_step[nearest.node], own.first_step[nearest.node + 1]):
            distance = nearest.distance + own.step_length[step]
            if distance < own.distance[own.step_end[step]]:
                own.distance[own.step_end[step]] = distance
                join_heap(own.heap, n_waiting, Waiting(distance, own.step_end[step]))
                n_waiting += 1
    return n_reached


cdef inline bint is_on_a_shortest_path(const SearchScratch* own, int node, int64_t step) noexcept nogil:
    cdef double before = own.distance[node], after = own.distance[own.step_end[step]]
    return (before < after) & (before + own.step_length[step] <= after * (1 + TIED_LENGTHS))


cdef void add_passing(SearchScratch* own, int n_reached, double* passing) noexcept nogil:
    """Add each node's share of the shortest paths from the source: count them outwards, and share them back."""
    cdef int i, node
    cdef int64_t step
    cdef double total
    for i in range(n_reached):
        own.n_paths[own.order[i]] = i == 0
    for i in range(n_reached):
        node = own.order[i]
        for step in range(own.first_step[node], own.first_step[node + 1]):
            if is_on_a_shortest_path(own, node, step):
                own.n_paths[own.step_end[step]] += own.n_paths[node]
    for i in range(n_reached - 1, 0, -1):
        node = own.order[i]
        total = 0
        for step in range(own.first_step[node], own.first_step[node + 1]):
            if is_on_a_shortest_path(own, node, step) and own.distance[own.step_end[step]] < INFINITY:
                total += own.onwards[own.step_end[step]]
        passing[node] += own.n_paths[node] * total
        own.onwards[node] = total + (1 / own.n_paths[node] if own.n_paths[node] else 0)


cdef void paths_of_block(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SearchesJob* job = <SearchesJob*>context
    cdef SearchScratch* own = job.scratch + worker.rank
    cdef Py_ssize_t graph = index // job.n_blocks
    cdef int i, n_reached, source = index % job.n_blocks
    cdef double total
    report_done(worker, <double>index / job.n_tasks)
    list_steps(job, graph, own)
    for i in range(job.p):
        own.distance[i] = INFINITY
    while source < job.p and not cancelled(worker):
        n_reached = search_from(source, own)
        add_passing(own, n_reached, job.passing + index * job.p)
        total = 0
        for i in range(n_reached):
            total += own.distance[own.order[i]]
            own.distance[own.order[i]] = INFINITY
        if n_reached == job.p > 1:
            job.closeness[graph * job.p + source] = 1 / total
        source += job.n_blocks


cdef Py_ssize_t check_edge_lists(int p, const int[::1] sources, const int[::1] targets, const double[::1] weights,
                                 const int64_t[::1] first_edge) except -1:
    """For graphs whose edges follow one another. Returns the most that one of them has."""
    cdef Py_ssize_t i, most = 0, count = first_edge.shape[0] - 1, n_edges = weights.shape[0]
    require(p > 0 and count > 0, "no graphs")
    require(sources.shape[0] == targets.shape[0] == n_edges == first_edge[count] and first_edge[0] == 0, "other edges")
    for i in range(count):
        require(first_edge[i] <= first_edge[i + 1], "edges out of order")
        most = max(most, first_edge[i + 1] - first_edge[i])
    require_below(<int*>address(sources), n_edges, p)
    require_below(<int*>address(targets), n_edges, p)
    return most


def shortest_path_sums(int p, const int[::1] sources, const int[::1] targets, const double[::1] weights,
                       const int64_t[::1] first_edge, bint is_directed, int n_blocks, Team team):
    """By graph and node, the closeness; and by graph, block of sources and node, its share of their shortest paths.

    Graph i has the edges from first_edge[i] to the next.
    """
    cdef Py_ssize_t i, count = first_edge.shape[0] - 1
    cdef Py_ssize_t most = 2 * check_edge_lists(p, sources, targets, weights, first_edge)
    require(n_blocks > 0, "paths from no sources")
    closeness = np.zeros((count, p))
    passing = np.zeros((count, n_blocks, p))
    cdef Memory memory = Memory()
    cdef SearchesJob job = SearchesJob(
        p=p, n_blocks=n_blocks, is_directed=is_directed, sources=<int*>address(sources),
        targets=<int*>address(targets), weights=<double*>address(weights), first_edge=&first_edge[0],
        scratch=<SearchScratch*>memory.zeros(team.threads, sizeof(SearchScratch)),
        closeness=<double*>address(closeness), passing=<double*>address(passing), n_tasks=count * n_blocks)
    for i in range(team.threads):
        job.scratch[i] = SearchScratch(
            first_step=<int64_t*>memory.zeros(p + 2, sizeof(int64_t)), step_end=memory.ints(most),
            step_length=memory.doubles(most), heap=<Waiting*>memory.zeros(most + 2, sizeof(Waiting)),
            order=memory.ints(p), distance=memory.doubles(p), n_paths=memory.doubles(p), onwards=memory.doubles(p))
    team.run(paths_of_block, &job, job.n_tasks)
    return closeness, passing
