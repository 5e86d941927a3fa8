/* A plain multiplexed group in two passes: its totals, which are all that must be read at the very
 * edge of a region, and its times. Only the owner may make them. */
#pragma once

#include "kernel/group.h"

/* Whether every event has a page that is believed, is current, and tells the time. */
static inline bool multiplexed_is_plain(const struct group *group) {
    return group->kind == &multiplexed_kind && group_is_trusted(group) && !group->has_software &&
           group->offsets_current && group->witness->capabilities & PAGE_CAP_TIME;
}

/* One attempt at each total less its baseline, which is loaded first; `baseline` may be NULL.
 * Index 0 everywhere may also mean that user access is off, or that the events are disabled. */
ALWAYS_INLINE bool multiplexed_try_totals(const struct group *group, const uint64_t *baseline,
                                          uint64_t *counts) {
    uint64_t spare_bits = group->spare_bits;
    uint32_t indexes = 0;
    size_t event = 0, count = group->count;
    do {
        uint64_t before = baseline ? load_relaxed(baseline[event]) : 0;
        control_page *page = group->pages[event];
        struct page_head head = arch_page_head(page);
        uint64_t total =
            head.index ? page_add_counter(page, head.index, spare_bits) : (uint64_t)page->offset;
        if (unlikely(page->lock != head.sequence))
            return false;
        counts[event] = total - before;
        indexes |= head.index;
    } while (++event < count);
    return likely(indexes);
}

/* One attempt at the rest of `words`, a reading less its baseline, after its totals. */
bool multiplexed_try_times(const struct group *group, const uint64_t *baseline, uint64_t *words);

/* The same, but it turns `counts` into PAPI's estimates. */
bool multiplexed_try_estimates(const struct group *group, const uint64_t *baseline,
                               uint64_t *counts);

/* Whether a start has to take its times from the kernel, although the totals are on the pages. */
static inline bool multiplexed_lacks_clock(const struct group *group) {
    return group->kind == &multiplexed_kind && group_is_readable(group) &&
           !(group->witness->capabilities & PAGE_CAP_TIME);
}

/* The group's `resume` for that case, where reading the counters again would cost a trap for each.
 * It does all the work on an event before it reads the next, and so gives both copies of the
 * baseline at once, with times that go on from those of `stop`. */
bool multiplexed_resume_without_clock(struct group *group, const uint64_t *stop, uint64_t *baseline,
                                      uint64_t *copy);
