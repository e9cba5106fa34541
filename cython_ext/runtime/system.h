/* All that the kernels need of the operating system and the processor: a clock, a way to wait, atomics, and the
   instruction sets that may be used. The compiler is GCC or Clang everywhere. */
#pragma once
#include <stddef.h>

#define shared_read(x) __atomic_load_n(x, __ATOMIC_ACQUIRE)
#define shared_write(x, value) __atomic_store_n(x, value, __ATOMIC_RELEASE)
#define shared_decrement(x) __atomic_sub_fetch(x, 1, __ATOMIC_ACQ_REL)
#define shared_swap(x, old, value) __sync_bool_compare_and_swap(x, old, value)

#define NAP_NANOSECONDS 50000 /* longer naps spare an idle thread's core, but make it late for the next job */

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>
#undef near /* ordinary names in the kernels */
#undef far

static inline double seconds_now(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / frequency.QuadPart;
}

static inline void give_way(void) { SwitchToThread(); }

/* Sleep(1) lasts up to 16 ms, so it serves only where Windows is too old for a fine timer. */
static inline void nap(void) {
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER due = {.QuadPart = -NAP_NANOSECONDS / 100};
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE)) WaitForSingleObject(timer, INFINITE);
    else Sleep(1);
    if (timer) CloseHandle(timer);
}
#else
#include <sched.h>
#include <time.h>

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static inline void give_way(void) { sched_yield(); }

static inline void nap(void) { nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL); }
#endif

static inline void spin(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#ifdef __x86_64__
#include <cpuid.h>

/* The widest vectors with fused multiply-add that both the processor and the system support. Not every toolchain
   has the runtime behind __builtin_cpu_supports. */
static inline int widest_vector_bytes(void) {
    const unsigned avx = bit_OSXSAVE | bit_AVX | bit_FMA;
    const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW;
    const unsigned ymm_saved = 0x06, zmm_saved = 0xe6; /* the registers that the system saves on a thread switch */
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & avx) != avx) return 16;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & ymm_saved) != ymm_saved || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) return 16;
    return (saved & zmm_saved) == zmm_saved && (b & avx512) == avx512 ? 64 : 32;
}
#endif
