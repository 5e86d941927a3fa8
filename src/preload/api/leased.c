#include "api/leased.h"

#include "api/locked.h"
#include "views/life.h"
#include "views/on_lease.h"

/* A signal handler may have moved the lease since the key was compared. */
ALWAYS_INLINE bool runs(int set) {
    return lease_runs(&thread.lease, set);
}

/* A cold view that is used often goes to the locked route for its pages. */
ALWAYS_INLINE bool runs_as_it_is(int set) {
    struct view *view = thread.lease.view;
    if (!runs(set))
        return false;
    if (likely(!load_relaxed(view->cold)))
        return true;
    store_relaxed(view->leased.cold_calls, view->leased.cold_calls + 1);
    return view->leased.cold_calls < CALLS_TO_WARM;
}

/* A commit may end the lease, and a signal handler may then be granted one on anything. So a call
 * takes its plan and its view first. */
ALWAYS_INLINE const struct plan *leased_plan(void) {
    return &thread.lease.set->plan;
}

int leased_start(int set) {
    uint64_t key = load_relaxed(thread.lease.key);
    return key & KEY_STOPPED && key != KEY_NONE && thread.lease.view->terms.key == (uint32_t)set &&
                   on_lease_start(&thread.lease)
               ? PAPI_OK
               : locked_start(set);
}

int leased_finish_start(int set) {
    return lease_late_commit_stands(&thread.lease) ? PAPI_OK : locked_start(set);
}

ALWAYS_INLINE bool stop_and_give(bool (*commit)(struct lease *), long long *values) {
    const struct plan *plan = leased_plan();
    const struct view *view = thread.lease.view;
    if (!commit(&thread.lease))
        return false;
    if (values)
        plan_give_words(plan, view, view->leased.stop, values);
    return true;
}

int leased_finish_stop(int set, long long *values) {
    return stop_and_give(lease_late_commit_stands, values) ? PAPI_OK : locked_stop(set, values);
}

int leased_commit_stop(int set, long long *values) {
    return runs(set) && stop_and_give(on_lease_commit_stop, values) ? PAPI_OK
                                                                    : locked_stop(set, values);
}

int leased_stop(int set, long long *values) {
    return runs(set) && on_lease_take_stop(&thread.lease) ? leased_commit_stop(set, values)
                                                          : locked_stop(set, values);
}

ALWAYS_INLINE bool read_and_give(enum effect effect, long long *values) {
    uint64_t words[thread.lease.view->group.width];
    if (!on_lease_read(&thread.lease, words))
        return false;
    plan_give(leased_plan(), effect, words, values);
    return true;
}

int leased_read(int set, long long *values) {
    return runs_as_it_is(set) && read_and_give(EFFECT_READ, values) ? PAPI_OK
                                                                    : locked_read(set, values);
}

/* Estimates, or more than a pair of the kernel's counts, take long enough to distort the next
 * region. Such an accum is a read and then a reset, as PAPI's is. */
int leased_accum(int set, long long *values) {
    if (!runs_as_it_is(set))
        return locked_accum(set, values);
    const struct group *group = &thread.lease.view->group;
    if (group->kind->estimate || (group->count > PAIR && !group_is_readable(group))) {
        arch_fence();
        return read_and_give(EFFECT_ACCUM, values) ? leased_reset(set) : locked_accum(set, values);
    }
    uint64_t words[group->width];
    const struct plan *plan = leased_plan();
    if (!on_lease_accum(&thread.lease, words))
        return locked_accum(set, values);
    plan_give(plan, EFFECT_ACCUM, words, values);
    return PAPI_OK;
}

int leased_finish_accum(int set, long long *values) {
    struct lease *lease = &thread.lease;
    const struct plan *plan = leased_plan();
    unsigned count = lease->view->group.count;
    const uint64_t *now = lease_baselines(lease, lease->view, count, lease->flip);
    const uint64_t *before = lease_baselines(lease, lease->view, count, lease->flip ^ FLIP);
    uint64_t counts[count];
    for (unsigned event = 0; event < count; event++)
        counts[event] = now[event] - before[event];
    if (!lease_late_commit_stands(lease))
        return locked_accum(set, values);
    plan_give(plan, EFFECT_ACCUM, counts, values);
    return PAPI_OK;
}

int leased_reset(int set) {
    return runs_as_it_is(set) && on_lease_reset(&thread.lease) ? PAPI_OK : locked_reset(set);
}

int leased_finish_reset(int set) {
    return lease_late_commit_stands(&thread.lease) ? PAPI_OK : locked_reset(set);
}

/* NULL unless the lease covers the set, and shows it stopped. */
ALWAYS_INLINE struct view *stopped_view(const struct set *set) {
    struct view *view = set_view(set);
    return view && load_relaxed(view->lease) == &thread.lease && !runs(set->number) ? view : NULL;
}

int leased_read_stopped(int number, long long *values) {
    const struct set *set = set_find(number);
    const struct view *view = stopped_view(set);
    if (!view || !values || !lease_holds(&thread.lease))
        return locked_read(number, values);
    plan_give_words(&set->plan, view, view->leased.stop, values);
    return PAPI_OK;
}

/* A signal handler's renewal clears the alarm, and may have missed the mark. */
int leased_reset_stopped(int number) {
    uint16_t resets = load_afresh(thread.lease.resets);
    compiler_barrier();
    struct view *view = stopped_view(set_find(number));
    if (view)
        store_relaxed(view->leased.stop[0], view->leased.stop[0] | STOP_IS_ZEROED);
    return view && lease_holds_after_barrier() && load_afresh(thread.lease.resets) == resets
               ? PAPI_OK
               : locked_reset(number);
}

int leased_state(int number, int *state) {
    life_notice_fork();
    const struct set *set = set_find(number);
    const struct view *view = set_view(set);
    if (!view || load_relaxed(view->lease) != &thread.lease || !state ||
        !lease_holds(&thread.lease))
        return locked_state(number, state);
    *state = load_relaxed(set->options) | (runs(number) ? PAPI_RUNNING : PAPI_STOPPED);
    return PAPI_OK;
}
