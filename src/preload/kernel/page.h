/* An event's control page, read under its sequence lock as linux/perf_event.h describes.
 * Only the thread that the event counts may read it: any other would get its own CPU's counter. */
#pragma once

#include "arch/arch.h"

/* Bits of `capabilities`, tested on the whole word so that each check is one load. */
enum { PAGE_CAP_RDPMC = 1 << 2, PAGE_CAP_TIME = 1 << 3, PAGE_CAP_TIME_SHORT = 1 << 5 };

/* The bits of a 64-bit word that the counter lacks. An event's width never changes. */
static inline uint8_t page_spare_bits(control_page *page) {
    return -page->pmc_width & 63;
}

ALWAYS_INLINE bool page_is_on_counter(control_page *page) {
    return !arch_page_head(page).is_off;
}

/* After a barrier a plain load does, and unlike a volatile one it can be an operand. */
#define PAGE_FIELD(page, field) load_afresh(((const struct control_fields *)(page))->field)

ALWAYS_INLINE uint64_t page_add_counter(control_page *page, uint32_t index, uint64_t spare_bits) {
    uint64_t counter = (uint64_t)arch_read_counter(index, spare_bits);
    return counter + (uint64_t)PAGE_FIELD(page, offset);
}

/* One attempt at the total that read() would give. It fails when the event is not on a counter
 * that we may read, or when the kernel moved it meanwhile. */
ALWAYS_INLINE bool page_try_total(control_page *page, uint64_t *total) {
    struct page_head head = arch_page_head(page);
    if (unlikely(head.is_off))
        return false;
    *total = page_add_counter(page, head.index, ARCH_HOT_SPARE_BITS);
    forget_origin(*total);
    return likely(PAGE_FIELD(page, lock) == head.sequence);
}

ALWAYS_INLINE uint64_t page_ns_since_update(control_page *page) {
    uint64_t ticks = arch_ticks();
    if (page->capabilities & PAGE_CAP_TIME_SHORT) {
        uint64_t wrap_start = page->time_cycles;
        ticks = wrap_start + ((ticks - wrap_start) & page->time_mask);
    }
    return page->time_offset +
           (uint64_t)((unsigned __int128)ticks * page->time_mult >> (page->time_shift & 63));
}
