#include "sets/binding.h"

#include "config/settings.h"
#include "sets/steps.h"
#include "sets/visits.h"
#include "views/backlog.h"
#include "views/control.h"
#include "views/descriptors.h"
#include "views/parking.h"

/* NULL, with no lock, unless the set is bound. */
static struct view *hold_bound_view(const struct set *set, struct hold *hold) {
    struct view *view = set_view(set);
    if (!view)
        return NULL;
    lock_take(&view->owner->lock, hold);
    if (set_view(set) == view)
        return view;
    lock_release(hold);
    return NULL;
}

/* Where threads mingle, two sets may run on one, and the one that was opened last is the one to
 * lose its counters. */
static bool may_skip_reopening(const struct set *set, const struct view *view) {
    return load_relaxed(set->reopened) && !load_relaxed(view->owner->mingles);
}

static struct lease_terms terms_for(struct set *set, struct view *view) {
    const struct group *group = &view->group;
    unsigned after_stop = view->cold                   ? AFTER_STOP_UNPARK
                          : settings.stop == STOP_REAL ? AFTER_STOP_DISABLE
                          : parking_is_allowed(view)   ? 0
                                                       : AFTER_STOP_UNPARK;
    after_stop |= visits_allow_backlog(set) ? 0 : AFTER_STOP_TELL_PAPI;
    return (struct lease_terms){
        .key = (uint32_t)set->number,
        .set = set,
        .steps = steps_for(&set->plan, group),
        .after_stop = (uint8_t)after_stop,
        /* Such a start fails unless the group has its counters, as PAPI's reopening would. */
        .may_move_here = may_skip_reopening(set, view) && !(after_stop & AFTER_STOP_LOCK) &&
                         group->kind == &pinned_kind &&
                         (group_is_readable(group) || !group->has_hardware)};
}

/* A set that PAPI knows to be running must be the first of its backlog. */
static void lease(struct set *set, struct view *view) {
    if (!view->behind)
        backlog_replay(view->owner);
    struct lease_terms terms = terms_for(set, view);
    backlog_add(view);
    lease_grant(view, &terms);
}

void binding_begin(struct set *set, struct view *view) {
    struct hold hold;
    struct owner *master = load_relaxed(set->master);
    if (master && master != view->owner) {
        store_relaxed(master->mingles, true);
        store_relaxed(view->owner->mingles, true);
    }
    if (!view_is_mine(view))
        return;
    int saved_errno = errno;
    lock_take(&view->owner->lock, &hold);
    lease_end(view->owner);
    if (lease_may_renew(view, (uint32_t)set->number) && served_may_skip_papi() &&
        plan_prepare(&set->plan, set->number, view)) {
        store_relaxed(view->set, set);
        store_release(set->view, view);
        lease(set, view);
    }
    lease_offer_to_hooks(view);
    lock_release(&hold);
    errno = saved_errno;
}

/* A set that follows another is one that PAPI would reopen: it would find the same events, times of
 * 0, and counters for all. */
static bool start_after(const struct view *current, const struct set *set, struct view *view) {
    if (view != current && !may_skip_reopening(set, view))
        return false;
    for (unsigned word = view->group.count; view != current && word < view->group.width; word++)
        view->stop[word] = 0;
    if (control_start(view, false) != 0)
        return false;
    if (view == current || control_has_counters(view))
        return true;
    control_stop(view);
    return false;
}

/* A backlog whose current set has stopped shows that PAPI would allow any start. */
struct view *binding_start(struct set *set) {
    struct hold hold;
    struct view *view = set_view(set);
    if (!view || !view_is_mine(view) || !load_relaxed(view->owner->backlog) ||
        !(view = hold_bound_view(set, &hold)))
        return NULL;
    int saved_errno = errno;
    lease_end(view->owner);
    const struct view *current = view->owner->current;
    bool started = view_is_mine(view) && view->state == VIEW_STOPPED && current &&
                   current->state == VIEW_STOPPED && visits_allow_backlog(set) &&
                   start_after(current, set, view);
    if (started) {
        backlog_add(view);
        lease(set, view);
    }
    lock_release(&hold);
    errno = saved_errno;
    return started ? view : NULL;
}

/* A stopped set's values are known here only while PAPI is behind on it. */
static bool count(struct set *set, struct view *view, enum effect effect, long long *results) {
    if (effect != EFFECT_READ)
        lease_take_back_to_reset(view);
    if (!(effect == EFFECT_READ && view->behind) && view->state != VIEW_RUNNING)
        return false;
    if (effect == EFFECT_RESET)
        return control_reset(view) == 0;
    uint64_t words[view->group.width];
    if (lease_observe(view, words) != READ_DONE)
        return false;
    plan_give_words(&set->plan, view, words, results);
    return effect == EFFECT_READ || control_rebase(view, words) == 0;
}

static bool is_due_for_pages(const struct view *view) {
    return view->cold && view_is_mine(view) && view->leased.cold_calls >= CALLS_TO_WARM &&
           !view->leased.resetting && lease_shows_running(view);
}

static void warm(struct view *view, enum effect effect) {
    lease_take_back(view->owner);
    control_warm(view);
    if (effect != EFFECT_READ)
        control_reset(view);
}

/* The program's memory may fault, so it is written without the lock. */
bool binding_count(struct set *set, enum effect effect, long long *values) {
    struct hold hold;
    struct view *view = hold_bound_view(set, &hold);
    if (!view)
        return false;
    int saved_errno = errno, length = set->plan.count;
    long long results[length];
    bool done = count(set, view, effect, results);
    if (done && is_due_for_pages(view))
        warm(view, effect);
    if (done && lease_may_renew(view, (uint32_t)set->number))
        lease(set, view);
    lock_release(&hold);
    errno = saved_errno;
    for (int i = 0; done && effect != EFFECT_RESET && i < length; i++)
        give_value(&values[i], effect, (uint64_t)results[i]);
    return done;
}

bool binding_state(struct set *set, int *state) {
    struct hold hold;
    struct view *view = set_view(set);
    if (!view || !load_acquire(view->behind) || !(view = hold_bound_view(set, &hold)))
        return false;
    bool known = view->behind, running = lease_shows_running(view);
    lock_release(&hold);
    if (known)
        *state = load_relaxed(set->options) | (running ? PAPI_RUNNING : PAPI_STOPPED);
    return known;
}

/* The kernel never puts a dropped group back, so every later stop and cleanup would fail too. */
void binding_recover(struct set *set) {
    struct hold hold;
    struct view *view = hold_bound_view(set, &hold);
    if (!view)
        return;
    int saved_errno = errno;
    lease_end(view->owner);
    if (view->state == VIEW_RUNNING && !control_has_counters(view) && parking_clear(view->owner)) {
        backlog_replay(view->owner);
        view->needs_room = true;
        view->stop[0] |= STOP_IS_ZEROED;
        control_stop(view);
        backlog_add(view);
        backlog_replay(view->owner);
    }
    lock_release(&hold);
    errno = saved_errno;
}

void binding_end(struct set *set, bool is_gone) {
    struct hold hold;
    struct view *view = hold_bound_view(set, &hold);
    if (!view)
        return;
    lease_take_back(view->owner);
    backlog_remove(view);
    store_relaxed(view->set, NULL);
    if (is_gone)
        descriptor_forward(view->group.fds[0], PAPIFAST_REASON_CLOSING);
    lock_release(&hold);
}
