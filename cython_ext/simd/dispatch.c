/* Chooses the instruction set at run time. */
#include "vector_ops.h"

extern const Loops loops_avx512, loops_avx2, loops_baseline;
const Loops *loops = &loops_baseline;

const Loops *supported_loops(int n) {
#ifdef HAS_X86_LOOPS
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    if (avx512 && n-- == 0) return &loops_avx512;
    if (avx2 && n-- == 0) return &loops_avx2;
#endif
    return n == 0 ? &loops_baseline : NULL;
}
