# The update of one column j of W, which is called its turn. It solves the lasso
#
#     minimise  beta' W beta / 2 - s_j' beta + sum of bound_jk |beta_k|,   with beta_j = 0,
#
# and the new column is fit = W @ beta. At the solution, fit lies in the box s_j +- bound_j, and on a face of the box
# wherever beta is not zero. A turn goes in rounds:
#
# 1. Improve beta on its active set, by coordinate descent or by a Newton step.
# 2. The caller forms fit = W @ beta, alone or together with other columns' products.
# 3. Find the violators, which are the entries of fit outside the box. If they are slight, over-relax the column, clip
#    it and stop. Otherwise admit the worst to the active set, and go to 1.
#
# `begin_turn` does the first step 1, and `continue_turn` does step 3 and the next step 1. Neither writes to W. The new
# column keeps W definite exactly if its Schur complement, 1 - beta' W beta, is positive.
#
# Coordinate descent needs a Gram matrix and one product. A Newton step needs two products and a Cholesky factor, which
# lasts for many sweeps. It skips the first step 1, since it needs a product to know its direction.

# How exactly the columns of one sweep are solved.
cdef struct Accuracy:
    double omega  # over-relaxation
    double inner_tol  # on a lasso's optimality residual
    double near  # zeros this close to entering stay in the active set
    double postponed  # a smaller violation waits for the next sweep

cdef double NEWTON_SHARE = 0.25  # of its first gap: what a column may leave for the next sweep
cdef double STALE = 0.3  # a step that leaves this share of the gap needs a new factor
cdef double MOST_FACTOR_BYTES = 2 ** 29  # for a block's columns together

cdef enum:
    STALLED_PASSES = 1000  # what a descent that got nowhere counts as, so that Newton steps take over
    # A norm of W up to these is taken to amplify no error. Lower ones make double precision take over sooner.
    HARMLESS_NORM = 16
    HARMLESS_NORM_IF_LARGE = 2  # where many more columns are solved against the same W
    # A round admits this many violators, and more as the active set grows. Too few cost rounds; too many leave again.
    DESCENT_ENTRANTS = 16
    NEWTON_ENTRANTS = 8
    SPARE_FACTOR_ROWS = 6  # so that a new factor can take in a few more coefficients without being made again
    TERMS_PER_ROUNDING = 16  # a product's error is taken to grow by one `noise` for every so many terms
    SPARE_COLUMN_ROUNDS = 50  # beyond one for each variable; only a column that cycles needs as many
    LARGEST_UNPOLLED_COLUMN = 256  # coefficients; the rounds of a smaller one are too quick to check for Ctrl-C

# A rough model of the processor cycles for each coefficient of a column. It only chooses between the two methods.
cdef double GRAM_LINE_SHARE = 0.35  # of a cache line's cost, for each entry of a Gram matrix that is gathered
cdef double NEWTON_ENTRY_CYCLES = 0.2  # for each entry of the factor, in the two triangular solves
cdef enum:
    NEAR_LINE_CYCLES = 2  # to read a cache line of a small W
    FAR_LINE_CYCLES = 6  # and of one with at least SMALLEST_FAR_BLOCK variables
    SMALLEST_FAR_BLOCK = 700
    COORDINATE_CYCLES = 12  # for one step of descent, apart from its row of the Gram matrix
    NEWTON_FIXED_CYCLES = 24
    FEWEST_FOR_NEWTON = 8  # coefficients; descent on fewer is quick however many passes it takes


cdef inline double amplification(const Block* block) noexcept nogil:
    """The factor by which an error that the columns share may grow. It rises with W's norm, and so along a path."""
    cdef double harmless = HARMLESS_NORM
    if block.size >= LARGE_BLOCK:
        harmless = HARMLESS_NORM_IF_LARGE
    return max(1.0, block.w_norm / harmless)


cdef inline bint needs_double(const Block* block, const Accuracy* accuracy) noexcept nogil:
    """Whether the lassos must be more exact than the block's own rounding would allow."""
    return accuracy.inner_tol < block.noise * amplification(block)


cdef inline bint newton_is_quicker(const Block* block, int j) noexcept nogil:
    """Whether Newton steps are expected to solve column j in fewer cycles than coordinate descent."""
    cdef double count = block.columns[j].count
    if count < FEWEST_FOR_NEWTON or block.cautious:
        return False
    cdef double line = NEAR_LINE_CYCLES
    if block.size >= SMALLEST_FAR_BLOCK:
        line = FAR_LINE_CYCLES
    cdef double item = entry_bytes(block)
    cdef double passes = max(block.passes, block.factors[j].passes)
    cdef double gathering = GRAM_LINE_SHARE * line * count
    cdef double descending = passes * (COORDINATE_CYCLES + count * item / CACHE_LINE)
    cdef double solving = NEWTON_FIXED_CYCLES + NEWTON_ENTRY_CYCLES * count
    cdef double second_product = line * block.stride * item / CACHE_LINE
    return gathering + descending > solving + second_product


cdef bint gather_column(real* _type, Block* block, int j, BlockScratch* scratch) noexcept nogil:
    """Open column j's lasso in this type, which may be wider than the block's. False if memory has run out."""
    cdef Entries* active = block.columns + j
    cdef Lasso* lasso = &scratch.column.lasso
    cdef real* gram = open_lasso(_type, lasso, active.count)
    cdef float* single = <float*>gram
    cdef Py_ssize_t a, k, width = round_up(active.count, FLOATS_IN_LINE)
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
        if real is double:
            for a in range(active.count):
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
    """Solve column j's lasso on its active set, in this type, and keep the coefficients."""
    cdef ActiveLasso* column = &scratch.column
    if not gather_column(_type, block, j, scratch):
        return CANCELLED
    cdef Status status = solve_lasso(_type, &column.lasso, accuracy.inner_tol, 1)
    store_solution(_type, &column.lasso, block.columns + j, &column.terms, accuracy.near)
    return status


cdef bint descend_column(real* _type, Block* block, const Accuracy* accuracy, Turn* turn,
                         BlockScratch* scratch) noexcept nogil:
    """Step 1 by coordinate descent, in double precision if need be. False if the sweep has to stop."""
    cdef Factor* factor = block.factors + turn.column
    cdef Status status
    if real is float and needs_double(block, accuracy):
        status = solve_column(<double*>NULL, block, accuracy, turn.column, scratch)
        list_terms(_type, block.columns + turn.column, &scratch.column.terms)
    else:
        status = solve_column(_type, block, accuracy, turn.column, scratch)
    turn.by_newton = False
    turn.passes += scratch.column.lasso.passes
    factor.size = 0  # descent has reordered the active set
    factor.passes = scratch.column.lasso.passes
    if status == STALLED:
        factor.passes = STALLED_PASSES
    return status != DIVERGED and status != CANCELLED


cdef bint step_column(real* _type, Block* block, Turn* turn, BlockScratch* scratch) noexcept nogil:
    """Step 1 by a Newton step, after admitting the violators. False if descent has to take over."""
    cdef Entries* active = block.columns + turn.column
    cdef Entries* violators = &scratch.column.violators
    cdef Factor* factor = block.factors + turn.column
    cdef real* w = <real*>block.w
    cdef int a, k
    keep_largest(violators, NEWTON_ENTRANTS + active.count // 2)
    if factor.size == 0:
        drop_zeros(active)
    if turn.rounds > MOST_NEWTON_ROUNDS or not make_room(active, active.count + violators.count):
        return False
    for a in range(violators.count):
        k = violators.index[a]
        push(active, k, copysign(NEWCOMER, scratch.newton.gap[k]))
    if not update_factor(w, block.stride, factor, active, SPARE_FACTOR_ROWS, &scratch.newton):
        return False
    if not take_newton_step(w, block.stride, factor, active, bound_row(w, block, turn.column), &scratch.newton):
        return False
    list_terms(w, active, &scratch.column.terms)
    return True


cdef double find_violators(const real* fit, const real* s, const real* bound, int size, double margin,
                           BlockScratch* scratch) noexcept nogil:
    """List the entries of fit that lie more than `margin` outside the box. Returns the largest violation."""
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
    """Clip the active entries of fit to the box. Returns the Schur complement of the clipped column."""
    cdef double schur = 1
    cdef real value, low, high
    cdef int a, k
    for a in range(active.count):
        k = active.index[a]
        low = s[k] - bound[k]
        high = s[k] + bound[k]
        value = min(max(fit[k], low), high)
        schur -= active.value[a] * (2 * value - fit[k])
        fit[k] = value
    return schur


cdef double measure_exactly(real* _type, const Block* block, int j, double* gaps) noexcept nogil:
    """Store how far W @ beta is from its face of the box on the support, summed in double. Returns the largest gap."""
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
            gaps[k] = gap
            largest = max(largest, fabs(gap))
    return largest


cdef bint begin_turn(real* _type, Block* block, const Accuracy* accuracy, Turn* turn, int j,
                     BlockScratch* scratch) noexcept nogil:
    """Start column j's turn. Returns whether `scratch.column.terms` now await their product.

    If they do not, the turn has failed, and `turn.moved` is infinite.
    """
    turn.column = j
    turn.rounds = 0
    turn.passes = 0
    turn.moved = INFINITY
    turn.by_newton = block.factors[j].size > 0 or newton_is_quicker(block, j)
    if turn.by_newton:
        list_terms(_type, block.columns + j, &scratch.column.terms)
        return True
    return descend_column(_type, block, accuracy, turn, scratch)


cdef inline bint newton_has_settled(Block* block, const Accuracy* accuracy, Turn* turn, double gap, double outside,
                                    bint measured_exactly) noexcept nogil:
    """Whether Newton steps have done enough for this sweep. Drops a factor that has stopped helping."""
    if turn.rounds == 1:  # no step has been taken yet
        turn.first_gap = max(gap, outside)
        return turn.first_gap <= accuracy.inner_tol
    cdef double rounding = block.noise
    if not measured_exactly:
        rounding *= 2 + block.columns[turn.column].count // TERMS_PER_ROUNDING
    if max(gap, outside) <= max(NEWTON_SHARE * turn.first_gap, rounding):
        return True
    if gap > STALE * turn.last_gap:
        block.factors[turn.column].size = 0
    return False


cdef inline void limit_factor_memory(Block* block, int j) noexcept nogil:
    """Free column j's factor if the block could not afford one as large for every column."""
    cdef double width = block.factors[j].width
    if sizeof(float) * width * width * block.size > MOST_FACTOR_BYTES:
        forget_factor(block.factors + j)
        drop_zeros(block.columns + j)


cdef bint continue_turn(real* fit, Block* block, const Accuracy* accuracy, Turn* turn,
                        BlockScratch* scratch) noexcept nogil:
    """Go on with a turn, given fit = W @ beta. Returns whether `scratch.column.terms` await another product.

    If they do not, the turn has ended. `fit` is then the new column, unless `turn.moved` is infinite.
    """
    cdef int j = turn.column
    cdef Entries* active = block.columns + j
    cdef Worker* worker = scratch.column.lasso.worker
    cdef real* s = s_row(fit, block, j)
    cdef real* bound = bound_row(fit, block, j)
    cdef double schur = 1
    cdef double gap = 0  # how far the support is from its faces of the box
    cdef double outside  # how far the other entries are beyond it
    cdef double moved
    cdef bint settled
    cdef bint exactly = real is float and block.size >= LARGE_BLOCK and needs_double(block, accuracy)
    fit[j] = 1
    turn.rounds += 1

    # Measure how far the column is from optimal.
    if turn.by_newton:
        gap = pin_support(fit, s, bound, active.index, active.value, active.count, scratch.newton.gap, &schur)
        if exactly:
            gap = measure_exactly(fit, block, j, scratch.newton.gap)
    else:
        schur = clip_active(fit, s, bound, active[0])
    outside = find_violators(fit, s, bound, block.size, max(accuracy.inner_tol, block.noise), scratch)
    if turn.by_newton:
        settled = newton_has_settled(block, accuracy, turn, gap, outside, exactly)
    else:
        # The nearer W is to singular, the smaller the violation that it is safe to clip away.
        settled = outside <= max(2 * accuracy.postponed * schur, 0.0)
        admit_violators(active, &scratch.column.violators, DESCENT_ENTRANTS + active.count, worker)

    if settled or turn.rounds > SPARE_COLUMN_ROUNDS + block.size:
        moved = relax(fit, w_row(fit, block, j), s, bound, accuracy.omega, block.stride)
        if schur > 0:
            turn.moved = larger(moved, outside)
        limit_factor_memory(block, j)
        return False

    # Another round.
    if active.count > LARGEST_UNPOLLED_COLUMN and cancelled(worker):
        return False
    turn.last_gap = max(gap, outside)
    if turn.by_newton:
        if step_column(fit, block, turn, scratch):
            return True
        drop_zeros(active)
    return descend_column(fit, block, accuracy, turn, scratch)
