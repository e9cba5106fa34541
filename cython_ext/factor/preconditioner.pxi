# A first inverse of the Hessian of -log det T, on a pattern and for a W with about a unit diagonal.
#
# The Hessian is about twice the identity on the edges, but for three effects, which hubs make strong:
#
# 1. Moving an edge upsets its two variances. So they move with it.
# 2. The edges of one variable are correlated, the more so the larger its squares in W. So they move less.
# 3. The edges around one hub act together, as a common factor does. So their common move is damped.


def precondition(const int[::1] heads, const int[::1] tails, const int[::1] hubs, const double[::1] w,
                 const uint8_t[::1] is_free, const double[::1] gradient):
    """The step for this gradient, in the free entries. `hubs` has each edge's hub, or else the number of variables."""
    cdef Py_ssize_t e, n_edges = heads.shape[0], size = w.shape[0] - n_edges
    require(tails.shape[0] == hubs.shape[0] == n_edges and is_free.shape[0] == gradient.shape[0] == w.shape[0]
            and size > 0, "vectors of other sizes")
    out = np.array(gradient)
    if not n_edges:
        return out
    require_below(&heads[0], n_edges, size)
    require_below(&tails[0], n_edges, size)
    require_below(&hubs[0], n_edges, size + 1)
    cdef Memory memory = Memory()
    cdef double* squares = memory.doubles(size)  # by variable
    cdef double* pulls = memory.doubles(size + 1)  # by hub, along its common move
    cdef double* lengths = memory.doubles(size + 1)  # squared, of that move
    cdef double[::1] shrinkage = np.empty(n_edges)
    cdef double* step = <double*>address(out)
    cdef double* edge_step = step + size
    cdef const double* edge_w = &w[size]
    cdef double along
    with nogil:
        for e in range(n_edges):
            along = is_free[size + e] * edge_w[e]
            squares[heads[e]] += along * along
            squares[tails[e]] += along * along
        for e in range(n_edges):
            shrinkage[e] = is_free[size + e] / sqrt(1 + squares[heads[e]] + squares[tails[e]])
            edge_step[e] = shrinkage[e] * (edge_step[e] / 2 - edge_w[e] * (gradient[heads[e]] + gradient[tails[e]]))
            along = shrinkage[e] * edge_w[e]
            pulls[hubs[e]] += along * edge_step[e]
            lengths[hubs[e]] += along * along
        for e in range(size):
            pulls[e] /= 0.5 + lengths[e]
        pulls[size] = 0
        for e in range(n_edges):
            edge_step[e] = shrinkage[e] * (edge_step[e] - shrinkage[e] * edge_w[e] * pulls[hubs[e]])
            step[heads[e]] -= 2 * edge_w[e] * edge_step[e]
            step[tails[e]] -= 2 * edge_w[e] * edge_step[e]
    return out
