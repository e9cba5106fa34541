# The vector loops, which the files named *_loops.h describe, and BLAS.
#
# A `void*` here stands for float or double, and all of one call must be the same: a macro in vector_ops.h chooses the
# loop by the pointer's C type. `loops` holds those that exist for one type only.

from scipy.linalg.cython_blas cimport dgemm, sgemm

cdef extern from "glasso/lanes/group.h" nogil:
    enum: MOST_LANES, LANE_BLOCK
    int LANE_VECTORS(int p)
    int CERTIFYING_VECTORS(int p)

    ctypedef struct Anchor:
        double lam
        double* w
        double* beta
        double* w_slope
        double* beta_slope

    ctypedef struct LaneGroup:
        int p
        const double* s
        const double* weights
        const double* diagonal_weights
        const double* scored
        double[MOST_LANES] lam
        void* state
        void* scratch
        int* active
        double* precision
        double[MOST_LANES] residual
        double[MOST_LANES] fit
        int[MOST_LANES] n_edges

cdef extern from "joint/even_column.h" nogil:
    enum: MOST_EVEN_GROUPS, MOST_EVENLY_FUSED
    ctypedef enum CouplingKind "Coupling":
        COUPLING_GROUP, COUPLING_FUSED, COUPLING_SEQUENCE
    ctypedef struct EvenColumn:
        CouplingKind coupling
        int groups, count
        Py_ssize_t width
        double sparsity, similarity
        const double* lambdas
        const double* weights
        const double* gram
        const double* diagonal
        const double* target
        const double* unit
        double* x
        double* products
        double* quadratic
        int* order
        unsigned random_state
        double penalty

cdef extern from "ranks/rank_shapes.h" nogil:
    enum: BUNDLE_BYTES, DIGIT_BITS, SERIES_AT_ONCE
    ctypedef struct Bundle:
        int levels
        void* codes
        void* amounts
    ctypedef struct Ordered:
        int count
        int* rows
        int* n_lower

cdef extern from "simd/vector_ops.h" nogil:
    enum: BYTE_SLIVER, BYTE_ROWS, MOST_ABREAST
    void combine(void* out, const void* rows, Py_ssize_t stride, const int* index, const void* weight, int m,
                 Py_ssize_t n)
    void combine_exactly(void* out, const void* rows, const int* index, const double* weight, int m, int one)
    void gather_gram(void* out, Py_ssize_t width, const void* matrix, Py_ssize_t stride, const int* index,
                     int m)
    double descend(const void* gram, Py_ssize_t width, int m, const void* low, const void* high, void* beta,
                   void* pull, double tol, int fewest, int* passes)
    double relax(void* fit, const void* old, const void* s, const void* bound, double omega, Py_ssize_t n)
    void move_towards(void* row, const void* fit, double omega, Py_ssize_t n)
    void gather_rows(void* out, const void* matrix, Py_ssize_t stride, const int* index, int m, Py_ssize_t n)
    void gather_upper(float* out, Py_ssize_t width, const void* matrix, Py_ssize_t stride, const int* index, int m)
    double pin_support(void* fit, const void* s, const void* bound, const int* index, const double* beta, int m,
                       double* gaps, double* schur)
    int list_outside(int* out, const void* w, const void* s, const void* bound, double margin, Py_ssize_t n)
    void narrow(void* out, const double* row, Py_ssize_t n)
    void scale_row(void* out, const double* row, const int* index, const double* scale, double factor,
                   Py_ssize_t n)
    void shrink_row(void* w, const void* s, const void* bound, const double* scale, double factor,
                    double ratio, Py_ssize_t n)
    void transpose(void* out, Py_ssize_t out_stride, const void* rows, Py_ssize_t stride, int m, Py_ssize_t n)
    void dot_rows(double* out, const void* rows, Py_ssize_t stride, const int* index, int m, const void* y,
                  Py_ssize_t n)
    double sum_of(const void* x, Py_ssize_t n)
    double sum_abs(const void* x, Py_ssize_t n)
    double max_abs(const void* x, Py_ssize_t n)
    double dot(const void* x, const void* y, Py_ssize_t n)

    ctypedef struct Loops:
        const char* name
        int lanes
        double logistic_loss(double* error, const double* eta, const double* signed_weights,
                             Py_ssize_t n) noexcept nogil
        void add_multiple(double* out, const double* x, const double* y, double shift, double factor,
                          Py_ssize_t n) noexcept nogil
        void logistic_variances(double* out, const double* error, const double* signed_weights, double least,
                                Py_ssize_t n) noexcept nogil
        void scaled_roots(float* out, const double* x, double factor, Py_ssize_t n) noexcept nogil
        double weigh_and_center(float* out, const float* x, const float* roots, double total,
                                Py_ssize_t n) noexcept nogil
        void center_in_strata(double* centered, double* weighted, const double* x, const double* weights,
                              const double* totals, const int* start, int count) noexcept nogil
        void update_gram(double* gram, Py_ssize_t width, int m, const double* gained, const double* lost,
                         const double* scale) noexcept nogil
        void decay(double* x, Py_ssize_t n) noexcept nogil
        void add_logarithms(double* out, const double* x, Py_ssize_t n) noexcept nogil
        void multiply_floats(float* out, const float* x, const float* y, Py_ssize_t n) noexcept nogil
        void multiply_bytes(float* out, Py_ssize_t stride, const uint32_t* rows, Py_ssize_t group_stride,
                            const float* row_scales, int count, const uint8_t* sliver, const float* scales, int depth,
                            int adds) noexcept nogil
        void widen(double* out, const float* row, Py_ssize_t n) noexcept nogil
        void add_products(double* out, const double* x, const double* y, Py_ssize_t n) noexcept nogil
        double descend_evenly(EvenColumn* column) noexcept nogil
        int list_suspects(int* out, const double* pulls, const int* place, Py_ssize_t size, int groups,
                          CouplingKind coupling, double sparsity, double similarity) noexcept nogil
        void weigh_gaps(double* out, const double* fit, const double* s, double weight, Py_ssize_t n) noexcept nogil
        double overshoot(double* row, const double* fit, const double* scales, double omega,
                         Py_ssize_t n) noexcept nogil
        void agree_by_blocks(double* out, const Ordered* by, const Bundle* bundle, int block,
                             void* scratch) noexcept nogil
        void agree_by_trees(double* out, const Ordered* by, const Bundle* bundle, int depth,
                            void* scratch) noexcept nogil
        void tabulate_series(double* out, const double* coefficients, int degree, const double* grid,
                             int points) noexcept nogil
        void find_series_roots(double* roots, const double* targets, const double* coefficients, int degree,
                               const double* table, const double* grid, int points, int steps) noexcept nogil
        int factorize_upper(float* u, Py_ssize_t width, float* inverse, int m, float least) noexcept nogil
        void solve_forward(const float* u, Py_ssize_t width, const float* inverse, int m, float* x) noexcept nogil
        void solve_backward(const float* u, Py_ssize_t width, const float* inverse, int m, float* x) noexcept nogil
        void absorb_row(float* u, Py_ssize_t width, float* inverse, int m, int q) noexcept nogil
        void start_lanes_float(const LaneGroup* group, const Anchor* anchor) noexcept nogil
        void start_lanes_double(const LaneGroup* group, const Anchor* anchor) noexcept nogil
        double sweep_lanes_float(const LaneGroup* group, double tol) noexcept nogil
        double sweep_lanes_double(const LaneGroup* group, double tol) noexcept nogil
        void anchor_lanes_float(const LaneGroup* group, int earlier, int last, Anchor* anchor) noexcept nogil
        void anchor_lanes_double(const LaneGroup* group, int earlier, int last, Anchor* anchor) noexcept nogil
        bint certify_lanes(LaneGroup* group, bint in_single, int first, double tol) noexcept nogil

    const Loops* loops
    const Loops* supported_loops(int n)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


def use_instructions(int rank):
    """Switch to the processor's best instruction set, or for tests to a lesser one. Returns its name, or None."""
    global loops
    if supported_loops(rank) == NULL:
        return None
    loops = supported_loops(rank)
    return loops.name.decode()


use_instructions(0)


cdef struct Operand:  # a factor of a product, stored by rows
    const void* entries
    int stride
    bint is_transposed


cdef inline void blas_product(real* out, int stride, real kept, real factor, Operand left, Operand right, int rows,
                              int columns, int inner) noexcept nogil:
    """out = kept * out + factor * left @ right, all by rows. BLAS reads by columns, so it gets the factors swapped."""
    cdef char left_flag = b"T" if left.is_transposed else b"N"
    cdef char right_flag = b"T" if right.is_transposed else b"N"
    if real is float:
        sgemm(&right_flag, &left_flag, &columns, &rows, &inner, &factor, <real*>right.entries, &right.stride,
              <real*>left.entries, &left.stride, &kept, out, &stride)
    else:
        dgemm(&right_flag, &left_flag, &columns, &rows, &inner, &factor, <real*>right.entries, &right.stride,
              <real*>left.entries, &left.stride, &kept, out, &stride)


cdef inline void multiply(real* out, const real* left, int left_stride, const real* right, int right_stride,
                          bint right_transposed, int rows, int columns, int inner,
                          int out_stride) noexcept nogil:
    """out = left @ right, or left @ right.T, all by rows."""
    blas_product(out, out_stride, <real>0, <real>1, Operand(left, left_stride, False),
                 Operand(right, right_stride, right_transposed), rows, columns, inner)
