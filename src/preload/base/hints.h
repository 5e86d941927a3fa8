/* Compiler hints. */
#pragma once

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define EXPORTED __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define CALLER __builtin_return_address(0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For a large, zeroed variable that is mostly left untouched. The linker puts these after the rest,
 * which then share a few pages, and so a few page faults. */
#define SPARSE __attribute__((section(".bss.sparse")))

/* Plain loads and stores on both CPUs, for words that another thread may touch. */
#if defined(__aarch64__) && !defined(__SANITIZE_THREAD__)
/* GCC spends an instruction on the address of each atomic access. */
#define load_relaxed(place) (*(const volatile __typeof__(place) *)&(place))
#define store_relaxed(place, value) ((void)(*(volatile __typeof__(place) *)&(place) = (value)))
#else
#define load_relaxed(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define store_relaxed(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#endif
#define load_acquire(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define store_release(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* Orders memory accesses against the kernel and signal handlers, which run on the same CPU. */
#define compiler_barrier() __asm__ volatile("" ::: "memory")

/* ThreadSanitizer does not take fences. */
#ifdef __SANITIZE_THREAD__
#define thread_fence(order) compiler_barrier()
#else
#define thread_fence(order) __atomic_thread_fence(order)
#endif

/* The same as load_relaxed after a barrier, which makes a plain load do. GCC spends an instruction
 * on widening any other load of a byte, and pairs only plain stores. */
#ifdef __SANITIZE_THREAD__
#define load_afresh(place) load_relaxed(place)
#define store_plainly(place, value) store_relaxed(place, value)
#else
#define store_plainly(place, value) ((void)((place) = (value)))
#define load_afresh(place)                                                                         \
    ({                                                                                             \
        compiler_barrier();                                                                        \
        place;                                                                                     \
    })
#endif

/* At the start of a rarer path, so that the usual one keeps no copy of the variable for it. */
#define forget_origin(variable) __asm__("" : "+r"(variable))

/* The items of a list in parentheses. */
#define UNPACK(...) __VA_ARGS__

/* States what must hold, in builds with -Dchecks=true. */
#ifdef PAPIFAST_CHECKS
#define CHECK(condition) (likely(condition) ? (void)0 : __builtin_trap())
#else
#define CHECK(condition) ((void)sizeof(!(condition)))
#endif
