#include "views/control.h"

#include "config/settings.h"
#include "kernel/pages.h"
#include "views/parking.h"

#include <string.h>

/* A child leaves the totals alone: they are its parent's too. */
static bool resets_by_baseline(const struct view *view) {
    return view->inherited || group_is_readable(&view->group);
}

/* A group that has no counters gets zeros, and fails its next read, as under stock PAPI. */
static bool take_reading(const struct view *view, enum read_flags flags, uint64_t *reading) {
    int saved_errno = errno;
    flags |= READ_UNASKED | (view_is_mine(view) ? READ_AS_OWNER : 0);
    arch_fence();
    bool taken = group_read(&view->group, flags, reading) == READ_DONE;
    if (!taken)
        memset(reading, 0, view->group.width * sizeof *reading);
    errno = saved_errno;
    return taken;
}

/* After a jump out of a real stop, a disabled event's page may pass for a rotated one's. */
static bool take_timed_baseline(struct view *view) {
    enum read_flags by_pages = view_is_mine(view) && settings.stop == STOP_LAZY ? READ_AS_OWNER : 0;
    arch_fence();
    return group_read(&view->group, READ_UNASKED | by_pages, view->baseline) == READ_DONE;
}

static int reset_for_real(struct view *view) {
    memset(view->baseline, 0, view->group.count * sizeof *view->baseline);
    return group_control(&view->group, PERF_EVENT_IOC_RESET);
}

/* The totals start from 0, and the times go on from where they stopped. */
int control_start(struct view *view, bool may_be_cold) {
    struct group *group = &view->group;
    view_check(view);
    view->restarted |= view_has_started(view);
    if (!view_has_started(view))
        view_complete(view);
    store_relaxed(view->state, VIEW_STOPPED); /* A jump may have abandoned its stop. */
    const struct owner *owner = view->owner;
    bool is_brief = may_be_cold && !view->restarted && owner->brief_lives >= 2 &&
                    owner->brief_list == group->list_hash;
    /* The owner's real RESET may be on its way, and would spoil new pages. */
    bool owner_may_reset =
        view->restarted && !view_is_mine(view) && group->mapping == MAPPING_NOT_TRIED;
    store_relaxed(view->cold, is_brief || owner_may_reset);
    if (!view->cold)
        pages_map(group, view->restarted && settings.stop == STOP_LAZY);

    /* A multiplexed group's times run from its ENABLE, and PAPI's test has not touched it. */
    bool timed = group->kind->each_event_leads, is_fresh = !view->restarted && !view->inherited;
    if (timed && !is_fresh && !take_timed_baseline(view))
        return -1;
    /* The caller of a brief view's start ends it with a reset. */
    bool needs_reset = !resets_by_baseline(view) && !(timed && is_fresh) && !is_brief;
    if (needs_reset && reset_for_real(view) != 0)
        return -1;
    if (parking_put_on_counters(view) != 0)
        return -1;

    /* The first user-space read of a list of events is checked. This one is in no region. */
    uint64_t reading[group->width];
    if (resets_by_baseline(view) && (!timed || (view_is_mine(view) && !group->checked)))
        take_reading(view, READ_TOTALS, timed ? reading : view->baseline);
    group->checked = group->checked || trust_is_earned(group->list_hash);
    for (unsigned word = group->count; word < group->width; word++)
        view->baseline[word] -= view->stop[word];
    store_relaxed(view->state, VIEW_RUNNING);
    return 0;
}

void control_warm(struct view *view) {
    struct group *group = &view->group;
    uint64_t unused[group->width];
    store_relaxed(view->cold, false);
    pages_map(group, false);
    if (!group->enabled)
        parking_put_on_counters(view);
    if (group_is_readable(group))
        take_reading(view, READ_TOTALS, unused);
    group->checked = trust_is_earned(group->list_hash);
}

int control_stop(struct view *view) {
    view_check(view);
    store_relaxed(view->state, VIEW_STOPPED);
    return settings.stop == STOP_LAZY && parking_is_allowed(view) ? 0 : parking_disable(view);
}

int control_reset(struct view *view) {
    uint64_t reading[view->group.width];
    if (!resets_by_baseline(view) || !take_reading(view, READ_TOTALS, reading))
        return reset_for_real(view);
    copy_words(view->baseline, reading, view->group.count);
    return 0;
}

/* Where the owner's resets are real, one may still be on its way, and needs baselines of 0. */
int control_rebase(struct view *view, const uint64_t *words) {
    if (!resets_by_baseline(view))
        return reset_for_real(view);
    for (unsigned event = 0; event < view->group.count; event++)
        view->baseline[event] += words[event];
    return 0;
}

bool control_has_counters(const struct view *view) {
    uint64_t unused[view->group.width];
    return !group_can_lose_counters(&view->group) || take_reading(view, 0, unused);
}
