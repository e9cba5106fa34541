# One connected component of the graphical lasso in dense working storage, which is called a block.
#
# The solver works on the dual problem: maximise log det W, where every |W_jk - S_jk| is at most its penalty. That set
# is the box, and `bound` holds its half-widths. With the other columns fixed, the best column j of W is W @ beta,
# where beta solves a lasso: the regression of variable j on the others. A sweep updates every column once. The
# precision matrix T is assembled from the regressions, so W is never inverted.
#
#     components.pxi   finds the blocks at each lambda, and gathers their solutions
#     loading.pxi      fills a block's S, box and starting W
#     solver.pxi       sweeps a block until its certificate passes
#     sweep.pxi        makes one sweep, by batches of columns, and writes them into W
#     batch.pxi        solves the columns of one batch
#     column.pxi       solves one column's lasso
#     certificate.pxi  bounds the optimality residual of T
#
# Between batches:
# - Variables are scaled so that W has a unit diagonal. So has the stored S, whose diagonal includes its penalty.
# - W is symmetric and lies in the box. Shortcuts may cost it its definiteness, which ends the solve as DIVERGED.
# - Rows of W and S are padded with zeros up to `stride`, so that vector loops need no remainder.
#
# A block holds floats or doubles. A function for either takes a first argument `_type`, which may be NULL and serves
# only to choose its version.

cdef int LARGE_BLOCK = 1700  # a smaller W stays in cache

cdef enum:
    LARGEST_UNBATCHED = 128  # the columns of such a block are too quick to share among threads
    LARGEST_TIGHTLY_PACKED = 64  # rows this short are padded only to a line of doubles, to save work on the padding
    ALIASING_STRIDE = 128  # entries, which for doubles is 1 KiB

# One column's progress in a sweep.
cdef struct Turn:
    int column
    int rounds  # products W @ beta so far
    int passes  # of coordinate descent so far
    bint by_newton  # Newton steps solve it, and not coordinate descent
    bint waiting  # for its next product
    double first_gap, last_gap  # how far from optimal it was after its first round, and after its latest
    double moved  # the largest change in an entry; infinite if W is no longer definite
    Terms terms  # its non-zero coefficients, while it waits for a shared product
    Buffer* terms_memory

# One thread's scratch.
cdef struct BlockScratch:
    # For the thread's own use.
    ActiveLasso column
    Newton newton
    Buffer* strips  # a copy of part of W, or a tile of S
    char* in_support  # zero between uses
    Assembly assembly
    # For the block that this thread leads. The threads that help it write here too.
    Buffer* stage  # a batch's new columns, before they are written into W
    Turn* turns
    int* shared_rows  # of W, in a shared product
    int* place  # of each row among those
    double* moves  # of each column in this sweep
    int* stragglers  # the columns that get extra turns
    double* rescale  # each variable's scale over that at the last lambda
    Norms* norms


def set_large_block(int size):
    """Let tests reach the code for large blocks with small ones. Returns the size before."""
    global LARGE_BLOCK
    before = LARGE_BLOCK
    LARGE_BLOCK = size
    return before


cdef inline int batch_size(int size) noexcept nogil:
    """The most columns solved against the same W. It depends on the problem alone, never on the threads.

    A larger batch gives threads more to share, but its columns miss each other's updates, which costs sweeps. So the
    table keeps a batch to a small share of the block, and to a larger one where its columns share the reading of W.
    """
    if size < LARGE_BLOCK:
        if size <= LARGEST_UNBATCHED:
            return 1
        if size < 320:
            return 16
        if size < 768:
            return 32
        return 64
    if size < 1024:  # only after set_large_block
        return pieces_of(size, 4)
    if size < 2400:
        return 256
    if size < 4096:
        return 512
    return 1024


cdef BlockScratch** new_block_scratch(Memory memory, Py_ssize_t size, Team team) except NULL:
    """Scratch for each thread, for blocks up to this size."""
    cdef BlockScratch** scratch = <BlockScratch**>memory.zeros(team.board.threads, sizeof(void*))
    cdef BlockScratch* own
    cdef Py_ssize_t rank, a
    for rank in range(team.board.threads):
        own = <BlockScratch*>memory.zeros(1, sizeof(BlockScratch))
        own.column = new_active_lasso(memory, size, team.workers + rank)
        own.newton = new_newton(memory, size)
        own.strips = memory.buffer()
        own.in_support = <char*>memory.zeros(size, 1)
        own.assembly = new_assembly(memory, size)
        own.stage = memory.buffer()
        own.turns = <Turn*>memory.zeros(batch_size(size), sizeof(Turn))
        own.shared_rows = memory.ints(size)
        own.place = memory.ints(size)
        own.moves = memory.doubles(size)
        own.stragglers = memory.ints(size)
        own.rescale = memory.doubles(size)
        own.norms = <Norms*>memory.zeros(size, sizeof(Norms))
        for a in range(batch_size(size)):
            own.turns[a].terms_memory = memory.buffer()
        scratch[rank] = own
    return scratch


cdef struct Block:
    int size
    Py_ssize_t stride  # of W and S
    Py_ssize_t bound_stride  # 0 repeats one row of penalties, where all are equal
    bint precise  # matrices hold double, not float
    bint kept  # already solved at this lambda, so a second attempt only moves it
    int* variables  # by position in the block
    double* scale  # 1 / sqrt(W_jj) in the input's units, by position
    void* w
    void* s
    void* bound
    Entries* columns  # each variable's regression on the others
    Factor* factors  # of those, where Newton steps solve them
    Entries* precision  # by column, the diagonal first
    BlockScratch** scratch  # by thread
    Status status
    int sweeps
    double residual
    double noise  # the rounding in an entry of W
    # Learned while solving, and handed down the path.
    double omega  # over-relaxation
    double gain  # a sweep's change over tol, below which the certificate is expected to pass
    double w_norm  # W's largest absolute row sum
    double passes  # of coordinate descent, for a column
    bint warm  # there is an old W to start from
    bint gambled  # on a start that may not be definite
    bint beyond_single  # single precision fell short
    bint cautious  # the shortcuts once cost W its definiteness


cdef inline Py_ssize_t block_stride(Py_ssize_t size) noexcept nogil:
    """The padded length of a row: whole cache lines, but none that would put a column into few cache sets."""
    if size <= LARGEST_TIGHTLY_PACKED:
        return round_up(size, DOUBLES_IN_LINE)
    cdef Py_ssize_t stride = round_up(size, FLOATS_IN_LINE)
    if stride % ALIASING_STRIDE == 0:
        stride += FLOATS_IN_LINE
    return stride


cdef inline Py_ssize_t entry_bytes(const Block* block) noexcept nogil:
    return sizeof(double) if block.precise else sizeof(float)


cdef inline Py_ssize_t block_bytes(const Block* block) noexcept nogil:
    """The size of one of the block's matrices, in whole cache lines."""
    return round_up(block.size * block.stride, FLOATS_IN_LINE) * entry_bytes(block)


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
    int* block_of  # by variable; -1 for a lone one
    int* position  # by variable, within its block
    int* variables  # the memory that the blocks' own lists share
    double* scale  # and that of their scales
