#pragma once

#include "arch/page_view.h"
#include "base/hints.h"
#include "base/system.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ARCH_RELOCATION_JUMP_SLOT = R_AARCH64_JUMP_SLOT,
    ARCH_RELOCATION_GLOB_DAT = R_AARCH64_GLOB_DAT,
};

#define ARCH_USER_ACCESS_SWITCH "/proc/sys/kernel/perf_user_access"

/* See readers.S. */
#ifdef __ARM_FEATURE_BTI_DEFAULT
extern INTERNAL const char arch_counter_readers[34][16];
#else
extern INTERNAL const char arch_counter_readers[34][8];
#endif

ALWAYS_INLINE uint64_t arch_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

_Static_assert(offsetof(struct perf_event_mmap_page, lock) == 8 &&
                   offsetof(struct perf_event_mmap_page, index) == 12 &&
                   offsetof(struct perf_event_mmap_page, capabilities) == 40 &&
                   offsetof(struct perf_event_mmap_page, pmc_width) == 48,
               "arch_page_view loads these in pairs");

/* Compilers do not pair volatile loads. */
ALWAYS_INLINE struct page_view arch_page_view(control_page *page) {
    struct page_view view;
    __asm__ volatile("ldp %w0, %w1, [%4, #8]\n\t"
                     "ldp %2, %3, [%4, #40]"
                     : "=&r"(view.sequence), "=&r"(view.index), "=r"(view.capabilities),
                       "=r"(view.width)
                     : "r"(page)
                     : "memory");
    return view;
}

/* The shifts take their amount modulo 64, which C cannot say without an instruction more. */
ALWAYS_INLINE int64_t arch_read_counter(struct page_view view) {
    int64_t value;
    __asm__ volatile("blr %1\n\t"
                     "lsl x17, x17, %2\n\t"
                     "asr %0, x17, %2"
                     : "=r"(value)
                     : "r"(arch_counter_readers[view.index]), "r"(-view.width)
                     : "x17", "x30");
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
