# Threads that share out numbered tasks. Unlike an OpenMP team they live for one call, so a fork is
# safe, and they have no barrier, so a helper that gets no core delays nobody.

from cpython.exc cimport PyErr_CheckSignals

from contextlib import nullcontext, suppress
from threading import Thread, get_ident

cdef extern from * nogil:
    """
    #include <sched.h>
    #include <time.h>
    #define shared_read(x) __atomic_load_n(x, __ATOMIC_ACQUIRE)
    #define shared_write(x, value) __atomic_store_n(x, value, __ATOMIC_RELEASE)
    #define shared_decrement(x) __atomic_sub_fetch(x, 1, __ATOMIC_ACQ_REL)
    #define shared_swap(x, old, value) __sync_bool_compare_and_swap(x, old, value)
    static double seconds_now(void) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec + 1e-9 * now.tv_nsec;
    }
    static void idle(long rounds) {
        if (rounds > 4000) nanosleep(&(struct timespec){0, 50000}, NULL);
        else if (rounds > 2000) sched_yield();
    #if defined(__x86_64__)
        else __builtin_ia32_pause();
    #endif
    }
    """
    long shared_read(long* x)
    void shared_write(long* x, long value)
    void shared_decrement(long* x)
    bint shared_swap(long* x, long old, long value)
    double seconds_now()
    void idle(long rounds)

cdef enum:
    VECTORS = 14
    INDEX_VECTORS = 6

ctypedef void (*Task)(void* context, Py_ssize_t index, Worker* worker) noexcept nogil

cdef struct Board:
    long unclaimed, unfinished
    char[64] apart  # the counters get a cache line of their own
    Task task
    void* context
    Py_ssize_t count
    long open, closed, cancelled, out_of_memory
    int threads
    double next_poll
    void* team

# One thread's scratch memory. Vectors have room for the team's `size` entries, plus padding.
cdef struct Worker:
    Board* board
    bint leads
    double* low
    double* high
    double* beta
    double* pull
    double* target
    double* weight
    double* row
    double* spare_row
    double* direction
    double* sign
    double* dense  # all zero between uses
    double* extra  # three vectors
    int* picked
    int* outside
    int* support
    int* counting  # 0, 1, 2, ...
    int* mark  # all zero between uses
    int* touched
    Buffer gram, factor, tile, stage


cdef void poll_signals(Board* board) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as interruption:
        (<Team>board.team).interruption = interruption
        shared_write(&board.cancelled, 1)


cdef inline bint cancelled(Worker* worker) noexcept nogil:
    """Whether to give up, after Ctrl-C or a failed allocation."""
    cdef Board* board = worker.board
    cdef double now
    if worker.leads:
        now = seconds_now()
        if now > board.next_poll:
            board.next_poll = now + 0.1
            poll_signals(board)
    return shared_read(&board.cancelled)


cdef Status out_of_memory(Worker* worker) noexcept nogil:
    shared_write(&worker.board.out_of_memory, 1)
    shared_write(&worker.board.cancelled, 1)
    return CANCELLED


cdef bint claim_task(Worker* worker) noexcept nogil:
    cdef Board* board = worker.board
    cdef long left = shared_read(&board.unclaimed)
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
    cdef long rounds = 0
    if count == 1 or board.threads == 1 or board.open:
        for index in range(count):
            if index and cancelled(worker):
                return
            task(context, index, worker)
        return
    board.task, board.context, board.count, board.open = task, context, count, True
    shared_write(&board.unfinished, count)
    shared_write(&board.unclaimed, count)
    while claim_task(worker):
        pass
    while shared_read(&board.unfinished):
        rounds += 1
        idle(rounds)
        if rounds > 2000:
            cancelled(worker)
    board.open = False


cdef class ThreadGuard:
    """Calls `take` as a thread enters its outermost `with` block, and `give_back` as it leaves.

    It is compiled because Ctrl-C can stop a Python `__exit__` before its first line. Both callables may be cut short,
    so `give_back` must be safe to repeat.
    """

    cdef readonly dict depths
    cdef object take, give_back

    def __init__(self, take, give_back):
        self.take, self.give_back, self.depths = take, give_back, {}

    def __enter__(self):
        thread = get_ident()
        self.depths[thread] = depth = self.depths.get(thread, 0) + 1
        try:
            if depth == 1:
                self.take()
        except BaseException:
            self.__exit__(None, None, None)
            raise

    def __exit__(self, _kind, error, _traceback):
        thread = get_ident()
        if depth := self.depths.pop(thread) - 1:
            self.depths[thread] = depth
            return
        try:
            self.give_back(error)
        except BaseException:
            self.give_back(None)
            raise


cdef class Team:
    """The threads and scratch memory of one computation. Use it in a `with` block; each thread holds `guard`."""

    cdef Board board
    cdef Worker* workers
    cdef readonly Py_ssize_t size
    cdef list helpers, memory
    cdef object interruption, guard

    def __cinit__(self, int n_threads, Py_ssize_t size, guard=nullcontext()):
        cdef Py_ssize_t length = round_up(size + 16, 16), i
        cdef Worker* worker
        cdef double* vectors
        cdef int* indices
        self.workers = <Worker*>calloc(n_threads, sizeof(Worker))
        if self.workers == NULL:
            raise MemoryError()
        self.size, self.helpers, self.memory, self.guard = size, [], [], guard
        self.board.threads, self.board.team = n_threads, <void*>self
        self.board.next_poll = seconds_now() + 0.1
        for rank in range(n_threads):
            self.memory.append(np.zeros((VECTORS + INDEX_VECTORS // 2) * length + 8))
            vectors = <double*>((<size_t>address(self.memory[rank]) + 63) // 64 * 64)
            indices = <int*>(vectors + VECTORS * length)
            worker = self.workers + <int>rank
            worker.board, worker.leads = &self.board, rank == 0
            worker.low, worker.high, worker.beta = vectors, vectors + length, vectors + 2 * length
            worker.pull, worker.target = vectors + 3 * length, vectors + 4 * length
            worker.weight, worker.row = vectors + 5 * length, vectors + 6 * length
            worker.spare_row, worker.direction = vectors + 7 * length, vectors + 8 * length
            worker.sign, worker.dense = vectors + 9 * length, vectors + 10 * length
            worker.extra = vectors + 11 * length
            worker.picked, worker.outside, worker.support = indices, indices + length, indices + 2 * length
            worker.counting, worker.mark = indices + 3 * length, indices + 4 * length
            worker.touched = indices + 5 * length
            for i in range(length):
                worker.counting[i] = i

    def __dealloc__(self):
        cdef int rank
        for rank in range(self.board.threads):
            free(self.workers[rank].gram.memory)
            free(self.workers[rank].factor.memory)
            free(self.workers[rank].tile.memory)
            free(self.workers[rank].stage.memory)
        free(self.workers)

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
        cdef long rounds = 0
        with suppress(MemoryError), self.guard:  # the others do the share of a helper that has no room
            with nogil:
                while not shared_read(&self.board.closed):
                    rounds = 0 if claim_task(self.workers + rank) else rounds + 1
                    idle(rounds)

    cdef int check(self) except -1:
        """Raise whatever cancelled the last kernel."""
        if self.interruption is not None:
            raise self.interruption
        if self.board.out_of_memory:
            raise MemoryError("the solver ran out of memory")
        return 0

    cdef int run(self, Task task, void* context, Py_ssize_t count) except -1:
        with nogil:
            run_tasks(self.workers, task, context, count)
        return self.check()
