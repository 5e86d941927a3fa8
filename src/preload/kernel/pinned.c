/* A pinned group: all its events are on counters, or none, and its leader reads as all of them. */
#include "kernel/group.h"

ALWAYS_INLINE bool read_page(control_page *page, uint64_t *total) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct page_head head = arch_page_head(page);
        if (unlikely(!head.index || !group_may_read_counter(head.index)))
            return false;
        store_plainly(*total, page_add_counter(page, head.index, page_spare_bits(page)));
        if (likely(page->lock == head.sequence))
            return true;
        trace |= TRACE_RETRIED;
    }
    return false;
}

static uint64_t read_pages(const struct group *group, enum read_flags flags, uint64_t *totals) {
    (void)flags;
    for (size_t event = 0, count = group->count; event < count; event++)
        if (!read_page(group->pages[event], &totals[event]))
            return ALL_EVENTS;
    return 0;
}

static enum read_result read_kernel(const struct group *group, enum read_flags flags,
                                    uint64_t events, uint64_t *totals) {
    (void)events;
    uint64_t reply[1 + GROUP_CAPACITY];
    size_t count = group->count;
    enum read_result result = group_read_event(group, 0, flags, reply, (1 + count) * sizeof *reply);
    if (unlikely(result != READ_DONE || reply[0] != count))
        return result == READ_DONE ? READ_NO_COUNTERS : result;
    for (size_t event = 0; event < count; event++)
        store_plainly(totals[event], reply[1 + event]);
    return READ_DONE;
}

/* The leader reads as the number of events, then each one's count. PAPI reads the members one by
 * one only if it was told to inherit after it opened them. */
static ssize_t answer(const struct group *group, unsigned event, const uint64_t *counts,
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

const struct group_kind pinned_kind = {
    .words_per_event = 1, .read_pages = read_pages, .read_kernel = read_kernel, .answer = answer};
