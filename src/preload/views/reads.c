#include "views/reads.h"

#include "views/call.h"
#include "views/descriptors.h"
#include "views/life.h"
#include "views/on_lease.h"

#include <string.h>

static ssize_t answer(const struct view *view, unsigned event, const uint64_t *counts, void *buffer,
                      size_t bytes) {
    ssize_t length = view->group.kind->answer(&view->group, event, counts, buffer, bytes);
    if (unlikely(length < 0))
        errno = ENOSPC;
    return length;
}

static ssize_t answer_with(const struct view *view, unsigned event, const uint64_t *words,
                           void *buffer, size_t bytes) {
    uint64_t counts[view->group.width];
    if (!view_counts(view, words, counts))
        memset(counts, 0, sizeof counts);
    return answer(view, event, counts, buffer, bytes);
}

/* Any read may be a stop's, so it leaves its words where a stop would. The first event's read takes
 * them for all. */
NOINLINE static ssize_t read_under_lock(int fd, unsigned event, void *buffer, size_t bytes) {
    struct hold hold;
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return read(fd, buffer, bytes);
    uint64_t words[view->group.width], *stop = view_is_mine(view) ? view->leased.stop : view->stop;
    enum read_result result = event == 0 ? lease_observe(view, words) : READ_DONE;
    if (event == 0 && result == READ_DONE)
        copy_words(stop, words, view->group.width);
    ssize_t length = result == READ_DONE ? answer_with(view, event, stop, buffer, bytes) : result;
    lease_offer_to_hooks(view);
    lock_release(&hold);
    return length;
}

NOINLINE static ssize_t read_view(int fd, void *buffer, size_t bytes, struct view *view) {
    unsigned event = descriptor_find(fd)->event;
    struct call *call = thread.call;
    if (call_is_quiet_on(call, view)) {
        call->was_read = true;
        return answer(view, event, call->counts, buffer, bytes);
    }
    life_notice_fork();
    trace |= TRACE_SERVED;
    if (on_lease_runs(view) && (event != 0 || on_lease_take_stop(&thread.lease)))
        return answer_with(view, event, view->leased.stop, buffer, bytes);
    return read_under_lock(fd, event, buffer, bytes);
}

ssize_t hooked_read(int fd, void *buffer, size_t bytes) {
    struct view *view = descriptor_view(fd);
    return view && view_has_started(view) ? read_view(fd, buffer, bytes, view)
                                          : read(fd, buffer, bytes);
}
