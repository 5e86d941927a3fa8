/* The clock that times a call: TSC cycles on x86-64, nanoseconds on arm64. In the emulated guest
 * a nanosecond is an instruction. */
#pragma once

#include <stdint.h>
#include <time.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)

ALWAYS_INLINE uint64_t ticks_unordered(void) {
    return __builtin_ia32_rdtsc();
}
ALWAYS_INLINE void fence(void) {
    __asm__ volatile("lfence" ::: "memory");
}
static inline double units_per_tick(void) {
    return 1;
}

#elif defined(__aarch64__)

ALWAYS_INLINE uint64_t ticks_unordered(void) {
    uint64_t now;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(now));
    return now;
}
ALWAYS_INLINE void fence(void) {
    __asm__ volatile("isb" ::: "memory");
}
static inline double units_per_tick(void) {
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return 1e9 / (double)hertz;
}

#else
#error "The benchmarks need x86-64 or arm64"
#endif

/* Fenced, so that the timed code neither starts early nor finishes late. */
ALWAYS_INLINE uint64_t ticks(void) {
    fence();
    uint64_t now = ticks_unordered();
    fence();
    return now;
}

static inline int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
