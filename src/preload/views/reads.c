#include "views/reads.h"

#include "views/call.h"
#include "views/control.h"
#include "views/forwarded.h"
#include "views/life.h"
#include "views/retests.h"

static ssize_t answer(const struct view *view, unsigned event, const uint64_t *counts, void *buffer,
                      size_t bytes) {
    ssize_t length = view->group.kind->answer(&view->group, event, counts, buffer, bytes);
    if (unlikely(length < 0))
        errno = ENOSPC;
    return length;
}

NOINLINE static ssize_t answer_with_latest(const struct view *view, unsigned event, void *buffer,
                                           size_t bytes) {
    uint64_t counts[GROUP_CAPACITY];
    view_counts(view, view->latest, counts);
    return answer(view, event, counts, buffer, bytes);
}

/* PAPI reads a multiplexed set's events in turn. The first one's read takes them all. */
NOINLINE static ssize_t read_view(int fd, unsigned event, void *buffer, size_t bytes) {
    struct hold hold;
    life_notice_fork();
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return read(fd, buffer, bytes);
    trace |= TRACE_SERVED;
    call_note_view(thread.call, view);
    enum read_result result = event == 0 ? control_read(view) : READ_DONE;
    ssize_t length = result == READ_DONE ? answer_with_latest(view, event, buffer, bytes) : result;
    if (result == READ_DONE && event == 0)
        control_note_use(view, &hold);
    lock_release(&hold);
    return length;
}

/* A group whose tests have all been skipped has counted nothing. */
NOINLINE static ssize_t read_new_view(int fd, void *buffer, size_t bytes, struct view *view) {
    static const uint64_t zeros[GROUP_CAPACITY];
    ssize_t length = retests_skip(thread.call, view) ? answer(view, 0, zeros, buffer, bytes)
                                                     : read(fd, buffer, bytes);
    view_note_tested(view, buffer, length);
    return length;
}

NOINLINE static ssize_t read_quietly(unsigned event, void *buffer, size_t bytes,
                                     struct call *call) {
    call->quiet.was_read = true;
    return answer(call->view, event, call->quiet.counts, buffer, bytes);
}

NOINLINE static ssize_t read_with_view(int fd, void *buffer, size_t bytes) {
    const struct descriptor *entry = descriptor_find(fd);
    struct view *view = load_relaxed(entry->view);
    struct call *call = thread.call;
    if (!view)
        return read(fd, buffer, bytes);
    if (!view_has_started(view))
        return read_new_view(fd, buffer, bytes, view);
    return call_is_quiet_on(call, view) ? read_quietly(entry->event, buffer, bytes, call)
                                        : read_view(fd, entry->event, buffer, bytes);
}

ALWAYS_INLINE ssize_t give_reply(struct edge *edge, const struct reply *reply, uint64_t *buffer) {
    size_t bytes = reply->bytes;
    __builtin_memcpy(buffer, reply->words, SHORT_REPLY_BYTES);
    for (size_t word = SHORT_REPLY_BYTES / sizeof *buffer; unlikely(word * sizeof *buffer < bytes);
         word++)
        buffer[word] = reply->words[word];
    edge->reply = (const struct reply *)((const char *)reply->words + bytes);
    return (ssize_t)bytes;
}

/* A forwarded read's way to the kernel may be in its region. */
ssize_t hooked_read(int fd, void *buffer, size_t bytes) {
    struct thread *self = arch_opaque(&thread);
    const struct reply *reply = forwarded_reply(&self->edge, fd, bytes);
    if (reply)
        return give_reply(&self->edge, reply, buffer);
    return arch_opaque(descriptor_view(fd)) ? read_with_view(fd, buffer, bytes)
                                            : read(fd, buffer, bytes);
}
