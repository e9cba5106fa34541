# One connected component of the graphical lasso in dense working storage.
# Variables are scaled so that W, the estimate of inv(precision), has a unit diagonal.

cdef int LARGE_BLOCK = 1700  # a smaller W stays in cache

# One column's progress in a sweep.
cdef struct Turn:
    int column, rounds, passes
    bint by_newton, waiting
    double first_gap, last_gap
    double moved  # infinite if W is no longer definite
    Terms terms  # while it waits for a shared product
    Buffer* terms_memory

# One thread's scratch. Those of the last group serve the block that it leads, and other threads write there too.
cdef struct BlockScratch:
    ActiveLasso column
    Newton newton
    Buffer* strips
    char* in_support  # zero between uses
    Assembly assembly
    Buffer* stage
    Turn* turns
    int* shared_rows  # of W, in a shared product
    int* place  # of each among them
    double* moves
    double* rescale
    Norms* norms


def set_large_block(int size):
    """For tests. Returns the size before."""
    global LARGE_BLOCK
    LARGE_BLOCK, size = size, LARGE_BLOCK
    return size


cdef inline int batch_size(int size) noexcept nogil:
    """The most columns solved against the same W. It depends on the problem alone, never on the threads."""
    if size >= LARGE_BLOCK:
        return (size + 3) // 4 if size < 1024 else 256 if size < 2400 else 512 if size < 4096 else 1024
    return 1 if size <= 128 else 16 if size < 320 else 32 if size < 768 else 64


cdef BlockScratch** new_block_scratch(Memory memory, Py_ssize_t size, Team team) except NULL:
    cdef BlockScratch** scratch = <BlockScratch**>memory.zeros(team.board.threads, sizeof(void*))
    cdef Py_ssize_t rank, a
    for rank in range(team.board.threads):
        scratch[rank] = <BlockScratch*>memory.zeros(1, sizeof(BlockScratch))
        scratch[rank][0] = BlockScratch(
            new_active_lasso(memory, size, team.workers + rank), new_newton(memory, size), memory.buffer(),
            <char*>memory.zeros(size, 1), new_assembly(memory, size), memory.buffer(),
            <Turn*>memory.zeros(batch_size(size), sizeof(Turn)), memory.ints(size), memory.ints(size),
            memory.doubles(size), memory.doubles(size), <Norms*>memory.zeros(size, sizeof(Norms))
        )
        for a in range(batch_size(size)):
            scratch[rank].turns[a].terms_memory = memory.buffer()
    return scratch


cdef struct Block:
    int size
    Py_ssize_t stride, bound_stride  # a bound_stride of 0 repeats one row of penalties
    bint precise  # matrices hold double, not float
    bint kept  # a second attempt at this lambda only moves it
    int* variables
    double* scale
    void* w
    void* s
    void* bound
    Entries* columns  # each variable's regression on the others
    Factor* factors  # of those, where Newton steps solve them
    Entries* precision  # by column, the diagonal first
    BlockScratch** scratch  # by thread
    Status status
    int sweeps
    double residual, noise
    # Learned while solving, and handed down the path.
    double omega, gain, w_norm
    double passes  # of coordinate descent, for a column
    bint warm  # there is an old W to start from
    bint gambled  # on a start that may not be definite
    bint beyond_single  # single precision fell short
    bint cautious  # the shortcuts once cost W its definiteness


cdef inline Py_ssize_t block_stride(Py_ssize_t size) noexcept nogil:
    """Whole cache lines, but no multiple of 1 KiB: a column would then fall into few cache sets."""
    if size <= 64:
        return round_up(size, 8)
    return round_up(size, 16) + (16 if round_up(size, 16) % 128 == 0 else 0)


cdef inline Py_ssize_t block_bytes(const Block* block) noexcept nogil:
    return round_up(block.size * block.stride, 16) * (sizeof(double) if block.precise else sizeof(float))


cdef inline real* w_row(real* _type, const Block* block, Py_ssize_t j) noexcept nogil:
    return <real*>block.w + j * block.stride


cdef inline real* s_row(real* _type, const Block* block, Py_ssize_t j) noexcept nogil:
    return <real*>block.s + j * block.stride


cdef inline real* bound_row(real* _type, const Block* block, Py_ssize_t j) noexcept nogil:
    return <real*>block.bound + j * block.bound_stride


# The components at one lambda, and where each variable lies in them.
cdef struct Partition:
    Block* blocks
    int count
    int* block_of  # -1 for a lone variable
    int* position
    int* variables
    double* scale
