#include "views/ioctls.h"

#include "views/control.h"
#include "views/forwarded.h"
#include "views/lease.h"
#include "views/life.h"
#include "views/parking.h"
#include "views/retests.h"

#include <sys/ioctl.h>

static start_observer *before_unseen_start;

void ioctls_observe_starts(start_observer *observer) {
    before_unseen_start = observer;
}

/* Another thread may take the view away between any two calls, so each finds it anew. */
NOINLINE static int enable_view(int fd) {
    struct hold hold;
    life_notice_fork();
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    lease_take_back(view->owner);
    bool prepared = control_prepare(view, false);
    view_renew_epoch(view);
    lock_release(&hold);
    if (!prepared)
        return descriptor_start_forwarded(fd, "there was no memory to track it");
    if (!thread.call)
        before_unseen_start(view, NULL);

    if (!(view = descriptor_hold_view(fd, &hold)))
        return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    lease_take_back(view->owner);
    int result = view->state == VIEW_STOPPED ? control_start(view) : 0;
    lock_release(&hold);
    return result;
}

/* PAPI makes each request of every event in turn. The first one's is carried out for all. */
NOINLINE static int stop_or_reset(int fd, unsigned long request) {
    struct hold hold;
    life_notice_fork();
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return ioctl(fd, request, 0);
    int result;
    if (request == PERF_EVENT_IOC_RESET) {
        result = control_reset(view);
        lease_note_reset(view, &hold);
        control_note_use(view, &hold);
        call_note_view(thread.call, view);
    } else {
        lease_take_back(view->owner);
        result = control_stop(view);
    }
    lock_release(&hold);
    return result;
}

/* PAPI's test of a new event is real. Its resets can wait, since every start makes its own. */
ALWAYS_INLINE int control_view(struct descriptor *entry, struct view *view, int fd,
                               unsigned long request, struct call *call) {
    bool started = view_has_started(view);
    if (!started && (entry->event ? descriptor_find(view->group.fds[0]) : entry)->untested) {
        bool made = entry->opened_enabled && request == PERF_EVENT_IOC_ENABLE;
        entry->opened_enabled = false;
        entry->untested &= request != PERF_EVENT_IOC_DISABLE;
        return made || retests_skip(call, view) ? 0 : ioctl(fd, request, 0);
    }
    trace |= TRACE_SERVED;
    if (entry->event != 0)
        return 0;
    if (request == PERF_EVENT_IOC_ENABLE && !call_is(call, CALL_START))
        return enable_view(fd);
    if (request == PERF_EVENT_IOC_ENABLE)
        call->view = view;
    else if (started && (request == PERF_EVENT_IOC_DISABLE || !call_is(call, CALL_START)))
        return stop_or_reset(fd, request);
    return 0;
}

/* PAPI's test, or a start that no wrapper saw. */
NOINLINE static int enable_forwarded_now(int fd, unsigned long argument, struct descriptor *entry) {
    life_notice_fork();
    descriptor_note_running(entry);
    if (!thread.call && !(entry && entry->untested))
        before_unseen_start(NULL, descriptor_forward_reason(fd));
    return ioctl(fd, PERF_EVENT_IOC_ENABLE, argument);
}

/* Only a set with several chains, or none, has earlier ones. */
NOINLINE static int enable_earlier(int fd) {
    struct descriptor *entry = descriptor_find(fd);
    if (!entry || !entry->chain.first)
        return enable_forwarded_now(fd, 0, entry);
    descriptor_note_running(entry);
    return forwarded_control(entry, PERF_EVENT_IOC_ENABLE);
}

/* A start's last ENABLE, or its last chain's, is left to its caller. */
static int enable_forwarded(int fd, unsigned long argument, struct descriptor *entry) {
    struct call *call = thread.call;
    if (unlikely(!call_is(call, CALL_START) || argument || (entry && entry->untested)))
        return enable_forwarded_now(fd, argument, entry);
    int earlier = call->start.forwarded_fd;
    if (earlier >= 0 && entry && entry->chain.first && entry->chain.first->chain.fd == earlier)
        return 0;
    call->start.forwarded_fd = fd;
    return earlier < 0 ? 0 : enable_earlier(earlier);
}

/* PAPI disables a sampling event around its handler, and refreshes it afterwards. Its stop is
 * seen to above PAPI. */
static bool is_pause(const struct view *view, unsigned long request) {
    return view->group.sampling_events && request != PERF_EVENT_IOC_ENABLE &&
           request != PERF_EVENT_IOC_RESET && view->group.was_enabled;
}

NOINLINE static int pause_or_refresh(int fd, unsigned long request, unsigned long argument,
                                     struct view *view) {
    struct group *group = &view->group;
    /* We have disabled it for its stop, and no late handler has refreshed it since. */
    if (call_is_quiet_on(thread.call, view) && request == PERF_EVENT_IOC_DISABLE &&
        load_relaxed(group->paused))
        return 0;
    store_relaxed(group->paused, false);
    int result = ioctl(fd, request, argument);
    store_relaxed(group->paused, request == PERF_EVENT_IOC_DISABLE && result == 0);
    return result;
}

NOINLINE static int ioctl_on_view(int fd, unsigned long request, unsigned long argument,
                                  struct descriptor *entry, struct view *view) {
    struct call *call = thread.call;
    if (unlikely(is_pause(view, request)))
        return pause_or_refresh(fd, request, argument, view);
    if (call_is_quiet_on(call, view) && likely(!view->group.sampling_events))
        return 0;
    switch (request) {
    case PERF_EVENT_IOC_ENABLE:
        return control_view(entry, view, fd, PERF_EVENT_IOC_ENABLE, call);
    case PERF_EVENT_IOC_DISABLE:
        return control_view(entry, view, fd, PERF_EVENT_IOC_DISABLE, call);
    case PERF_EVENT_IOC_RESET:
        return control_view(entry, view, fd, PERF_EVENT_IOC_RESET, call);
    default:
        return ioctl(fd, request, argument);
    }
}

NOINLINE static int ioctl_forwarded(int fd, unsigned long request, unsigned long argument,
                                    struct descriptor *entry) {
    if (request == PERF_EVENT_IOC_ENABLE)
        return enable_forwarded(fd, argument, entry);
    if (request == PERF_EVENT_IOC_DISABLE && entry) {
        if (forwarded_is_muted(entry))
            return 0;
        entry->untested = false;
        descriptor_note_stopped(entry);
    }
    return ioctl(fd, request, argument);
}

/* Every way out is a tail call, so that a request which is only passed on needs no frame. */
int hooked_ioctl(int fd, unsigned long request, unsigned long argument) {
    struct descriptor *entry = descriptor_find(fd);
    struct view *view = entry ? load_acquire(entry->view) : NULL;
    if (view)
        return ioctl_on_view(fd, request, argument, entry, view);
    if (request != PERF_EVENT_IOC_RESET)
        return ioctl_forwarded(fd, request, argument, entry);
    return entry && forwarded_is_muted(entry) ? 0 : ioctl(fd, request, argument);
}
