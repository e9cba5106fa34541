# Where a sparse Cholesky factor keeps each number, and which of its supernodes threads can work on at once.
#
# A supernode has a panel, with a row for each of its variables. The columns are first those same variables, and then
# their later neighbours, rising. Any two of those neighbours meet in the panel of the earlier one. So the neighbours
# that one ancestor owns form a run, and `places` has the ancestor's column for each of them, and for all that follow.
#
# A task is a range of supernodes, and a stage holds tasks that need only earlier stages. Small subtrees are bundled
# in the first stage. A wide supernode has a stage to itself, so that threads can share the strips of its panel.

cdef enum:
    PANEL_STRIP = 256  # columns in a task; at least WIDEST_SUPERNODE
    WIDE_PANEL = 3 * PANEL_STRIP // 2  # columns; a narrower panel has too little beyond its first strip to share
    MOST_BUNDLES = 128  # more share the work more evenly, but leave more supernodes to later stages

cdef double LEAST_BUNDLE_TIME = 30000  # nanoseconds; enough to outweigh claiming a task

cdef struct Supernode:
    int first, count  # its variables
    int width  # of its panel
    int parent, first_descendant
    int64_t columns, panel  # where they begin
    int64_t runs, updates  # where its own runs begin, and those of others that it owns; the next one's end them

cdef struct Run:
    int source, owner  # supernodes
    int first, count  # of the source's columns
    int64_t places

cdef struct Range:
    int height  # above the bundles of small subtrees, which have 0
    int is_wide  # then it has a stage to itself
    int first, last  # supernodes

cdef struct Plan:
    int size, n_supernodes, widest
    Supernode* supernodes  # and one more, which only ends the lists
    int* supernode_of  # by variable
    int* columns
    Run* runs
    int64_t* updates  # the runs, by owner
    int* places
    int n_stages
    int* stage_start  # among the tasks
    const Range* tasks


cdef int64_t place_of_entry(const Plan* plan, int one, int other) noexcept nogil:
    """Where the values have the entry of two variables that are neighbours in the factor, or the same."""
    cdef int row = min(one, other)
    cdef const Supernode* node = plan.supernodes + plan.supernode_of[row]
    cdef int column = first_at_least(plan.columns + node.columns, node.width, max(one, other))
    return node.panel + <int64_t>(row - node.first) * node.width + column


cdef void locate_runs(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Fill in the places of some supernodes' runs."""
    cdef Plan* plan = <Plan*>context
    cdef Py_ssize_t first = index * VARIABLES_BETWEEN_POLLS
    cdef Py_ssize_t end = min(first + VARIABLES_BETWEEN_POLLS, plan.n_supernodes)
    cdef const Run* run
    cdef const Supernode* owner
    cdef const int* wanted
    cdef const int* columns
    cdef int a, at
    cdef int64_t r
    for r in range(plan.supernodes[first].runs, plan.supernodes[end].runs):
        run = plan.runs + r
        owner = plan.supernodes + run.owner
        wanted = plan.columns + plan.supernodes[run.source].columns + run.first
        columns = plan.columns + owner.columns
        at = 0
        for a in range(plan.supernodes[run.source].width - run.first):
            if columns[at] != wanted[a]:
                at += first_at_least(columns + at, min(owner.width - at, wanted[a] - columns[at]), wanted[a])
            plan.places[run.places + a] = at
            at += 1


cdef class FactorPlan:
    """The layout of a tree's factor. `reserve` is called with the bytes of the plan's largest part, and may raise.

    `position` has each variable's number in the factor. `entries` has the place among the factor's values of each
    diagonal entry, and then of each edge.
    """

    cdef Plan plan
    cdef Memory memory
    cdef object tasks
    cdef readonly object position, entries
    cdef readonly int64_t n_values

    def __init__(self, EliminationTree tree, reserve, Team team):
        require(tree.nanoseconds < INFINITY, "a plan for a tree that was given up")
        self.memory = Memory()
        self.n_values = tree.n_values
        self.position = np.empty(tree.size, np.intc)
        memcpy(address(self.position), tree.position, tree.size * sizeof(int))
        self.list_supernodes(tree)
        self.list_columns(tree)
        cdef int64_t n_places = self.list_runs()
        reserve(n_places * sizeof(int))
        self.plan.places = self.memory.ints(n_places)
        team.run(locate_runs, &self.plan, pieces_of(tree.n_supernodes, VARIABLES_BETWEEN_POLLS))
        self.locate_entries(tree)
        self.make_schedule()

    cdef int list_supernodes(self, EliminationTree tree) except -1:
        cdef Plan* plan = &self.plan
        cdef Supernode* node
        cdef int s, j
        plan.size = tree.size
        plan.n_supernodes = tree.n_supernodes
        plan.supernodes = <Supernode*>self.memory.zeros(tree.n_supernodes + 1, sizeof(Supernode))
        plan.supernode_of = self.memory.ints(tree.size)
        for s in range(plan.n_supernodes):
            plan.supernodes[s].first_descendant = s
        for s in range(plan.n_supernodes):
            node = plan.supernodes + s
            node.count = tree.counts[s]
            node.width = node.count + tree.laters[s]
            node.parent = tree.parents[s]
            node[1].first = node.first + node.count
            node[1].columns = node.columns + node.width
            node[1].panel = node.panel + <int64_t>node.count * node.width
            plan.widest = max(plan.widest, node.width)
            for j in range(node.first, node[1].first):
                plan.supernode_of[j] = s
            if node.parent >= 0 and node.first_descendant < plan.supernodes[node.parent].first_descendant:
                plan.supernodes[node.parent].first_descendant = node.first_descendant
        return 0

    cdef int list_columns(self, EliminationTree tree) except -1:
        """Each variable in turn joins its own supernode, and those on the paths from its earlier neighbours."""
        cdef Plan* plan = &self.plan
        cdef Memory scratch = Memory()
        cdef Neighbors graph = earlier_neighbors(scratch, tree.size, tree.heads, tree.tails, tree.position)
        cdef int* filled = scratch.ints(plan.n_supernodes)
        cdef int* latest = scratch.ints(plan.n_supernodes)
        cdef int j, s
        cdef int64_t at
        plan.columns = self.memory.ints(plan.supernodes[plan.n_supernodes].columns)
        for j in range(plan.size):
            s = plan.supernode_of[j]
            plan.columns[plan.supernodes[s].columns + filled[s]] = j
            filled[s] += 1
            latest[s] = j
            for at in range(graph.start[j], graph.start[j + 1]):
                s = plan.supernode_of[graph.index[at]]
                while latest[s] != j:
                    plan.columns[plan.supernodes[s].columns + filled[s]] = j
                    filled[s] += 1
                    latest[s] = j
                    s = plan.supernodes[s].parent
        return 0

    cdef int64_t list_runs(self) except -1:
        """Returns the number of places that they need."""
        cdef Plan* plan = &self.plan
        cdef Memory scratch = Memory()
        cdef int64_t* cursor = <int64_t*>scratch.zeros(plan.n_supernodes + 1, sizeof(int64_t))
        cdef Supernode* node
        cdef const int* columns
        cdef int s, a, owner
        cdef int64_t r, n_runs = 0, n_places = 0
        for s in range(plan.n_supernodes):
            node = plan.supernodes + s
            columns = plan.columns + node.columns
            for a in range(node.count, node.width):
                if plan.supernode_of[columns[a]] != plan.supernode_of[columns[a - 1]]:
                    n_runs += 1
                    cursor[plan.supernode_of[columns[a]] + 1] += 1
            node[1].runs = n_runs
        for s in range(plan.n_supernodes):
            cursor[s + 1] += cursor[s]
            plan.supernodes[s + 1].updates = cursor[s + 1]
        plan.runs = <Run*>self.memory.zeros(n_runs, sizeof(Run))
        plan.updates = <int64_t*>self.memory.zeros(n_runs, sizeof(int64_t))
        r = -1
        for s in range(plan.n_supernodes):
            node = plan.supernodes + s
            columns = plan.columns + node.columns
            for a in range(node.count, node.width):
                owner = plan.supernode_of[columns[a]]
                if owner != plan.supernode_of[columns[a - 1]]:
                    r += 1
                    plan.runs[r] = Run(source=s, owner=owner, first=a, count=0, places=n_places)
                    n_places += node.width - a
                    plan.updates[cursor[owner]] = r
                    cursor[owner] += 1
                plan.runs[r].count += 1
        return n_places

    cdef int locate_entries(self, EliminationTree tree) except -1:
        self.entries = np.empty(tree.size + tree.heads.shape[0], np.int64)
        cdef int64_t* entries = <int64_t*>address(self.entries)
        cdef Py_ssize_t j, edge
        for j in range(tree.size):
            entries[j] = place_of_entry(&self.plan, tree.position[j], tree.position[j])
        for edge in range(tree.heads.shape[0]):
            entries[tree.size + edge] = place_of_entry(&self.plan, tree.position[tree.heads[edge]],
                                                       tree.position[tree.tails[edge]])
        return 0

    cdef list_tasks(self):
        """A row for each task: the fields of its `Range`."""
        cdef Plan* plan = &self.plan
        cdef Memory scratch = Memory()
        cdef double* time_before = scratch.doubles(plan.n_supernodes + 1)
        cdef int* height = scratch.ints(plan.n_supernodes)  # above the bundles
        cdef int* is_large = scratch.ints(plan.n_supernodes)
        rows = np.empty((plan.n_supernodes, sizeof(Range) // sizeof(int)), np.intc)
        cdef Range* tasks = <Range*>address(rows)
        cdef Supernode* node
        cdef int s, count = 0
        cdef bint is_wide
        cdef bint has_room = False  # the last task is a bundle that can take another subtree
        for s in range(plan.n_supernodes):
            node = plan.supernodes + s
            time_before[s + 1] = time_before[s] + supernode_time(node.count, node.width - node.count)
        cdef double grain = max(time_before[plan.n_supernodes] / MOST_BUNDLES, LEAST_BUNDLE_TIME)
        for s in range(plan.n_supernodes):
            is_large[s] = time_before[s + 1] - time_before[plan.supernodes[s].first_descendant] > grain

        for s in range(plan.n_supernodes):
            node = plan.supernodes + s
            if is_large[s]:
                height[s] += 1
                if node.parent >= 0:
                    height[node.parent] = max(height[node.parent], height[s])
                is_wide = node.count > 1 and node.width > WIDE_PANEL
                tasks[count] = Range(height=height[s], is_wide=is_wide, first=s, last=s)
                count += 1
                has_room = False
            elif node.parent < 0 or is_large[node.parent]:
                if not has_room:
                    tasks[count] = Range(height=0, is_wide=False, first=node.first_descendant, last=s)
                    count += 1
                tasks[count - 1].last = s
                has_room = time_before[s + 1] - time_before[tasks[count - 1].first] < grain
        return rows[:count]

    cdef int make_schedule(self) except -1:
        tasks = self.list_tasks()
        self.tasks = tasks[np.lexsort((tasks[:, 1], tasks[:, 0]))]  # by height, and then the wide ones last
        cdef const Range* task = <const Range*>address(self.tasks)
        cdef int t, count = len(tasks)
        self.plan.stage_start = self.memory.ints(count + 1)
        self.plan.tasks = task
        for t in range(1, count + 1):
            if t == count or task[t].height != task[t - 1].height or task[t].is_wide:
                self.plan.n_stages += 1
                self.plan.stage_start[self.plan.n_stages] = t
        return 0
