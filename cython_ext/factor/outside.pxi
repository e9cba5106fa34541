# The graphical lasso's conditions at every pair, also off the factor's pattern: |W - S| is at most the penalty.
#
# W = inv(T) is scaled to a diagonal of about 1. A task takes a block of its columns, from the diagonal on:
#
# 1. Carry the block's unit vectors up the tree, as solving.pxi does, until nothing is left of them.
# 2. Mark the supernodes of those strong pairs that are so near their limits that a small W could pass them.
# 3. Carry the columns down. Skip any subtree without marks in which W is proved small.
# 4. Compare with S wherever W is large, and at the strong pairs.
#
# For the proof, let w be a column's entries at a subtree's later neighbours, and V their own block of W. They separate
# the subtree from the column's variable, so no entry in the subtree exceeds sqrt(W_jj w' inv(V) w). And inv(V) is at
# most their block of T, which is at most the diagonal matrix of T's absolute row sums.

cdef double SMALL_W = 0.02  # a larger bound skips more subtrees, but marks more
cdef double VANISHED_W = 1e-30  # so little counts as zero, or a long chain would be walked for every block

cdef enum:
    BLOCK_COLUMNS = 32  # more share the walk through the tree better, but stay in the cache less
    VIOLATORS_PER_COLUMN = 32  # the most that a block keeps

cdef struct BlockColumns:  # one thread's scratch
    Solving solving
    double* energy  # by variable: its absolute row sum in T, times its largest square in the block
    # By supernode, the number of the last block that did so, counted from 1.
    int* carried
    int* marked
    int* reached
    int stamp  # the number of the block in hand
    int highest  # the last supernode in which its columns are not zero

cdef struct Outside:
    const Plan* plan
    const Covariance* s
    double lam
    const int* variables  # by position in the factor, the variable's number in S
    const int* position  # the reverse, or -1
    const double* scale  # by position
    const double* row_sums  # likewise
    double smallest_scale, largest_diagonal
    double level  # a smaller violation is not listed
    BlockColumns* scratch
    # By block.
    Entries* violators  # of each, its position times BLOCK_COLUMNS plus its column's number in the block
    double* worst


cdef inline double room_for_weak_pairs(const Outside* job, int j) noexcept nogil:
    """What any |W| in column j may be where the pair is neither strong nor has a weight of its own."""
    return (common_penalty(job.s, job.lam) - job.s.floor) * job.scale[j] * job.smallest_scale


cdef inline void mark_ancestors(const Plan* plan, BlockColumns* own, int variable) noexcept nogil:
    cdef int s = plan.supernode_of[variable]
    while 0 <= s <= own.highest and own.marked[s] != own.stamp:
        own.marked[s] = own.stamp
        s = plan.supernodes[s].parent


cdef inline void take_part(const Plan* plan, BlockColumns* own, int s) noexcept nogil:
    """Let a supernode take part in step 1, from rows of zeros, unless it does already."""
    cdef const Supernode* node = plan.supernodes + s
    if own.carried[s] != own.stamp:
        memset(block_entry(own, node.first, 0), 0, node.count * BLOCK_COLUMNS * sizeof(double))
        own.carried[s] = own.marked[s] = own.stamp
        own.highest = max(own.highest, s)


cdef inline double* block_entry(const BlockColumns* own, Py_ssize_t k, int j) noexcept nogil:
    return <double*>own.solving.x + k * BLOCK_COLUMNS + j % BLOCK_COLUMNS


cdef void carry_block_up(const Plan* plan, BlockColumns* own, int first, int end) noexcept nogil:
    """Step 1. The block's supernodes are consecutive, so all their other ancestors are those of the last."""
    cdef const Supernode* node
    cdef int j, s = plan.supernode_of[first]
    cdef int64_t r
    own.highest = 0
    for j in range(first, end):
        take_part(plan, own, plan.supernode_of[j])
        block_entry(own, j, j)[0] = 1
    while 0 <= s <= own.highest:
        node = plan.supernodes + s
        take_part(plan, own, s)
        if not max_abs(block_entry(own, node.first, 0), node.count * BLOCK_COLUMNS) <= VANISHED_W:
            for r in range(node.runs, node[1].runs):
                take_part(plan, own, plan.runs[r].owner)
            carry_up(<double*>own.solving.x, &own.solving, node)
        s = s + 1 if s < plan.supernode_of[end - 1] else node.parent
    # The highest one's later neighbours are all that its subtree reads beyond itself.
    node = plan.supernodes + own.highest
    for j in range(node.count, node.width):
        memset(block_entry(own, plan.columns[node.columns + j], 0), 0, BLOCK_COLUMNS * sizeof(double))
        own.energy[plan.columns[node.columns + j]] = 0


cdef void mark_near_limits(const Outside* job, BlockColumns* own, int j, double small) noexcept nogil:
    """Step 2, for one column. Pairs with weights of their own are all marked."""
    cdef const Covariance* s = job.s
    cdef int k, variable = job.variables[j]
    cdef int64_t at
    cdef double limit = common_penalty(s, job.lam) - s.slack
    for at in range(s.strong.start[variable], s.strong.start[variable + 1]):
        k = job.position[s.strong.index[at]]
        if k > j and (limit - fabs(s.strong.value[at])) * job.scale[j] * job.scale[k] < small:
            mark_ancestors(job.plan, own, k)
    if s.listed.start != NULL:
        for at in range(s.listed.start[variable], s.listed.start[variable + 1]):
            k = job.position[s.listed.index[at]]
            if k > j:
                mark_ancestors(job.plan, own, k)


cdef inline bint is_small_below(const Outside* job, const BlockColumns* own, const Supernode* node,
                                double small) noexcept nogil:
    """Whether no entry of the block exceeds `small` in this subtree, which holds none of its own variables."""
    cdef const int* columns = job.plan.columns + node.columns
    cdef double energy = 0
    cdef int a
    for a in range(node.count, node.width):
        energy += own.energy[columns[a]]
    return energy * job.largest_diagonal <= small * small


cdef void compare_pair(const Outside* job, int j, int k, double w, Worker* worker) noexcept nogil:
    """Note how far this entry of W, in column j, lies outside its box."""
    cdef int one = job.variables[j], other = job.variables[k]
    cdef double units = job.scale[j] * job.scale[k]
    cdef double excess = fabs(w - covariance_entry(job.s, one, other) * units)
    cdef Entries* violators = job.violators + j // BLOCK_COLUMNS
    excess -= pair_penalty(job.s, job.lam, one, other) * units
    job.worst[j // BLOCK_COLUMNS] = larger(job.worst[j // BLOCK_COLUMNS], excess)
    if not excess > job.level:
        return
    if violators.count >= 2 * VIOLATORS_PER_COLUMN * BLOCK_COLUMNS:
        keep_largest(violators, VIOLATORS_PER_COLUMN * BLOCK_COLUMNS)
    if make_room(violators, violators.count + 1):
        push(violators, k * BLOCK_COLUMNS + j % BLOCK_COLUMNS, excess)
    else:
        out_of_memory(worker)


cdef void carry_block_down(const Outside* job, BlockColumns* own, int first, int end, double room, double small,
                           Worker* worker) noexcept nogil:
    """Step 3, and step 4 for the entries above `room`."""
    cdef const Plan* plan = job.plan
    cdef double* x = <double*>own.solving.x
    cdef const double* row
    cdef const Supernode* node
    cdef double largest
    cdef int j, k, s = own.highest
    while s >= plan.supernode_of[first]:
        node = plan.supernodes + s
        if own.marked[s] != own.stamp and is_small_below(job, own, node, small):
            s = node.first_descendant - 1
            continue
        if node.width > PANEL_STRIP and cancelled(worker):
            return
        carry_down(x, &own.solving, node, own.carried[s] == own.stamp)
        own.reached[s] = own.stamp
        for k in range(node.first, node[1].first):
            row = block_entry(own, k, 0)
            largest = max_abs(row, BLOCK_COLUMNS)
            own.energy[k] = job.row_sums[k] * largest * largest
            if not largest <= room:
                for j in range(first, min(end, k)):
                    if not fabs(row[j - first]) <= room:
                        compare_pair(job, j, k, row[j - first], worker)
        s -= 1


cdef inline bint is_computed(const Outside* job, const BlockColumns* own, int k) noexcept nogil:
    """Whether step 3 has left row k of the block, and not merely a bound on it."""
    cdef int s = job.plan.supernode_of[k]
    return s > own.highest or own.reached[s] == own.stamp


cdef inline double known_entry(const Outside* job, const BlockColumns* own, int k, int j) noexcept nogil:
    return 0 if job.plan.supernode_of[k] > own.highest else block_entry(own, k, j)[0]


cdef void compare_listed(const Outside* job, const BlockColumns* own, int j, double room,
                         Worker* worker) noexcept nogil:
    """Step 4 for the strong and the weighted pairs of one column, unless step 3 has done it or proved them safe."""
    cdef const Covariance* s = job.s
    cdef int k, variable = job.variables[j]
    cdef int64_t at
    cdef double w, limit = common_penalty(s, job.lam) - s.slack
    for at in range(s.strong.start[variable], s.strong.start[variable + 1]):
        k = job.position[s.strong.index[at]]
        if k > j and is_computed(job, own, k):
            w = known_entry(job, own, k, j)
            if fabs(w) <= room and fabs(w / (job.scale[j] * job.scale[k]) - s.strong.value[at]) > limit:
                compare_pair(job, j, k, w, worker)
    if s.listed.start != NULL:
        for at in range(s.listed.start[variable], s.listed.start[variable + 1]):
            k = job.position[s.listed.index[at]]
            if k > j and fabs(known_entry(job, own, k, j)) <= room:
                compare_pair(job, j, k, known_entry(job, own, k, j), worker)


cdef void check_block(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Outside* job = <Outside*>context
    cdef BlockColumns* own = job.scratch + worker.rank
    cdef int j
    cdef int first = index * BLOCK_COLUMNS
    cdef int end = min(first + BLOCK_COLUMNS, job.plan.size)
    cdef double room = INFINITY
    for j in range(first, end):
        room = min(room, room_for_weak_pairs(job, j))
    cdef double small = min(SMALL_W, room)
    own.stamp = index + 1
    carry_block_up(job.plan, own, first, end)
    for j in range(first, end):
        mark_near_limits(job, own, j, small)
    carry_block_down(job, own, first, end, room, small, worker)
    if not cancelled(worker):
        for j in range(first, end):
            compare_listed(job, own, j, room, worker)


def pairs_outside(FactorPlan plan, const double[::1] regressions, Source source, double lam, const int[::1] variables,
                  const double[::1] scale, const double[::1] row_sums, double largest_diagonal, double level,
                  Team team):
    """The largest violation by any pair, and the two ends of the worst pairs whose violations exceed `level`.

    The arrays are in the factor's order, and so are the ends. `largest_diagonal` is that of W.
    """
    cdef Memory memory = Memory()
    cdef int j, rank, size = plan.plan.size
    cdef Py_ssize_t blocks = pieces_of(size, BLOCK_COLUMNS)
    require(regressions.shape[0] == plan.n_values, "a factor of another size")
    require(variables.shape[0] == scale.shape[0] == row_sums.shape[0] == size < 2 ** 31 // BLOCK_COLUMNS,
            "variables of another number")
    require(source.s.strong.start != NULL and source.s.floor <= common_penalty(&source.s, lam), "no strong pairs")
    require_below(&variables[0], size, source.s.p)
    cdef int* position = memory.ints(source.s.p)
    cdef EntryLists violators = EntryLists(blocks)
    cdef Outside job = Outside(
        plan=&plan.plan, s=&source.s, lam=lam, variables=&variables[0], position=position, scale=&scale[0],
        row_sums=&row_sums[0], smallest_scale=np.min(scale), largest_diagonal=largest_diagonal, level=level,
        scratch=<BlockColumns*>memory.zeros(team.board.threads, sizeof(BlockColumns)), violators=violators.lists,
        worst=memory.doubles(blocks)
    )
    memset(position, -1, source.s.p * sizeof(int))
    for j in range(size):
        position[variables[j]] = j
    for rank in range(team.board.threads):
        job.scratch[rank] = BlockColumns(
            solving=new_solving(plan, &regressions[0], memory.doubles(size * BLOCK_COLUMNS), BLOCK_COLUMNS, memory),
            energy=memory.doubles(size), carried=memory.ints(size), marked=memory.ints(size), reached=memory.ints(size),
            stamp=0, highest=0
        )
    team.run(check_block, &job, blocks)
    _, codes, indptr = violators.joined(0, blocks)
    columns = np.arange(0, size, BLOCK_COLUMNS).repeat(np.diff(indptr)) + codes % BLOCK_COLUMNS
    return max_abs(job.worst, blocks), columns, codes // BLOCK_COLUMNS
