# Orders in which to eliminate a graph's variables: those that need no fill, or those of least degree.
#
# Both give their families as (start, members), in the order of elimination. A family is a variable, and then the
# neighbours that it had when it went. No step costs the degree of a hub, since edges are looked up by hashing.

from heapq import heapify, heappop, heappush

cdef uint64_t GOLDEN_MULTIPLIER = 0x9E3779B97F4A7C15  # Knuth's multiplicative hash: 2^64 over the golden ratio

cdef struct Link:  # one end of an edge; links 2e and 2e + 1 are those of edge e
    int neighbor
    int64_t earlier  # the same variable's link before this one, or -1


cdef class EliminationGraph:
    """A graph that loses variables and gains edges. Each instance serves one call of `peel` or `minimum_degree`."""

    cdef Memory memory, edge_memory
    cdef Team team
    cdef int size
    cdef int* degree
    cdef int* is_gone
    cdef int* family  # of the variable in hand
    cdef int64_t* latest  # each variable's last link, or -1
    cdef Link* links
    cdef int64_t n_links
    cdef uint64_t* table  # the edges' codes by open addressing, with 0 for none; at most half full
    cdef int bits  # `links` and `table` each have 2^bits places
    cdef list start, members

    def __init__(self, int size, const int[::1] heads, const int[::1] tails, Team team):
        cdef Py_ssize_t edge, j, n_edges = heads.shape[0]
        require(size > 0 and tails.shape[0] == n_edges, "edges of another size")
        for edge in range(n_edges):
            require(0 <= heads[edge] < tails[edge] < size, "an edge is out of range")
        self.team = team
        self.size = size
        self.memory = Memory()
        self.degree = self.memory.ints(size)
        self.is_gone = self.memory.ints(size)
        self.family = self.memory.ints(size)
        self.latest = <int64_t*>self.memory.zeros(size, sizeof(int64_t))
        for j in range(size):
            self.latest[j] = -1
        self.start = [0]
        self.members = []
        self.make_room(int(2 * n_edges + 1).bit_length() + 1)
        for edge in range(n_edges):
            self.join(heads[edge], tails[edge])

    cdef inline uint64_t code_of(self, int a, int b) noexcept:
        return <uint64_t>min(a, b) * self.size + max(a, b)

    cdef inline uint64_t* slot_of(self, uint64_t code) noexcept:
        """Where the table has this code, or else the empty place where it belongs."""
        cdef uint64_t last = (<uint64_t>1 << self.bits) - 1
        cdef uint64_t at = (code * GOLDEN_MULTIPLIER) >> (64 - self.bits)
        while self.table[at] != 0 and self.table[at] != code:
            at = (at + 1) & last
        return self.table + at

    cdef int make_room(self, int bits) except -1:
        cdef Memory larger_memory = Memory()
        cdef Link* links = <Link*>larger_memory.zeros(<int64_t>1 << bits, sizeof(Link))
        cdef int64_t at
        cdef uint64_t code
        self.table = <uint64_t*>larger_memory.zeros(<int64_t>1 << bits, sizeof(uint64_t))
        self.bits = bits
        for at in range(self.n_links):
            links[at] = self.links[at]
        for at in range(0, self.n_links, 2):
            code = self.code_of(links[at].neighbor, links[at + 1].neighbor)
            self.slot_of(code)[0] = code
        self.links = links
        self.edge_memory = larger_memory
        return 0

    cdef inline void link(self, int variable, int neighbor) noexcept:
        self.links[self.n_links] = Link(neighbor, self.latest[variable])
        self.latest[variable] = self.n_links
        self.n_links += 1
        self.degree[variable] += 1

    cdef inline int join(self, int a, int b) except -1:
        """Add an edge, unless it is there."""
        cdef uint64_t code = self.code_of(a, b)
        cdef uint64_t* slot = self.slot_of(code)
        if slot[0] == 0:
            slot[0] = code
            self.link(a, b)
            self.link(b, a)
            if self.n_links == <int64_t>1 << self.bits:
                self.make_room(self.bits + 1)
        return 0

    cdef int list_family(self, int variable) except -1:
        """Fill `family`, and return its length."""
        cdef int length = 1
        cdef int64_t at = self.latest[variable]
        if cancelled(self.team.workers):
            self.team.check()
        self.family[0] = variable
        while at >= 0:
            if not self.is_gone[self.links[at].neighbor]:
                self.family[length] = self.links[at].neighbor
                length += 1
            at = self.links[at].earlier
        return length

    cdef bint family_is_clique(self, int length) noexcept:
        cdef int a, b
        for a in range(1, length):
            for b in range(1, a):
                if self.slot_of(self.code_of(self.family[a], self.family[b]))[0] == 0:
                    return False
        return True

    cdef int eliminate(self, int length) except -1:
        """Record the family, and remove its first variable."""
        cdef int a
        self.is_gone[self.family[0]] = True
        for a in range(length):
            self.degree[self.family[a]] -= 1
            self.members.append(self.family[a])
        self.start.append(len(self.members))
        return 0

    cdef tuple families(self):
        return np.array(self.start, np.int64), np.array(self.members, np.intc)

    def peel(self, int largest_degree):
        """Eliminate variables whose neighbours form a clique, for as long as there are any."""
        cdef int* is_settled = self.memory.ints(self.size)  # it was examined, and has lost no neighbour since
        cdef list waiting = list(range(self.size))
        cdef int variable, length, a
        for variable in waiting:  # which grows meanwhile
            is_settled[variable] = True
            if self.degree[variable] > largest_degree:
                continue
            length = self.list_family(variable)
            if not self.family_is_clique(length):
                continue
            self.eliminate(length)
            for a in range(1, length):
                if is_settled[self.family[a]]:
                    is_settled[self.family[a]] = False
                    waiting.append(self.family[a])
        return self.families()

    def minimum_degree(self, int largest_degree, double largest_share, int fewest_left):
        """Eliminate a variable of least degree and join its neighbours, until one of the limits is reached.

        `largest_share` limits the degree, as a share of the variables that are left.
        """
        cdef int64_t size = self.size, key, left = self.size
        cdef int variable, length, a, b
        cdef list queue = [self.degree[variable] * size + variable for variable in range(self.size)]
        heapify(queue)
        while queue and left > fewest_left:
            key = heappop(queue)
            variable = key % size
            if self.is_gone[variable] or key // size != self.degree[variable]:  # the key is out of date
                continue
            if self.degree[variable] > min(largest_degree, largest_share * left):
                break
            length = self.list_family(variable)
            self.eliminate(length)
            left -= 1
            for a in range(1, length):
                for b in range(1, a):
                    self.join(self.family[a], self.family[b])
            for a in range(1, length):
                if self.degree[self.family[a]] <= largest_degree:
                    heappush(queue, self.degree[self.family[a]] * size + self.family[a])
        return self.families()
