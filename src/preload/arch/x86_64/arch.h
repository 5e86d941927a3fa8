#pragma once

#include "arch/control_page.h"
#include "base/hints.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

enum { ARCH_THREAD_POINTER_IS_DATA = true, ARCH_READS_NEED_A_MAPPING = true };
enum { ARCH_LARGEST_PAGE = 4096 };

/* A shift by a variable needs rdpmc's own register, and all but some old CPUs count in 48 bits. */
enum { ARCH_HOT_SPARE_BITS = 16 };

#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"
#define ARCH_USER_ACCESS_ADVICE                                                                    \
    "they need Linux 4.13 and a 1 in /sys/bus/event_source/devices/cpu*/rdpmc"

#define arch_tail_callee(function) (function)

ALWAYS_INLINE void *arch_opaque(void *address) {
    return address;
}

ALWAYS_INLINE uint64_t arch_ticks(void) {
    uint64_t low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
    return high << 32 | low;
}

ALWAYS_INLINE void arch_fence(void) {
    __asm__ volatile("lfence" ::: "memory");
}

/* rdpmc takes the index less 1, and that subtraction is also the test. */
ALWAYS_INLINE struct page_head arch_page_head(control_page *page) {
    compiler_barrier();
    uint32_t sequence = page->lock, counter = page->index;
    bool is_off;
    __asm__("sub $1, %0" : "+c"(counter), "=@ccc"(is_off));
    return (struct page_head){sequence, counter + 1, is_off};
}

ALWAYS_INLINE int64_t arch_read_counter(uint32_t index, uint64_t spare_bits) {
    uint64_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1));
    if (__builtin_constant_p(spare_bits) && spare_bits == ARCH_HOT_SPARE_BITS)
        return (int64_t)(((uint64_t)(int16_t)high << 32) + low);
    return (int64_t)((high << 32 | low) << (spare_bits & 63)) >> (spare_bits & 63);
}

static inline uint64_t arch_user_access_bits(void) {
    return 0;
}

/* Intel's slots and metrics are pseudo-events: code 0, with unit mask 4 or 0x80 and up. */
static inline bool arch_event_is_topdown(uint64_t raw_config) {
    uint64_t code = raw_config & 0xff, unit_mask = raw_config >> 8 & 0xff;
    return code == 0 && (unit_mask == 4 || unit_mask >= 0x80);
}

static inline bool arch_user_access_is_off(void) {
    return false;
}

static inline uint64_t arch_user_access_period(void) {
    return 0;
}

static inline bool arch_cores_differ(void) {
    return access("/sys/bus/event_source/devices/cpu_atom", F_OK) == 0;
}

/* The smallest E-core has six general counters and three fixed ones. */
ALWAYS_INLINE bool arch_counter_on_every_core(uint32_t index) {
    enum { GENERAL = 6, FIXED = 3, FIRST_FIXED = 1 << 30 };
    return index - 1 < GENERAL || index - 1 - FIRST_FIXED < FIXED;
}

static inline bool arch_imports_function(uint32_t relocation_type) {
    return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
}

ALWAYS_INLINE char *arch_thread_pointer(void) {
#if __GNUC__ >= 11 || __clang_major__ >= 14
    return __builtin_thread_pointer();
#else
    char *pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#endif
}
