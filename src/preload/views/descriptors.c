#include "views/descriptors.h"

#include "views/backlog.h"
#include "views/lease.h"
#include "views/parking.h"

SPARSE struct table descriptors;
SPARSE struct descriptor first_descriptors[];

struct view *descriptor_hold_view(int fd, struct hold *hold) {
    for (struct view *view; (view = descriptor_view(fd));) {
        lock_take(&view->owner->lock, hold);
        if (descriptor_view(fd) == view)
            return view;
        lock_release(hold);
    }
    return NULL;
}

void descriptor_forward(int fd, enum papifast_reason reason) {
    struct hold hold;
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return;
    if (view_has_started(view))
        lease_take_back(view->owner);
    backlog_remove(view);
    parking_withdraw(view);
    for (unsigned event = view->group.count; event-- > 0;) {
        struct descriptor *entry = descriptor_find(view->group.fds[event]);
        entry->forward_reason = reason;
        entry->competes = event == 0 && !view->inherited;
        entry->counted = view->owner;
        store_release(entry->view, NULL);
    }
    view_destroy(view);
    lock_release(&hold);
}

void descriptor_note_running(struct descriptor *entry, bool running) {
    bool competes = entry && entry->competes;
    if (competes && entry->counted_as_running != running) {
        entry->counted_as_running = running;
        parking_count_forwarded(entry->counted, running);
    }
    if (running)
        parking_yield(competes && entry->counted ? entry->counted : thread.owner);
}

void descriptor_note_reused(int fd) {
    struct descriptor *entry = descriptor_known(fd);
    if (!entry)
        return;
    descriptor_forward(fd, PAPIFAST_REASON_CLOSING);
    descriptor_note_running(entry, false);
    entry->forward_reason = PAPIFAST_REASON_NONE;
    entry->competes = entry->untested = entry->follows = false;
}
