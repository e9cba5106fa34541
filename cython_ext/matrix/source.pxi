# The covariance matrix S and its penalty weights, whether S is stored or only implied by data.

cdef struct Covariance:
    Py_ssize_t p, n
    const double* matrix  # p x p, or NULL
    const double* data  # p x n with S = data @ data.T, or NULL
    const double* variances
    const double* weights  # p x p, infinite at forced zeros; NULL for all ones
    # Lists every pair with |S| > floor, by row. Values are accurate to `slack` times their scale.
    Compressed strong
    double floor, slack


cdef inline double covariance_entry(const Covariance* s, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
    if s.matrix != NULL:
        return s.matrix[j * s.p + k]
    if j == k:
        return s.variances[j]
    return dot(s.data + j * s.n, s.data + k * s.n, s.n)


cdef inline double weighted(double lam, double weight) noexcept nogil:
    """A forced zero stays one at lambda = 0."""
    return weight if weight == INFINITY else lam * weight


cdef class Source:
    """Keeps the arrays of a `Covariance` alive."""

    cdef Covariance s
    cdef object arrays, strong

    def __cinit__(self, const double[::1] variances, const double[:, ::1] matrix=None,
                  const double[:, ::1] data=None, const double[:, ::1] weights=None):
        cdef Py_ssize_t p = variances.shape[0]
        require(matrix is not None or data is not None, "a source without S")
        require(matrix is None or matrix.shape[0] == matrix.shape[1] == p, "S of another size")
        require(weights is None or weights.shape[0] == weights.shape[1] == p, "weights of another size")
        require(data is None or data.shape[0] == p, "data of another size")
        self.arrays = variances, matrix, data, weights
        self.s.p, self.s.variances, self.s.floor = p, &variances[0], INFINITY
        if matrix is not None:
            self.s.matrix = &matrix[0, 0]
        if data is not None:
            self.s.data, self.s.n = &data[0, 0], data.shape[1]
        if weights is not None:
            self.s.weights = &weights[0, 0]

    def set_strong_pairs(self, tuple strong, double floor, double slack):
        self.strong = strong
        self.s.strong, self.s.floor, self.s.slack = view_compressed(strong, self.s.p, self.s.p), floor, slack
