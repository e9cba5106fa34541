# The ordinal answers of a resample, from those of the whole data.

def drawn_codes(const int[:, ::1] codes, const int64_t[::1] starts, const int[::1] counts):
    """The codes of the rows that have a count, those counts, and their sum at each level, as `level_codes` has them."""
    cdef Py_ssize_t i, j, n_levels, n_drawn = 0, p = codes.shape[0], n = codes.shape[1]
    require(counts.shape[0] == n and starts.shape[0] == p + 1 and starts[0] == 0, "counts of another number")
    for j in range(p):
        require(starts[j] <= starts[j + 1], "levels out of order")
    cdef Memory memory = Memory()
    cdef int* drawn = memory.ints(n + 1)
    for i in range(n):
        drawn[n_drawn] = <int>i
        n_drawn += counts[i] != 0
    result = np.empty((p, n_drawn), np.intc), np.empty(n_drawn), np.zeros(starts[p], np.int64)
    cdef int* own_codes = <int*>address(result[0])
    cdef double* repeats = <double*>address(result[1])
    cdef int64_t* by_level = <int64_t*>address(result[2])
    cdef int code
    with nogil:
        for i in range(n_drawn):
            repeats[i] = counts[drawn[i]]
        for j in range(p):
            n_levels = starts[j + 1] - starts[j]
            for i in range(n_drawn):
                own_codes[j * n_drawn + i] = code = codes[j, drawn[i]]
                if 0 <= code < n_levels:  # or else it is a gap
                    by_level[starts[j] + code] += counts[drawn[i]]
    return result
