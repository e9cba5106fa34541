# The shape of a sparse matrix's Cholesky factor, and what it would cost, before any of it is stored.
#
# Variables are eliminated in a given order. Eliminating one joins its later neighbours, and the first of those is its
# parent in the elimination tree. The steps:
#
# 1. Find that tree, by Liu's algorithm.
# 2. Count the entries of each variable's row of the factor.
# 3. Merge variables into supernodes, which are eliminated together as dense blocks, wherever that saves time.
# 4. Number the supernodes so that each subtree is a run of numbers, and the variables supernode by supernode.

cdef enum:
    WIDEST_SUPERNODE = 96  # variables; more suit BLAS no better, and waste more on the zeros of triangles
    THIN_PANEL = 8  # later neighbours; with no more, plain loops on single variables beat dense blocks
    VARIABLES_BETWEEN_POLLS = 256

# A rough model of the nanoseconds that one thread takes to factorise and invert. It only chooses between methods.
cdef double LONE_VARIABLE_TIME = 40
cdef double LONE_ENTRY_TIME = 1.0  # for each pair of its later neighbours
cdef double SUPERNODE_TIME = 400
cdef double SUPERNODE_ENTRY_TIME = 1.3
cdef double MULTIPLY_ADD_TIME = 0.07


cdef inline double supernode_time(double count, double later) noexcept nogil:
    """For a supernode of `count` variables, which have `later` neighbours beyond it."""
    if count == 1:
        return LONE_VARIABLE_TIME + LONE_ENTRY_TIME * later * later
    cdef double multiply_adds = count * (1.5 * later * later + 3 * count * later + 3 * count * count)
    cdef double entries = later * later + 2 * count * (count + later)
    return SUPERNODE_TIME + SUPERNODE_ENTRY_TIME * entries + MULTIPLY_ADD_TIME * multiply_adds


cdef struct Neighbors:  # for each variable, those that are eliminated before it
    int64_t* start
    int* index


cdef Neighbors earlier_neighbors(Memory memory, Py_ssize_t size, const int[::1] heads, const int[::1] tails,
                                 const int* rank) except *:
    """The graph of these edges, with every variable named by its rank."""
    cdef Neighbors graph = Neighbors(<int64_t*>memory.zeros(size + 2, sizeof(int64_t)), memory.ints(heads.shape[0]))
    cdef Py_ssize_t edge, j
    cdef int last
    for edge in range(heads.shape[0]):
        graph.start[max(rank[heads[edge]], rank[tails[edge]]) + 2] += 1
    for j in range(size):
        graph.start[j + 2] += graph.start[j + 1]
    for edge in range(heads.shape[0]):  # each cursor runs from the start of its list to the end
        last = max(rank[heads[edge]], rank[tails[edge]])
        graph.index[graph.start[last + 1]] = min(rank[heads[edge]], rank[tails[edge]])
        graph.start[last + 1] += 1
    return graph


cdef void find_parents(int* parent, const Neighbors* graph, int size, int* ancestor) noexcept nogil:
    """Step 1. A root's parent is -1."""
    cdef int j, k, above
    cdef int64_t at
    for j in range(size):
        parent[j] = -1
        ancestor[j] = -1
        for at in range(graph.start[j], graph.start[j + 1]):
            k = graph.index[at]
            while k != j:
                above = ancestor[k]
                ancestor[k] = j
                if above < 0:
                    parent[k] = j
                    break
                k = above


cdef bint count_later(int* later, const int* parent, const Neighbors* graph, int size, double most_entries,
                      int* seen, Worker* worker) noexcept nogil:
    """Step 2. Variable j is in the rows of all on the paths from its earlier neighbours. False if they are too many."""
    cdef int j, k
    cdef int64_t at, total = 0
    for j in range(size):
        seen[j] = j
        for at in range(graph.start[j], graph.start[j + 1]):
            k = graph.index[at]
            while seen[k] != j:
                seen[k] = j
                later[k] += 1
                total += 1
                k = parent[k]
        if total > most_entries or (j % VARIABLES_BETWEEN_POLLS == 0 and cancelled(worker)):
            return False
    return True


cdef class EliminationTree:
    """The supernodes of a graph, if its variables are eliminated by rising `rank`.

    `nanoseconds` estimates the time to factorise and invert on one thread. It is infinite, and the tree is of no use,
    if the factor would have over `most_entries`. `nanoseconds_of_columns` is for the large entries of every column of
    the inverse, each of which takes the supernodes from its own up to the root.
    """

    cdef Memory memory
    cdef int size, n_supernodes
    cdef const int[::1] heads, tails
    cdef int* position  # by variable, its number after step 4
    # By supernode.
    cdef int* counts
    cdef int* laters
    cdef int* parents
    cdef readonly double nanoseconds
    cdef readonly double nanoseconds_of_columns
    cdef readonly int64_t n_values  # that the factor stores

    def __init__(self, const int[::1] heads, const int[::1] tails, const int[::1] rank, double most_entries, Team team):
        cdef Memory scratch = Memory()
        cdef int j, size = rank.shape[0]
        cdef Py_ssize_t edge
        cdef int* seen = scratch.ints(size)
        require(size > 0 and heads.shape[0] == tails.shape[0], "edges of another size")
        require_below(&rank[0], size, size)
        for j in range(size):
            require(not seen[rank[j]], "two variables of one rank")
            seen[rank[j]] = True
        for edge in range(heads.shape[0]):
            require(0 <= heads[edge] < tails[edge] < size, "an edge is out of range")
        self.memory = Memory()
        self.size = size
        self.heads = heads
        self.tails = tails
        self.nanoseconds = INFINITY

        cdef Neighbors graph = earlier_neighbors(scratch, size, heads, tails, &rank[0])
        cdef int* parent = scratch.ints(size)
        cdef int* later = scratch.ints(size)
        cdef bint is_affordable
        with nogil:
            find_parents(parent, &graph, size, seen)
            is_affordable = count_later(later, parent, &graph, size, most_entries, seen, team.workers)
        team.check()
        if is_affordable:
            self.number(parent, later, self.merge(parent, later, scratch), &rank[0], scratch)

    cdef int* merge(self, const int* parent, const int* later, Memory scratch) except NULL:
        """Step 3. Returns for each variable the last one of its supernode."""
        cdef int* count = scratch.ints(self.size)  # of the supernode that ends in each variable
        cdef int* last = scratch.ints(self.size)
        cdef int* first_child = scratch.ints(self.size)
        cdef int* sibling = scratch.ints(self.size)
        cdef int j, child, eldest
        cdef double apart
        cdef bint saves_time, pays_later
        for j in range(self.size):
            first_child[j] = -1
        for j in range(self.size):
            count[j] = 1
            last[j] = j
            child = first_child[j]
            while child >= 0:
                apart = supernode_time(count[child], later[child]) + supernode_time(count[j], later[j])
                saves_time = supernode_time(count[child] + count[j], later[j]) < apart
                # Merging a child that adds no zeros pays once the supernode has grown.
                pays_later = later[child] == count[j] + later[j] and later[child] > THIN_PANEL
                if count[child] + count[j] <= WIDEST_SUPERNODE and (saves_time or pays_later):
                    count[j] += count[child]
                    last[child] = j
                child = sibling[child]
            if parent[j] < 0:
                continue
            # The child with the longest row is kept first, since it adds the fewest zeros.
            eldest = first_child[parent[j]]
            if eldest < 0 or later[j] >= later[eldest]:
                sibling[j] = eldest
                first_child[parent[j]] = j
            else:
                sibling[j] = sibling[eldest]
                sibling[eldest] = j
        for j in range(self.size - 1, -1, -1):
            last[j] = last[last[j]]
        return last

    cdef int number(self, const int* parent, const int* later, const int* last, const int* rank,
                    Memory scratch) except -1:
        """Step 4. Until it has a number, a supernode is known by its last variable."""
        cdef int* subtree = scratch.ints(self.size)  # its supernodes
        cdef int* number = scratch.ints(self.size)
        cdef int* unused = scratch.ints(self.size)  # the highest number that its children have not taken
        cdef int j, s, above, roots_end
        for j in range(self.size):
            if last[j] == j:
                self.n_supernodes += 1
                subtree[j] += 1
                if parent[j] >= 0:
                    subtree[last[parent[j]]] += subtree[j]
        self.counts = self.memory.ints(self.n_supernodes)
        self.laters = self.memory.ints(self.n_supernodes)
        self.parents = self.memory.ints(self.n_supernodes)
        roots_end = self.n_supernodes - 1
        for j in range(self.size - 1, -1, -1):
            if last[j] == j:
                if parent[j] < 0:
                    number[j] = roots_end
                    roots_end -= subtree[j]
                    self.parents[number[j]] = -1
                else:
                    above = last[parent[j]]
                    number[j] = unused[above]
                    unused[above] -= subtree[j]
                    self.parents[number[j]] = number[above]
                unused[j] = number[j] - 1
                self.laters[number[j]] = later[j]
            self.counts[number[last[j]]] += 1

        cdef int* cursor = scratch.ints(self.n_supernodes + 1)
        self.nanoseconds = 0
        for s in range(self.n_supernodes):
            cursor[s + 1] = cursor[s] + self.counts[s]
            self.nanoseconds += supernode_time(self.counts[s], self.laters[s])
            self.n_values += <int64_t>self.counts[s] * (self.counts[s] + self.laters[s])
        cdef double* on_the_way = scratch.doubles(self.n_supernodes)  # the values that wide supernodes store
        for s in range(self.n_supernodes - 1, -1, -1):
            if self.parents[s] >= 0:
                on_the_way[s] = on_the_way[self.parents[s]]
            if self.laters[s] > THIN_PANEL:  # along thin ones, the columns soon vanish
                on_the_way[s] += self.counts[s] * (self.counts[s] + 2.0 * self.laters[s])
            self.nanoseconds_of_columns += MULTIPLY_ADD_TIME * self.counts[s] * on_the_way[s]
        self.position = self.memory.ints(self.size)
        for j in range(self.size):
            s = number[last[rank[j]]]
            self.position[j] = cursor[s]
            cursor[s] += 1
        return 0
