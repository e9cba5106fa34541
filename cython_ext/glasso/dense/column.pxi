# The update of one column of W: a lasso, solved in rounds. Each round ends in the product W @ beta, which the caller
# forms, alone or together with other columns'. Coordinate descent needs a Gram matrix and one product; a Newton step
# needs two products and a factor, which lasts for many sweeps.

cdef struct Accuracy:
    double omega  # over-relaxation
    double inner_tol
    double near  # zeros this close to entering stay in the active set
    double postponed  # a smaller violation waits for the next sweep

cdef double NEWTON_SHARE = 0.25  # of its first gap: what a column may leave for the next sweep
cdef int STALLED_PASSES = 1000  # what a descent that got nowhere counts as
cdef double STALE = 0.3  # a step that leaves this share of the gap needs a new factor
cdef double MOST_FACTOR_BYTES = 2 ** 29  # for a block's columns together


cdef inline double amplification(const Block* block) noexcept nogil:
    """Of an error that the columns share: it grows with W's norm, and so from one lambda to the next."""
    return max(1.0, block.w_norm / (2 if block.size >= LARGE_BLOCK else 16))


cdef inline bint needs_double(const Block* block, const Accuracy* accuracy) noexcept nogil:
    return accuracy.inner_tol < block.noise * amplification(block)


cdef inline bint newton_is_quicker(const Block* block, int j) noexcept nogil:
    """Compares the cycles for each coefficient."""
    cdef double line = 2 if block.size < 700 else 6, item = 8 if block.precise else 4
    cdef double m = block.columns[j].count, passes = max(block.passes, block.factors[j].passes)
    cdef double descent = 0.35 * line * m + passes * (12 + m * item / 64)
    return m >= 8 and not block.cautious and descent > 24 + 0.2 * m + line * block.stride * item / 64


cdef bint gather_column(real* _type, Block* block, int j, BlockScratch* scratch) noexcept nogil:
    """Open column j's lasso in this type, which may be wider than the block's. False if memory has run out."""
    cdef Entries* active = block.columns + j
    cdef Lasso* lasso = &scratch.column.lasso
    cdef real* gram = open_lasso(_type, lasso, active.count)
    cdef float* single = <float*>gram
    cdef Py_ssize_t a, k, width = round_up(active.count, 16)
    if gram == NULL:
        return False
    if block.precise:
        gather_gram(<double*>gram, lasso.width, <double*>block.w, block.stride, active.index, active.count)
    else:
        if real is double:
            single = <float*>reserve(scratch.strips, active.count * width * sizeof(float))
            if single == NULL:
                out_of_memory(lasso.worker)
                return False
        gather_gram(single, width, <float*>block.w, block.stride, active.index, active.count)
        for a in range(active.count if real is double else 0):
            loops.widen(<double*>gram + a * lasso.width, single + a * width, lasso.width)
    for a in range(active.count):
        k = active.index[a]
        if block.precise:
            set_coordinate(lasso, a, <real>s_row(<double*>NULL, block, j)[k],
                           <real>bound_row(<double*>NULL, block, j)[k], <real>active.value[a])
        else:
            set_coordinate(lasso, a, <real>s_row(single, block, j)[k], <real>bound_row(single, block, j)[k],
                           <real>active.value[a])
    return True


cdef Status solve_column(real* _type, Block* block, const Accuracy* accuracy, int j,
                         BlockScratch* scratch) noexcept nogil:
    cdef ActiveLasso* column = &scratch.column
    if not gather_column(_type, block, j, scratch):
        return CANCELLED
    cdef Status status = solve_lasso(_type, &column.lasso, accuracy.inner_tol, 1)
    store_solution(_type, &column.lasso, block.columns + j, &column.terms, accuracy.near)
    return status


cdef bint descend_column(real* _type, Block* block, const Accuracy* accuracy, Turn* turn,
                         BlockScratch* scratch) noexcept nogil:
    """Solve the lasso on the active set. False if the sweep has to stop."""
    cdef Factor* factor = block.factors + turn.column
    cdef Status status
    if real is float and needs_double(block, accuracy):
        status = solve_column(<double*>NULL, block, accuracy, turn.column, scratch)
        list_terms(_type, block.columns + turn.column, &scratch.column.terms)
    else:
        status = solve_column(_type, block, accuracy, turn.column, scratch)
    turn.by_newton, turn.passes = False, turn.passes + scratch.column.lasso.passes
    factor.size, factor.passes = 0, STALLED_PASSES if status == STALLED else scratch.column.lasso.passes
    return status != DIVERGED and status != CANCELLED


cdef bint step_column(real* _type, Block* block, Turn* turn, BlockScratch* scratch) noexcept nogil:
    """Admit the violators, and take a Newton step. False if that is no use here."""
    cdef Entries* active = block.columns + turn.column
    cdef Entries* violators = &scratch.column.violators
    cdef Factor* factor = block.factors + turn.column
    cdef real* w = <real*>block.w
    cdef int a, k
    keep_largest(violators, 8 + active.count // 2)
    if factor.size == 0:
        drop_zeros(active)
    if turn.rounds > MOST_NEWTON_ROUNDS or not make_room(active, active.count + violators.count):
        return False
    for a in range(violators.count):
        k = violators.index[a]
        push(active, k, copysign(NEWCOMER, scratch.newton.gap[k]))
    if not (update_factor(w, block.stride, factor, active, 6, &scratch.newton)
            and take_newton_step(w, block.stride, factor, active, bound_row(w, block, turn.column), &scratch.newton)):
        return False
    list_terms(w, active, &scratch.column.terms)
    return True


cdef double find_violators(const real* fit, const real* s, const real* bound, int size, double margin,
                           BlockScratch* scratch) noexcept nogil:
    """Returns the largest violation."""
    cdef Entries* violators = &scratch.column.violators
    cdef double outside = 0
    cdef int a, k
    violators.count = list_outside(violators.index, fit, s, bound, margin, size)
    for a in range(violators.count):
        k = violators.index[a]
        violators.value[a] = fabs(fit[k] - s[k]) - bound[k]
        scratch.newton.gap[k] = copysign(violators.value[a], s[k] - fit[k])
        outside = max(outside, violators.value[a])
    return outside


cdef inline double clip_active(real* fit, const real* s, const real* bound, Entries active) noexcept nogil:
    """Returns the Schur complement of the clipped column."""
    cdef double schur = 1
    cdef real value, low, high
    cdef int a, k
    for a in range(active.count):
        k = active.index[a]
        low, high = s[k] - bound[k], s[k] + bound[k]
        value = min(max(fit[k], low), high)
        schur -= active.value[a] * (2 * value - fit[k])
        fit[k] = value
    return schur


cdef double measure_exactly(real* _type, const Block* block, int j, double* gaps) noexcept nogil:
    """The gaps again, without the product's rounding. Returns the largest."""
    cdef Entries active = block.columns[j]
    cdef const real* w
    cdef double gap, largest = 0
    cdef int a, b, k
    for b in range(active.count):
        if active.value[b] != 0:
            k = active.index[b]
            w = w_row(_type, block, k)
            gap = s_row(_type, block, j)[k] - copysign(bound_row(_type, block, j)[k], active.value[b])
            for a in range(active.count):
                gap -= active.value[a] * w[active.index[a]]
            gaps[k], largest = gap, max(largest, fabs(gap))
    return largest


cdef bint begin_turn(real* _type, Block* block, const Accuracy* accuracy, Turn* turn, int j,
                     BlockScratch* scratch) noexcept nogil:
    """Whether `scratch.column.terms` now await their product. If not, `turn.moved` says how the turn ended."""
    turn.column, turn.rounds, turn.passes, turn.moved = j, 0, 0, INFINITY
    turn.by_newton = block.factors[j].size > 0 or newton_is_quicker(block, j)
    if turn.by_newton:
        list_terms(_type, block.columns + j, &scratch.column.terms)
    return turn.by_newton or descend_column(_type, block, accuracy, turn, scratch)


cdef bint continue_turn(real* fit, Block* block, const Accuracy* accuracy, Turn* turn,
                        BlockScratch* scratch) noexcept nogil:
    """Likewise, given the last product. When the turn ends, `fit` is the new column."""
    cdef int j = turn.column
    cdef Entries* active = block.columns + j
    cdef Worker* worker = scratch.column.lasso.worker
    cdef real* s = s_row(fit, block, j)
    cdef real* bound = bound_row(fit, block, j)
    cdef double schur = 1, gap = 0, value, outside
    cdef bint settled, exactly = real is float and block.size >= LARGE_BLOCK and needs_double(block, accuracy)
    fit[j], turn.rounds = 1, turn.rounds + 1
    if turn.by_newton:
        gap = pin_support(fit, s, bound, active.index, active.value, active.count, scratch.newton.gap, &schur)
    else:
        schur = clip_active(fit, s, bound, active[0])
    if turn.by_newton and exactly:
        gap = measure_exactly(fit, block, j, scratch.newton.gap)
    outside = find_violators(fit, s, bound, block.size, max(accuracy.inner_tol, block.noise), scratch)
    settled = outside <= max(2 * accuracy.postponed * schur, 0.0)
    if not turn.by_newton:
        admit_violators(active, &scratch.column.violators, 16 + active.count, worker)
    elif turn.rounds == 1:
        turn.first_gap = max(gap, outside)
        settled = turn.first_gap <= accuracy.inner_tol
    else:
        value = block.noise if exactly else block.noise * (2 + active.count // 16)
        settled = max(gap, outside) <= max(NEWTON_SHARE * turn.first_gap, value)
        if gap > STALE * turn.last_gap and not settled:
            block.factors[j].size = 0
    if settled or turn.rounds > 50 + block.size:
        value = larger(relax(fit, w_row(fit, block, j), s, bound, accuracy.omega, block.stride), outside)
        turn.moved = value if schur > 0 else INFINITY
        if 4.0 * block.factors[j].width * block.factors[j].width * block.size > MOST_FACTOR_BYTES:
            forget_factor(block.factors + j)
            drop_zeros(active)
        return False
    if active.count > 256 and cancelled(worker):
        return False
    turn.last_gap = max(gap, outside)
    if turn.by_newton and step_column(fit, block, turn, scratch):
        return True
    if turn.by_newton:
        drop_zeros(active)
    return descend_column(fit, block, accuracy, turn, scratch)
