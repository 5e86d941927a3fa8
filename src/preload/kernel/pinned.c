/* A pinned group: all its events are on counters, or none, and its leader reads as all of them. */
#include "kernel/group.h"

#include <sys/ioctl.h>

static enum read_result read_kernel(struct group *group, enum read_flags flags, uint64_t *totals) {
    uint64_t reply[1 + GROUP_CAPACITY];
    unsigned count = group->count;
    enum read_result result = group_read_event(group, 0, flags, reply, (1 + count) * sizeof *reply);
    if (unlikely(result != READ_DONE || reply[0] != count))
        return result == READ_DONE ? READ_NO_COUNTERS : result;
    for (unsigned event = 0; event < count; event++)
        totals[event] = reply[1 + event];
    return READ_DONE;
}

/* An event that PAPI has paused is off its counter, and its page holds its total. */
ALWAYS_INLINE bool page_total(const struct group *group, control_page *page, uint64_t *total) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct page_head head = arch_page_head(page);
        if (unlikely(!head.index)) {
            if (!load_relaxed(group->paused))
                return false;
            *total = (uint64_t)page->offset;
        } else if (group_may_read_counter(head.index, load_relaxed(trust.cores_differ))) {
            *total = page_add_counter(page, head.index, page_spare_bits(page));
        } else {
            return false;
        }
        if (likely(page->lock == head.sequence))
            return true;
        trace |= TRACE_RETRIED;
    }
    return false;
}

ALWAYS_INLINE bool page_totals(const struct group *group, uint64_t *totals) {
    for (unsigned event = 0; event < group->count; event++)
        if (!page_total(group, group->pages[event], &totals[event]))
            return false;
    return true;
}

COLD static bool checked_totals(struct group *group, enum read_flags flags, uint64_t *totals) {
    uint64_t before[GROUP_CAPACITY], after[GROUP_CAPACITY];
    /* The first attempt only shows whether there will be anything to check. */
    if (!page_totals(group, totals) ||
        read_kernel(group, flags | READ_UNASKED, before) != READ_DONE ||
        !page_totals(group, totals) ||
        read_kernel(group, flags | READ_UNASKED, after) != READ_DONE ||
        !trust_judge(group->encodings, group->count, before, totals, after))
        return false;
    group_note_agreement(group);
    return true;
}

static enum read_result read_pinned(struct group *group, enum read_flags flags, uint64_t *totals) {
    if (flags & READ_AS_OWNER && group_is_readable(group) &&
        (likely(load_relaxed(group->checked)) ? page_totals(group, totals)
                                              : checked_totals(group, flags, totals)))
        return READ_DONE;
    return read_kernel(group, flags, totals);
}

static bool total_pinned(struct group *group, uint64_t *totals) {
    return read_pinned(group, READ_AS_OWNER | READ_UNASKED, totals) == READ_DONE;
}

static bool count_pinned(struct group *group, const uint64_t *baseline, uint64_t *totals,
                         uint64_t *counts) {
    if (read_pinned(group, READ_AS_OWNER, totals) != READ_DONE)
        return false;
    uint64_t signs = 0;
    for (unsigned event = 0; event < group->count; event++)
        signs |= counts[event] = totals[event] - load_relaxed(baseline[event]);
    return (int64_t)signs >= 0;
}

/* The kernel leaves an event's total in its page when it takes it off its counter. That spares a
 * sampling group's start its RESET, which pays for running that start through PAPI. */
static bool rest_in_pages(const struct group *group, uint64_t *totals) {
    if (!ARCH_PAGE_HOLDS_LAST_TOTAL || !load_relaxed(group->paused) || group->has_software ||
        load_relaxed(trust.lost) || group_is_shared(group))
        return false;
    for (unsigned event = 0; event < group->count; event++) {
        control_page *page = group->pages[event];
        if (!page)
            return false;
        struct page_head head = arch_page_head(page);
        totals[event] = (uint64_t)page->offset;
        if (head.index || page->lock != head.sequence)
            return false;
    }
    return true;
}

static bool rewind_pinned(struct group *group, uint64_t *totals) {
    if (rest_in_pages(group, totals))
        return true;
    for (unsigned event = 0; event < group->count; event++)
        totals[event] = 0;
    trace |= TRACE_KERNEL;
    return ioctl(group->fds[0], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP) == 0;
}

static bool resume_pinned(struct group *group, uint64_t *totals) {
    if (group_is_readable(group))
        return page_is_on_counter(group->pages[0]) && total_pinned(group, totals);
    return (!group_may_have_stopped(group) ||
            group_control(group, PERF_EVENT_IOC_ENABLE, 0) == 0) &&
           rewind_pinned(group, totals);
}

static void totals_are_counts(const struct group *group, const uint64_t *words, uint64_t *counts) {
    for (unsigned event = 0, count = group->count; event < count; event++)
        counts[event] = words[event];
}

/* The leader reads as the number of events, then each one's count. PAPI reads the members one by
 * one only if it was told to inherit after it opened them. */
static ssize_t answer_pinned(const struct group *group, unsigned event, const uint64_t *counts,
                             void *buffer, size_t bytes) {
    uint64_t *words = buffer;
    unsigned count = group->count;
    size_t length = (event ? 1 : 1 + count) * sizeof *words;
    if (unlikely(bytes < length))
        return -1;
    words[0] = event ? counts[event] : count;
    for (unsigned i = 0; !event && i < count; i++)
        words[1 + i] = counts[i];
    return (ssize_t)length;
}

const struct group_kind pinned_kind = {.words_per_event = 1,
                                       .read = read_pinned,
                                       .total = total_pinned,
                                       .count = count_pinned,
                                       .resume = resume_pinned,
                                       .rewind = rewind_pinned,
                                       .to_counts = totals_are_counts,
                                       .answer = answer_pinned};
