/* An event's control page, read under its sequence lock as linux/perf_event.h describes.
 * Only the thread that the event counts may read it: any other would get its own CPU's counter. */
#pragma once

#include "counters/arch.h"

#include <linux/perf_event.h>

typedef const volatile struct perf_event_mmap_page control_page;

/* Bits of `capabilities`, tested on the whole word so that each check is one load. */
enum { PAGE_CAP_RDPMC = 1 << 2, PAGE_CAP_TIME = 1 << 3, PAGE_CAP_TIME_SHORT = 1 << 5 };

/* The layout that read() gives for a multiplexed event. */
struct timed_total {
    uint64_t total, enabled_ns, running_ns;
};

ALWAYS_INLINE bool page_offers_counter(control_page *page, uint32_t index) {
    return likely(page->capabilities & PAGE_CAP_RDPMC) && likely(arch_index_is_readable(index));
}

ALWAYS_INLINE uint64_t page_add_counter(control_page *page, uint32_t index) {
    uint64_t counter = arch_read_counter(index);
    unsigned spare_bits = -(unsigned)page->pmc_width & 63;
    return (uint64_t)page->offset + (uint64_t)((int64_t)(counter << spare_bits) >> spare_bits);
}

/* One attempt at the total that read() would give. It fails when the event is not on a counter
 * that we may read, or when the kernel moved it meanwhile. */
ALWAYS_INLINE bool page_try_total(control_page *page, uint64_t *total) {
    uint32_t sequence = page->lock;
    uint32_t index = page->index;
    if (!page_offers_counter(page, index))
        return false;
    *total = page_add_counter(page, index);
    return likely(page->lock == sequence);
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

/* The same for a multiplexed event. Index 0 is taken for "rotated out", with a current offset,
 * only if the caller knows that it can mean nothing else. */
ALWAYS_INLINE bool page_try_timed_total(control_page *page, bool trust_index_zero,
                                        struct timed_total *result) {
    uint32_t sequence = page->lock;
    uint32_t index = page->index;
    bool on_counter = page_offers_counter(page, index);
    if (!on_counter && (index || !trust_index_zero))
        return false;
    result->total = on_counter ? page_add_counter(page, index) : (uint64_t)page->offset;
    result->enabled_ns = page->time_enabled;
    result->running_ns = page->time_running;
    /* Equal times stay equal while the event runs, and only their ratio is used. */
    if (!on_counter || result->enabled_ns != result->running_ns) {
        if (!(page->capabilities & PAGE_CAP_TIME))
            return false;
        uint64_t elapsed = page_ns_since_update(page);
        result->enabled_ns += elapsed;
        result->running_ns += on_counter ? elapsed : 0;
    }
    return likely(page->lock == sequence);
}
