# The variables that a lasso works on: some leave after each solve, and the worst violators enter.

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
    return ActiveLasso(new_lasso(memory, size, worker), Terms(memory.ints(size), memory.doubles(size), 0),
                       fixed_entries(memory, size))


cdef void admit_violators(Entries* active, Entries* violators, int most, Worker* worker) noexcept nogil:
    """Only the `most` worst: many more would only leave again."""
    cdef int a
    keep_largest(violators, most)
    if not make_room(active, active.count + violators.count):
        out_of_memory(worker)
        return
    for a in range(violators.count):
        push(active, violators.index[a], 0)


cdef inline void list_terms(real* _type, const Entries* active, Terms* terms) noexcept nogil:
    cdef int a, count = 0
    for a in range(active.count):
        terms.index[count], (<real*>terms.weight)[count] = active.index[a], active.value[a]
        count += active.value[a] != 0
    terms.count = count


cdef inline void store_solution(real* _type, const Lasso* lasso, Entries* active, Terms* terms,
                                double near) noexcept nogil:
    """Copy beta to `terms`, and to `active` with the zeros that are within `near` of entering."""
    cdef real* beta = <real*>lasso.beta
    cdef int a, k, nonzero = 0, kept = 0
    for a in range(active.count):
        k = active.index[a]
        terms.index[nonzero], (<real*>terms.weight)[nonzero] = k, beta[a]
        nonzero += beta[a] != 0
        active.index[kept], active.value[kept] = k, beta[a]
        kept += (beta[a] != 0) | (fabs((<real*>lasso.pull)[a]) + near > (<real*>lasso.high)[a])
    active.count, terms.count = kept, nonzero
