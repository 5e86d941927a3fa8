#pragma once

#include "arch/page_view.h"
#include "base/hints.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ARCH_RELOCATION_JUMP_SLOT = R_X86_64_JUMP_SLOT,
    ARCH_RELOCATION_GLOB_DAT = R_X86_64_GLOB_DAT,
};

#define ARCH_USER_ACCESS_SWITCH "/sys/bus/event_source/devices/cpu/rdpmc"

ALWAYS_INLINE uint64_t arch_ticks(void) {
    uint64_t low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
    return high << 32 | low;
}

ALWAYS_INLINE struct page_view arch_page_view(control_page *page) {
    compiler_barrier();
    uint32_t sequence = page->lock;
    uint32_t index = page->index;
    uint64_t capabilities = page->capabilities;
    return (struct page_view){sequence, index, capabilities, page->pmc_width};
}

ALWAYS_INLINE int64_t arch_read_counter(struct page_view view) {
    uint64_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(view.index - 1));
    unsigned spare_bits = -view.width & 63;
    return (int64_t)((high << 32 | low) << spare_bits) >> spare_bits;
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
