#include "views/ioctls.h"

#include "views/backlog.h"
#include "views/call.h"
#include "views/control.h"
#include "views/descriptors.h"
#include "views/life.h"
#include "views/on_lease.h"

static start_observer *on_unseen_start;

void ioctls_observe_starts(start_observer *observer) {
    on_unseen_start = observer;
}

/* A set may have been edited by calls that we did not see, so each start binds it anew. */
static int start(struct view *view, struct call *call) {
    lease_end(view->owner);
    backlog_remove(view);
    store_relaxed(view->set, NULL);
    if (control_start(view, call_is(call, CALL_START) && view_is_mine(view)) != 0)
        return -1;
    if (call && call->kind != CALL_QUIET)
        call->view = view;
    if (!call_is(call, CALL_START))
        lease_offer_to_hooks(view);
    return 0;
}

/* PAPI has just read it: see reads.c. */
static int stop(struct view *view) {
    lease_end(view->owner);
    backlog_remove(view);
    if (view->state == VIEW_RUNNING && view_is_mine(view))
        copy_words(view->stop, view->leased.stop, view->group.width);
    return control_stop(view);
}

static int reset(struct view *view) {
    if (!lease_shows_running(view))
        return 0;
    lease_take_back_to_reset(view);
    int result = view->state == VIEW_RUNNING ? control_reset(view) : 0;
    lease_offer_to_hooks(view);
    return result;
}

/* Another thread may have taken the view away meanwhile. */
NOINLINE static int control_view(int fd, unsigned long request, struct call *call) {
    struct hold hold;
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return ioctl(fd, request, 0);
    int result = request == PERF_EVENT_IOC_ENABLE    ? start(view, call)
                 : request == PERF_EVENT_IOC_DISABLE ? stop(view)
                                                     : reset(view);
    lock_release(&hold);
    if (request != PERF_EVENT_IOC_ENABLE || result != 0 || call_is(call, CALL_START))
        return result;
    if (!call)
        on_unseen_start(view, PAPIFAST_REASON_NONE);
    if (on_lease_runs(view))
        on_lease_begin_region(view);
    return 0;
}

/* PAPI's test of a new event is real. Its resets can wait, since every start makes its own. It
 * makes each request of every event in turn, and the first one's is carried out for all. */
static int ioctl_on_view(int fd, unsigned long request, const struct descriptor *entry,
                         struct view *view, struct call *call) {
    bool started = view_has_started(view);
    struct descriptor *leader = descriptor_find(view->group.fds[0]);
    if (!started && leader->untested) {
        leader->untested = request != PERF_EVENT_IOC_DISABLE;
        return ioctl(fd, request, 0);
    }
    trace |= TRACE_SERVED;
    bool is_needless = request == PERF_EVENT_IOC_RESET && call_is(call, CALL_START);
    if (entry != leader || is_needless || (!started && request != PERF_EVENT_IOC_ENABLE))
        return 0;
    store_relaxed(view->requests, load_relaxed(view->requests) + 1);
    life_notice_fork();
    if (request == PERF_EVENT_IOC_RESET && on_lease_runs(view) && on_lease_reset(&thread.lease))
        return 0;
    return control_view(fd, request, call);
}

static void note_forwarded_start(struct descriptor *entry, struct call *call) {
    enum papifast_reason reason =
        entry && entry->forward_reason ? entry->forward_reason : PAPIFAST_REASON_OPENED_EARLIER;
    life_notice_fork();
    descriptor_note_running(entry, true);
    if (entry && entry->untested)
        return;
    if (call)
        call->forward_reason = reason;
    else
        on_unseen_start(NULL, reason);
}

NOINLINE static int ioctl_noted(int fd, unsigned long request, unsigned long argument) {
    struct descriptor *entry = descriptor_find(fd);
    struct view *view = entry ? load_acquire(entry->view) : NULL;
    struct call *call = thread.call;
    if (view && call_is_quiet_on(call, view))
        return 0;
    if (view && (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE ||
                 request == PERF_EVENT_IOC_RESET))
        return ioctl_on_view(fd, request, entry, view, call);
    if (request == PERF_EVENT_IOC_ENABLE) {
        note_forwarded_start(entry, call);
    } else if (entry && request == PERF_EVENT_IOC_DISABLE) {
        entry->untested = false;
        descriptor_note_running(entry, false);
    } else if (entry && request == PERF_EVENT_IOC_REFRESH) {
        descriptor_note_running(entry, true); /* After its overflow handler. */
    }
    return ioctl(fd, request, argument);
}

/* PAPI makes a request for each event of a forwarded set, all but the first inside the region. */
int hooked_ioctl(int fd, unsigned long request, unsigned long argument) {
    const struct descriptor *entry = descriptor_find(fd);
    bool tells_nothing =
        entry && !load_relaxed(entry->view) &&
        (request == PERF_EVENT_IOC_RESET || (entry->follows && request != PERF_EVENT_IOC_REFRESH));
    return tells_nothing ? ioctl(fd, request, argument) : ioctl_noted(fd, request, argument);
}
