# Single passes over the rows of variables, or of their residuals, from which the tests measure their sample sizes.
#
# Every array is p x n, with a row for each variable. A pass is as short as a few copies, so none looks for Ctrl-C.


def filtered_rows(tuple filters, const double[:, ::1] rows):
    """filters @ rows, for a square matrix that is compressed by rows."""
    cdef Py_ssize_t j, p = rows.shape[0], n = rows.shape[1]
    cdef Compressed view = view_compressed(filters, p, p)
    result = np.empty((p, n))
    cdef double* out = <double*>address(result)
    cdef int64_t first
    with nogil:
        for j in range(p):
            first = view.start[j]
            combine(out + j * n, &rows[0, 0], n, view.index + first, view.value + first, view.start[j + 1] - first, n)
    return result


def power_sums(const double[:, ::1] rows):
    """Each row's sums of squares, of cubes and of fourth powers, as three rows."""
    cdef Py_ssize_t j, p = rows.shape[0], n = rows.shape[1]
    result = np.empty((3, p))
    cdef double[:, ::1] sums = result
    cdef Memory memory = Memory()
    cdef double* squares = memory.doubles(n)
    cdef const double* row
    with nogil:
        for j in range(p):
            row = &rows[j, 0]
            memset(squares, 0, n * sizeof(double))
            loops.add_products(squares, row, row, n)
            sums[0, j] = dot(row, row, n)
            sums[1, j] = dot(squares, row, n)
            sums[2, j] = dot(squares, squares, n)
    return result


def lagged_sums(const double[:, ::1] rows, Py_ssize_t lag):
    """For each row, the sum of the products of its values with those `lag` samples later."""
    cdef Py_ssize_t j, p = rows.shape[0], count = rows.shape[1] - lag
    require(lag >= 0 and count >= 0, "a lag beyond the samples")
    result = np.empty(p)
    cdef double* out = <double*>address(result)
    with nogil:
        for j in range(p):
            out[j] = dot(&rows[j, 0], &rows[j, 0] + lag, count)
    return result


def products_of_samples(const double[:, ::1] rows, Py_ssize_t lag):
    """The inner product of each sample with the one `lag` later."""
    cdef Py_ssize_t j, p = rows.shape[0], count = rows.shape[1] - lag
    require(lag >= 0 and count >= 0, "a lag beyond the samples")
    result = np.zeros(count)
    cdef double* out = <double*>address(result)
    with nogil:
        for j in range(p):
            loops.add_products(out, &rows[j, 0], &rows[j, 0] + lag, count)
    return result
