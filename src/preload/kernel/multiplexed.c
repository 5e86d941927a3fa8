/* A multiplexed group: each event leads itself, takes turns on the counters, and has its times. */
#include "kernel/group.h"

/* The layout that read() gives. */
struct timed_total {
    uint64_t total, enabled_ns, running_ns;
};

NOINLINE static bool read_total(const struct group *group, control_page *page, uint64_t *total) {
    struct page_head head = arch_page_head(page);
    if (head.is_off ? !group->offsets_current : !group_may_read_counter(head.index))
        return false;
    store_plainly(*total, head.is_off ? (uint64_t)page->offset
                                      : page_add_counter(page, head.index, page_spare_bits(page)));
    return page->lock == head.sequence;
}

static uint64_t read_totals(const struct group *group, uint64_t *totals) {
    uint64_t left = 0, total;
    bool plain = group_counters_are_plain(group);
    for (size_t event = 0, count = group->count; event < count; event++) {
        control_page *page = group->pages[event];
        if (likely(page && plain && page_try_total(page, &total)))
            store_plainly(totals[event], total);
        else if (!page || !read_total(group, page, &totals[event]))
            left |= UINT64_C(1) << event;
    }
    return left;
}

static bool read_times(const struct group *group, control_page *page, enum read_flags flags,
                       uint64_t *enabled_ns, uint64_t *running_ns) {
    struct page_head head = arch_page_head(page);
    *enabled_ns = page->time_enabled;
    *running_ns = page->time_running;
    if (head.is_off || !(flags & READ_RATIOS) || *enabled_ns != *running_ns) {
        if (!(page->capabilities & PAGE_CAP_TIME) || (head.is_off && !group->offsets_current))
            return false;
        uint64_t elapsed = page_ns_since_update(page);
        *enabled_ns += elapsed;
        *running_ns += head.is_off ? 0 : elapsed;
    }
    return page->lock == head.sequence;
}

/* Out of line, so that no register is saved for it inside the region. */
NOINLINE static uint64_t read_all_times(const struct group *group, enum read_flags flags,
                                        uint64_t *reading, uint64_t left) {
    uint64_t *enabled_ns = reading + group->count, *running_ns = enabled_ns + group->count;
    for (size_t event = 0, count = group->count; event < count; event++)
        if (!group->pages[event] ||
            !read_times(group, group->pages[event], flags, &enabled_ns[event], &running_ns[event]))
            left |= UINT64_C(1) << event;
    return left;
}

/* Index 0 also shows when user access is off, or the events are disabled. Neither holds while one
 * of them is on a counter. The totals come first, to keep the times out of the region. */
static uint64_t read_pages(const struct group *group, enum read_flags flags, uint64_t *reading) {
    if (!(group->first_page->capabilities & PAGE_CAP_TIME) &&
        !(flags & (READ_TOTALS | READ_RATIOS)))
        return ALL_EVENTS;
    if (!page_is_on_counter(group->first_page) && !group_is_visibly_on(group))
        return ALL_EVENTS;
    uint64_t left = flags & READ_TIMES ? 0 : read_totals(group, reading);
    return flags & READ_TOTALS ? left : read_all_times(group, flags, reading, left);
}

static enum read_result read_kernel(const struct group *group, enum read_flags flags,
                                    uint64_t events, uint64_t *reading) {
    for (size_t event = 0, count = group->count; event < count; event++) {
        struct timed_total timed;
        if (!(events >> event & 1))
            continue;
        enum read_result result = group_read_event(group, event, flags, &timed, sizeof timed);
        if (unlikely(result != READ_DONE))
            return result;
        store_plainly(reading[event], timed.total);
        if (flags & READ_TOTALS)
            continue;
        reading[count + event] = timed.enabled_ns;
        reading[2 * count + event] = timed.running_ns;
    }
    return READ_DONE;
}

/* PAPI's own read of such a group is too quick to be matched by way of a reading. */
bool multiplexed_try_counts(const struct group *group, const uint64_t *baseline, uint64_t *counts) {
    for (size_t event = 0, count = group->count; event < count; event++) {
        control_page *page = group->pages[event];
        uint64_t start = baseline[event], total;
        if (page->time_enabled - baseline[count + event] !=
                page->time_running - baseline[2 * count + event] ||
            !page_try_total(page, &total))
            return false;
        counts[event] = total - start;
    }
    return true;
}

/* PAPI's estimator, to the rounding: the count since the reset, scaled in hundredths by the times
 * since the open. */
ALWAYS_INLINE uint64_t estimate(uint64_t count, uint64_t enabled_ns, uint64_t running_ns) {
    if (enabled_ns == running_ns || (int64_t)enabled_ns <= 0 || (int64_t)running_ns <= 0)
        return count;
    int64_t hundredths = (int64_t)(enabled_ns * 100) / (int64_t)running_ns;
    return (uint64_t)((int64_t)((uint64_t)hundredths * count) / 100);
}

static void estimate_all(const struct group *group, uint64_t *words) {
    for (size_t event = 0, count = group->count; event < count; event++)
        words[event] = estimate(words[event], words[count + event], words[2 * count + event]);
}

/* Equal times make PAPI take a count as it is. */
static ssize_t answer(const struct group *group, unsigned event, const uint64_t *counts,
                      void *buffer, size_t bytes) {
    (void)group;
    if (bytes < sizeof(struct timed_total))
        return -1;
    *(struct timed_total *)buffer = (struct timed_total){counts[event], 1, 1};
    return sizeof(struct timed_total);
}

const struct group_kind multiplexed_kind = {.words_per_event = 3,
                                            .each_event_leads = true,
                                            .read_pages = read_pages,
                                            .read_kernel = read_kernel,
                                            .estimate = estimate_all,
                                            .answer = answer};
