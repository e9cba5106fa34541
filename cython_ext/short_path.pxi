# Drives lanes.c along a path of many lambdas on few variables.

cdef extern from "lanes.h" nogil:
    enum: LANES
    int solve_lanes(int p, const double* s, const double* penalty, const double* ratio, double tol,
                    int max_sweeps, double* memory, double* precision, double* residual)
    int lanes_memory(int p)


cdef tuple compress_lane(const double* dense, int p):
    cdef int j, k, count = 0
    for k in range(p * p):
        count += dense[k * LANES] != 0
    data, indices, indptr = np.empty(count), np.empty(count, np.intc), np.empty(p + 1, np.int64)
    cdef Entries entries = Entries(<int*>address(indices), <double*>address(data), 0, count)
    cdef int64_t* starts = <int64_t*>address(indptr)
    for j in range(p):
        starts[j] = entries.count
        for k in range(p):
            if dense[(j * p + k) * LANES] != 0:
                push(&entries, k, dense[(j * p + k) * LANES])
    starts[p] = count
    return data, indices, indptr


def solve_in_lanes(Source source, const double[::1] diagonal_weights, const double[::1] lambdas,
                   double top_lam, double tol, int max_sweeps):
    """Yield (precision, residual, sweeps) for decreasing lambdas, stopping at the first not certified."""
    cdef int p = source.s.p, first, lane, i, sweeps
    cdef double[LANES] lam, ratio, residual
    cdef double weight
    storage = np.zeros(lanes_memory(p) + 2 * p * p * LANES + 8)
    cdef double* penalty = <double*>((<size_t>address(storage) + 63) // 64 * 64)
    cdef double* precision = penalty + p * p * LANES
    for lane in range(LANES):
        lam[lane] = top_lam
    for first in range(0, lambdas.shape[0], LANES):
        for lane in range(LANES):
            weight = lambdas[min(first + lane, lambdas.shape[0] - 1)]
            ratio[lane], lam[lane] = weight / lam[lane] if weight < lam[lane] else 1, weight
        for i in range(p * p):
            weight = 1 if source.s.weights == NULL else source.s.weights[i]
            for lane in range(LANES):
                penalty[i * LANES + lane] = weighted(lam[lane], weight)
        for i in range(p):
            for lane in range(LANES):
                penalty[i * (p + 1) * LANES + lane] = lam[lane] * diagonal_weights[i]
        with nogil:
            sweeps = solve_lanes(p, source.s.matrix, penalty, ratio, tol, max_sweeps,
                                 precision + p * p * LANES, precision, residual)
        for lane in range(min(LANES, lambdas.shape[0] - first)):
            if not residual[lane] <= tol:
                return
            yield compress_lane(precision + lane, p), residual[lane], sweeps
