#include "views/forwarded.h"

/* What read() of an event gives, in words; -1 for a format that PAPI is not known to use. */
static int reply_words(uint64_t read_format) {
    enum { TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING };
    return read_format == 0                   ? 1
           : read_format == PERF_FORMAT_GROUP ? 2
           : read_format == TIMES             ? 3
                                              : -1;
}

void forwarded_chain(struct descriptor *entry, int fd, int earlier_fd,
                     const struct perf_event_attr *attribute, bool is_of_this_thread) {
    struct descriptor *last = descriptor_find(earlier_fd);
    struct descriptor *first = earlier_fd == -1 ? entry : last ? last->chain.first : NULL;
    if (!first)
        return;
    while (last && last->chain.next)
        last = last->chain.next;
    int words = reply_words(attribute->read_format);
    /* A member of a group that reads as one is a word of its leader's reply. */
    bool is_read = !last || !first->chain.reads_as_one;
    int room =
        (last ? first->chain.room : CHAIN_REPLY_WORDS - SHORT_REPLY_BYTES / (int)sizeof(uint64_t)) -
        words - is_read * REPLY_HEAD_WORDS;
    if (words < 0 || room < 0) {
        descriptor_unchain(first);
        return;
    }
    entry->chain = (struct chain){.first = first,
                                  .fd = fd,
                                  .is_inherited = attribute->inherit && is_of_this_thread,
                                  .reads_as_one = attribute->read_format == PERF_FORMAT_GROUP};
    (is_read ? entry : first)->chain.reply_bytes += words * sizeof(uint64_t);
    first->chain.room = (uint8_t)room;
    first->chain.counts_kernel |= !attribute->exclude_kernel;
    if (!last)
        return;
    last->chain.next = entry;
    last->chain.next_read = is_read ? entry : NULL;
    first->chain.each_leads = attribute->disabled;
}
