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
