/* A multiplexed group: each event leads itself, takes turns on the counters, and has its times. */
#include "kernel/multiplexed.h"

/* The layout that read() gives. */
struct timed_total {
    uint64_t total, enabled_ns, running_ns;
};

/* Says whether they need the clock, to be brought up to now. */
ALWAYS_INLINE bool take_times(control_page *page, uint32_t index, enum read_flags flags,
                              struct timed_total *result) {
    result->enabled_ns = page->time_enabled;
    result->running_ns = page->time_running;
    return !(flags & READ_RATIOS && index && result->enabled_ns == result->running_ns);
}

ALWAYS_INLINE void add_clock(control_page *page, uint32_t index, struct timed_total *result) {
    uint64_t elapsed = page_ns_since_update(page);
    result->enabled_ns += elapsed;
    result->running_ns += index ? elapsed : 0;
}

/* It decides from the page alone, so that no counter is read in vain: in a virtual machine each
 * read may trap. */
ALWAYS_INLINE bool page_total(const struct group *group, control_page *page, uint64_t *total) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct page_head head = arch_page_head(page);
        bool tells = head.index
                         ? group_may_read_counter(head.index, load_relaxed(trust.cores_differ))
                         : group->offsets_current;
        if (tells)
            *total = head.index ? page_add_counter(page, head.index, page_spare_bits(page))
                                : (uint64_t)page->offset;
        if (likely(page->lock == head.sequence))
            return tells;
    }
    return false;
}

ALWAYS_INLINE bool page_try_times(control_page *page, enum read_flags flags,
                                  struct timed_total *result) {
    struct page_head head = arch_page_head(page);
    if (take_times(page, head.index, flags, result)) {
        if (unlikely(!(page->capabilities & PAGE_CAP_TIME)))
            return false;
        add_clock(page, head.index, result);
    }
    return likely(page->lock == head.sequence);
}

/* For an event whose total came from its page, which must still be current. */
static bool page_times(const struct group *group, control_page *page, enum read_flags flags,
                       struct timed_total *result) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++)
        if (page_try_times(page, flags, result))
            return group->offsets_current || page_is_on_counter(page);
    return false;
}

/* Without a clock, the pages tell the times only while no event has had to wait. */
ALWAYS_INLINE bool pages_tell_times(const struct group *group, enum read_flags flags) {
    control_page *page = group->witness;
    struct timed_total unused;
    return flags & READ_TOTALS || page->capabilities & PAGE_CAP_TIME ||
           !take_times(page, page_is_on_counter(page), flags, &unused);
}

static enum read_result read_carefully(struct group *group, unsigned event, enum read_flags flags,
                                       struct timed_total *result) {
    return group_read_event(group, event, flags, result, sizeof *result);
}

/* Only for a read that PAPI would make too, of a group that is not suspect. */
ALWAYS_INLINE enum read_result read_at_once(struct group *group, size_t event,
                                            struct timed_total *result) {
    ssize_t length = read(group->fds[event], result, sizeof *result);
    return likely(length == sizeof *result) ? READ_DONE : group_note_bad_read(group, length);
}

/* Each event in turn, with a check of each user-space read that has to have one. */
NOINLINE static enum read_result read_in_turn(struct group *group, size_t count,
                                              enum read_flags flags, bool by_pages,
                                              struct timed_total *timed) {
    enum read_result result = READ_DONE;
    bool checks = !load_relaxed(group->checked), agreed = false;
    for (unsigned event = 0; event < count && result == READ_DONE; event++) {
        control_page *page = by_pages ? group->pages[event] : NULL;
        struct timed_total *own = &timed[event], before, after;
        /* The first attempt also shows whether there will be anything to check. */
        bool done = page && page_total(group, page, &own->total) &&
                    (flags & READ_TOTALS || page_times(group, page, flags, own));
        if (done && checks)
            done =
                read_carefully(group, event, READ_UNASKED, &before) == READ_DONE &&
                page_total(group, page, &own->total) &&
                read_carefully(group, event, READ_UNASKED, &after) == READ_DONE &&
                trust_judge(&group->encodings[event], 1, &before.total, &own->total, &after.total);
        agreed |= done;
        if (!done)
            result = read_carefully(group, event, flags, own);
    }
    if (checks && agreed)
        group_note_agreement(group);
    return result;
}

/* The totals come first, since all that precedes an event's is in its region. */
ALWAYS_INLINE enum read_result read_by_pages(struct group *group, size_t count,
                                             enum read_flags flags, struct timed_total *timed) {
    enum read_result result = READ_DONE;
    uint64_t from_kernel = 0;
    for (size_t event = 0; event < count && result == READ_DONE; event++) {
        control_page *page = group->pages[event];
        if (page && page_total(group, page, &timed[event].total))
            continue;
        from_kernel |= UINT64_C(1) << event;
        result = read_at_once(group, event, &timed[event]);
    }
    trace |= from_kernel ? TRACE_KERNEL : 0;
    for (size_t event = 0; event < count && result == READ_DONE; event++)
        if (!(from_kernel >> event & 1) &&
            !page_times(group, group->pages[event], flags, &timed[event]))
            result = read_carefully(group, event, flags, &timed[event]);
    return result;
}

/* Index 0 also shows when user access is off, or the events are disabled. Neither holds while one
 * of them is on a counter. */
ALWAYS_INLINE enum read_result read_events(struct group *group, size_t count, enum read_flags flags,
                                           struct timed_total *timed) {
    bool by_pages = flags & READ_AS_OWNER && group_is_readable(group) &&
                    pages_tell_times(group, flags) &&
                    (page_is_on_counter(group->witness) || group_is_visibly_on(group));
    if (flags & (READ_UNASKED | READ_TOTALS) || unlikely(load_relaxed(group->suspect)) ||
        (by_pages && unlikely(!load_relaxed(group->checked))))
        return read_in_turn(group, count, flags, by_pages, timed);
    if (by_pages)
        return read_by_pages(group, count, flags, timed);
    enum read_result result;
    size_t event = 0;
    do {
        result = read_at_once(group, event, &timed[event]);
    } while (result == READ_DONE && ++event < count);
    trace |= TRACE_KERNEL;
    return result;
}

static enum read_result read_multiplexed(struct group *group, enum read_flags flags,
                                         uint64_t *reading) {
    unsigned count = group->count;
    struct timed_total timed[count];
    enum read_result result = read_events(group, count, flags, timed);
    for (unsigned event = 0; result == READ_DONE && event < count; event++) {
        reading[event] = timed[event].total;
        if (flags & READ_TOTALS)
            continue;
        reading[count + event] = timed[event].enabled_ns;
        reading[2 * count + event] = timed[event].running_ns;
    }
    return result;
}

/* PAPI's estimator, to the rounding: the count since the reset, scaled in hundredths by the times
 * since the open. */
ALWAYS_INLINE uint64_t estimate(uint64_t count, uint64_t enabled_ns, uint64_t running_ns) {
    if (enabled_ns == running_ns || (int64_t)enabled_ns <= 0 || (int64_t)running_ns <= 0)
        return count;
    int64_t hundredths = (int64_t)(enabled_ns * 100) / (int64_t)running_ns;
    return (uint64_t)((int64_t)((uint64_t)hundredths * count) / 100);
}

static void estimate_all(const struct group *group, const uint64_t *words, uint64_t *counts) {
    unsigned count = group->count;
    for (unsigned event = 0; event < count; event++)
        counts[event] = estimate(words[event], words[count + event], words[2 * count + event]);
}

bool multiplexed_try_times(const struct group *group, const uint64_t *baseline, uint64_t *words) {
    for (size_t event = 0, count = group->count; event < count; event++) {
        struct timed_total timed;
        if (!page_try_times(group->pages[event], 0, &timed))
            return false;
        words[count + event] = timed.enabled_ns - baseline[count + event];
        words[2 * count + event] = timed.running_ns - baseline[2 * count + event];
    }
    return true;
}

bool multiplexed_try_estimates(const struct group *group, const uint64_t *baseline,
                               uint64_t *counts) {
    for (size_t event = 0, count = group->count; event < count; event++) {
        struct timed_total timed;
        if (!page_try_times(group->pages[event], READ_RATIOS, &timed))
            return false;
        counts[event] = estimate(counts[event], timed.enabled_ns - baseline[count + event],
                                 timed.running_ns - baseline[2 * count + event]);
    }
    return true;
}

/* For a checked group that is visibly on. */
NOINLINE static bool take_totals(struct group *group, uint64_t events, uint64_t *totals) {
    for (unsigned event = 0; event < group->count; event++) {
        control_page *page = group->pages[event];
        struct timed_total timed;
        if (!(events >> event & 1) || (page && page_total(group, page, &totals[event])))
            continue;
        if (read_carefully(group, event, READ_UNASKED, &timed) != READ_DONE)
            return false;
        totals[event] = timed.total;
    }
    return true;
}

/* The events on counters come last, since all that follows an event's total is in its region. */
static bool total_multiplexed(struct group *group, uint64_t *totals) {
    uint64_t last = 0;
    for (unsigned event = 0; group_is_readable(group) && event < group->count; event++)
        if (group->pages[event] && page_is_on_counter(group->pages[event]))
            last |= UINT64_C(1) << event;
    if (!last || !load_relaxed(group->checked))
        return read_multiplexed(group, READ_AS_OWNER | READ_UNASKED | READ_TOTALS, totals) ==
               READ_DONE;
    if (!take_totals(group, ~last, totals))
        return false;
    uint64_t missed = last & group_refresh_totals(group, totals);
    return likely(!missed) || take_totals(group, missed, totals);
}

static bool count_multiplexed(struct group *group, const uint64_t *baseline, uint64_t *totals,
                              uint64_t *counts) {
    size_t count = group->count;
    struct timed_total timed[count];
    if (read_events(group, count, READ_AS_OWNER | READ_RATIOS, timed) != READ_DONE)
        return false;
    const uint64_t *enabled = baseline + count, *running = enabled + count;
    uint64_t signs = 0;
    for (size_t event = 0; event < count; event++) {
        uint64_t counted = timed[event].total - load_relaxed(baseline[event]);
        signs |= counted;
        totals[event] = timed[event].total;
        counts[event] = estimate(counted, timed[event].enabled_ns - enabled[event],
                                 timed[event].running_ns - running[event]);
    }
    return (int64_t)signs >= 0;
}

static bool is_on_or_enabled(struct group *group) {
    return !group_may_have_stopped(group) || group_is_visibly_on(group) ||
           group_control(group, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

static bool resume_multiplexed(struct group *group, uint64_t *reading) {
    return is_on_or_enabled(group) &&
           read_multiplexed(group, READ_AS_OWNER | READ_UNASKED, reading) == READ_DONE;
}

bool multiplexed_resume_without_clock(struct group *group, const uint64_t *stop, uint64_t *baseline,
                                      uint64_t *copy) {
    size_t count = group->count;
    if (!is_on_or_enabled(group))
        return false;
    for (size_t event = 0; event < count; event++)
        if (!is_perf_event(group->fds[event]))
            return false;
    trace |= TRACE_KERNEL;
    for (size_t event = 0; event < count; event++) {
        struct timed_total timed;
        size_t enabled = count + event, running = 2 * count + event;
        if (unlikely(read_unasked(group->fds[event], &timed, sizeof timed) != sizeof timed))
            return false;
        baseline[event] = timed.total;
        baseline[enabled] = copy[enabled] = timed.enabled_ns - stop[enabled];
        baseline[running] = copy[running] = timed.running_ns - stop[running];
    }
    return true;
}

/* A reset leaves the times as they are, so a group that has run is read instead. */
static bool rewind_multiplexed(struct group *group, uint64_t *reading) {
    if (group->was_enabled || group_is_shared(group))
        return read_multiplexed(group, READ_UNASKED, reading) == READ_DONE;
    for (unsigned word = 0; word < group->width; word++)
        reading[word] = 0;
    return true;
}

/* Equal times make PAPI take a count as it is. */
static ssize_t answer_multiplexed(const struct group *group, unsigned event, const uint64_t *counts,
                                  void *buffer, size_t bytes) {
    (void)group;
    if (bytes < sizeof(struct timed_total))
        return -1;
    *(struct timed_total *)buffer = (struct timed_total){counts[event], 1, 1};
    return sizeof(struct timed_total);
}

const struct group_kind multiplexed_kind = {.words_per_event = 3,
                                            .each_event_leads = true,
                                            .read = read_multiplexed,
                                            .total = total_multiplexed,
                                            .count = count_multiplexed,
                                            .resume = resume_multiplexed,
                                            .rewind = rewind_multiplexed,
                                            .to_counts = estimate_all,
                                            .answer = answer_multiplexed};
