# Threads that share out numbered tasks. Unlike an OpenMP team they live for one call, so a fork is
# safe, and they have no barrier, so a helper that gets no core delays nobody.
#
# The calling thread leads. To run a job it
#
# 1. writes the task and its context on the board, and only then the number of unclaimed tasks;
# 2. claims and runs tasks like any helper, each by lowering that number atomically;
# 3. waits until none is unfinished.
#
# Any thread may get any task, so a task's result must depend only on its index. One job is open at a time, and a job
# started within a task runs on that task's thread. Only the leader takes the GIL, to poll for Ctrl-C. Once the board
# is cancelled, the remaining tasks are skipped, and `Team.check` raises the cause.

from cpython.exc cimport PyErr_CheckSignals

from contextlib import nullcontext, suppress
from threading import Thread

cdef extern from "runtime/system.h" nogil:
    int64_t shared_read(int64_t* x)
    void shared_write(int64_t* x, int64_t value)
    void shared_decrement(int64_t* x)
    bint shared_swap(int64_t* x, int64_t old, int64_t value)
    double seconds_now()
    void spin()
    void give_way()
    void nap()

ctypedef void (*Task)(void* context, Py_ssize_t index, Worker* worker) noexcept nogil

cdef struct Board:
    int64_t unclaimed, unfinished
    char[CACHE_LINE] apart  # the counters get a cache line of their own
    Task task
    void* context
    Py_ssize_t count
    int64_t open  # a job is being shared
    int64_t closed  # the helpers are to leave
    int64_t cancelled, out_of_memory
    int threads
    double next_poll  # the time of the leader's next look for Ctrl-C
    double done  # a guess at the share of the kernel in hand that is done
    void* team

cdef struct Worker:
    Board* board
    int rank  # which of a job's scratch areas is this thread's; 0 leads

cdef double SECONDS_BETWEEN_POLLS = 0.1  # Ctrl-C must get through within a second
cdef int SPINS = 2000  # rounds of waiting before a thread gives way, and as many again before it sleeps


cdef inline void idle(int64_t rounds) noexcept nogil:
    """Wait a moment. The longer a thread has waited, the less of its core it takes, and the slower it wakes."""
    if rounds > 2 * SPINS:
        nap()
    elif rounds > SPINS:
        give_way()
    else:
        spin()


cdef void poll_signals(Board* board) noexcept with gil:
    """Run Python's signal handlers and the progress watcher. Whatever they raise cancels the kernel."""
    try:
        PyErr_CheckSignals()
        if (<Team>board.team).watcher is not None:
            (<Team>board.team).watcher(board.done)
    except BaseException as interruption:
        (<Team>board.team).interruption = interruption
        shared_write(&board.cancelled, 1)


cdef inline bint cancelled(Worker* worker) noexcept nogil:
    """Whether to give up, after Ctrl-C or a failed allocation."""
    cdef Board* board = worker.board
    cdef double now
    if worker.rank == 0:
        now = seconds_now()
        if now > board.next_poll:
            board.next_poll = now + SECONDS_BETWEEN_POLLS
            poll_signals(board)
    return shared_read(&board.cancelled)


cdef inline void report_done(Worker* worker, double share) noexcept nogil:
    if worker.rank == 0:
        worker.board.done = share


cdef Status out_of_memory(Worker* worker) noexcept nogil:
    """Cancel the kernel, so that Python raises MemoryError."""
    shared_write(&worker.board.out_of_memory, 1)
    shared_write(&worker.board.cancelled, 1)
    return CANCELLED


cdef bint claim_task(Worker* worker) noexcept nogil:
    """Try to claim a task, and run it. False if none was left; losing one to another thread still counts as True."""
    cdef Board* board = worker.board
    cdef int64_t left = shared_read(&board.unclaimed)
    if left == 0:
        return False
    if shared_swap(&board.unclaimed, left, left - 1):
        if not cancelled(worker):
            board.task(board.context, board.count - left, worker)
        shared_decrement(&board.unfinished)
    return True


cdef void run_tasks(Worker* worker, Task task, void* context, Py_ssize_t count) noexcept nogil:
    """Run tasks 0 to count - 1. Called from inside a shared task, it runs them on this thread."""
    cdef Board* board = worker.board
    cdef Py_ssize_t index
    cdef int64_t rounds = 0
    if count == 1 or board.threads == 1 or board.open:
        for index in range(count):
            if index and cancelled(worker):
                return
            task(context, index, worker)
        return
    board.task = task
    board.context = context
    board.count = count
    board.open = True
    shared_write(&board.unfinished, count)
    shared_write(&board.unclaimed, count)
    while claim_task(worker):
        pass
    while shared_read(&board.unfinished):
        rounds += 1
        idle(rounds)
        if rounds > SPINS:
            cancelled(worker)  # only to poll for Ctrl-C, which the helpers cannot
    board.open = False


cdef class Team:
    """The threads of one computation. Use it in a `with` block; each thread holds `guard`."""

    cdef Board board
    cdef Worker* workers
    cdef list helpers
    cdef object memory, interruption, guard
    cdef public object watcher  # called at each poll with the share that is done
    cdef public int n_jobs  # unless 0, work that can be cut into jobs goes through joblib, and not to these threads

    def __cinit__(self, int n_threads=1, guard=nullcontext()):
        cdef Memory memory = Memory()
        cdef int rank
        require(n_threads > 0, "a team without threads")
        self.workers = <Worker*>memory.zeros(n_threads, sizeof(Worker))
        self.helpers = []
        self.memory = memory
        self.guard = guard
        self.board.threads = n_threads
        self.board.team = <void*>self
        self.board.next_poll = seconds_now() + SECONDS_BETWEEN_POLLS
        for rank in range(n_threads):
            self.workers[rank] = Worker(&self.board, rank)

    @property
    def threads(self):
        return self.board.threads

    def __enter__(self):
        self.guard.__enter__()
        try:
            for rank in range(1, self.board.threads):
                helper = Thread(target=self._help, args=(rank,), daemon=True)
                helper.start()
                self.helpers.append(helper)
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self

    def __exit__(self, *outcome):
        shared_write(&self.board.closed, 1)
        try:
            for helper in self.helpers:
                helper.join()
        finally:
            self.guard.__exit__(*outcome)

    def _help(self, int rank):
        """A helper thread's whole life: run tasks until the team is closed."""
        cdef int64_t rounds = 0
        with suppress(MemoryError), self.guard:  # the others do the share of a helper that has no room
            with nogil:
                while not shared_read(&self.board.closed):
                    if claim_task(self.workers + rank):
                        rounds = 0
                    else:
                        rounds += 1
                    idle(rounds)

    cdef int check(self) except -1:
        """Raise whatever cancelled the last kernel."""
        self.board.done = 0
        if self.interruption is not None:
            raise self.interruption
        if self.board.out_of_memory:
            raise MemoryError("the solver ran out of memory")
        return 0

    cdef int run(self, Task task, void* context, Py_ssize_t count) except -1:
        """Run tasks 0 to count - 1 without the GIL, and raise if they were cancelled."""
        with nogil:
            run_tasks(self.workers, task, context, count)
        return self.check()
