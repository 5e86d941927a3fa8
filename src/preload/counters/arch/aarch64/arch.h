#pragma once

#include "base/hints.h"
#include "base/system.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ARCH_RELOCATION_JUMP_SLOT = R_AARCH64_JUMP_SLOT,
    ARCH_RELOCATION_GLOB_DAT = R_AARCH64_GLOB_DAT,
};

#define ARCH_USER_ACCESS_SWITCH "/proc/sys/kernel/perf_user_access"

/* See readers.S. */
#ifdef __ARM_FEATURE_BTI_DEFAULT
extern INTERNAL const char arch_counter_readers[32][16];
#else
extern INTERNAL const char arch_counter_readers[32][8];
#endif

ALWAYS_INLINE uint64_t arch_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

/* The kernel has 33 counters at most, so one bit rules out both index 0 and the last, which it
 * never offers to user space. */
ALWAYS_INLINE bool arch_index_is_readable(uint32_t index) {
    return !((index - 1) & 32);
}

ALWAYS_INLINE uint64_t arch_read_counter(uint32_t index) {
    register uint64_t value __asm__("x17");
    __asm__ volatile("blr %1" : "=r"(value) : "r"(arch_counter_readers[index - 1]) : "x30");
    return value;
}

static inline uint64_t arch_user_access_bits(void) {
    return 2;
}

static inline bool arch_event_is_topdown(uint64_t raw_config) {
    (void)raw_config;
    return false;
}

static inline bool arch_user_access_is_off(void) {
    char value[4];
    system_read_file(ARCH_USER_ACCESS_SWITCH, value, sizeof value);
    return value[0] == '0';
}
