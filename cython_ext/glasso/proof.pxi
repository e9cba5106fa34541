# What the certificates' proofs rest on. Changing any of it changes what `converged` means.
# The constants in the other files of the graphical lasso only tune its speed.
#
# A certificate takes a precision matrix T and an approximate inverse W, both scaled so that W has a unit diagonal. It
# shows that T is definite, and bounds how far inv(T) is from meeting the optimality conditions, by the norms below.

cdef double LARGEST_DEFECT = 0.5  # any norm of F = T W - I below 1 makes W definite with T; the rest is for rounding
cdef double DOMINANCE = 1.99  # a row's absolute sum over its diagonal: below 2, with room for rounding
cdef double CURVATURE_RESIDUAL = 1e-16  # the square of the chance that conjugate gradients miss an eigenvalue
cdef double LENGTH_ROUNDING = 1.01  # covers the rounding in a Euclidean length
cdef double ACCURACY_OF_T = 1e-3  # near singularity a residual of tol says little about T, so aim at this over T_jj

cdef enum:
    ENTRY_ROUNDINGS = 4  # an entry of W - S, or of T, is trusted to so many times its type's epsilon

# What a certificate measures in one row or column, or the largest of each over all.
cdef struct Norms:
    double w, precision, defect  # absolute sums of W, T and F
    double w_square  # the squared Euclidean length of W's row
    double defect_length  # the Euclidean length of a column of F
    double diagonal  # of T
    double violation  # of the optimality conditions, to first order in F


cdef Norms largest_norms(const Norms* rows, const Entries* precision, int size) noexcept nogil:
    """The largest of each norm over the rows. Those of T are measured here."""
    cdef Norms most
    cdef int j
    memset(&most, 0, sizeof(Norms))
    for j in range(size):
        most.w = larger(most.w, rows[j].w)
        most.defect = larger(most.defect, rows[j].defect)
        most.defect_length = larger(most.defect_length, rows[j].defect_length)
        most.violation = larger(most.violation, rows[j].violation)
        most.precision = larger(most.precision, sum_abs(precision[j].value, precision[j].count))
        most.diagonal = larger(most.diagonal, precision[j].value[0])
    return most


cdef double longest_w_row(const Norms* rows, int size) noexcept nogil:
    """The largest Euclidean length of a row of W."""
    cdef double square = 0
    cdef int j
    for j in range(size):
        square = larger(square, rows[j].w_square)
    return sqrt(square)


cdef inline double second_order(const Norms* norms) noexcept nogil:
    """A bound on every entry of F' inv(T) F."""
    cdef double inverse_norm = norms.w / (1 - norms.defect)  # bounds that of inv(T)
    return inverse_norm * norms.defect_length * norms.defect_length


cdef inline double rounding_allowance(const Norms* norms, double epsilon) noexcept nogil:
    """What a residual must add for the rounding of S and the penalties as stored, and of the sums behind F."""
    return 2 * epsilon + DBL_EPSILON * norms.precision * sqrt(norms.w)


cdef inline double wanted_residual(const Norms* norms, double tol) noexcept nogil:
    """The residual at which a solve may stop: tol, or less if T is large."""
    return min(tol, ACCURACY_OF_T / norms.diagonal)
