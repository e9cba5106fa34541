# Sweeps towards the W of largest determinant that has a unit diagonal, and equals S on the edges of a graph.
#
# A variable's step regresses it on its neighbours under W, and moves its row and column of W towards the fitted
# covariances, over-relaxed by omega. For omega below 2 that raises det W, so a definite W stays so.
#
# The variables are renumbered by a greedy colouring, and a batch is a run of one colour. No two of its variables are
# neighbours, so their regressions do not depend on each other. A batch takes these steps:
#
# 1. Solve its regressions. In the batch's own square of W, make the earlier variable's move of each pair.
# 2. Move its rows outside that square, a tile at a time, and copy them to its columns.
# 3. Put S back on its edges.
# 4. In the square, make the later variable's move of each pair.
#
# That equals taking the variables one at a time, whatever the threads. Between batches, W is symmetric. A variable
# whose regression is singular is skipped: the others' steps may yet make it regular.

from scipy.linalg.cython_lapack cimport dposv

cdef enum:
    COMPLETION_BATCH = 128  # variables; its tiles stay in the second-level cache
    COMPLETION_TILE = 1024  # columns; long enough for the processor to fetch ahead
    REGRESSIONS_IN_TASK = 16
    LARGEST_PLAIN_SOLVE = 24  # neighbours; above this, LAPACK repays its overhead

cdef struct CompletionScratch:
    double* gram
    double* solution
    double* fit  # a tile's row, in W's type

cdef struct Completion:
    Py_ssize_t size, stride
    void* w
    bint is_single
    const int64_t* start  # of each variable's neighbours
    const int* neighbor
    const double* s  # at each neighbour
    void* coefficient  # at each neighbour, in W's type
    double* row_of_t  # at each neighbour: the entry of T that the variable's regression gives
    double* diagonal  # of T
    double* step  # each variable's omega, or 0 if it is skipped
    double omega, least_pivot
    Py_ssize_t first, count  # the batch
    CompletionScratch* scratch


cdef bint solve_definite(double* gram, double* x, int m, double least_pivot) noexcept nogil:
    """Overwrite x by inv(gram) x, from gram's lower triangle. False unless every pivot exceeds `least_pivot`."""
    cdef int one = 1, failure
    cdef Py_ssize_t a, b, c
    cdef double total
    if m > LARGEST_PLAIN_SOLVE:
        dposv(b"U", &m, &one, gram, &m, x, &m, &failure)
        for a in range(m):
            if not gram[a * m + a] * gram[a * m + a] > least_pivot:
                return False
        return failure == 0
    for a in range(m):  # the Cholesky factor, with the reciprocals of its diagonal, and the forward solve
        for b in range(a + 1):
            total = gram[a * m + b]
            for c in range(b):
                total -= gram[a * m + c] * gram[b * m + c]
            if b < a:
                gram[a * m + b] = total * gram[b * m + b]
                x[a] -= gram[a * m + b] * x[b]
            elif total > least_pivot:
                gram[a * m + a] = 1 / sqrt(total)
            else:
                return False
        x[a] *= gram[a * m + a]
    for a in range(m - 1, -1, -1):
        x[a] *= gram[a * m + a]
        for b in range(a):
            x[b] -= gram[a * m + b] * x[a]
    return True


cdef void regress_on_neighbors(Completion* c, real* w, Py_ssize_t j, CompletionScratch* own) noexcept nogil:
    """Set the variable's coefficients, its row of T, and its step."""
    cdef int64_t at = c.start[j]
    cdef int m = c.start[j + 1] - at
    cdef const int* neighbor = c.neighbor + at
    cdef real* coefficient = <real*>c.coefficient + at
    cdef double unexplained = 1
    cdef Py_ssize_t a, b
    c.step[j] = 0
    for a in range(m):
        own.solution[a] = c.s[at + a]
        for b in range(a + 1):
            own.gram[a * m + b] = w[neighbor[a] * c.stride + neighbor[b]]
    if not solve_definite(own.gram, own.solution, m, c.least_pivot):
        return
    for a in range(m):
        unexplained -= own.solution[a] * c.s[at + a]
    if not unexplained > c.least_pivot:
        return
    c.step[j] = c.omega
    c.diagonal[j] = 1 / unexplained
    for a in range(m):
        coefficient[a] = <real>own.solution[a]
        c.row_of_t[at + a] = -own.solution[a] * c.diagonal[j]


cdef inline void relax_span(Completion* c, real* w, Py_ssize_t j, Py_ssize_t first, Py_ssize_t end,
                            real* fit) noexcept nogil:
    """Take variable j's step in the columns from `first` up to `end` of its row."""
    cdef int64_t at = c.start[j]
    if c.step[j] == 0 or end <= first:
        return
    combine(fit, w + first, c.stride, c.neighbor + at, <real*>c.coefficient + at, c.start[j + 1] - at, end - first)
    move_towards(w + j * c.stride + first, fit, c.step[j], end - first)


cdef void open_rows(Completion* c, real* w, Py_ssize_t task, CompletionScratch* own) noexcept nogil:
    """Step 1, which writes only the square's upper triangle."""
    cdef Py_ssize_t j, end = c.first + c.count
    cdef Py_ssize_t first = c.first + task * REGRESSIONS_IN_TASK
    for j in range(first, min(first + REGRESSIONS_IN_TASK, end)):
        regress_on_neighbors(c, w, j, own)
        relax_span(c, w, j, j + 1, end, <real*>own.fit)


cdef void move_tile(Completion* c, real* w, Py_ssize_t task, CompletionScratch* own) noexcept nogil:
    """Step 2. The tiles before the square are numbered first."""
    cdef Py_ssize_t j, first, end
    cdef Py_ssize_t before = pieces_of(c.first, COMPLETION_TILE)
    if task < before:
        first = task * COMPLETION_TILE
        end = min(first + COMPLETION_TILE, c.first)
    else:
        first = c.first + c.count + (task - before) * COMPLETION_TILE
        end = min(first + COMPLETION_TILE, c.size)
    for j in range(c.first, c.first + c.count):
        relax_span(c, w, j, first, end, <real*>own.fit)
    transpose(w + first * c.stride + c.first, c.stride, w + c.first * c.stride + first, c.stride, c.count, end - first)


cdef void open_rows_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Completion* c = <Completion*>context
    if c.is_single:
        open_rows(c, <float*>c.w, task, c.scratch + worker.rank)
    else:
        open_rows(c, <double*>c.w, task, c.scratch + worker.rank)


cdef void move_tile_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Completion* c = <Completion*>context
    if c.is_single:
        move_tile(c, <float*>c.w, task, c.scratch + worker.rank)
    else:
        move_tile(c, <double*>c.w, task, c.scratch + worker.rank)


cdef void close_batch(Completion* c, real* w, CompletionScratch* own) noexcept nogil:
    """Steps 3 and 4."""
    cdef Py_ssize_t j, k
    cdef int64_t at
    for j in range(c.first, c.first + c.count):
        for at in range(c.start[j], c.start[j + 1]):
            w[j * c.stride + c.neighbor[at]] = <real>c.s[at]
            w[c.neighbor[at] * c.stride + j] = <real>c.s[at]
    for j in range(c.first, c.first + c.count):
        for k in range(c.first, j):
            w[j * c.stride + k] = w[k * c.stride + j]
        relax_span(c, w, j, c.first, j, <real*>own.fit)
        for k in range(c.first, j):
            w[k * c.stride + j] = w[j * c.stride + k]


cdef void sweep_completion(Completion* c, const int* color, Worker* worker) noexcept nogil:
    cdef Py_ssize_t tiles, end = 0
    while end < c.size and not cancelled(worker):
        c.first = end
        while end < min(c.size, c.first + COMPLETION_BATCH) and color[end] == color[c.first]:
            end += 1
        c.count = end - c.first
        run_tasks(worker, open_rows_task, c, pieces_of(c.count, REGRESSIONS_IN_TASK))
        tiles = pieces_of(c.first, COMPLETION_TILE) + pieces_of(c.size - end, COMPLETION_TILE)
        run_tasks(worker, move_tile_task, c, tiles)
        if c.is_single:
            close_batch(c, <float*>c.w, c.scratch)
        else:
            close_batch(c, <double*>c.w, c.scratch)


cdef class CompletionSweeper:
    """Sweeps for the graph with these edges, at which S is `s`. Row i of its W belongs to variable ``order[i]``."""

    cdef Completion c
    cdef Memory memory
    cdef Team team
    cdef Py_ssize_t n_edges
    cdef int* color  # of each row of W
    cdef int* row_of  # each variable
    cdef int64_t* slots  # for each edge, its places among the neighbours of its head and of its tail
    cdef readonly object order

    def __init__(self, int size, const int[::1] heads, const int[::1] tails, const double[::1] s, Team team):
        cdef Py_ssize_t j, most = 0
        cdef int rank
        self.n_edges = s.shape[0]
        require(self.n_edges > 0 and heads.shape[0] == tails.shape[0] == self.n_edges, "edges of another size")
        require_below(&heads[0], self.n_edges, size)
        require_below(&tails[0], self.n_edges, size)
        self.team = team
        self.memory = Memory()
        self.c.size = size
        self.slots = <int64_t*>self.memory.zeros(2 * self.n_edges, sizeof(int64_t))
        self.row_of = self.memory.ints(size)
        for j in range(size):
            self.row_of[j] = j
        self.list_neighbors(&heads[0], &tails[0], &s[0])
        self.order_by_color()
        self.list_neighbors(&heads[0], &tails[0], &s[0])

        self.c.coefficient = self.memory.doubles(2 * self.n_edges)
        self.c.row_of_t = self.memory.doubles(2 * self.n_edges)
        self.c.diagonal = self.memory.doubles(size)
        self.c.step = self.memory.doubles(size)
        for j in range(size):
            most = max(most, self.c.start[j + 1] - self.c.start[j])
        self.c.scratch = <CompletionScratch*>self.memory.zeros(team.board.threads, sizeof(CompletionScratch))
        for rank in range(team.board.threads):
            self.c.scratch[rank].gram = self.memory.doubles(most * most)
            self.c.scratch[rank].solution = self.memory.doubles(most)
            self.c.scratch[rank].fit = self.memory.doubles(COMPLETION_TILE)

    cdef int list_neighbors(self, const int* heads, const int* tails, const double* s) except -1:
        """List each row's neighbours, in the numbering of `row_of`."""
        cdef int64_t* start = <int64_t*>self.memory.zeros(self.c.size + 1, sizeof(int64_t))
        cdef int* listed = self.memory.ints(self.c.size)
        cdef int* neighbor = self.memory.ints(2 * self.n_edges)
        cdef double* values = self.memory.doubles(2 * self.n_edges)
        cdef Py_ssize_t edge, j, side
        cdef int64_t at
        cdef int[2] ends
        for edge in range(self.n_edges):
            start[self.row_of[heads[edge]] + 1] += 1
            start[self.row_of[tails[edge]] + 1] += 1
        for j in range(self.c.size):
            start[j + 1] += start[j]
        for edge in range(self.n_edges):
            ends[0] = self.row_of[heads[edge]]
            ends[1] = self.row_of[tails[edge]]
            for side in range(2):
                at = start[ends[side]] + listed[ends[side]]
                listed[ends[side]] += 1
                neighbor[at] = ends[1 - side]
                values[at] = s[edge]
                self.slots[2 * edge + side] = at
        self.c.start = start
        self.c.neighbor = neighbor
        self.c.s = values
        return 0

    cdef int order_by_color(self) except -1:
        """Give each variable the first colour that no earlier neighbour has, and sort the variables by colour."""
        cdef int[::1] colors = np.zeros(self.c.size, np.intc)
        cdef int* barred_for = self.memory.ints(self.c.size + 1)  # by colour: one more than the variable in hand
        cdef Py_ssize_t j
        cdef int64_t at
        for j in range(self.c.size):
            for at in range(self.c.start[j], self.c.start[j + 1]):
                if self.c.neighbor[at] < j:
                    barred_for[colors[self.c.neighbor[at]]] = j + 1
            while barred_for[colors[j]] == j + 1:
                colors[j] += 1
        self.order = colors.base.argsort(kind="stable")
        cdef Py_ssize_t[::1] order = self.order
        self.color = self.memory.ints(self.c.size)
        for j in range(self.c.size):
            self.row_of[order[j]] = j
            self.color[j] = colors[order[j]]
        return 0

    cdef double gap_at(self, Py_ssize_t edge) noexcept:
        return fabs(self.c.row_of_t[self.slots[2 * edge]] - self.c.row_of_t[self.slots[2 * edge + 1]])

    def sweep(self, w, double omega, double least_pivot):
        """Sweep once. Returns the largest gap between T's two triangles, their distance, and the number skipped."""
        cdef Py_ssize_t edge, j, skipped = 0
        cdef double gap, largest = 0, squares = 0
        require(w.shape[0] == self.c.size <= w.shape[1] and w.dtype.char in "fd", "a W of another size or type")
        self.c.w = address(w)
        self.c.stride = w.shape[1]
        self.c.is_single = w.itemsize == sizeof(float)
        self.c.omega = omega
        self.c.least_pivot = least_pivot
        with nogil:
            sweep_completion(&self.c, self.color, self.team.workers)
        self.team.check()
        for edge in range(self.n_edges):
            gap = self.gap_at(edge)
            largest = larger(largest, gap)
            squares += gap * gap
        for j in range(self.c.size):
            skipped += self.c.step[j] == 0
        return largest, sqrt(squares), skipped

    def skipped(self):
        """The variables that the last sweep skipped."""
        return [j for j in range(self.c.size) if self.c.step[self.row_of[j]] == 0]

    def precision(self):
        """T's diagonal, and then its edges, each the mean of what the regressions of its two ends give."""
        cdef Py_ssize_t edge, j
        cdef double* row_of_t = self.c.row_of_t
        values = np.empty(self.c.size + self.n_edges)
        cdef double[::1] out = values
        for j in range(self.c.size):
            out[j] = self.c.diagonal[self.row_of[j]]
        for edge in range(self.n_edges):
            out[self.c.size + edge] = (row_of_t[self.slots[2 * edge]] + row_of_t[self.slots[2 * edge + 1]]) / 2
        return values
