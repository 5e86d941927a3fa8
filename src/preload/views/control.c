#include "views/control.h"

#include "config/settings.h"
#include "kernel/pages.h"
#include "views/parking.h"

static enum read_flags flags_for(const struct view *view) {
    return view_is_mine(view) ? READ_AS_OWNER : 0;
}

bool control_prepare(struct view *view, bool to_last) {
    bool again = view_has_started(view);
    if (!again && !view_complete(view))
        return false;
    store_relaxed(view->state, VIEW_STOPPED); /* Its stop may have been abandoned halfway. */
    view->restarted |= again;
    view->cold &= !to_last;
    view_warms(view);
    if (!view->cold && !view->inherited)
        pages_map(&view->group);
    return true;
}

/* Mapping disables and enables the group, which must not revive one that a child has stopped, or
 * that has lost its counters. */
void control_note_use(struct view *view, const struct hold *hold) {
    struct group *group = &view->group;
    if (view->state != VIEW_RUNNING || hold_is_nested(hold) || group_is_shared(group) ||
        !view_warms(view))
        return;
    int saved_errno = errno;
    uint64_t unused[READING_CAPACITY];
    if (!group_can_lose_counters(group) ||
        group->kind->read(group, READ_UNASKED, unused) == READ_DONE)
        pages_map(group);
    errno = saved_errno;
}

ALWAYS_INLINE bool awaits_check(const struct view *view) {
    return group_is_readable(&view->group) && view_is_mine(view) && !view->group.checked &&
           settings.mode != MODE_VERIFY;
}

/* The first user-space read of a list of events is compared with the kernel's. Making it now keeps
 * that out of every region. */
static void make_first_read(struct view *view) {
    uint64_t unused[READING_CAPACITY];
    view->group.kind->read(&view->group, READ_AS_OWNER | READ_TOTALS, unused);
}

/* Only an index shows that a pinned group has got its counters, and keeps them. Where they do
 * not all fit, the kernel drops the youngest, which must not be one that runs. */
static bool may_sit_beside_parked(const struct view *view) {
    const struct group *group = &view->group;
    return !view->needs_room && !group->kind->each_event_leads &&
           (group_is_readable(group) || !group->has_hardware) && !parking_another_runs(view);
}

static bool is_alone(const struct view *view) {
    return view->owner->enabled == view && !view->next;
}

static bool put_on_counters(struct view *view) {
    struct group *group = &view->group;
    if (!may_sit_beside_parked(view))
        parking_clear(view->owner, view);
    if (!group_is_readable(group) || group->kind->each_event_leads)
        return group->enabled || parking_enable(view) == 0;
    if (group->enabled && group_is_visibly_on(group))
        return true;
    if (parking_enable(view) != 0)
        return false;
    if (!group_is_visibly_on(group) && !is_alone(view)) {
        view->needs_room = true;
        parking_clear(view->owner, view);
        parking_enable(view);
    }
    return group_is_visibly_on(group);
}

/* A multiplexed group's times, and a sampling group's period, run from its ENABLE. A cold group is
 * reset more cheaply before it. */
bool control_make_ready(struct view *view) {
    const struct group *group = &view->group;
    if (group->sampling_events || view->cold || (group->kind->each_event_leads && !group->enabled))
        return false;
    int saved_errno = errno;
    bool ready = put_on_counters(view);
    if (ready && awaits_check(view))
        make_first_read(view);
    errno = saved_errno;
    return ready;
}

/* A child leaves the totals alone: they are its parent's too. */
static bool start_inherited(struct view *view) {
    struct group *group = &view->group;
    if (group_enable(group) != 0)
        return false;
    int saved_errno = errno;
    group->kind->read(group, READ_UNASKED, view->baseline);
    errno = saved_errno;
    return true;
}

static bool start_parked(struct view *view) {
    int saved_errno = errno;
    bool resumed = view_is_mine(view) && view->group.enabled &&
                   view->group.kind->resume(&view->group, view->baseline);
    errno = saved_errno;
    return resumed;
}

static bool rewind_view(struct view *view) {
    struct group *group = &view->group;
    if (awaits_check(view) && parking_enable(view) == 0)
        make_first_read(view);
    /* A short life has no other way to pay for the hooks. */
    if (view->tested_count == group->count && !group->was_enabled && !group_is_shared(group))
        return true;
    return (!group->enabled || group_disable(group) == 0) &&
           group->kind->rewind(group, view->baseline);
}

/* The totals start from 0, and the times go on from where they stopped. */
static void begin_running(struct view *view) {
    for (unsigned word = view->group.count; word < view->group.width; word++)
        view->baseline[word] -= view->latest[word];
    compiler_barrier();
    store_relaxed(view->state, VIEW_RUNNING);
}

bool control_arm(struct view *view) {
    int saved_errno = errno;
    parking_clear(view->owner, view);
    bool armed = rewind_view(view);
    if (armed) {
        parking_enlist(view);
        group_note_enabled(&view->group);
        begin_running(view);
    }
    errno = saved_errno;
    return armed;
}

int control_start(struct view *view) {
    view_check(view);
    if (!view->inherited)
        parking_clear(view->owner, view);
    arch_fence();
    if (view->inherited ? !start_inherited(view)
                        : !start_parked(view) && !(rewind_view(view) && parking_enable(view) == 0))
        return -1;
    begin_running(view);
    return 0;
}

/* PAPI has just read it, so `latest` holds what it stops with. */
int control_stop(struct view *view) {
    view_check(view);
    store_relaxed(view->leased.news, 0); /* Of an earlier stop. */
    store_relaxed(view->state, VIEW_STOPPED);
    return parking_is_allowed(view) ? 0 : parking_disable(view);
}

enum read_result control_read(struct view *view) {
    struct group *group = &view->group;
    uint64_t baseline[READING_CAPACITY], reading[READING_CAPACITY];
    unsigned width = group->width;
    if (view->state != VIEW_RUNNING)
        return READ_DONE;
    enum read_result result;
    unsigned resets;
    do {
        /* The baseline first: a signal handler's reset in between must not make a count
         * negative. */
        resets = load_afresh(group->resets);
        for (unsigned word = 0; word < width; word++)
            baseline[word] = load_relaxed(view->baseline[word]);
        group_witness(group);
        arch_fence();
        result = group->kind->read(group, flags_for(view), reading);
        for (unsigned word = 0; result == READ_DONE && word < width; word++)
            view->latest[word] = reading[word] - baseline[word];
    } while (load_afresh(group->resets) != resets);
    return result;
}

void control_rebase(struct view *view) {
    for (unsigned event = 0; event < view->group.count; event++) {
        view->baseline[event] += view->latest[event];
        view->latest[event] = 0;
    }
}

void control_zero(struct view *view) {
    for (unsigned event = 0; event < view->group.count; event++)
        view->latest[event] = 0;
}

int control_reset(struct view *view) {
    struct group *group = &view->group;
    uint64_t reading[READING_CAPACITY];
    control_zero(view);
    if (view->state != VIEW_RUNNING)
        return 0;

    int saved_errno = errno;
    arch_fence();
    bool by_baseline = (view->inherited || !group_may_be_reset_running(group)) &&
                       group->kind->read(group, flags_for(view) | READ_TOTALS | READ_UNASKED,
                                         reading) == READ_DONE;
    errno = saved_errno;
    /* The baseline first again: a signal handler may see too much, as before the reset. */
    for (unsigned event = 0; event < group->count; event++)
        view->baseline[event] = by_baseline ? reading[event] : 0;
    return by_baseline ? 0 : group_reset(group);
}
