#include "views/parking.h"

#include "config/settings.h"
#include "views/lease.h"

unsigned parking_unknown_forwarded;

bool parking_another_runs(const struct view *view) {
    for (const struct view *other = view->owner->enabled; other; other = other->next)
        if (other != view && other->state == VIEW_RUNNING)
            return true;
    return false;
}

bool parking_is_allowed(struct view *view) {
    const struct owner *owner = view->owner;
    if (!view->restarted || view->cold || view->group.sampling_events || !view_is_mine(view) ||
        settings.stop != STOP_LAZY || load_relaxed(owner->running_forwarded) ||
        load_relaxed(parking_unknown_forwarded) || parking_another_runs(view))
        return false;
    group_take_identity(&view->group);
    if (view->group.enabled)
        parking_enlist(view); /* Another PAPI may have shut down since its start. */
    return true;
}

static struct view **place_in_list(struct view *view) {
    struct view **place = &view->owner->enabled;
    while (*place && *place != view)
        place = &(*place)->next;
    return place;
}

static void leave_list(struct view *view) {
    struct view **place = place_in_list(view);
    if (*place)
        *place = view->next;
}

void parking_enlist(struct view *view) {
    struct view **place = place_in_list(view);
    if (!*place && !view->inherited) {
        view->next = NULL;
        compiler_barrier();
        *place = view;
    }
}

int parking_enable(struct view *view) {
    parking_enlist(view);
    return group_enable(&view->group);
}

int parking_disable(struct view *view) {
    int result = group_disable(&view->group);
    leave_list(view);
    return result;
}

void parking_withdraw(struct view *view) {
    if (view_is_parked(view) && !view->inherited) {
        int saved_errno = errno;
        if (group_is_intact(&view->group))
            group_disable(&view->group);
        store_relaxed(view->group.enabled, false);
        errno = saved_errno;
    }
    leave_list(view);
}

void parking_clear(struct owner *owner, const struct view *except) {
    for (struct view *view = owner->enabled, *next; view; view = next) {
        next = view->next;
        if (view != except && view->state != VIEW_RUNNING)
            parking_withdraw(view);
    }
}

void parking_clear_locking(struct owner *owner) {
    struct hold hold;
    lock_take(&owner->lock, &hold);
    lease_take_back(owner);
    parking_clear(owner, NULL);
    lock_release(&hold);
}

void parking_forget_running(struct owner *owner) {
    parking_clear(owner, NULL);
    store_relaxed(owner->enabled, NULL);
    store_relaxed(owner->running_forwarded, 0);
}
