# The graphical lasso along decreasing lambdas, with each connected component in dense storage. block.pxi states the
# problem. For each lambda, Python calls:
#
# 1. `connect`, with the pairs whose |S| exceeds their penalty. A union-find forest joins their components.
# 2. `split`, which lays out a block for each component of two or more variables.
# 3. `defer`, for each block that it solves in some other way.
# 4. `solve`, which starts each block from those that merged into it, and sweeps it. If some fail, Python can repeat
#    from step 2 with `again`.
# 5. `precision`, which gathers the blocks and the lone variables into one matrix.
#
# `plain.pxi` takes the same steps without the GIL, through the methods that these wrap.
#
# Components only ever merge, so every old block lies within one new block. A component's root is its smallest
# variable, so blocks are numbered in the same order whenever the components are the same. `old` is the partition that
# was last solved, and its W stays in memory until `solve` has moved it.

Failure = namedtuple("Failure", "status precise members")

cdef enum:
    MOST_BATCHES_TRIED = 32  # for each variable: trying more finds fewer neighbours, but takes longer
    TEAM_BLOCK_DIVISOR = 16  # a block above the total memory over this would keep the team waiting on one thread
    EXPECTED_GROWTH = 8  # of the blocks' memory along a path; untouched pages cost nothing, so it is taken at once
    # One row of penalties for each block. The worst is a block of 2 variables, whose row is a cache line.
    COMMON_BOUND_BYTES = 40  # for each variable
    SPARE_BOUND_BYTES = 512

cdef struct Stepping:
    Loading loading  # what all blocks share of it
    double tol
    int max_sweeps
    Block** queue


cdef void move_queued(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Stepping* job = <Stepping*>context
    cdef Loading loading = job.loading
    loading.block = job.queue[index]
    move_block(&loading, worker)


cdef void load_queued(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Stepping* job = <Stepping*>context
    cdef Loading loading = job.loading
    loading.block = job.queue[index]
    if not loading.block.kept:
        load_block(&loading, worker)


cdef void solve_queued(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Stepping* job = <Stepping*>context
    cdef Block* block = job.queue[index]
    cdef int j
    if not block.kept:
        block.status = solve_block(block, job.tol, job.max_sweeps, False, worker)
    # The limit on the factors' memory is for each block, so only one with most of the variables may keep them.
    if 2 * block.size <= job.loading.s.p:
        for j in range(block.size):
            forget_factor(block.factors + j)


cdef void run_queue(Stepping* job, Task task, int large, int count, Worker* worker) noexcept nogil:
    """The first `large` blocks each get the whole team; the others get a thread each."""
    cdef Stepping rest = job[0]
    cdef int index
    for index in range(large):
        task(job, index, worker)
    rest.queue += large
    run_tasks(worker, task, &rest, count - large)


cdef inline int find_root(int* parent, int v) noexcept nogil:
    """The root of v's tree. The path there is halved on the way."""
    while parent[v] != v:
        parent[v] = parent[parent[v]]
        v = parent[v]
    return v


cdef inline int cheapest_batch(const double* cost, const int* filled, int size, int full, int first) noexcept nogil:
    """Of the batches with room, the one of least cost. The search begins at `first`, and ends at a cost of zero."""
    cdef int batches = pieces_of(size, full)
    cdef int k, batch
    cdef int best = -1
    cdef int tried = 0
    for k in range(batches):
        batch = (first + k) % batches
        if filled[batch] < min(full, size - batch * full):
            if best < 0 or cost[batch] < cost[best]:
                best = batch
            tried += 1
            if cost[best] == 0 or tried == MOST_BATCHES_TRIED:
                break
    return best


cdef void separate_neighbors(Partition* partition, int number, const Compressed* precision,
                             BlockScratch* scratch) noexcept nogil:
    """Reorder a block so that few edges lie inside a batch, whose columns then hardly miss each other's updates.

    Each variable in turn joins the batch to which it has the least |T| so far.
    """
    cdef Block* block = partition.blocks + number
    cdef int full = batch_size(block.size)
    cdef int batches = pieces_of(block.size, full)
    cdef int a, v, k, best
    cdef int* filled = scratch.place
    cdef int* members = scratch.stragglers
    cdef double* cost = scratch.moves  # zero between variables
    cdef int64_t at, first = 0, end = 0
    memset(filled, 0, batches * sizeof(int))
    memset(cost, 0, batches * sizeof(double))
    memcpy(members, block.variables, block.size * sizeof(int))
    for a in range(block.size):
        v = members[a]
        if precision.start != NULL:
            first = precision.start[v]
            end = precision.start[v + 1]
        for at in range(first, end):
            k = precision.index[at]
            if k < v and partition.block_of[k] == number:  # the members rise, so k has been placed
                cost[partition.position[k] // full] += fabs(precision.value[at])
        best = cheapest_batch(cost, filled, block.size, full, a)
        for at in range(first, end):
            k = precision.index[at]
            if k < v and partition.block_of[k] == number:
                cost[partition.position[k] // full] = 0
        partition.position[v] = best * full + filled[best]
        block.variables[partition.position[v]] = v
        filled[best] += 1


cdef class Arena:
    """Memory that is reused from one lambda to the next, because fresh pages are slow."""

    cdef object memory
    cdef char* start
    cdef Py_ssize_t capacity

    cdef void grow(self, Py_ssize_t size) noexcept with gil:
        self.memory = None  # freed first, so that both are never held
        self.start = NULL
        self.capacity = 0
        try:  # no Python code may run here, since a Ctrl-C that it raised would be lost
            self.memory = np.empty(size + CACHE_LINE, np.uint8)
        except MemoryError:
            return
        self.start = <char*>on_cache_line(address(self.memory))
        self.capacity = size


cdef bint make_arena_hold(void* arena, Py_ssize_t size, Py_ssize_t expected) noexcept nogil:
    """If it has to grow, it takes what is `expected` later, and loses its contents. False if memory has run out."""
    if size > (<Arena>arena).capacity:
        (<Arena>arena).grow(max(size, expected))
    return size <= (<Arena>arena).capacity


cdef class ComponentSolver:
    """Call `connect`, `split`, `solve` and `precision` for each lambda in turn. `top_lam` gives the empty graph."""

    cdef Source source
    cdef object diagonal_array
    cdef const Covariance* s
    cdef const double* diagonal_weights
    cdef bint uniform  # all scaled penalties are equal, so a block needs only one row of them
    cdef Team team
    cdef Memory memory
    cdef BlockScratch** scratch
    # The components.
    cdef int* parent  # in the union-find forest
    cdef int* sizes  # by root
    cdef int* placed  # by block: how many of its variables have a position yet
    cdef Partition new, old
    cdef Block** queue  # of those to solve, the large ones first
    cdef int queued, queued_large
    # What the blocks point into.
    cdef tuple arenas  # which the next three point to, so that they can change places without the GIL
    cdef void* w_arena
    cdef void* s_arena
    cdef void* bound_arena
    cdef Py_ssize_t touched  # the most bytes of an arena in use so far
    cdef Factors factors
    cdef EntryLists columns, precisions
    # The place on the path.
    cdef double lam, solved_lam, top_lam
    cdef bint solved  # `new` has been solved, and becomes `old` at the next split
    cdef bint again
    # The largest component's size, and the outcome of the last solve.
    cdef readonly int largest, sweeps, n_failed, n_retriable
    cdef readonly bint used_single, used_double
    cdef readonly double residual

    def __cinit__(self, Source source, const double[::1] diagonal_weights, double top_lam, Team team):
        cdef Py_ssize_t p = source.s.p
        require(diagonal_weights.shape[0] == p, "diagonal weights of another size")
        self.source = source
        self.diagonal_array = diagonal_weights
        self.team = team
        self.memory = Memory()
        self.scratch = new_block_scratch(self.memory, p, team)

        self.parent = self.memory.ints(p)
        self.sizes = self.memory.ints(p)
        self.placed = self.memory.ints(p)
        self.new = self.make_partition(p)
        self.old = self.make_partition(p)
        self.queue = <Block**>self.memory.zeros(p, sizeof(Block*))

        self.arenas = Arena(), Arena(), Arena()
        self.w_arena = <void*>self.arenas[0]
        self.s_arena = <void*>self.arenas[1]
        self.bound_arena = <void*>self.arenas[2]
        self.factors = Factors(p)
        self.columns = EntryLists(p)
        self.precisions = EntryLists(p)
        self.begin(&source.s, &diagonal_weights[0], top_lam)

    cdef Partition make_partition(self, Py_ssize_t p) except *:
        return Partition(blocks=<Block*>self.memory.zeros(p // 2 + 1, sizeof(Block)), count=0,
                         block_of=self.memory.ints(p), position=self.memory.ints(p), variables=self.memory.ints(p),
                         scale=self.memory.doubles(p))

    cdef void begin(self, const Covariance* s, const double* diagonal_weights, double top_lam) noexcept nogil:
        """Start a path with every variable lone. S has no more variables than the one that it was made for."""
        cdef Py_ssize_t v
        self.s = s
        self.diagonal_weights = diagonal_weights
        self.top_lam = top_lam
        self.solved_lam = top_lam
        self.solved = False
        self.uniform = s.weights == NULL and s.listed.start == NULL
        for v in range(s.p):
            self.parent[v] = v
            self.sizes[v] = 1
            self.new.block_of[v] = -1
            self.old.block_of[v] = -1
            if s.variances[v] != s.variances[0] or diagonal_weights[v] != diagonal_weights[0]:
                self.uniform = False

    cdef inline void join(self, int one, int other) noexcept nogil:
        cdef int a = find_root(self.parent, one)
        cdef int b = find_root(self.parent, other)
        if a != b:
            self.parent[max(a, b)] = min(a, b)
            self.sizes[min(a, b)] += self.sizes[max(a, b)]

    def connect(self, const int[::1] heads, const int[::1] tails):
        """Join the components of these pairs."""
        cdef Py_ssize_t e
        require(heads.shape[0] == tails.shape[0], "heads and tails differ in number")
        for e in range(heads.shape[0]):
            require(0 <= heads[e] < self.s.p and 0 <= tails[e] < self.s.p, "no such variable")
            self.join(heads[e], tails[e])

    def split(self, double lam, tuple start, int largest_in_double, bint again=False):
        """Lay out the components as they are now connected. `start` is a nearby precision, or None.

        With `again`, the arguments are those of the last call, and only what failed is solved, more warily.
        """
        cdef Compressed precision = view_compressed(start, self.s.p, self.s.p)
        self.lay_out(lam, &precision, largest_in_double, again)

    cdef void lay_out(self, double lam, const Compressed* precision, int largest_in_double, bint again) noexcept nogil:
        cdef int j, b
        cdef Block* block
        if self.solved:
            self.new, self.old = self.old, self.new
            self.w_arena, self.s_arena = self.s_arena, self.w_arena  # the new W goes where the old S was
        self.lam = lam
        self.again = again
        self.solved = False
        self.place_variables()
        for b in range(self.new.count):
            block = self.new.blocks + b
            if batch_size(block.size) > 1:
                separate_neighbors(&self.new, b, precision, self.scratch[0])
            for j in range(block.size):
                block.scale[j] = 1 / sqrt(self.fitted_variance(block.variables[j]))
            inherit_lessons(block, &self.old)
            block.precise = block.beyond_single or block.size <= largest_in_double
            block.kept = again and self.old.blocks[b].status == SOLVED
            if block.kept:
                block.residual = self.old.blocks[b].residual

    cdef void place_variables(self) noexcept nogil:
        """Give each component of two or more variables a block, and each of its variables a position there."""
        cdef Partition* partition = &self.new
        cdef int v, root, number, used = 0
        partition.count = 0
        self.largest = 1
        for v in range(self.s.p):
            root = find_root(self.parent, v)
            if self.sizes[root] == 1:
                partition.block_of[v] = -1
                continue
            if root == v:  # a root comes before the rest of its component
                partition.block_of[v] = self.add_block(self.sizes[v], used)
                used += self.sizes[v]
            number = partition.block_of[root]
            partition.block_of[v] = number
            partition.position[v] = self.placed[number]
            partition.blocks[number].variables[self.placed[number]] = v
            self.placed[number] += 1

    cdef int add_block(self, int size, int offset) noexcept nogil:
        """Add a block whose lists begin at this offset in the shared ones. Returns its number."""
        cdef int number = self.new.count
        cdef Block* block = self.new.blocks + number
        block.size = size
        block.stride = block_stride(size)
        block.variables = self.new.variables + offset
        block.scale = self.new.scale + offset
        block.columns = self.columns.lists + offset
        block.precision = self.precisions.lists + offset
        block.factors = self.factors.each + offset
        block.scratch = self.scratch
        block.status = SOLVED  # that is, not DEFERRED
        block.sweeps = 0
        self.placed[number] = 0
        self.new.count += 1
        self.largest = max(self.largest, size)
        return number

    cdef inline double fitted_variance(self, int v) noexcept nogil:
        """W_vv in the input's units, which the optimality conditions fix."""
        return self.s.variances[v] + self.lam * self.diagonal_weights[v]

    cdef ndarray_of_members(self, const Block* block):
        members = np.empty(block.size, np.intc)
        memcpy(address(members), block.variables, block.size * sizeof(int))
        members.sort()
        return members

    def components_above(self, int size):
        """The number and the variables of each component larger than this."""
        cdef int b
        return [(b, self.ndarray_of_members(self.new.blocks + b)) for b in range(self.new.count)
                if self.new.blocks[b].size > size]

    def start_from_thresholded(self):
        """Start the first `solve` from S soft-thresholded, and not from S shrunk towards its diagonal."""
        self.solved_lam = self.lam

    def defer(self, int number, double w_norm):
        """Leave a component out of `solve` and `precision`. `w_norm` is the largest absolute row sum of its W."""
        require(0 <= number < self.new.count, "no such component")
        self.new.blocks[number].status = DEFERRED
        self.new.blocks[number].w_norm = w_norm

    def new_bytes(self):
        """About how much more memory `solve` would touch."""
        cdef int matrices = 2 if self.uniform else 3  # W, S and perhaps the penalties
        return matrices * max(0, self.matrix_bytes() - self.touched)

    cdef Py_ssize_t matrix_bytes(self) noexcept nogil:
        """The memory of one matrix for each block that is to be solved."""
        cdef Py_ssize_t total = 0
        cdef int b
        for b in range(self.new.count):
            if self.new.blocks[b].status != DEFERRED:
                total += block_bytes(self.new.blocks + b)
        return total

    cdef bint assign_memory(self) noexcept nogil:
        """Give each block that is to be solved its W and its box, and queue it. False if memory has run out."""
        cdef Py_ssize_t p = self.s.p
        cdef Py_ssize_t size = self.matrix_bytes()
        cdef Py_ssize_t most = <Py_ssize_t>sizeof(double) * p * block_stride(p)
        cdef Py_ssize_t expected = min(most, EXPECTED_GROWTH * size)
        cdef Block* block
        cdef int b
        cdef bint holds_bounds
        if self.uniform:
            holds_bounds = make_arena_hold(self.bound_arena, COMMON_BOUND_BYTES * p + SPARE_BOUND_BYTES, 0)
        else:
            holds_bounds = make_arena_hold(self.bound_arena, size, expected)
        if not (holds_bounds and make_arena_hold(self.w_arena, size, expected)):
            return False
        cdef char* w = (<Arena>self.w_arena).start
        cdef char* bound = (<Arena>self.bound_arena).start
        self.touched = max(self.touched, size)
        self.queued = 0
        self.queued_large = 0
        for b in range(self.new.count):
            block = self.new.blocks + b
            if block.status == DEFERRED:
                continue
            block.w = w
            w += block_bytes(block)
            block.bound = bound
            if self.uniform:
                block.bound_stride = 0
                bound += block.stride * sizeof(double)
            else:
                block.bound_stride = block.stride
                bound += block_bytes(block)
            self.queue[self.queued] = block
            if block.size > LARGEST_UNBATCHED and TEAM_BLOCK_DIVISOR * block_bytes(block) > size:
                self.queue[self.queued] = self.queue[self.queued_large]
                self.queue[self.queued_large] = block
                self.queued_large += 1
            self.queued += 1
        return True

    def solve(self, double tol, int max_sweeps, tuple start, const double[:, ::1] start_w):
        """Solve each component. Returns a `Failure` for each that fell short.

        `start` is a nearby precision matrix and `start_w` a nearby covariance; either may be None.
        """
        require(start_w is None or side_of(start_w) == self.s.p, "a start of another size")
        cdef Compressed precision = view_compressed(start, self.s.p, self.s.p)
        cdef const double* w = NULL if start_w is None else &start_w[0, 0]
        with nogil:
            self.solve_blocks(tol, max_sweeps, &precision, w, self.team.workers)
        self.team.check()
        cdef int b
        return [Failure(self.queue[b].status, self.queue[b].precise, self.ndarray_of_members(self.queue[b]))
                for b in range(self.queued) if self.queue[b].status != SOLVED]

    cdef void solve_blocks(self, double tol, int max_sweeps, const Compressed* start, const double* start_w,
                           Worker* worker) noexcept nogil:
        """Its outcome means nothing if the worker is then `cancelled`."""
        cdef Stepping job
        cdef int b
        job.tol = tol
        job.max_sweeps = max_sweeps
        job.queue = self.queue
        job.loading.s = self.s
        job.loading.new = &self.new
        job.loading.old = &self.old
        job.loading.start = start[0]
        job.loading.start_w = start_w
        job.loading.lam = self.lam
        job.loading.old_lam = self.solved_lam
        job.loading.top_lam = self.top_lam
        job.loading.again = self.again

        if not self.assign_memory():
            out_of_memory(worker)
            return
        run_queue(&job, move_queued, self.queued_large, self.queued, worker)
        # Only now is the old W's memory free for S, which is laid out as W is.
        if not make_arena_hold(self.s_arena, self.matrix_bytes(), (<Arena>self.w_arena).capacity):
            out_of_memory(worker)
        if cancelled(worker):
            return
        for b in range(self.queued):
            self.queue[b].s = (<Arena>self.s_arena).start + (<char*>self.queue[b].w - (<Arena>self.w_arena).start)
        run_queue(&job, load_queued, self.queued_large, self.queued, worker)
        if cancelled(worker):
            return
        run_queue(&job, solve_queued, self.queued_large, self.queued, worker)
        self.solved = True
        self.solved_lam = self.lam
        self.record_outcome()

    cdef void record_outcome(self) noexcept nogil:
        """Add up the blocks' sweeps, take their worst residual, and count their failures."""
        cdef Block* block
        cdef int b
        self.n_failed = 0
        self.n_retriable = 0
        self.sweeps = 0
        self.residual = 0
        self.used_single = False
        self.used_double = False
        for b in range(self.queued):
            block = self.queue[b]
            self.sweeps += block.sweeps
            self.used_single |= block.sweeps > 0 and not block.precise
            self.used_double |= block.sweeps > 0 and block.precise
            if block.status == SOLVED:
                self.residual = max(self.residual, block.residual)
            else:
                self.n_failed += 1
                # Another attempt helps only what failed in single precision with sweeps to spare.
                self.n_retriable += not block.precise and block.status != EXHAUSTED

    cdef inline Py_ssize_t column_length(self, int v) noexcept nogil:
        """The entries that `precision` gives to variable v."""
        if self.new.block_of[v] < 0:
            return 1
        cdef Block* block = self.new.blocks + self.new.block_of[v]
        if block.status != SOLVED:
            return 0
        return block.precision[self.new.position[v]].count

    def precision(self):
        """(data, indices, indptr) in the input's units. Unsolved components are left empty."""
        indptr = np.empty(self.s.p + 2, np.int64)
        cdef int64_t* starts = <int64_t*>address(indptr)
        cdef Py_ssize_t count = self.count_entries(starts)
        data = np.empty(count)
        indices = np.empty(count, np.intc)
        self.write_precision(<double*>address(data), <int*>address(indices), starts)
        return data, indices, indptr[:self.s.p + 1]

    cdef Py_ssize_t count_entries(self, int64_t* starts) noexcept nogil:
        """Of the precision matrix. `starts` has p + 2 places, and gets those of the columns from its second on."""
        cdef int v
        starts[0] = starts[1] = 0
        for v in range(self.s.p):
            starts[v + 2] = starts[v + 1] + self.column_length(v)
        return starts[self.s.p + 1]

    cdef void write_precision(self, double* value, int* index, int64_t* starts) noexcept nogil:
        """After `count_entries`, whose `starts` become the matrix's indptr."""
        cdef int v, k, a, j, p = self.s.p
        cdef Block* block
        cdef Entries* column
        cdef int64_t* cursor = starts + 1  # each runs from the start of its column to the end
        for v in range(p):  # written by rows, so that each column comes out sorted
            if self.new.block_of[v] < 0:
                index[cursor[v]] = v
                value[cursor[v]] = 1 / self.fitted_variance(v)
                cursor[v] += 1
                continue
            block = self.new.blocks + self.new.block_of[v]
            j = self.new.position[v]
            column = block.precision + j
            for a in range(self.column_length(v)):
                k = block.variables[column.index[a]]
                index[cursor[k]] = v
                value[cursor[k]] = column.value[a] * (block.scale[j] * block.scale[column.index[a]])
                cursor[k] += 1
