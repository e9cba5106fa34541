/* Chooses the instruction set at run time. */
#include "runtime/system.h"
#include "vector_ops.h"

extern const Loops loops_avx512, loops_avx2, loops_baseline;
const Loops *loops = &loops_baseline;

const Loops *supported_loops(int n) {
#ifdef HAS_X86_LOOPS
    const int bytes = widest_vector_bytes();
    if (bytes >= 64) {
        if (n == 0) return &loops_avx512;
        n--;
    }
    if (bytes >= 32) {
        if (n == 0) return &loops_avx2;
        n--;
    }
#endif
    return n == 0 ? &loops_baseline : NULL;
}
