# What the certificates' proofs rest on. Changing any of it changes what `converged` means.
# The constants in the other files of the graphical lasso only tune its speed.

cdef double LARGEST_DEFECT = 0.5  # any norm of F = T W - I below 1 makes W definite with T; the rest is for rounding
cdef double DOMINANCE = 1.99  # a row's absolute sum over its diagonal: below 2, with room for rounding
cdef double CURVATURE_RESIDUAL = 1e-16  # the square of the chance that conjugate gradients miss an eigenvalue
cdef double LENGTH_ROUNDING = 1.01  # covers the rounding in a Euclidean length
cdef double ACCURACY_OF_T = 1e-3  # near singularity a residual of tol says little about T, so aim at this over T_jj

# What a certificate measures in one row or column, or the largest of each over all.
cdef struct Norms:
    double w, precision, defect  # absolute sums
    double defect_size  # of F: the largest entry in dense storage, the Euclidean length in sparse
    double diagonal  # of T
    double violation


cdef Norms largest_norms(const Norms* rows, const Entries* precision, int size) noexcept nogil:
    cdef Norms most = Norms(0, 0, 0, 0, 0, 0)
    cdef int j
    for j in range(size):
        most.w, most.defect = larger(most.w, rows[j].w), larger(most.defect, rows[j].defect)
        most.defect_size = larger(most.defect_size, rows[j].defect_size)
        most.precision = larger(most.precision, sum_abs(precision[j].value, precision[j].count))
        most.diagonal = larger(most.diagonal, precision[j].value[0])
    return most


cdef double largest_violation(const Norms* rows, int size) noexcept nogil:
    cdef double worst = 0
    cdef int j
    for j in range(size):
        worst = larger(worst, rows[j].violation)
    return worst


cdef inline double rounding_allowance(const Norms* norms, double epsilon) noexcept nogil:
    """For S and the penalties as stored, and for the sums behind F."""
    return 2 * epsilon + DBL_EPSILON * norms.precision * sqrt(norms.w)


cdef inline double wanted_residual(const Norms* norms, double tol) noexcept nogil:
    return min(tol, ACCURACY_OF_T / norms.diagonal)
