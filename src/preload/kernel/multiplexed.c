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

/* One attempt. It decides from the page alone, so that no counter is read in vain: in a virtual
 * machine each read may trap. */
ALWAYS_INLINE bool page_try_timed_total(const struct group *group, control_page *page,
                                        enum read_flags flags, bool cores_differ,
                                        struct timed_total *result) {
    struct page_head head = arch_page_head(page);
    bool needs_clock = !(flags & READ_TOTALS) && take_times(page, head.index, flags, result);
    if (head.index ? cores_differ && !arch_counter_on_every_core(head.index)
                   : !group->offsets_current)
        return false;
    if (needs_clock && !(page->capabilities & PAGE_CAP_TIME))
        return false;
    result->total = head.index ? page_add_counter(page, head.index, page_spare_bits(page))
                               : (uint64_t)page->offset;
    if (needs_clock)
        add_clock(page, head.index, result);
    return likely(page->lock == head.sequence);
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

static bool page_timed_total(const struct group *group, unsigned event, enum read_flags flags,
                             struct timed_total *result) {
    control_page *page = group->pages[event];
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        uint32_t sequence = page->lock;
        if (page_try_timed_total(group, page, flags, load_relaxed(trust.cores_differ), result))
            return true;
        if (page->lock == sequence)
            break; /* The page has not changed, so nor would the answer. */
    }
    return false;
}

static bool checked_timed_total(struct group *group, unsigned event, enum read_flags flags,
                                struct timed_total *result) {
    struct timed_total before, after;
    /* The first attempt only shows whether there will be anything to check. */
    return page_timed_total(group, event, flags, result) &&
           group_read_event(group, event, READ_UNASKED, &before, sizeof before) == READ_DONE &&
           page_timed_total(group, event, flags, result) &&
           group_read_event(group, event, READ_UNASKED, &after, sizeof after) == READ_DONE &&
           trust_judge(&group->encodings[event], 1, &before.total, &result->total, &after.total);
}

/* How a group is being read. Index 0 also shows when user access is off, or the events are
 * disabled. Neither holds while one of them is on a counter. */
struct pass {
    bool in_user_space;
    bool plain;  /* Nothing to check. */
    bool agreed; /* Some check has passed. */
    enum read_result result;
};

ALWAYS_INLINE struct pass begin_pass(const struct group *group, enum read_flags flags) {
    bool on = flags & READ_AS_OWNER && group_is_visibly_on(group);
    return (struct pass){.in_user_space = on,
                         .plain = on && load_relaxed(group->checked) &&
                                  !load_relaxed(trust.cores_differ),
                         .result = READ_DONE};
}

NOINLINE static struct timed_total read_in_full(struct group *group, unsigned event,
                                                enum read_flags flags, struct pass *pass) {
    struct timed_total timed = {0};
    if (pass->in_user_space && group->pages[event] &&
        (load_relaxed(group->checked) ? page_timed_total(group, event, flags, &timed)
                                      : checked_timed_total(group, event, flags, &timed)))
        pass->agreed = true;
    else if (pass->result == READ_DONE)
        pass->result = group_read_event(group, event, flags, &timed, sizeof timed);
    return timed;
}

ALWAYS_INLINE struct timed_total read_event(struct group *group, unsigned event,
                                            enum read_flags flags, bool plain, struct pass *pass) {
    struct timed_total timed = {0};
    control_page *page = group->pages[event];
    if (likely(plain && page && page_try_timed_total(group, page, flags, false, &timed)))
        return timed;
    return read_in_full(group, event, flags, pass);
}

ALWAYS_INLINE enum read_result end_pass(struct group *group, const struct pass *pass) {
    if (unlikely(pass->agreed))
        group_note_agreement(group);
    return pass->result;
}

static enum read_result read_multiplexed(struct group *group, enum read_flags flags,
                                         uint64_t *reading) {
    struct pass pass = begin_pass(group, flags);
    bool plain = pass.plain;
    unsigned count = group->count;
    for (unsigned event = 0; event < count; event++) {
        struct timed_total timed = read_event(group, event, flags, plain, &pass);
        reading[event] = timed.total;
        reading[count + event] = timed.enabled_ns;
        reading[2 * count + event] = timed.running_ns;
    }
    return end_pass(group, &pass);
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

static bool count_multiplexed(struct group *group, const uint64_t *baseline, uint64_t *totals,
                              uint64_t *counts) {
    struct pass pass = begin_pass(group, READ_AS_OWNER);
    bool plain = pass.plain;
    size_t count = group->count;
    const uint64_t *enabled = baseline + count, *running = enabled + count;
    for (size_t event = 0; !counts && event < count; event++)
        totals[event] = read_event(group, event, READ_TOTALS | READ_UNASKED, plain, &pass).total;
    for (size_t event = 0; counts && event < count; event++) {
        uint64_t before = load_relaxed(baseline[event]);
        struct timed_total timed = read_event(group, event, READ_RATIOS, plain, &pass);
        totals[event] = timed.total;
        counts[event] = estimate(timed.total - before, timed.enabled_ns - enabled[event],
                                 timed.running_ns - running[event]);
    }
    return end_pass(group, &pass) == READ_DONE;
}

static bool resume_multiplexed(struct group *group, uint64_t *reading) {
    if (group_may_have_stopped(group) && !group_is_visibly_on(group) &&
        group_control(group, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return false;
    return read_multiplexed(group, READ_AS_OWNER | READ_UNASKED, reading) == READ_DONE;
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
                                            .count = count_multiplexed,
                                            .resume = resume_multiplexed,
                                            .rewind = rewind_multiplexed,
                                            .to_counts = estimate_all,
                                            .answer = answer_multiplexed};
