/* Products of variables whose values have been rounded to bytes; matrix/bytes.pxi describes the layout.

   Sums are taken in 16 bits, and may wrap around on the way. Only the last must fit, and the rounding sees to that. */
typedef uint16_t vector_words __attribute__((vector_size(VECTOR_BYTES), aligned(2), may_alias));
typedef int16_t vector_signed_words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector_word_pairs __attribute__((vector_size(VECTOR_BYTES)));

/* In each 16-bit lane, the sum of the two products of an unsigned byte and a signed one. */
INLINE vector_words products_of_pairs(vector_words positive, vector_words with_signs) {
#if VECTOR_BYTES == 64
    return (vector_words)_mm512_maddubs_epi16((__m512i)positive, (__m512i)with_signs);
#elif VECTOR_BYTES == 32
    return (vector_words)_mm256_maddubs_epi16((__m256i)positive, (__m256i)with_signs);
#else
    const vector_words low = (vector_words)((vector_signed_words)(with_signs << 8) >> 8);
    const vector_words high = (vector_words)((vector_signed_words)with_signs >> 8);
    return (positive & 255) * low + (positive >> 8) * high;
#endif
}

INLINE vector_words in_every_lane(uint32_t two_words) { return (vector_words)((vector_word_pairs){0} + two_words); }

/* out (+)= factor * scales * sums, where the even lanes are the first columns and the odd ones half a sliver on. */
INLINE void store_products(float *out, vector_words sums, const float *scales, float factor, int adds) {
    const mask_float halves[2] = {(mask_float)((vector_word_pairs)sums << 16) >> 16, (mask_float)sums >> 16};
    UNROLLED for (int h = 0; h < 2; h++, out += BYTE_SLIVER / 2, scales += BYTE_SLIVER / 2) {
        vector_float products = __builtin_convertvector(halves[h], vector_float) * *(const vector_float *)scales;
        if (adds) *(vector_float *)out += factor * products;
        else *(vector_float *)out = factor * products;
    }
}

/* out (+)= the products of `count` rows with one sliver of columns, over `depth` pairs of samples.
   The rows come in groups of BYTE_ROWS, which lie `group_stride` apart. Their sums begin at the words before them. */
static void multiply_bytes(float *restrict out, ptrdiff_t stride, const uint32_t *rows, ptrdiff_t group_stride,
                           const float *row_scales, int count, const uint8_t *sliver, const float *scales, int depth,
                           int adds) {
    enum { VECTORS = 2, COLUMNS = VECTOR_BYTES / sizeof(float) }; /* of a vector's even lanes */
    for (int left = 0; left < BYTE_SLIVER / 2; left += VECTORS * COLUMNS)
        for (int top = 0; top < count; top += BYTE_ROWS) {
            const uint32_t *a = rows + top / BYTE_ROWS * group_stride;
            const uint8_t *b = sliver + 4 * left;
            vector_words sums[BYTE_ROWS][VECTORS];
            UNROLLED for (int r = 0; r < BYTE_ROWS; r++) sums[r][0] = sums[r][1] = in_every_lane(a[r]);
            for (int k = 0; k < depth; k++, b += 2 * BYTE_SLIVER) {
                const vector_words first = *(const vector_words *)b, second = *(const vector_words *)(b + VECTOR_BYTES);
                a += BYTE_ROWS;
                UNROLLED for (int r = 0; r < BYTE_ROWS; r++) {
                    const vector_words row = in_every_lane(a[r]);
                    sums[r][0] += products_of_pairs(first, row);
                    sums[r][1] += products_of_pairs(second, row);
                }
            }
            UNROLLED for (int r = 0; r < BYTE_ROWS; r++)
                UNROLLED for (int v = 0; v < VECTORS; v++)
                    store_products(out + (top + r) * stride + left + v * COLUMNS, sums[r][v],
                                   scales + left + v * COLUMNS, row_scales[top + r], adds);
        }
}
