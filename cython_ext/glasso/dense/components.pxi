# The graphical lasso along decreasing lambdas: splits each problem into its connected components,
# starts each from the components that merged into it, and gathers the results.

Failure = namedtuple("Failure", "status precise members")

cdef struct Stepping:
    Loading loading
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
    for j in range(block.size if 2 * block.size <= job.loading.s.p else 0):  # only one block may hoard their memory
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
    while parent[v] != v:
        parent[v] = parent[parent[v]]
        v = parent[v]
    return v


cdef int separate_neighbors(Partition* partition, int number, const Compressed* precision) except -1:
    """Reorder a block so that few edges lie inside a batch: such a batch is as good as one by one."""
    cdef Block* block = partition.blocks + number
    cdef int full = batch_size(block.size), batches = (block.size + full - 1) // full
    cdef int a, v, k, batch, best, tried, turn = 0
    cdef Memory memory = Memory()
    cdef int* filled = memory.ints(batches)
    cdef int* members = memory.ints(block.size)
    cdef double* cost = memory.doubles(batches)
    cdef int64_t at, first = 0, end = 0
    memcpy(members, block.variables, block.size * sizeof(int))
    for a in range(block.size):
        v, best, tried = members[a], -1, 0
        if precision.start != NULL:
            first, end = precision.start[v], precision.start[v + 1]
        for at in range(first, end):
            k = precision.index[at]
            if k < v and partition.block_of[k] == number:
                cost[partition.position[k] // full] += fabs(precision.value[at])
        for k in range(batches):
            batch = (turn + k) % batches
            if filled[batch] < min(full, block.size - batch * full):
                best, tried = batch if best < 0 or cost[batch] < cost[best] else best, tried + 1
                if cost[best] == 0 or tried == 32:
                    break
        for at in range(first, end):
            k = precision.index[at]
            if k < v and partition.block_of[k] == number:
                cost[partition.position[k] // full] = 0
        partition.position[v], turn = best * full + filled[best], turn + 1
        block.variables[partition.position[v]] = v
        filled[best] += 1
    return 0


cdef class Arena:
    """Memory that is reused from one lambda to the next, because fresh pages are slow."""

    cdef object memory
    cdef char* start
    cdef Py_ssize_t capacity

    cdef char* take(self, Py_ssize_t size, Py_ssize_t expected) except? NULL:
        if size > self.capacity:
            self.memory, self.capacity = None, 0
            self.memory = np.empty(max(size, expected) + 64, np.uint8)
            self.start = <char*>on_cache_line(address(self.memory))
            self.capacity = max(size, expected)
        return self.start


cdef class ComponentSolver:
    """Call `split`, `solve` and `precision` for each lambda in turn."""

    cdef Source source
    cdef Team team
    cdef Memory memory
    cdef Arena w_arena, s_arena, bound_arena
    cdef Factors factors
    cdef EntryLists columns, precisions
    cdef Partition new, old
    cdef const double[::1] diagonal_weights
    cdef int* parent
    cdef int* sizes
    cdef BlockScratch** scratch
    cdef Block** queue
    cdef double lam, solved_lam, top_lam
    cdef bint uniform, solved, again
    cdef Py_ssize_t touched
    cdef readonly int largest, sweeps
    cdef readonly bint used_single, used_double
    cdef readonly double residual

    def __cinit__(self, Source source, const double[::1] diagonal_weights, double top_lam, Team team):
        cdef Py_ssize_t p = source.s.p, v
        require(diagonal_weights.shape[0] == p, "diagonal weights of another size")
        self.source, self.team, self.memory, self.diagonal_weights = source, team, Memory(), diagonal_weights
        self.w_arena, self.s_arena, self.bound_arena, self.factors = Arena(), Arena(), Arena(), Factors(p)
        self.columns, self.precisions = EntryLists(p), EntryLists(p)
        self.new, self.old = self.make_partition(p), self.make_partition(p)
        self.parent, self.sizes = self.memory.ints(p), self.memory.ints(p)
        self.scratch = new_block_scratch(self.memory, p, team)
        self.queue = <Block**>self.memory.zeros(p, sizeof(Block*))
        self.solved_lam = self.top_lam = top_lam
        self.uniform = source.s.weights == NULL
        for v in range(p):
            self.parent[v], self.sizes[v] = v, 1
            if source.s.variances[v] != source.s.variances[0] or diagonal_weights[v] != diagonal_weights[0]:
                self.uniform = False

    cdef Partition make_partition(self, Py_ssize_t p) except *:
        cdef int* ints = self.memory.ints(3 * p)
        memset(ints, 255, p * sizeof(int))
        return Partition(<Block*>self.memory.zeros(p // 2 + 1, sizeof(Block)), 0, ints, ints + p, ints + 2 * p,
                         self.memory.doubles(p))

    def connect(self, const int[::1] heads, const int[::1] tails):
        """Join the components of these pairs."""
        cdef Py_ssize_t e
        cdef int a, b
        require(heads.shape[0] == tails.shape[0], "heads and tails differ in number")
        for e in range(heads.shape[0]):
            require(0 <= heads[e] < self.source.s.p and 0 <= tails[e] < self.source.s.p, "no such variable")
            a, b = find_root(self.parent, heads[e]), find_root(self.parent, tails[e])
            if a != b:
                self.parent[max(a, b)] = min(a, b)
                self.sizes[min(a, b)] += self.sizes[max(a, b)]

    def split(self, double lam, tuple start, int largest_in_double, bint again=False):
        """Lay out the components as they are now connected. `start` is a nearby precision, or None.

        With `again`, the arguments are those of the last call, and only what failed is solved, more warily.
        """
        cdef int v, b, root, used = 0
        cdef Compressed precision = view_compressed(start, self.source.s.p, self.source.s.p)
        cdef Block* block
        cdef Partition* partition = &self.new
        if self.solved:
            self.new, self.old = self.old, self.new
            self.w_arena, self.s_arena = self.s_arena, self.w_arena
        self.lam, self.again, self.solved, self.largest, partition.count = lam, again, False, 1, 0
        for v in range(self.source.s.p):
            root = find_root(self.parent, v)
            partition.block_of[v] = -1
            if self.sizes[root] == 1:
                continue
            if root == v:
                partition.block_of[v], block = partition.count, partition.blocks + partition.count
                block.size, block.stride = self.sizes[v], block_stride(self.sizes[v])
                block.variables, block.scale = partition.variables + used, partition.scale + used
                block.columns, block.precision = self.columns.lists + used, self.precisions.lists + used
                block.factors, block.scratch = self.factors.each + used, self.scratch
                block.status, block.sweeps = SOLVED, 0
                partition.count, used = partition.count + 1, used + block.size
                self.largest = max(self.largest, block.size)
            partition.block_of[v] = partition.block_of[root]
            block = partition.blocks + partition.block_of[v]
            partition.position[v], block.variables[block.sweeps] = block.sweeps, v
            block.sweeps += 1  # counts the members, until the solver starts
        for b in range(partition.count):
            block = partition.blocks + b
            if batch_size(block.size) > 1:
                separate_neighbors(partition, b, &precision)
            inherit_lessons(block, &self.old)
            block.precise, block.kept = block.beyond_single or block.size <= largest_in_double, False
            if again and self.old.blocks[b].status == SOLVED:
                block.kept, block.sweeps, block.residual = True, 0, self.old.blocks[b].residual
        for v in range(self.source.s.p):
            if partition.block_of[v] >= 0:
                block = partition.blocks + partition.block_of[v]
                block.scale[partition.position[v]] = 1 / sqrt(self.fitted_variance(v))

    cdef inline double fitted_variance(self, int v) noexcept:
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
        self.new.blocks[number].status, self.new.blocks[number].w_norm = DEFERRED, w_norm

    def new_bytes(self):
        """About how much more memory `solve` would touch."""
        return max(0, self.matrix_bytes() - self.touched) * (2 if self.uniform else 3)

    cdef Py_ssize_t matrix_bytes(self) noexcept:
        cdef Py_ssize_t total = 0
        cdef int b
        for b in range(self.new.count):
            if self.new.blocks[b].status != DEFERRED:
                total += block_bytes(self.new.blocks + b)
        return total

    cdef int assign_memory(self) except -1:
        """Give each block its W and its box, and queue it, the large ones first. Returns how many are large."""
        cdef Py_ssize_t size = self.matrix_bytes(), offset = 0
        cdef Py_ssize_t p = self.source.s.p, row_offset = 0
        # Untouched pages cost nothing, so a large component gets room to grow at once.
        cdef Py_ssize_t expected = min(8 * p * block_stride(p), 8 * size)
        cdef char* w = self.w_arena.take(size, expected)
        cdef char* bound = (self.bound_arena.take(40 * p + 512, 0) if self.uniform
                            else self.bound_arena.take(size, expected))
        cdef int b, large = 0, count = 0
        cdef Block* block
        self.touched = max(self.touched, size)
        for b in range(self.new.count):
            block = self.new.blocks + b
            if block.status == DEFERRED:
                continue
            block.w = w + offset
            block.bound = bound + (row_offset if self.uniform else offset)
            block.bound_stride = 0 if self.uniform else block.stride
            offset += block_bytes(block)
            row_offset += block.stride * sizeof(double)
            self.queue[count] = block
            if block.size > 128 and 16 * block_bytes(block) > size:
                self.queue[count], self.queue[large] = self.queue[large], block
                large += 1
            count += 1
        return large

    def solve(self, double tol, int max_sweeps, tuple start, const double[:, ::1] start_w):
        """Solve each component. Returns a `Failure` for each that fell short.

        `start` is a nearby precision matrix and `start_w` a nearby covariance; either may be None.
        """
        cdef int b, count = 0, large = self.assign_memory()
        cdef Stepping job
        cdef Block* block
        require(start_w is None or side_of(start_w) == self.source.s.p, "a start of another size")
        for b in range(self.new.count):
            count += self.new.blocks[b].status != DEFERRED
        job.loading.s, job.loading.new, job.loading.old = &self.source.s, &self.new, &self.old
        job.loading.start, job.loading.lam = view_compressed(start, self.source.s.p, self.source.s.p), self.lam
        job.loading.start_w = NULL if start_w is None else &start_w[0, 0]
        job.loading.old_lam, job.loading.top_lam, job.queue = self.solved_lam, self.top_lam, self.queue
        job.tol, job.max_sweeps, job.loading.again = tol, max_sweeps, self.again
        with nogil:
            run_queue(&job, move_queued, large, count, self.team.workers)
        self.team.check()
        cdef char* s = self.s_arena.take(self.matrix_bytes(), self.w_arena.capacity)
        for b in range(count):
            self.queue[b].s = s + (<char*>self.queue[b].w - self.w_arena.start)
        with nogil:
            run_queue(&job, load_queued, large, count, self.team.workers)
        self.team.check()
        with nogil:
            run_queue(&job, solve_queued, large, count, self.team.workers)
        self.team.check()
        self.solved, self.solved_lam, self.sweeps, self.residual = True, self.lam, 0, 0
        self.used_single, self.used_double, failures = False, False, []
        for b in range(count):
            block = self.queue[b]
            self.sweeps += block.sweeps
            self.used_single |= block.sweeps > 0 and not block.precise
            self.used_double |= block.sweeps > 0 and block.precise
            if block.status == SOLVED:
                self.residual = max(self.residual, block.residual)
            else:
                failures.append(Failure(block.status, block.precise, self.ndarray_of_members(block)))
        return failures

    def precision(self):
        """(data, indices, indptr) in the input's units. Unsolved components are left empty."""
        cdef int v, k, a, j, p = self.source.s.p
        cdef Block* block
        cdef Entries* column
        indptr = np.zeros(p + 2, np.int64)
        cdef int64_t* cursor = <int64_t*>address(indptr) + 1
        for v in range(p):
            cursor[v + 1] = cursor[v] + 1
            if self.new.block_of[v] >= 0:
                block = self.new.blocks + self.new.block_of[v]
                cursor[v + 1] = cursor[v] + (block.status == SOLVED) * block.precision[self.new.position[v]].count
        data, indices = np.empty(cursor[p]), np.empty(cursor[p], np.intc)
        cdef double* value = <double*>address(data)
        cdef int* index = <int*>address(indices)
        for v in range(p):  # written by rows, so that each column comes out sorted
            if self.new.block_of[v] < 0:
                index[cursor[v]], value[cursor[v]] = v, 1 / self.fitted_variance(v)
                cursor[v] += 1
                continue
            block, j = self.new.blocks + self.new.block_of[v], self.new.position[v]
            column = block.precision + j
            for a in range(column.count if block.status == SOLVED else 0):
                k = block.variables[column.index[a]]
                index[cursor[k]] = v
                value[cursor[k]] = column.value[a] * (block.scale[j] * block.scale[column.index[a]])
                cursor[k] += 1
        return data, indices, indptr[:p + 1]
