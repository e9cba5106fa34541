# The lasso on a Gram matrix with a unit diagonal, shared by every estimator:
#     minimise  beta' (I + gram) beta / 2 - target' beta + penalty(beta).

# The state of pivoting.pxi.
cdef struct Pivoting:
    int rank
    int* support
    char* in_support  # by coordinate
    double* sign  # by coordinate
    double* direction  # by position in the support
    double* factor  # lower triangle, a row for each entry of the support
    Buffer* factor_memory

# Vectors hold float or double, as the caller opened it, and are zero from `size` to `width`.
cdef struct Lasso:
    int size, passes
    Py_ssize_t width
    void* gram
    void* target
    void* low  # minus the penalty on a negative value
    void* high  # the penalty on a positive one
    void* beta
    void* pull  # target - gram @ beta: what each coordinate would be without a penalty
    Worker* worker
    const int* counting  # 0, 1, 2, ...
    Buffer* gram_memory
    Pivoting pivoting

cdef int PASSES_IN_SINGLE = 60  # beyond these, rounding has the last word
cdef int LARGEST_UNPOLLED_LASSO = 512  # a larger one pauses for Ctrl-C


cdef const int* new_counting(Memory memory, Py_ssize_t size) except NULL:
    cdef int* counting = memory.ints(size)
    cdef int i
    for i in range(size):
        counting[i] = i
    return counting


cdef Lasso new_lasso(Memory memory, Py_ssize_t most, Worker* worker) except *:
    return Lasso(0, 0, 0, NULL, memory.doubles(most), memory.doubles(most), memory.doubles(most), memory.doubles(most),
                 memory.doubles(most), worker, new_counting(memory, most), memory.buffer(), new_pivoting(memory, most))


cdef inline real* open_lasso(real* _type, Lasso* lasso, int m) noexcept nogil:
    """The Gram matrix of a problem with m coordinates, for the caller to fill; NULL if memory has run out."""
    cdef Py_ssize_t a
    lasso.size, lasso.passes, lasso.width = m, 0, round_up(m, 64 // sizeof(real))
    lasso.gram = reserve(lasso.gram_memory, m * lasso.width * sizeof(real))
    for a in range(m, lasso.width):
        set_coordinate(lasso, a, <real>0, <real>0, <real>0)
    if lasso.gram == NULL:
        out_of_memory(lasso.worker)
    return <real*>lasso.gram


cdef inline void set_coordinate(Lasso* lasso, int a, real target, real penalty, real beta) noexcept nogil:
    (<real*>lasso.target)[a], (<real*>lasso.beta)[a] = target, beta
    (<real*>lasso.low)[a], (<real*>lasso.high)[a] = -penalty, penalty


cdef inline void refresh_pull(real* _type, Lasso* lasso) noexcept nogil:
    cdef Py_ssize_t a
    cdef real* pull = <real*>lasso.pull
    combine(pull, <real*>lasso.gram, lasso.width, lasso.counting, <real*>lasso.beta, lasso.size, lasso.width)
    for a in range(lasso.width):
        pull[a] = (<real*>lasso.target)[a] - pull[a]


cdef Status solve_lasso(real* _type, Lasso* lasso, double tol, int fewest_passes) noexcept nogil:
    """Coordinate descent; where it crawls in double precision, pivoting finishes exactly."""
    cdef int passes, m = lasso.size
    cdef int most = 8 + m // 5 if real is double else PASSES_IN_SINGLE  # about the cost of a factorisation
    cdef double left = 0
    if m == 0:
        return SOLVED
    refresh_pull(_type, lasso)
    while most > 0:
        passes = most if m < LARGEST_UNPOLLED_LASSO else 2
        left = descend(<real*>lasso.gram, lasso.width, m, <real*>lasso.low, <real*>lasso.high, <real*>lasso.beta,
                       <real*>lasso.pull, tol, fewest_passes, &passes)
        lasso.passes += passes
        most, fewest_passes = most - passes if left > tol else 0, 0
        if most > 0 and cancelled(lasso.worker):
            return CANCELLED
    if left <= tol:
        return SOLVED
    if not left < 1e30:
        return DIVERGED
    return pivot_lasso(lasso, tol) if real is double else STALLED
