/* All of PAPI's requests on a forwarded set are made, but a hook in front of each would add to the
 * set's regions. So where PAPI leaves all counting to the kernel, the set's descriptors form a
 * *chain*, and PAPI's caller makes the requests in one tight loop at the very edge:
 *
 *     ENABLE, RESET    after PAPI has returned
 *     DISABLE, read    before PAPI is called
 *
 * It tells the hooks in `thread.edge`. A short call has no time for a cleanup handler, so a jump
 * may leave that behind: every call into PAPI that can reach a chain first sets or clears it. */
#pragma once

#include "views/descriptors.h"

#include <sys/ioctl.h>

/* What read() has given for one descriptor. */
struct reply {
    uintptr_t seal; /* Names the descriptor. A dead frame is unlikely to hold one by chance. */
    size_t bytes;
    uint64_t words[]; /* The next reply follows them. */
};

enum { CHAIN_REPLY_WORDS = 96, REPLY_HEAD_WORDS = sizeof(struct reply) / sizeof(uint64_t) };

/* Any shorter reply is copied as this much, so both sides need room to spare. PAPI's buffer has it.
 */
enum { SHORT_REPLY_BYTES = 32 };

ALWAYS_INLINE uintptr_t reply_seal(const struct reply *reply, int fd) {
    return (uintptr_t)reply->words + (unsigned)fd;
}

/* For a new forwarded event. `earlier_fd` is one of its set's, or -1. */
void forwarded_chain(struct descriptor *entry, int fd, int earlier_fd,
                     const struct perf_event_attr *attribute, bool is_of_this_thread);

/* Makes a request of each event that PAPI would. Returns what ioctl does. */
ALWAYS_INLINE int forwarded_control(const struct descriptor *entry, unsigned long request) {
    bool of_each = request == PERF_EVENT_IOC_RESET || entry->chain.each_leads;
    int result;
    do {
        result = ioctl(entry->chain.fd, request, 0);
    } while (likely(result == 0) && of_each && (entry = entry->chain.next));
    return result;
}

/* Reads each event that PAPI would, into CHAIN_REPLY_WORDS. The replies end before a failure, whose
 * errno PAPI's own attempt will set again. */
ALWAYS_INLINE void forwarded_read(const struct descriptor *entry, struct reply *reply) {
    char *words = arch_opaque(reply->words);
    do {
        reply = (struct reply *)words - 1;
        reply->seal = reply_seal(reply, entry->chain.fd);
        size_t bytes = reply->bytes = entry->chain.reply_bytes;
        if (unlikely(read(entry->chain.fd, words, bytes) != (ssize_t)bytes))
            break;
        words += sizeof *reply + bytes;
    } while (unlikely(entry = entry->chain.next_read));
    ((struct reply *)words - 1)->seal = 0;
}

/* NULL unless PAPI's caller has read this descriptor for it. */
ALWAYS_INLINE const struct reply *forwarded_reply(const struct edge *edge, int fd, size_t room) {
    const struct reply *reply = load_relaxed(edge->reply);
    return reply && (reply->seal == reply_seal(reply, fd)) &
                        (room >= CHAIN_REPLY_WORDS * sizeof(uint64_t))
               ? reply
               : NULL;
}

/* Whether PAPI's caller makes the RESET or DISABLE of this descriptor. */
ALWAYS_INLINE bool forwarded_is_muted(const struct descriptor *entry) {
    const struct descriptor *muted = load_relaxed(thread.edge.muted);
    return muted && muted == entry->chain.first;
}
