/* A multiplexed group: each event leads itself, takes turns on the counters, and has its times. */
#include "config/settings.h"
#include "kernel/group.h"

/* The layout that read() gives. */
struct timed_total {
    uint64_t total, enabled_ns, running_ns;
};

/* Decides from the page alone, so that no counter is read in vain: in a virtual machine each read
 * may trap. */
ALWAYS_INLINE bool page_timed_total(control_page *page, enum read_flags flags, bool may_be_off,
                                    struct timed_total *result) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct page_head head = arch_page_head(page);
        result->enabled_ns = page->time_enabled;
        result->running_ns = page->time_running;
        bool needs_clock = !(flags & READ_TOTALS) && !(flags & READ_RATIOS && head.index &&
                                                       result->enabled_ns == result->running_ns);
        if (head.index ? load_relaxed(trust.cores_differ) && !arch_counter_on_every_core(head.index)
                       : !may_be_off)
            return false;
        if (needs_clock && !(page->capabilities & PAGE_CAP_TIME))
            return false;
        result->total = head.index ? page_add_counter(page, head.index, page_spare_bits(page))
                                   : (uint64_t)page->offset;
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

COLD static bool checked_timed_total(struct group *group, unsigned event, enum read_flags flags,
                                     bool may_be_off, struct timed_total *result) {
    struct timed_total before, after;
    return group_read_event(group, event, READ_UNASKED, &before, sizeof before) == READ_DONE &&
           page_timed_total(group->pages[event], flags, may_be_off, result) &&
           group_read_event(group, event, READ_UNASKED, &after, sizeof after) == READ_DONE &&
           trust_judge(&group->encodings[event], 1, &before.total, &result->total, &after.total);
}

static enum read_result read_multiplexed(struct group *group, enum read_flags flags,
                                         uint64_t *reading) {
    /* Index 0 also shows when user access is off, or the events are disabled. Neither holds while
     * one of them is on a counter. */
    bool on = flags & READ_AS_OWNER && group_is_visibly_on(group);
    bool may_be_off = group->offsets_current, checked = load_relaxed(group->checked);
    bool agreed = false;
    unsigned count = group->count;
    for (unsigned event = 0; event < count; event++) {
        struct timed_total timed;
        control_page *page = on ? group->pages[event] : NULL;
        if (page &&
            (likely(checked) ? page_timed_total(page, flags, may_be_off, &timed)
                             : checked_timed_total(group, event, flags, may_be_off, &timed))) {
            agreed = true;
        } else {
            enum read_result result = group_read_event(group, event, flags, &timed, sizeof timed);
            if (result != READ_DONE)
                return result;
        }
        reading[event] = timed.total;
        reading[count + event] = timed.enabled_ns;
        reading[2 * count + event] = timed.running_ns;
    }
    if (unlikely(!checked) && agreed && settings.mode != MODE_VERIFY) {
        store_relaxed(group->checked, true);
        trust_note_earned(group->list_hash);
    }
    return READ_DONE;
}

static bool resume_multiplexed(struct group *group, uint64_t *reading) {
    if (group_may_have_stopped(group) && !group_is_visibly_on(group) &&
        group_control(group, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return false;
    return read_multiplexed(group, READ_AS_OWNER | READ_UNASKED, reading) == READ_DONE;
}

/* A reset leaves the times as they are, so a group that has run is read instead. */
static bool rewind_multiplexed(struct group *group, uint64_t *reading) {
    if (group->was_enabled || load_relaxed(group->shared))
        return read_multiplexed(group, READ_UNASKED, reading) == READ_DONE;
    for (unsigned word = 0; word < group->width; word++)
        reading[word] = 0;
    return true;
}

/* PAPI's estimator, to the rounding: the count since the reset, scaled in hundredths by the times
 * since the open. */
static void estimate(const struct group *group, uint64_t *words) {
    unsigned count = group->count;
    for (unsigned event = 0; event < count; event++) {
        int64_t enabled = (int64_t)words[count + event],
                running = (int64_t)words[2 * count + event];
        if (enabled == running || enabled <= 0 || running <= 0)
            continue;
        int64_t hundredths = (int64_t)((uint64_t)enabled * 100) / running;
        words[event] = (uint64_t)((int64_t)((uint64_t)hundredths * words[event]) / 100);
    }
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
                                            .resume = resume_multiplexed,
                                            .rewind = rewind_multiplexed,
                                            .to_counts = estimate,
                                            .answer = answer_multiplexed};
