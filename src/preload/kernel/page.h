/* An event's control page, read under its sequence lock as linux/perf_event.h describes.
 * Only the thread that the event counts may read it: any other would get its own CPU's counter. */
#pragma once

#include "arch/arch.h"

/* Bits of `capabilities`, tested on the whole word so that each check is one load. */
enum { PAGE_CAP_RDPMC = 1 << 2, PAGE_CAP_TIME = 1 << 3, PAGE_CAP_TIME_SHORT = 1 << 5 };

/* The layout that read() gives for a multiplexed event. */
struct timed_total {
    uint64_t total, enabled_ns, running_ns;
};

ALWAYS_INLINE bool view_offers_counter(struct page_view view) {
    return likely(view.capabilities & PAGE_CAP_RDPMC) && likely(view.index);
}

ALWAYS_INLINE bool page_offers_counter(control_page *page) {
    return view_offers_counter(arch_page_view(page));
}

ALWAYS_INLINE uint64_t page_add_counter(control_page *page, struct page_view view) {
    return (uint64_t)page->offset + (uint64_t)arch_read_counter(view);
}

/* One attempt at the total that read() would give. It fails when the event is not on a counter
 * that we may read, or when the kernel moved it meanwhile. */
ALWAYS_INLINE bool page_try_total(control_page *page, uint64_t *total) {
    struct page_view view = arch_page_view(page);
    if (!view_offers_counter(view))
        return false;
    *total = page_add_counter(page, view);
    return likely(page->lock == view.sequence);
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

enum page_trust {
    /* The caller knows that index 0 can only mean "rotated out", with a current offset. */
    TRUST_INDEX_ZERO = 1,
    /* The caller needs only the ratio of the times, and equal ones stay equal on a counter. */
    TRUST_EQUAL_TIMES = 2,
};

/* The same for a multiplexed event. */
ALWAYS_INLINE bool page_try_timed_total(control_page *page, enum page_trust trust,
                                        struct timed_total *result) {
    struct page_view view = arch_page_view(page);
    bool on_counter = view_offers_counter(view);
    if (!on_counter && (view.index || !(trust & TRUST_INDEX_ZERO)))
        return false;
    result->total = on_counter ? page_add_counter(page, view) : (uint64_t)page->offset;
    result->enabled_ns = page->time_enabled;
    result->running_ns = page->time_running;
    if (!on_counter || !(trust & TRUST_EQUAL_TIMES) || result->enabled_ns != result->running_ns) {
        if (!(view.capabilities & PAGE_CAP_TIME))
            return false;
        uint64_t elapsed = page_ns_since_update(page);
        result->enabled_ns += elapsed;
        result->running_ns += on_counter ? elapsed : 0;
    }
    return likely(page->lock == view.sequence);
}
