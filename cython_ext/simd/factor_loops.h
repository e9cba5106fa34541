/* A Cholesky factor U'U in single precision, for the lasso's Newton steps: making it, solving with it, and removing a
   variable from it.

   The m rows of `u` lie `width` apart and hold U right of the diagonal. `inverse` holds the diagonal's reciprocals. A
   row has zeros from the start of the diagonal's cache line up to the diagonal itself, and from column m to the end of
   that line. Vectors are padded likewise. So every loop can work on whole vectors. */
#define WIDE ((int)(VECTOR_BYTES / sizeof(float)))
#define AT(pointer) (*(vector_float *)(pointer))
#define PANEL 4 /* rows that are worked on together, so that they share each load */
#define TILE (VECTOR_BYTES == 64 ? 4 : 2) /* vectors of each, so that PANEL x TILE sums fill half the registers */

/* For each r < PANEL, U[top + r] -= sum over k < top of U[k, top + r] * U[k], on `count` vectors from `left`. */
INLINE void subtract_earlier_rows(float *u, ptrdiff_t width, int top, int left, const int count) {
    vector_float sums[PANEL][TILE];
    UNROLLED for (int r = 0; r < PANEL; r++)
        UNROLLED for (int v = 0; v < count; v++) sums[r][v] = AT(u + (top + r) * width + left + v * WIDE);
    for (const float *row = u; row < u + top * width; row += width)
        UNROLLED for (int r = 0; r < PANEL; r++)
            UNROLLED for (int v = 0; v < count; v++) sums[r][v] -= row[top + r] * AT(row + left + v * WIDE);
    UNROLLED for (int r = 0; r < PANEL; r++)
        UNROLLED for (int v = 0; v < count; v++) AT(u + (top + r) * width + left + v * WIDE) = sums[r][v];
}

/* Factorises in place, from the upper triangle of a matrix whose rows are padded to a multiple of PANEL with zero rows.
   Returns m, or the first row whose pivot is below `least`. */
static int factorize_upper(float *u, ptrdiff_t width, float *inverse, int m, float least) {
    const int end = (m + WIDE - 1) / WIDE * WIDE;
    for (int top = 0; top < m; top += PANEL) {
        const int first = top / WIDE * WIDE;
        int left = first;
        for (; left + TILE * WIDE <= end; left += TILE * WIDE) subtract_earlier_rows(u, width, top, left, TILE);
        if (TILE > 2 && left + 2 * WIDE <= end) {
            subtract_earlier_rows(u, width, top, left, 2);
            left += 2 * WIDE;
        }
        if (left < end) subtract_earlier_rows(u, width, top, left, 1);
        /* Then each row of the panel loses its multiples of those above it there. Missing ones have a factor of 0. */
        for (int j = top; j < top + PANEL && j < m; j++) {
            float *row = u + j * width;
            float pivot = row[j];
            float by[PANEL - 1] = {0};
            const float *above[PANEL - 1] = {row, row, row};
            for (int k = top; k < j; k++) {
                above[k - top] = u + k * width;
                by[k - top] = u[k * width + j];
            }
            pivot -= by[0] * by[0] + by[1] * by[1] + by[2] * by[2];
            if (!(pivot > least)) return j;
            const float scale = 1 / sqrtf(pivot);
            inverse[j] = scale;
            for (int i = first; i < end; i += WIDE)
                AT(row + i) = scale * (AT(row + i) - by[0] * AT(above[0] + i) - by[1] * AT(above[1] + i) -
                                       by[2] * AT(above[2] + i));
            for (int i = first; i <= j; i++) row[i] = 0;
        }
    }
    return m;
}

/* x = inv(U') x. Solves for one vector of unknowns at a time, and takes their rows from the rest of x. */
static void solve_forward(const float *u, ptrdiff_t width, const float *inverse, int m, float *x) {
    const int end = (m + WIDE - 1) / WIDE * WIDE;
    for (int top = 0; top < m; top += WIDE) {
        const int count = m - top < WIDE ? m - top : WIDE;
        const float *rows = u + top * width;
        float y[WIDE];
        vector_float own = AT(x + top);
        for (int r = 0; r < count; r++) {
            y[r] = own[r] * inverse[top + r];
            own -= y[r] * AT(rows + r * width + top);
        }
        for (int r = 0; r < count; r++) x[top + r] = y[r];
        for (int i = top + WIDE; i < end; i += WIDE) {
            vector_float even = AT(x + i), odd = {0};
            UNROLLED for (int r = 0; r < WIDE; r += 2) {
                even -= y[r] * AT(rows + r * width + i);
                odd -= y[r + 1] * AT(rows + (r + 1) * width + i);
            }
            AT(x + i) = even + odd;
        }
    }
}

/* x = inv(U) x. Solves the rows below the last whole panel singly, and then a panel at a time. */
static void solve_backward(const float *u, ptrdiff_t width, const float *inverse, int m, float *x) {
    const int end = (m + WIDE - 1) / WIDE * WIDE;
    int j = m;
    for (; j % PANEL; j--) {
        for (int i = j; i < m; i++) x[j - 1] -= u[(j - 1) * width + i] * x[i];
        x[j - 1] *= inverse[j - 1];
    }
    for (j -= PANEL; j >= 0; j -= PANEL) { /* the panel's own entries count as zero until they are known */
        const float *rows = u + j * width;
        const int first = j / WIDE * WIDE;
        vector_float sums[PANEL], known = AT(x + first);
        float y[PANEL];
        known = (vector_float)((mask_float)known & (lane_numbers_float() >= j + PANEL - first));
        UNROLLED for (int r = 0; r < PANEL; r++) sums[r] = (vector_float){0};
        for (int i = end - WIDE; i > first; i -= WIDE)
            UNROLLED for (int r = 0; r < PANEL; r++) sums[r] += AT(rows + r * width + i) * AT(x + i);
        UNROLLED for (int r = 0; r < PANEL; r++)
            y[r] = x[j + r] - total_float(sums[r] + known * AT(rows + r * width + first));
        UNROLLED for (int r = PANEL - 1; r >= 0; r--) {
            y[r] *= inverse[j + r];
            x[j + r] = y[r];
            UNROLLED for (int above = 0; above < r; above++) y[above] -= y[r] * rows[above * width + j + r];
        }
    }
}

/* Removes variable q. Givens rotations fold its row into the later ones, which leaves the factor of the matrix without
   q, with a row and a column of the identity in its place. */
static void absorb_row(float *u, ptrdiff_t width, float *inverse, int m, int q) {
    const int end = (m + WIDE - 1) / WIDE * WIDE;
    float *spare = u + q * width;
    for (int j = 0; j < q; j++) u[j * width + q] = 0;
    inverse[q] = 1;
    for (int j = q + 1; j < m; j++) {
        float *row = u + j * width;
        const float tangent = spare[j] * inverse[j];
        const float cosine = 1 / sqrtf(1 + tangent * tangent);
        const float sine = tangent * cosine;
        inverse[j] *= cosine;
        for (int i = j / WIDE * WIDE; i < end; i += WIDE) {
            const vector_float own = AT(row + i);
            const vector_float other = (vector_float)((mask_float)AT(spare + i) & (lane_numbers_float() > j - i));
            AT(row + i) = cosine * own + sine * other;
            AT(spare + i) = cosine * other - sine * own;
        }
    }
    for (int i = q; i < end; i++) spare[i] = 0;
}

#undef WIDE
#undef AT
#undef PANEL
#undef TILE
