/* A DISPATCHED function is compiled for several instruction sets, and the loader picks one. */
#pragma once
#include <stdint.h> /* defines __GLIBC__ */

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute)
#if __has_attribute(target_clones)
#define DISPATCHED __attribute__((target_clones("avx2", "default")))
#endif
#endif
#ifndef DISPATCHED
#define DISPATCHED
#endif
#define INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__ /* the builtin would ask only for a shared copy */
#define PREFETCH_TO_WRITE(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif
