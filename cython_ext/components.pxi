# The graphical lasso along decreasing lambdas: splits each problem into its connected components,
# starts each from the components that merged into it, and gathers the results.

cdef struct Stepping:
    Loading loading
    double old_lam, top_lam, tol
    int max_sweeps
    Block** queue


cdef void load_queued(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Stepping* job = <Stepping*>context
    cdef Loading loading = job.loading
    loading.block = job.queue[index]
    load_block(&loading, job.old_lam, job.top_lam, worker)


cdef void solve_queued(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Stepping* job = <Stepping*>context
    job.queue[index].status = solve_block(job.queue[index], job.tol, job.max_sweeps, False, worker)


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


cdef void separate_neighbors(Layout* layout, int number, const Compressed* precision,
                             Worker* worker) noexcept nogil:
    """Reorder a block so that few edges lie inside a batch: such a batch is as good as one by one."""
    cdef Block* block = layout.blocks + number
    cdef int full = batch_size(block.size), batches = (block.size + full - 1) // full
    cdef int a, v, k, batch, best, tried, turn = 0
    cdef int* filled = worker.support
    cdef double* cost = worker.dense
    cdef int64_t at, first = 0, end = 0
    memcpy(worker.picked, block.variables, block.size * sizeof(int))
    memset(filled, 0, batches * sizeof(int))
    for a in range(block.size):
        v, best, tried = worker.picked[a], -1, 0
        if precision.start != NULL:
            first, end = precision.start[v], precision.start[v + 1]
        for at in range(first, end):
            k = precision.index[at]
            if k < v and layout.block_of[k] == number:
                cost[layout.position[k] // full] += fabs(precision.value[at])
        for k in range(batches):
            batch = (turn + k) % batches
            if filled[batch] < min(full, block.size - batch * full):
                best, tried = batch if best < 0 or cost[batch] < cost[best] else best, tried + 1
                if cost[best] == 0 or tried == 32:
                    break
        for at in range(first, end):
            k = precision.index[at]
            if k < v and layout.block_of[k] == number:
                cost[layout.position[k] // full] = 0
        layout.position[v], turn = best * full + filled[best], turn + 1
        block.variables[layout.position[v]] = v
        filled[best] += 1


cdef class Arena:
    """Memory that is reused from one lambda to the next, because fresh pages are slow."""

    cdef object memory
    cdef char* start
    cdef Py_ssize_t capacity

    cdef char* take(self, Py_ssize_t size, Py_ssize_t expected) except? NULL:
        if size > self.capacity:
            self.memory, self.capacity = None, 0
            self.memory = np.empty(max(size, expected) + 64, np.uint8)
            self.start = <char*>((<size_t>address(self.memory) + 63) // 64 * 64)
            self.capacity = max(size, expected)
        return self.start


cdef class ComponentSolver:
    """Call `split`, `solve` and `precision` for each lambda in turn."""

    cdef Source source
    cdef Team team
    cdef list memory, w_arenas
    cdef Arena s_arena, bound_arena
    cdef EntryLists columns, precisions
    cdef Layout new, old
    cdef const double* diagonal_weights
    cdef int* parent
    cdef int* sizes
    cdef double* figures
    cdef Block** queue
    cdef double lam, solved_lam, top_lam
    cdef bint uniform, solved
    cdef Py_ssize_t touched
    cdef readonly int largest, sweeps
    cdef readonly double residual

    def __cinit__(self, Source source, const double[::1] diagonal_weights, double top_lam, Team team):
        cdef Py_ssize_t p = source.s.p, v
        self.source, self.team, self.memory = source, team, [diagonal_weights]
        self.diagonal_weights = &diagonal_weights[0]
        self.w_arenas, self.s_arena, self.bound_arena = [Arena(), Arena()], Arena(), Arena()
        self.columns, self.precisions = EntryLists(p), EntryLists(p)
        self.new, self.old = self.make_layout(p), self.make_layout(p)
        self.parent, self.sizes = <int*>self.allocate(p * sizeof(int)), <int*>self.allocate(p * sizeof(int))
        self.figures = <double*>self.allocate(3 * p * sizeof(double))
        self.queue = <Block**>self.allocate(p * sizeof(Block*))
        self.solved_lam = self.top_lam = top_lam
        self.uniform = source.s.weights == NULL
        for v in range(p):
            self.parent[v], self.sizes[v] = v, 1
            if source.s.variances[v] != source.s.variances[0] or diagonal_weights[v] != diagonal_weights[0]:
                self.uniform = False

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        self.memory.append(np.zeros(size // 8 + 1))
        return address(self.memory[len(self.memory) - 1])

    cdef Layout make_layout(self, Py_ssize_t p) except *:
        cdef int* ints = <int*>self.allocate(3 * p * sizeof(int))
        memset(ints, 255, p * sizeof(int))
        return Layout(<Block*>self.allocate((p // 2 + 1) * sizeof(Block)), 0, ints, ints + p, ints + 2 * p,
                      <double*>self.allocate(p * sizeof(double)))

    def connect(self, const int[::1] heads, const int[::1] tails):
        """Join the components of these pairs."""
        cdef Py_ssize_t e
        cdef int a, b
        for e in range(heads.shape[0]):
            a, b = find_root(self.parent, heads[e]), find_root(self.parent, tails[e])
            if a != b:
                self.parent[max(a, b)] = min(a, b)
                self.sizes[min(a, b)] += self.sizes[max(a, b)]

    def split(self, double lam, tuple start):
        """Lay out the components as they are now connected. `start` is a nearby precision, or None."""
        cdef int v, b, root, used = 0
        cdef Compressed precision = view_compressed(start)
        cdef Block* block
        cdef Layout* layout = &self.new
        if self.solved:
            self.new, self.old = self.old, self.new
            self.w_arenas.reverse()
        self.lam, self.solved, self.largest, layout.count = lam, False, 1, 0
        for v in range(self.source.s.p):
            root = find_root(self.parent, v)
            layout.block_of[v] = -1
            if self.sizes[root] == 1:
                continue
            if root == v:
                layout.block_of[v], block = layout.count, layout.blocks + layout.count
                block.size, block.stride = self.sizes[v], block_stride(self.sizes[v])
                block.variables, block.scale = layout.variables + used, layout.scale + used
                block.columns, block.precision = self.columns.lists + used, self.precisions.lists + used
                block.figures, block.status, block.sweeps = self.figures + 3 * used, SOLVED, 0
                layout.count, used = layout.count + 1, used + block.size
                self.largest = max(self.largest, block.size)
            layout.block_of[v] = layout.block_of[root]
            block = layout.blocks + layout.block_of[v]
            layout.position[v], block.variables[block.sweeps] = block.sweeps, v
            block.sweeps += 1  # counts the members, until the solver starts
        for b in range(layout.count):
            if batch_size(layout.blocks[b].size) > 1:
                separate_neighbors(layout, b, &precision, self.team.workers)
        for v in range(self.source.s.p):
            if layout.block_of[v] >= 0:
                block = layout.blocks + layout.block_of[v]
                block.scale[layout.position[v]] = 1 / sqrt(self.fitted_variance(v))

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

    def defer(self, int number):
        """Leave a component out of `solve` and `precision`."""
        self.new.blocks[number].status = DEFERRED

    def new_bytes(self, bint precise):
        """About how much more memory `solve` would touch."""
        return max(0, self.matrix_bytes(precise) - self.touched) * (3 if self.uniform else 4)

    cdef Py_ssize_t matrix_bytes(self, bint precise) noexcept:
        cdef Py_ssize_t total = 0
        cdef int b
        for b in range(self.new.count):
            if self.new.blocks[b].status != DEFERRED:
                total += round_up(self.new.blocks[b].size * self.new.blocks[b].stride, 16)
        return total * (8 if precise else 4)

    cdef int assign_memory(self, bint precise) except -1:
        """Give each block its matrices and queue it, the large ones first. Returns how many are large."""
        cdef Py_ssize_t size = self.matrix_bytes(precise), item = 8 if precise else 4, offset = 0
        cdef Py_ssize_t p = self.source.s.p, row_offset = 0
        # Untouched pages cost nothing, so a large component gets room to grow at once.
        cdef Py_ssize_t expected = min(item * p * block_stride(p), 8 * size)
        cdef char* w = (<Arena>self.w_arenas[0]).take(size, expected)
        cdef char* s = self.s_arena.take(size, expected)
        cdef char* bound = (self.bound_arena.take(40 * p + 512, 0) if self.uniform
                            else self.bound_arena.take(size, expected))
        cdef int b, large = 0, count = 0
        cdef Block* block
        self.touched = max(self.touched, size)
        for b in range(self.new.count):
            block = self.new.blocks + b
            if block.status == DEFERRED:
                continue
            block.precise, block.w, block.s = precise, w + offset, s + offset
            block.bound = bound + (row_offset if self.uniform else offset)
            block.bound_stride = 0 if self.uniform else block.stride
            offset += round_up(block.size * block.stride, 16) * item
            row_offset += block.stride * item
            self.queue[count] = block
            if block.size > 128 and 16 * block.size * block.stride * item > size:
                self.queue[count], self.queue[large] = self.queue[large], block
                large += 1
            count += 1
        return large

    def solve(self, double tol, int max_sweeps, bint precise, tuple start, const double[:, ::1] seed):
        """Solve each component. Returns (status, variables) for those that fell short.

        `start` is a nearby precision matrix and `seed` a nearby covariance; either may be None.
        """
        cdef int b, count = 0, large = self.assign_memory(precise)
        cdef Stepping job
        cdef Block* block
        for b in range(self.new.count):
            count += self.new.blocks[b].status != DEFERRED
        job.loading.s, job.loading.new, job.loading.old = &self.source.s, &self.new, &self.old
        job.loading.start, job.loading.lam = view_compressed(start), self.lam
        job.loading.seed = NULL if seed is None else &seed[0, 0]
        job.old_lam, job.top_lam, job.queue = self.solved_lam, self.top_lam, self.queue
        job.tol, job.max_sweeps = tol, max_sweeps
        with nogil:
            run_queue(&job, load_queued, large, count, self.team.workers)
        self.team.check()
        # The old W has been read, so its memory now serves the certificates.
        cdef Arena current = self.w_arenas[0]
        cdef char* defects = (<Arena>self.w_arenas[1]).take(self.matrix_bytes(precise), current.capacity)
        for b in range(count):
            self.queue[b].defect = defects + (<char*>self.queue[b].w - current.start)
        with nogil:
            run_queue(&job, solve_queued, large, count, self.team.workers)
        self.team.check()
        self.solved, self.solved_lam, self.sweeps, self.residual = True, self.lam, 0, 0
        failures = []
        for b in range(count):
            block = self.queue[b]
            self.sweeps += block.sweeps
            if block.status == SOLVED:
                self.residual = max(self.residual, block.residual)
            else:
                failures.append((block.status, self.ndarray_of_members(block)))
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
