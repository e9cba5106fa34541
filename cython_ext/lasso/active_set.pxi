# The active set of a lasso over many variables, of which few are non-zero. Its users repeat:
#
# 1. Solve the small lasso on the active variables (descent.pxi).
# 2. Store its solution, and let go of the zeros that are far from entering.
# 3. Check all other variables, and admit the worst violators as zeros.
#
# Every non-zero coefficient is in the active set, so the whole lasso is solved once step 3 finds no violator.

# The non-zero coefficients, as `combine` takes them. They are float or double, as the lasso was.
cdef struct Terms:
    int* index
    void* weight
    int count

# What every active-set solver needs, on one thread.
cdef struct ActiveLasso:
    Lasso lasso
    Terms terms
    Entries violators  # and by how much


cdef ActiveLasso new_active_lasso(Memory memory, Py_ssize_t size, Worker* worker) except *:
    """One thread's scratch, for up to `size` variables."""
    return ActiveLasso(
        lasso=new_lasso(memory, size, worker),
        terms=Terms(index=memory.ints(size), weight=memory.doubles(size), count=0),
        violators=fixed_entries(memory, size))


cdef void admit_violators(Entries* active, Entries* violators, int most, Worker* worker) noexcept nogil:
    """Add the `most` worst violators to the active set, as zeros. Many more would only leave again."""
    cdef int a
    keep_largest(violators, most)
    if not make_room(active, active.count + violators.count):
        out_of_memory(worker)
        return
    for a in range(violators.count):
        push(active, violators.index[a], 0)


cdef inline void list_terms(real* _type, const Entries* active, Terms* terms) noexcept nogil:
    """Copy the non-zero coefficients of the active set to `terms`."""
    cdef int a, count = 0
    for a in range(active.count):
        # Each is written, and the count moves on only if it is to stay. A branch here would be hard to predict.
        terms.index[count] = active.index[a]
        (<real*>terms.weight)[count] = active.value[a]
        count += active.value[a] != 0
    terms.count = count


cdef inline void store_solution(real* _type, const Lasso* lasso, Entries* active, Terms* terms,
                                double near) noexcept nogil:
    """Copy the lasso's non-zeros to `terms`, and to `active` with the zeros that are within `near` of entering."""
    cdef const real* pull = <real*>lasso.pull
    cdef const real* penalty = <real*>lasso.high
    cdef real value
    cdef int a, k, nonzero = 0, kept = 0
    for a in range(active.count):  # without branches, as in `list_terms`
        k = active.index[a]
        value = (<real*>lasso.beta)[a]
        terms.index[nonzero] = k
        (<real*>terms.weight)[nonzero] = value
        nonzero += value != 0
        active.index[kept] = k
        active.value[kept] = value
        kept += (value != 0) | (fabs(pull[a]) + near > penalty[a])
    active.count = kept
    terms.count = nonzero
