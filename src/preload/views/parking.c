#include "views/parking.h"

#include "kernel/probes.h"
#include "views/lease.h"

/* The kernel visits each enabled group at every context switch, and at every software event. */
enum { MOST_ENABLED = 8 };

static unsigned unknown_forwarded;

bool parking_another_runs(const struct view *view) {
    for (const struct view *other = view->owner->enabled; other; other = other->next)
        if (other != view && other->state == VIEW_RUNNING)
            return true;
    return false;
}

static struct view **place_in_list(struct view *view) {
    struct view **place = &view->owner->enabled;
    while (*place && *place != view)
        place = &(*place)->next;
    return place;
}

bool parking_is_allowed(struct view *view) {
    if (!view->restarted || !view_is_mine(view) || !view->owner->thread || !*place_in_list(view) ||
        load_relaxed(view->owner->running_forwarded) || load_relaxed(unknown_forwarded) ||
        parking_another_runs(view))
        return false;
    group_take_identity(&view->group);
    return true;
}

static void leave_list(struct view *view) {
    struct view **place = place_in_list(view);
    if (*place)
        store_relaxed(*place, view->next);
}

int parking_disable(struct view *view) {
    view->group.enabled = false;
    leave_list(view);
    return group_control(&view->group, PERF_EVENT_IOC_DISABLE);
}

void parking_withdraw(struct view *view) {
    int saved_errno = errno;
    if (view_is_parked(view) && !view->inherited && group_is_intact(&view->group))
        group_control(&view->group, PERF_EVENT_IOC_DISABLE);
    view->group.enabled &= view->state == VIEW_RUNNING;
    leave_list(view);
    errno = saved_errno;
}

/* A really stopped view holds no counters. It is listed in case a jump has left out its DISABLE. */
bool parking_clear(struct owner *owner) {
    bool any = false;
    lease_take_back(owner);
    for (struct view *view = owner->enabled, *next; view; view = next) {
        next = view->next;
        if (view->state == VIEW_RUNNING)
            continue;
        any |= !(view->terms.after_stop & AFTER_STOP_DISABLE);
        parking_withdraw(view);
    }
    return any;
}

void parking_yield(struct owner *owner) {
    if (!owner || !load_relaxed(owner->enabled))
        return;
    struct hold hold;
    lock_take(&owner->lock, &hold);
    parking_clear(owner);
    lock_release(&hold);
}

/* Only an index shows that a pinned group has got its counters, and keeps them. */
static bool can_share(const struct view *view) {
    const struct group *group = &view->group;
    return !view->needs_room && !group->kind->each_event_leads &&
           (group_is_readable(group) || !group->has_hardware);
}

/* Keeps parked only those that `view` may sit beside. Returns a hash of their hardware events. */
static uint64_t thin_out(const struct view *view, bool all) {
    uint64_t hash = 0;
    unsigned kept = 1;
    for (struct view *other = view->owner->enabled, *next; other; other = next) {
        next = other->next;
        if (other == view || other->state == VIEW_RUNNING)
            continue;
        if (all || !can_share(other) || ++kept > MOST_ENABLED)
            parking_withdraw(other);
        else if (other->group.has_hardware)
            hash += other->group.list_hash | 1;
    }
    return hash;
}

static int enable(struct view *view) {
    if (group_control(&view->group, PERF_EVENT_IOC_ENABLE) != 0)
        return -1;
    view->group.enabled = true;
    return 0;
}

/* When counters run out, the kernel drops the youngest pinned group, which may be the one that
 * runs. So several share them only while one is left for the NMI watchdog, or a node monitor. */
int parking_put_on_counters(struct view *view) {
    const struct group *group = &view->group;
    if (view->inherited)
        return enable(view);
    uint64_t company =
        thin_out(view, !view_is_mine(view) || !can_share(view) || parking_another_runs(view));
    bool is_on =
        group->enabled && view_is_mine(view) && !group_may_be_off(group, view->leased.sequence);
    if (!is_on && enable(view) != 0)
        return -1;
    struct view **place = place_in_list(view);
    if (!*place) {
        view->next = NULL;
        store_relaxed(*place, view);
    }
    if (is_on || !company || !group->has_hardware)
        return 0;
    if (group_is_visibly_on(group) &&
        (company == view->fitted_among || probe_finds_free_counter())) {
        view->fitted_among = company;
        return 0;
    }
    view->needs_room = true;
    thin_out(view, true);
    return enable(view);
}

void parking_count_forwarded(struct owner *owner, bool running) {
    unsigned *count = likely(owner) ? &owner->running_forwarded : &unknown_forwarded;
    if (running)
        __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
    else if (load_relaxed(*count))
        __atomic_sub_fetch(count, 1, __ATOMIC_RELAXED);
}
