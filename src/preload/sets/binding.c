#include "sets/binding.h"

#include "config/settings.h"
#include "kernel/multiplexed.h"
#include "sets/backlog.h"
#include "views/control.h"
#include "views/parking.h"

void binding_make(struct set *set, struct view *view) {
    store_relaxed(set->view, view);
    store_release(set->epoch, view->epoch);
    set->switchable = false;
    store_relaxed(set->sampling, view->group.sampling_events != 0);
}

static enum shape shape_of(const struct set *set, enum plan_kind plan) {
    const struct group *group = &set->view->group;
    if (plan != PLAN_NONE && group_is_plain(group))
        return plan == PLAN_IDENTITY    ? SHAPE_COUNTERS
               : set->plan.has_formulas ? SHAPE_FORMULAS
                                        : SHAPE_SUMS;
    if (plan != PLAN_NONE && multiplexed_is_plain(group))
        return SHAPE_TIMED;
    return group_reads_as_one_in_kernel(group) ? SHAPE_KERNEL : SHAPE_ANY;
}

/* A start or stop that runs through PAPI under a lease makes no visit, so the set's master must
 * have no backlog for as long as the lease lasts. */
static bool may_tell_papi(struct set *set) {
    struct master *master = set->master, *own = master_of(thread.owner);
    if (own && own->backlog)
        return false;
    return !master || master == own || load_relaxed(master->keeps_papi_current);
}

/* Where no stop ever parks, a new lease for each start would cost more than is saved, unless
 * user-space reads spare that start its RESET. */
static enum after_stop way_to_stop(const struct set *set) {
    const struct group *group = &set->view->group;
    if (set_is_sampled(set))
        return AFTER_STOP_DISABLE;
    if (settings.stop == STOP_LAZY)
        return parking_is_allowed(set->view) ? 0 : AFTER_STOP_DISABLE;
    bool resets = group->kind->each_event_leads || !group_is_readable(group);
    return AFTER_STOP_DISABLE | (resets ? AFTER_STOP_STAY : 0);
}

bool binding_lease(struct set *set, const struct hold *hold) {
    struct view *view = set->view;
    const struct group *group = &view->group;
    if (!view_is_mine(view) || !served_may_skip_papi() || view->owner->leased ||
        !lease_is_available(view->owner, hold))
        return false;
    enum plan_kind plan = plan_for(&set->plan, view);
    enum shape shape = shape_of(set, plan);
    bool behind = set->behind || (plan != PLAN_NONE && backlog_may_begin(set));
    if (!behind && !may_tell_papi(set))
        return false;
    if (behind)
        backlog_add(set);

    bool paired = shape == SHAPE_COUNTERS && group->count == PAIR;
    set->terms = (struct lease_terms){
        .view = view,
        .set = set,
        .key = (uint32_t)set->number | (paired ? 0 : KEY_UNPAIRED),
        .manner = {.variant = VARIANT(shape, group->count),
                   .after_stop = way_to_stop(set) | (behind ? 0 : AFTER_STOP_TELL_PAPI),
                   .plan = plan}};
    /* Such a start fails unless the group has its counters, as PAPI's reopening would. */
    set->switchable = set->settled && !set->terms.manner.after_stop &&
                      group->kind == &pinned_kind &&
                      (group_is_readable(group) || !group->has_hardware);
    lease_grant(&set->terms);
    return true;
}

/* NULL, with no lock, unless the set is bound. */
static struct view *hold_bound_view(struct set *set, struct hold *hold) {
    struct view *view = set && load_relaxed(set->epoch) ? load_relaxed(set->view) : NULL;
    if (!view)
        return NULL;
    lock_take(&view->owner->lock, hold);
    if (!set_is_bound(set, view)) {
        lock_release(hold);
        return NULL;
    }
    lease_clear_view(view);
    return view;
}

/* A signal handler may be in the middle of a call on the current view, so no other running one
 * takes the lease from it. */
static bool renew_running(struct set *set, const struct hold *hold) {
    const struct view *view = set->view, *current = view->owner->current;
    return view->state == VIEW_RUNNING &&
           (!current || current == view || current->state != VIEW_RUNNING) &&
           binding_lease(set, hold);
}

static void renew(struct set *set, const struct hold *hold) {
    if (renew_running(set, hold) || !set->behind)
        return;
    struct set *current = backlog_current(set->master);
    /* If the lease points elsewhere, this is a signal handler in the middle of its move. */
    if (current && current->view == thread.lease.view &&
        (current->view->state == VIEW_RUNNING || view_is_parked(current->view)))
        binding_lease(current, hold);
}

bool binding_renew(struct set *set) {
    struct hold hold;
    if (!hold_bound_view(set, &hold))
        return false;
    bool leased = renew_running(set, &hold);
    lock_release(&hold);
    return leased;
}

NOINLINE static void give_latest(const struct set *set, enum effect effect, long long *values) {
    uint64_t counts[GROUP_CAPACITY];
    view_counts(set->view, set->view->latest, counts);
    plan_give(&set->plan, effect, counts, values);
}

static bool count_running(struct set *set, enum effect effect, long long *values,
                          const struct hold *hold) {
    struct view *view = set->view;
    if (effect == EFFECT_RESET ? control_reset(view) != 0 : control_read(view) != READ_DONE)
        return false;
    if (effect != EFFECT_RESET)
        give_latest(set, effect, values);
    if (effect == EFFECT_ACCUM)
        control_rebase(view);
    if (effect != EFFECT_READ)
        lease_note_reset(view, hold);
    return true;
}

/* PAPI zeroes a stopped set's values, not its counts, of which a formula could make anything. */
static bool count_stopped(struct set *set, enum effect effect, long long *values) {
    if (!backlog_has_stop(set))
        return false;
    if (!backlog_is_zeroed(set))
        give_latest(set, effect, values);
    else if (effect == EFFECT_READ)
        __builtin_memset(values, 0, (size_t)set->plan.count * sizeof *values);
    if (effect != EFFECT_READ)
        backlog_note_zeroed(set);
    return true;
}

bool binding_count(struct set *set, enum effect effect, long long *values) {
    struct hold hold;
    struct view *view = served_may_skip_papi() ? hold_bound_view(set, &hold) : NULL;
    if (!view)
        return false;
    int saved_errno = errno;
    bool done = plan_for(&set->plan, view) != PLAN_NONE &&
                (view->state == VIEW_RUNNING ? count_running(set, effect, values, &hold)
                                             : count_stopped(set, effect, values));
    if (done)
        renew(set, &hold);
    errno = saved_errno;
    lock_release(&hold);
    return done;
}

bool binding_stop(struct set *set, uint64_t *counts) {
    struct hold hold;
    struct view *view = hold_bound_view(set, &hold);
    if (!view)
        return false;
    int saved_errno = errno;
    lease_take_back(view->owner);
    bool stopped = view->state == VIEW_RUNNING && control_read(view) == READ_DONE;
    if (stopped) {
        control_stop(view);
        view_counts(view, view->latest, counts);
    }
    errno = saved_errno;
    lock_release(&hold);
    return stopped;
}

void binding_adopt(int number, struct view *view) {
    struct set *set =
        view_is_mine(view) && served_may_skip_papi() ? set_find_or_make(number) : NULL;
    if (!set)
        return;
    struct hold hold;
    lease_hold_view(view, &hold);
    if (view->state == VIEW_RUNNING && !hold_is_nested(&hold)) {
        if (!view->cold)
            plan_prepare(&set->plan, number, view, false);
        else
            plan_forget(&set->plan);
        binding_make(set, view);
        renew_running(set, &hold);
    }
    lock_release(&hold);
}

void binding_seek_plan(struct set *set) {
    struct hold hold;
    struct view *view = hold_bound_view(set, &hold);
    if (!view)
        return;
    control_note_use(view, &hold);
    lock_release(&hold);
    binding_adopt(set->number, view);
}

static void unbind(struct set *set) {
    store_relaxed(set->epoch, 0);
    plan_forget(&set->plan);
}

NOINLINE static void end_under_lock(struct set *set, bool even_running) {
    struct hold hold;
    struct view *view = hold_bound_view(set, &hold);
    if (view && even_running)
        lease_take_back(view->owner);
    if (!view || even_running || view->state != VIEW_RUNNING)
        unbind(set);
    if (view)
        lock_release(&hold);
}

/* Only the owner grants a lease, so it needs no lock to know that there is none. */
ALWAYS_INLINE bool rests_unleased(const struct view *view) {
    return owner_is_self(view->owner) && !load_acquire(view->owner->leased) &&
           load_relaxed(view->state) != VIEW_RUNNING;
}

void binding_end(struct set *set, bool even_running) {
    if (load_acquire(set->epoch) && !rests_unleased(load_relaxed(set->view)))
        end_under_lock(set, even_running);
    else
        unbind(set);
}
