/* The inner loops of Kendall's tau; see kendall.pxi. loops.c includes this file.

   A row's balance in a column is the amount of the lower rows that lie below it there, less that of those above. Each
   loop gives, for every column of a bundle, the sum of the rows' amounts times their balances. */
#define PART_BYTES (VECTOR_BYTES < BUNDLE_BYTES ? VECTOR_BYTES : BUNDLE_BYTES)
#define COLUMNS ((ptrdiff_t)(BUNDLE_BYTES / sizeof(int16_t)))
#define STEP ((int)(PART_BYTES / sizeof(int16_t)))
#define PART(pointer) (*(part *)(pointer))
typedef int16_t part __attribute__((vector_size(PART_BYTES), aligned(sizeof(int16_t)), may_alias));

/* sizes * sign(a - b). */
INLINE part signed_by(part sizes, part a, part b) {
#if VECTOR_BYTES >= 32
    return (part)_mm256_sign_epi16((__m256i)sizes, (__m256i)(a - b));
#else
    return sizes * (part)((a < b) - (a > b)); /* a comparison gives -1 where it holds */
#endif
}

/* For each code, the amounts that are tallied under smaller codes, less those under larger ones. */
INLINE void sum_tallies(int16_t *restrict table, const int16_t *tallies, const int16_t *tallied, int levels) {
    for (int k = 0; k < COLUMNS; k += STEP) {
        part balance = -PART(tallied + k);
        for (ptrdiff_t at = k; at < levels * COLUMNS; at += COLUMNS) {
            const part own = PART(tallies + at);
            balance += own;
            PART(table + at) = balance;
            balance += own;
        }
    }
}

/* The same balance for row a, among the rows from `first` up to `end`. */
INLINE void compare_rows(int16_t *out, const int16_t *codes, const int16_t *amounts, ptrdiff_t a, ptrdiff_t first,
                         ptrdiff_t end) {
    for (int k = 0; k < COLUMNS; k += STEP) {
        const part own = PART(codes + a * COLUMNS + k);
        part even = {0}, odd = {0};
        ptrdiff_t at = first * COLUMNS + k;
        for (; at + COLUMNS < end * COLUMNS; at += 2 * COLUMNS) {
            even += signed_by(PART(amounts + at), own, PART(codes + at));
            odd += signed_by(PART(amounts + at + COLUMNS), own, PART(codes + at + COLUMNS));
        }
        if (at < end * COLUMNS) even += signed_by(PART(amounts + at), own, PART(codes + at));
        PART(out + k) = even + odd;
    }
}

/* For a bundle of 16-bit integers, whose columns lie in the lanes of a vector. Each row is compared directly with the
   few rows just below it. All lower ones are tallied by code, in a table that is summed anew after each `block` of
   rows. `scratch` has room for 4 n + 2 levels rows of a bundle. */
static void agree_by_blocks(double *out, const Ordered *by, const Bundle *bundle, int block, void *scratch) {
    const ptrdiff_t count = by->count;
    int16_t *codes = scratch, *amounts = codes + count * COLUMNS;
    int16_t *compared = amounts + count * COLUMNS, *tabled = compared + count * COLUMNS;
    int16_t *tallies = tabled + count * COLUMNS, *table = tallies + bundle->levels * COLUMNS;
    int16_t tallied[COLUMNS] = {0};
    const int16_t *all_codes = bundle->codes, *all_amounts = bundle->amounts;
    for (ptrdiff_t a = 0; a < count; a++)
        for (int k = 0; k < COLUMNS; k += STEP) {
            PART(codes + a * COLUMNS + k) = PART(all_codes + by->rows[a] * COLUMNS + k);
            PART(amounts + a * COLUMNS + k) = PART(all_amounts + by->rows[a] * COLUMNS + k);
        }
    ptrdiff_t added = 0;
    for (ptrdiff_t a = 0; a < count; a++) {
        const ptrdiff_t n_lower = by->n_lower[a];
        if (n_lower - added > block) {
            if (added == 0) memset(tallies, 0, (size_t)bundle->levels * BUNDLE_BYTES);
            for (; added < n_lower; added++) {
                const int16_t *code = codes + added * COLUMNS, *size = amounts + added * COLUMNS;
                UNROLLED for (int k = 0; k < COLUMNS; k++) tallies[(ptrdiff_t)code[k] * COLUMNS + k] += size[k];
                for (int k = 0; k < COLUMNS; k += STEP) PART(tallied + k) += PART(size + k);
            }
            sum_tallies(table, tallies, tallied, bundle->levels);
        }
        compare_rows(compared + a * COLUMNS, codes, amounts, a, added, n_lower);
        if (added == 0) {
            for (int k = 0; k < COLUMNS; k += STEP) PART(tabled + a * COLUMNS + k) = (part){0};
            continue;
        }
        volatile int16_t *looked_up = tabled + a * COLUMNS; /* lest the compiler assemble a vector, lane by lane */
        UNROLLED for (int k = 0; k < COLUMNS; k++)
            looked_up[k] = table[(ptrdiff_t)codes[a * COLUMNS + k] * COLUMNS + k];
    }
    int32_t sums[COLUMNS] = {0};
    for (ptrdiff_t at = 0; at < count * COLUMNS; at += COLUMNS) {
        _Pragma("GCC unroll 1") /* so that it becomes one vector */
        for (int k = 0; k < COLUMNS; k++) sums[k] += amounts[at + k] * (int16_t)(compared[at + k] + tabled[at + k]);
    }
    for (int k = 0; k < COLUMNS; k++) out[k] = sums[k];
}

#undef COLUMNS
#undef STEP
#undef PART
#undef PART_BYTES

/* For a bundle of doubles. Each level of a tree takes one digit of a code.

   A node's entry d holds the amounts that were added under a smaller digit, less those under a larger one. So the
   entries along a code's path sum to its balance, and adding a row changes one node on each level. The columns' trees
   are stored as one, in which column k's codes are raised by k times the number of codes that a tree holds. */
INLINE void agree_at_depth(double *out, const Ordered *by, const Bundle *bundle, const int depth, void *scratch) {
    enum { COLUMNS = BUNDLE_BYTES / sizeof(double), RADIX = 1 << DIGIT_BITS, STEP = VECTOR_BYTES / sizeof(double) };
    const double *codes = bundle->codes, *amounts = bundle->amounts;
    const size_t span = (size_t)1 << depth * DIGIT_BITS;
    double signs[RADIX][RADIX] __attribute__((aligned(LINE_BYTES)));
    double *levels[MOST_TREE_LEVELS + 1] = {scratch}, sums[COLUMNS] = {0};
    for (int added = 0; added < RADIX; added++)
        for (int d = 0; d < RADIX; d++) signs[added][d] = (d > added) - (d < added);
    for (int level = 0; level < depth; level++)
        levels[level + 1] = levels[level] + (COLUMNS * span >> level * DIGIT_BITS);
    memset(scratch, 0, (levels[depth] - levels[0]) * sizeof(double));
    for (int a = 0, added = 0; a < by->count; a++) {
        for (; added < by->n_lower[a]; added++) {
            const ptrdiff_t at = (ptrdiff_t)by->rows[added] * COLUMNS;
            for (int k = 0; k < COLUMNS; k++) {
                const double size = amounts[at + k];
                size_t code = (ptrdiff_t)codes[at + k] + k * span;
                for (int level = 0; level < depth; level++, code /= RADIX) {
                    double *node = levels[level] + code / RADIX * RADIX;
                    UNROLLED for (int d = 0; d < RADIX; d += STEP)
                        *(vector_double *)(node + d) += size * *(vector_double *)(signs[code % RADIX] + d);
                }
            }
        }
        const ptrdiff_t at = (ptrdiff_t)by->rows[a] * COLUMNS;
        for (int k = 0; k < COLUMNS; k++) {
            size_t code = (ptrdiff_t)codes[at + k] + k * span;
            double balance = 0;
            for (int level = 0; level < depth; level++, code /= RADIX) balance += levels[level][code];
            sums[k] += amounts[at + k] * balance;
        }
    }
    memcpy(out, sums, sizeof sums);
}

/* With the depth known, the compiler unrolls the paths. */
static void agree_by_trees(double *out, const Ordered *by, const Bundle *bundle, int depth, void *scratch) {
    switch (depth) {
        case 1: agree_at_depth(out, by, bundle, 1, scratch); break;
        case 2: agree_at_depth(out, by, bundle, 2, scratch); break;
        case 3: agree_at_depth(out, by, bundle, 3, scratch); break;
        case 4: agree_at_depth(out, by, bundle, 4, scratch); break;
        default: agree_at_depth(out, by, bundle, depth, scratch);
    }
}
