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


cdef int separate_neighbors(Partition* partition, int number, const Compressed* precision) except -1:
    """Reorder a block so that few edges lie inside a batch, whose columns then hardly miss each other's updates.

    Each variable in turn joins the batch to which it has the least |T| so far.
    """
    cdef Block* block = partition.blocks + number
    cdef int full = batch_size(block.size)
    cdef int batches = pieces_of(block.size, full)
    cdef int a, v, k, best
    cdef Memory memory = Memory()
    cdef int* filled = memory.ints(batches)
    cdef int* members = memory.ints(block.size)
    cdef double* cost = memory.doubles(batches)  # zero between variables
    cdef int64_t at, first = 0, end = 0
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
    return 0


cdef class Arena:
    """Memory that is reused from one lambda to the next, because fresh pages are slow."""

    cdef object memory
    cdef char* start
    cdef Py_ssize_t capacity

    cdef char* take(self, Py_ssize_t size, Py_ssize_t expected) except? NULL:
        """At least `size` bytes. If it has to grow, it takes what is `expected` later, and loses its contents."""
        if size > self.capacity:
            self.memory = None  # freed first, so that both are never held
            self.capacity = 0
            self.memory = np.empty(max(size, expected) + CACHE_LINE, np.uint8)
            self.start = <char*>on_cache_line(address(self.memory))
            self.capacity = max(size, expected)
        return self.start


cdef class ComponentSolver:
    """Call `connect`, `split`, `solve` and `precision` for each lambda in turn. `top_lam` gives the empty graph."""

    cdef Source source
    cdef const double[::1] diagonal_weights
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
    cdef Arena w_arena, s_arena, bound_arena
    cdef Py_ssize_t touched  # the most bytes of an arena in use so far
    cdef Factors factors
    cdef EntryLists columns, precisions
    # The place on the path.
    cdef double lam, solved_lam, top_lam
    cdef bint solved  # `new` has been solved, and becomes `old` at the next split
    cdef bint again
    # The largest component's size, and the outcome of the last solve.
    cdef readonly int largest, sweeps
    cdef readonly bint used_single, used_double
    cdef readonly double residual

    def __cinit__(self, Source source, const double[::1] diagonal_weights, double top_lam, Team team):
        cdef Py_ssize_t v, p = source.s.p
        require(diagonal_weights.shape[0] == p, "diagonal weights of another size")
        self.source = source
        self.diagonal_weights = diagonal_weights
        self.team = team
        self.memory = Memory()
        self.scratch = new_block_scratch(self.memory, p, team)

        self.parent = self.memory.ints(p)
        self.sizes = self.memory.ints(p)
        self.placed = self.memory.ints(p)
        self.new = self.make_partition(p)
        self.old = self.make_partition(p)
        self.queue = <Block**>self.memory.zeros(p, sizeof(Block*))

        self.w_arena = Arena()
        self.s_arena = Arena()
        self.bound_arena = Arena()
        self.factors = Factors(p)
        self.columns = EntryLists(p)
        self.precisions = EntryLists(p)

        self.top_lam = top_lam
        self.solved_lam = top_lam
        self.uniform = source.s.weights == NULL
        for v in range(p):
            self.parent[v] = v
            self.sizes[v] = 1
            if source.s.variances[v] != source.s.variances[0] or diagonal_weights[v] != diagonal_weights[0]:
                self.uniform = False

    cdef Partition make_partition(self, Py_ssize_t p) except *:
        """A partition in which every variable is lone."""
        cdef Py_ssize_t v
        cdef int* block_of = self.memory.ints(p)
        cdef Block* blocks = <Block*>self.memory.zeros(p // 2 + 1, sizeof(Block))
        for v in range(p):
            block_of[v] = -1
        return Partition(blocks=blocks, count=0, block_of=block_of, position=self.memory.ints(p),
                         variables=self.memory.ints(p), scale=self.memory.doubles(p))

    def connect(self, const int[::1] heads, const int[::1] tails):
        """Join the components of these pairs."""
        cdef Py_ssize_t e
        cdef int a, b
        require(heads.shape[0] == tails.shape[0], "heads and tails differ in number")
        for e in range(heads.shape[0]):
            require(0 <= heads[e] < self.source.s.p and 0 <= tails[e] < self.source.s.p, "no such variable")
            a = find_root(self.parent, heads[e])
            b = find_root(self.parent, tails[e])
            if a != b:
                self.parent[max(a, b)] = min(a, b)
                self.sizes[min(a, b)] += self.sizes[max(a, b)]

    def split(self, double lam, tuple start, int largest_in_double, bint again=False):
        """Lay out the components as they are now connected. `start` is a nearby precision, or None.

        With `again`, the arguments are those of the last call, and only what failed is solved, more warily.
        """
        cdef int j, b
        cdef Compressed precision = view_compressed(start, self.source.s.p, self.source.s.p)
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
                separate_neighbors(&self.new, b, &precision)
            for j in range(block.size):
                block.scale[j] = 1 / sqrt(self.fitted_variance(block.variables[j]))
            inherit_lessons(block, &self.old)
            block.precise = block.beyond_single or block.size <= largest_in_double
            block.kept = again and self.old.blocks[b].status == SOLVED
            if block.kept:
                block.residual = self.old.blocks[b].residual

    cdef void place_variables(self) noexcept:
        """Give each component of two or more variables a block, and each of its variables a position there."""
        cdef Partition* partition = &self.new
        cdef int v, root, number, used = 0
        partition.count = 0
        self.largest = 1
        for v in range(self.source.s.p):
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

    cdef int add_block(self, int size, int offset) noexcept:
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

    cdef inline double fitted_variance(self, int v) noexcept:
        """W_vv in the input's units, which the optimality conditions fix."""
        return self.source.s.variances[v] + self.lam * self.diagonal_weights[v]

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

    cdef Py_ssize_t matrix_bytes(self) noexcept:
        """The memory of one matrix for each block that is to be solved."""
        cdef Py_ssize_t total = 0
        cdef int b
        for b in range(self.new.count):
            if self.new.blocks[b].status != DEFERRED:
                total += block_bytes(self.new.blocks + b)
        return total

    cdef int assign_memory(self) except -1:
        """Give each block that is to be solved its W and its box, and queue it."""
        cdef Py_ssize_t p = self.source.s.p
        cdef Py_ssize_t size = self.matrix_bytes()
        cdef Py_ssize_t most = <Py_ssize_t>sizeof(double) * p * block_stride(p)
        cdef Py_ssize_t expected = min(most, EXPECTED_GROWTH * size)
        cdef char* w = self.w_arena.take(size, expected)
        cdef char* bound
        cdef Block* block
        cdef int b
        if self.uniform:
            bound = self.bound_arena.take(COMMON_BOUND_BYTES * p + SPARE_BOUND_BYTES, 0)
        else:
            bound = self.bound_arena.take(size, expected)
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
        return 0

    cdef int run_on_blocks(self, Stepping* job, Task task) except -1:
        with nogil:
            run_queue(job, task, self.queued_large, self.queued, self.team.workers)
        return self.team.check()

    def solve(self, double tol, int max_sweeps, tuple start, const double[:, ::1] start_w):
        """Solve each component. Returns a `Failure` for each that fell short.

        `start` is a nearby precision matrix and `start_w` a nearby covariance; either may be None.
        """
        cdef Py_ssize_t p = self.source.s.p
        cdef Stepping job
        cdef int b
        require(start_w is None or side_of(start_w) == p, "a start of another size")
        job.tol = tol
        job.max_sweeps = max_sweeps
        job.queue = self.queue
        job.loading.s = &self.source.s
        job.loading.new = &self.new
        job.loading.old = &self.old
        job.loading.start = view_compressed(start, p, p)
        job.loading.start_w = NULL if start_w is None else &start_w[0, 0]
        job.loading.lam = self.lam
        job.loading.old_lam = self.solved_lam
        job.loading.top_lam = self.top_lam
        job.loading.again = self.again

        self.assign_memory()
        self.run_on_blocks(&job, move_queued)
        # Only now is the old W's memory free for S, which is laid out as W is.
        cdef char* s = self.s_arena.take(self.matrix_bytes(), self.w_arena.capacity)
        for b in range(self.queued):
            self.queue[b].s = s + (<char*>self.queue[b].w - self.w_arena.start)
        self.run_on_blocks(&job, load_queued)
        self.run_on_blocks(&job, solve_queued)
        self.solved = True
        self.solved_lam = self.lam
        return self.record_outcome()

    cdef list record_outcome(self):
        """Add up the blocks' sweeps, take their worst residual, and list their failures."""
        cdef Block* block
        cdef int b
        cdef list failures = []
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
                failures.append(Failure(block.status, block.precise, self.ndarray_of_members(block)))
        return failures

    cdef inline Py_ssize_t column_length(self, int v) noexcept:
        """The entries that `precision` gives to variable v."""
        if self.new.block_of[v] < 0:
            return 1
        cdef Block* block = self.new.blocks + self.new.block_of[v]
        if block.status != SOLVED:
            return 0
        return block.precision[self.new.position[v]].count

    def precision(self):
        """(data, indices, indptr) in the input's units. Unsolved components are left empty."""
        cdef int v, k, a, j, p = self.source.s.p
        cdef Block* block
        cdef Entries* column
        # cursor[v] runs from the start of column v to its end, and is then indptr[v + 1].
        indptr = np.zeros(p + 2, np.int64)
        cdef int64_t* cursor = <int64_t*>address(indptr) + 1
        for v in range(p):
            cursor[v + 1] = cursor[v] + self.column_length(v)
        data = np.empty(cursor[p])
        indices = np.empty(cursor[p], np.intc)
        cdef double* value = <double*>address(data)
        cdef int* index = <int*>address(indices)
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
        return data, indices, indptr[:p + 1]
