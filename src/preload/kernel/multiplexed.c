/* A multiplexed group: each event leads itself, takes turns on the counters, and has its times. */
#include "kernel/group.h"

/* The layout that read() gives. */
struct timed_total {
    uint64_t total, enabled_ns, running_ns;
};

ALWAYS_INLINE void put(const struct timed_total *timed, size_t count, uint64_t *word) {
    word[0] = timed->total;
    word[count] = timed->enabled_ns;
    word[2 * count] = timed->running_ns;
}

/* It decides from the page alone, so that no counter is read in vain: in a virtual machine each
 * read may trap. */
ALWAYS_INLINE bool read_page(const struct group *group, control_page *page, enum read_flags flags,
                             struct timed_total *result) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct page_head head = arch_page_head(page);
        *result =
            (struct timed_total){(uint64_t)page->offset, page->time_enabled, page->time_running};
        bool needs_clock = !(flags & READ_TOTALS) && !(flags & READ_RATIOS && head.index &&
                                                       result->enabled_ns == result->running_ns);
        if (!(head.index ? group_may_read_counter(head.index) : group->offsets_current) ||
            (needs_clock && !(page->capabilities & PAGE_CAP_TIME)))
            return false;
        if (head.index)
            result->total += (uint64_t)arch_read_counter(head.index, page_spare_bits(page));
        if (needs_clock) {
            uint64_t elapsed = page_ns_since_update(page);
            result->enabled_ns += elapsed;
            result->running_ns += head.index ? elapsed : 0;
        }
        if (likely(page->lock == head.sequence))
            return true;
    }
    return false;
}

/* Index 0 also shows when user access is off, or the events are disabled. Neither holds while one
 * of them is on a counter. */
static uint64_t read_pages(const struct group *group, enum read_flags flags, uint64_t *reading) {
    if (!page_is_on_counter(group->first_page) && !group_is_visibly_on(group))
        return ALL_EVENTS;
    uint64_t left = 0;
    for (size_t event = 0, count = group->count; event < count; event++) {
        struct timed_total timed;
        if (group->pages[event] && read_page(group, group->pages[event], flags, &timed))
            put(&timed, count, reading + event);
        else
            left |= UINT64_C(1) << event;
    }
    return left == (UINT64_C(1) << group->count) - 1 ? ALL_EVENTS : left;
}

static enum read_result read_kernel(const struct group *group, enum read_flags flags,
                                    uint64_t events, uint64_t *reading) {
    for (unsigned event = 0, count = group->count; event < count; event++) {
        struct timed_total timed;
        if (!(events >> event & 1))
            continue;
        enum read_result result = group_read_event(group, event, flags, &timed, sizeof timed);
        if (unlikely(result != READ_DONE))
            return result;
        put(&timed, count, reading + event);
    }
    return READ_DONE;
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
