# The small dense lasso that every estimator solves on its active set:
#
#     minimise  beta' (I + gram) beta / 2 - target' beta + penalty(beta).
#
# The Gram matrix has a unit diagonal, which `gram` leaves out. A coordinate's penalty is high * beta where it is
# positive, and low * beta where it is negative.
#
# 1. The caller opens the lasso, and fills in `gram` and each coordinate.
# 2. Coordinate descent runs from that beta, for about as long as a factorisation would take.
# 3. If that is not enough, pivoting (pivoting.pxi) finishes exactly. In single precision the caller is told instead.
#
# After a solve, pull = target - gram @ beta, so minus the smooth part's derivative is pull - beta. Every vector is zero
# from `size` to `width`, so that the vector loops need no remainder.

# The state of pivoting.pxi.
cdef struct Pivoting:
    int rank
    int* support
    char* in_support  # by coordinate
    double* sign  # by coordinate
    double* direction  # by position in the support
    double* factor  # lower triangle, a row for each entry of the support
    Buffer* factor_memory

# Vectors hold float or double, as the caller opened it.
cdef struct Lasso:
    int size
    int passes  # of coordinate descent, since it was opened
    Py_ssize_t width
    void* gram
    void* target
    void* low  # minus the penalty on a negative value
    void* high  # the penalty on a positive one
    void* beta
    void* pull  # what each coordinate would be without a penalty
    Worker* worker
    const int* counting  # 0, 1, 2, ...
    Buffer* gram_memory
    Pivoting pivoting

cdef enum:
    LASSO_ROW_BYTES = 64  # rows are padded to a multiple of the widest vector register
    # In double precision, descent gets about as many passes as a factorisation costs.
    FEWEST_PASSES_BEFORE_PIVOTING = 8
    COORDINATES_PER_FURTHER_PASS = 5
    LASSO_PASSES_PER_POLL = 2  # of a large lasso; fewer would answer Ctrl-C sooner, and check convergence more often

cdef int PASSES_IN_SINGLE = 60  # beyond these, rounding has the last word
cdef int LARGEST_UNPOLLED_LASSO = 512  # a larger one pauses for Ctrl-C
cdef double RUNAWAY_VIOLATION = 1e30  # only descent on an indefinite matrix gets so far; a float still holds it


cdef const int* new_counting(Memory memory, Py_ssize_t size) except NULL:
    """The numbers from 0 to size - 1."""
    cdef int* counting = memory.ints(size)
    cdef int i
    for i in range(size):
        counting[i] = i
    return counting


cdef Lasso new_lasso(Memory memory, Py_ssize_t most, Worker* worker) except *:
    """Room for a lasso of up to `most` coordinates. Its Gram matrix is allocated when it is opened."""
    return Lasso(
        size=0, passes=0, width=0, gram=NULL, target=memory.doubles(most), low=memory.doubles(most),
        high=memory.doubles(most), beta=memory.doubles(most), pull=memory.doubles(most), worker=worker,
        counting=new_counting(memory, most), gram_memory=memory.buffer(), pivoting=new_pivoting(memory, most))


cdef inline real* open_lasso(real* _type, Lasso* lasso, int m) noexcept nogil:
    """The Gram matrix of a problem with m coordinates, for the caller to fill; NULL if memory has run out.

    Here and below, `_type` is never read. It only chooses between float and double.
    """
    cdef Py_ssize_t a
    lasso.size = m
    lasso.passes = 0
    lasso.width = round_up(m, LASSO_ROW_BYTES // sizeof(real))
    lasso.gram = reserve(lasso.gram_memory, m * lasso.width * sizeof(real))
    for a in range(m, lasso.width):
        set_coordinate(lasso, a, <real>0, <real>0, <real>0)
    if lasso.gram == NULL:
        out_of_memory(lasso.worker)
    return <real*>lasso.gram


cdef inline void set_coordinate(Lasso* lasso, int a, real target, real penalty, real beta) noexcept nogil:
    """Give coordinate a its target, the same penalty for either sign, and its starting value."""
    (<real*>lasso.target)[a] = target
    (<real*>lasso.beta)[a] = beta
    (<real*>lasso.low)[a] = -penalty
    (<real*>lasso.high)[a] = penalty


cdef inline void refresh_pull(real* _type, Lasso* lasso) noexcept nogil:
    """Compute pull = target - gram @ beta afresh."""
    cdef Py_ssize_t a
    cdef real* pull = <real*>lasso.pull
    combine(pull, <real*>lasso.gram, lasso.width, lasso.counting, <real*>lasso.beta, lasso.size, lasso.width)
    for a in range(lasso.width):
        pull[a] = (<real*>lasso.target)[a] - pull[a]


cdef Status solve_lasso(real* _type, Lasso* lasso, double tol, int fewest_passes) noexcept nogil:
    """Solve until no coordinate violates its condition by more than `tol`, making at least `fewest_passes`."""
    cdef int passes, passes_left, m = lasso.size
    cdef double violation = 0
    if m == 0:
        return SOLVED
    if real is double:
        passes_left = FEWEST_PASSES_BEFORE_PIVOTING + m // COORDINATES_PER_FURTHER_PASS
    else:
        passes_left = PASSES_IN_SINGLE
    refresh_pull(_type, lasso)
    while passes_left > 0:
        passes = passes_left
        if m >= LARGEST_UNPOLLED_LASSO:
            passes = LASSO_PASSES_PER_POLL
        # `passes` goes in as the most allowed, and comes out as the number made.
        violation = descend(<real*>lasso.gram, lasso.width, m, <real*>lasso.low, <real*>lasso.high, <real*>lasso.beta,
                            <real*>lasso.pull, tol, fewest_passes, &passes)
        lasso.passes += passes
        if not violation > tol:
            break
        passes_left -= passes
        fewest_passes = 0
        if passes_left > 0 and cancelled(lasso.worker):
            return CANCELLED
    if violation <= tol:
        return SOLVED
    if not violation < RUNAWAY_VIOLATION:
        return DIVERGED
    if real is double:
        return pivot_lasso(lasso, tol)
    else:
        return STALLED
