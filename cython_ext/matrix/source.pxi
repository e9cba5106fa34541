# The covariance matrix S and its penalty weights, whether S is stored or only implied by data.
#
# Kernels read S through a `Covariance`, which owns nothing and which they never change. Python makes a `Source`, which
# checks the arrays' sizes and keeps them alive.

cdef struct Covariance:
    Py_ssize_t p, n
    const double* matrix  # p x p, or NULL
    const double* data  # p x n with S = data @ data.T, or NULL
    const double* variances
    const double* weights  # p x p, infinite at forced zeros; NULL for all ones, or if they are listed
    # Or else some pairs are listed with their weights, by row and rising, and all others have the common one.
    Compressed listed
    double common_weight
    # Lists every pair with |S| > floor, by row. Values are accurate to `slack` times their scale.
    Compressed strong
    double floor, slack


cdef inline double covariance_entry(const Covariance* s, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
    """S[j, k] in double precision. Where S is implied, that costs a product of length n."""
    if s.matrix != NULL:
        return s.matrix[j * s.p + k]
    if j == k:
        return s.variances[j]
    return dot(s.data + j * s.n, s.data + k * s.n, s.n)


cdef inline double weighted(double lam, double weight) noexcept nogil:
    """The penalty lambda * weight. An infinite weight forces a zero, even at lambda = 0."""
    return weight if weight == INFINITY else lam * weight


cdef inline double common_penalty(const Covariance* s, double lam) noexcept nogil:
    """The penalty of a pair that is not listed, where the weights are no matrix."""
    return lam if s.listed.start == NULL else weighted(lam, s.common_weight)


cdef inline double pair_penalty(const Covariance* s, double lam, int j, int k) noexcept nogil:
    """The penalty of any pair, where the weights are no matrix."""
    if s.listed.start == NULL:
        return lam
    cdef int64_t at = s.listed.start[j]
    at += first_at_least(s.listed.index + at, s.listed.start[j + 1] - at, k)
    if at < s.listed.start[j + 1] and s.listed.index[at] == k:
        return weighted(lam, s.listed.value[at])
    return weighted(lam, s.common_weight)


cdef class Source:
    """Keeps the arrays of a `Covariance` alive."""

    cdef Covariance s
    cdef object arrays, strong, listed

    def __cinit__(self, const double[::1] variances, const double[:, ::1] matrix=None,
                  const double[:, ::1] data=None, const double[:, ::1] weights=None):
        cdef Py_ssize_t p = variances.shape[0]
        require(matrix is not None or data is not None, "a source without S")
        require(matrix is None or matrix.shape[0] == matrix.shape[1] == p, "S of another size")
        require(weights is None or weights.shape[0] == weights.shape[1] == p, "weights of another size")
        require(data is None or data.shape[0] == p, "data of another size")
        self.arrays = variances, matrix, data, weights
        self.s.p = p
        self.s.variances = &variances[0]
        self.s.floor = INFINITY  # no pair is listed yet
        if matrix is not None:
            self.s.matrix = &matrix[0, 0]
        if data is not None:
            self.s.data = &data[0, 0]
            self.s.n = data.shape[1]
        if weights is not None:
            self.s.weights = &weights[0, 0]

    def set_listed_weights(self, tuple listed, double common_weight):
        """Attach the compressed list of the pairs that have weights of their own, with each row's indices rising."""
        require(self.s.weights == NULL, "weights of two kinds")
        self.listed = listed
        self.s.listed = view_compressed(listed, self.s.p, self.s.p)
        self.s.common_weight = common_weight

    def set_strong_pairs(self, tuple strong, double floor, double slack):
        """Attach the compressed list of every pair with |S| > floor, whose values are within `slack` of S."""
        self.strong = strong
        self.s.strong = view_compressed(strong, self.s.p, self.s.p)
        self.s.floor = floor
        self.s.slack = slack
