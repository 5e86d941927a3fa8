#include "views/descriptors.h"

#include "kernel/pages.h"
#include "views/lease.h"
#include "views/parking.h"

#include <sys/ioctl.h>

SPARSE struct table descriptors;
SPARSE struct descriptor first_descriptors[];

struct view *descriptor_hold_view(int fd, struct hold *hold) {
    struct descriptor *entry = descriptor_find(fd);
    for (struct view *view; entry && (view = load_acquire(entry->view));) {
        lease_hold_view(view, hold);
        if (load_relaxed(entry->view) == view)
            return view;
        lock_release(hold);
    }
    return NULL;
}

void descriptor_forward(int fd, const char *reason) {
    struct hold hold;
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return;
    lease_take_back(view->owner);
    parking_withdraw(view);
    for (unsigned event = view->group.count; event-- > 0;) {
        struct descriptor *entry = descriptor_find(view->group.fds[event]);
        entry->forward_reason = reason;
        entry->wants_decoy = false;
        if (event == 0) {
            entry->competes = !view->inherited;
            entry->counted = view->owner;
        }
        store_release(entry->view, NULL);
    }
    /* A signal handler that interrupted the view's user gives it up. */
    if (hold_is_nested(&hold)) {
        pages_cover(&view->group);
        view_renew_epoch(view);
    } else {
        view_destroy(view);
    }
    lock_release(&hold);
}

int descriptor_start_forwarded(int fd, const char *reason) {
    struct hold hold;
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    lease_take_back(view->owner);
    parking_clear(view->owner, NULL);
    int result = group_reset(&view->group);
    if (result == 0)
        result = group_control(&view->group, PERF_EVENT_IOC_ENABLE, 0);
    lock_release(&hold);
    descriptor_forward(fd, reason);
    if (result == 0)
        descriptor_note_running(descriptor_find(fd));
    return result;
}

void descriptor_unchain(const struct descriptor *entry) {
    for (struct descriptor *link = entry->chain.first, *next; link; link = next) {
        next = link->chain.next;
        link->chain = (struct chain){.fd = link->chain.fd};
    }
}

void descriptor_forget(int fd, struct descriptor *entry) {
    if (load_relaxed(entry->view))
        descriptor_forward(fd, "it is being closed");
    descriptor_note_stopped(entry);
    if (entry->chain.first)
        descriptor_unchain(entry);
    entry->forward_reason = NULL;
    entry->wants_decoy = entry->competes = entry->untested = false;
}
