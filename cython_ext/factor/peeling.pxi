# Eliminates the variables of a graph whose neighbours form a clique, which adds no edge.
#
# The result is their families, in the order of elimination. A family is a variable, and then the neighbours that it
# had when it went. No step costs the degree of a hub, since edges are looked up by hashing.

cdef uint64_t GOLDEN_MULTIPLIER = 0x9E3779B97F4A7C15  # Knuth's multiplicative hash: 2^64 over the golden ratio

cdef struct Link:  # one end of an edge; links 2e and 2e + 1 are those of edge e
    int neighbor
    int64_t earlier  # the same variable's link before this one, or -1


cdef class EliminationGraph:
    """A graph that loses variables. Each instance serves one call of `peel`."""

    cdef Memory memory
    cdef Team team
    cdef int size
    cdef int* degree
    cdef int* is_gone
    cdef int* family  # of the variable in hand
    cdef int64_t* latest  # each variable's last link, or -1
    cdef Link* links
    cdef int64_t n_links
    cdef uint64_t* table  # the edges' codes by open addressing, with 0 for none; at most half full
    cdef int bits  # `table` has 2^bits places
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
        self.bits = int(2 * n_edges + 1).bit_length() + 1
        self.table = <uint64_t*>self.memory.zeros(<int64_t>1 << self.bits, sizeof(uint64_t))
        self.links = <Link*>self.memory.zeros(2 * n_edges, sizeof(Link))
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

    cdef inline void link(self, int variable, int neighbor) noexcept:
        self.links[self.n_links] = Link(neighbor, self.latest[variable])
        self.latest[variable] = self.n_links
        self.n_links += 1
        self.degree[variable] += 1

    cdef inline void join(self, int a, int b) noexcept:
        """Add an edge, unless it is there."""
        cdef uint64_t code = self.code_of(a, b)
        cdef uint64_t* slot = self.slot_of(code)
        if slot[0] == 0:
            slot[0] = code
            self.link(a, b)
            self.link(b, a)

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

    def peel(self, int largest_degree):
        """Eliminate variables whose neighbours form a clique, for as long as there are any, as (start, members)."""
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
        return np.array(self.start, np.int64), np.array(self.members, np.intc)
