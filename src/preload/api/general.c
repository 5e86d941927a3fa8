#include "api/general.h"

#include "api/slow.h"
#include "kernel/multiplexed.h"
#include "sets/binding.h"
#include "sets/start.h"
#include "views/parking.h"

/* If PAPI has been told of the start, only the view is left. */
COLD static int start_without_lease(int set) {
    if (thread.lease.after_stop & AFTER_STOP_TELL_PAPI)
        return start_view(set_find(set));
    return slow_start(set);
}

ALWAYS_INLINE bool covers(int set, uint64_t state) {
    return (load_relaxed(thread.lease.key) & ~(KEY_UNPAIRED | KEY_TELL_PAPI)) ==
           ((uint32_t)set | state);
}

ALWAYS_INLINE void note_attempt(void) {
    if (lease_is_in_user_space(&thread.lease))
        trace |= TRACE_RETRIED;
}

int general_start(int set, uint64_t running_key) {
    note_attempt();
    return covers(set, KEY_STOPPED) && lease_start(running_key) ? PAPI_OK
                                                                : start_without_lease(set);
}

int general_late_start(int set) {
    return lease_commit_was_taken() ? PAPI_OK : start_without_lease(set);
}

/* It has not shown that it is restarted, or something else wants the counters. */
static void disable_now(struct view *view) {
    int saved_errno = errno;
    struct hold hold;
    lease_hold_view(view, &hold);
    if (view_is_parked(view))
        parking_disable(view);
    lock_release(&hold);
    errno = saved_errno;
}

NOINLINE static int finish_stop(long long *values) {
    struct lease *lease = &thread.lease;
    struct view *view = lease->view;
    const struct set *set = lease->set;
    unsigned after_stop = lease->after_stop;
    uint64_t counts[view->group.count]; /* No more, as it lies above PAPI's deepest frame. */
    view_counts(view, view->leased.stop, counts);
    if (after_stop & AFTER_STOP_DISABLE)
        disable_now(view);
    if (after_stop & AFTER_STOP_TELL_PAPI) {
        lease_set_key(lease, load_relaxed(lease->key) | KEY_TELL_PAPI);
        return slow_tell_stop(set, view, counts, values);
    }
    if (values)
        plan_give(&set->plan, EFFECT_READ, counts, values);
    return PAPI_OK;
}

int general_after_stop(int set, long long *values) {
    return lease_holds(&thread.lease) || lease_commit_was_taken() ? finish_stop(values)
                                                                  : slow_stop(set, values);
}

int general_stop(int set, long long *values) {
    uint64_t key = load_relaxed(thread.lease.key);
    note_attempt();
    return (key & ~KEY_UNPAIRED) == (uint32_t)set && lease_stop(key) ? finish_stop(values)
                                                                     : slow_stop(set, values);
}

NOINLINE static int renew_and_stop(int number, long long *values, struct set *set) {
    return binding_renew(set) ? general_stop(number, values) : slow_stop(number, values);
}

int general_stop_unleased(int number, long long *values, const struct lease *lease) {
    struct set *set = set_find(number);
    return slow_passes_on(set, (const struct thread *)lease) ? served.papi.real.stop(number, values)
                                                             : renew_and_stop(number, values, set);
}

/* A group whose first read was checked inside its region has earned the hot path since. */
ALWAYS_INLINE void upgrade_if_plain(const struct lease *lease) {
    const struct group *group = &lease->view->group;
    if (unlikely(lease_shape(lease) == SHAPE_ANY &&
                 (group_is_plain(group) || multiplexed_is_plain(group))))
        binding_renew(lease->set);
}

ALWAYS_INLINE bool count_leased(int set, enum effect effect, long long *values) {
    const struct lease *lease = &thread.lease;
    uint64_t counts[GROUP_CAPACITY];
    note_attempt();
    if (!covers(set, 0) || lease_shape(lease) == SHAPE_NO_PLAN || !lease_count(effect, counts))
        return false;
    plan_give(&lease->set->plan, effect, counts, values);
    upgrade_if_plain(lease);
    return true;
}

NOINLINE static bool read_leased(int set, long long *values) {
    return count_leased(set, EFFECT_READ, values);
}

NOINLINE static bool accum_leased(int set, long long *values) {
    return count_leased(set, EFFECT_ACCUM, values);
}

NOINLINE static bool reset_leased(int set) {
    return count_leased(set, EFFECT_RESET, NULL);
}

int general_read(int set, long long *values) {
    return read_leased(set, values) ? PAPI_OK : slow_read(set, values);
}

int general_accum(int set, long long *values) {
    return accum_leased(set, values) ? PAPI_OK : slow_accum(set, values);
}

int general_reset(int set) {
    return reset_leased(set) ? PAPI_OK : slow_reset(set);
}

/* PAPI makes the same system call, so only a shorter way back from it keeps us level. The baselines
 * come first: a signal handler's reset in between must not make a count negative. */
ALWAYS_INLINE bool count_by_kernel(struct lease *lease, enum effect effect, long long *values) {
    uint64_t baselines[GROUP_CAPACITY], reply[1 + GROUP_CAPACITY];
    const struct group *group = &lease->view->group;
    unsigned count = group->count, resets = load_afresh(group->resets);
    size_t flip = load_afresh(lease->flip);
    const uint64_t *current = lease_baselines(lease, count, flip);
    for (unsigned event = 0; event < count; event++)
        baselines[event] = load_relaxed(current[event]);
    if (unlikely(!lease_read_kernel(lease, reply) || load_afresh(group->resets) != resets))
        return false;
    if (effect == EFFECT_ACCUM) {
        uint64_t *next = lease_baselines(lease, count, flip ^ FLIP);
        for (unsigned event = 0; event < count; event++)
            next[event] = reply[1 + event];
        lease_commit_reset(lease, flip);
        lease_heed_resets(lease, group, resets);
    }
    if (!lease_holds(lease) && (effect == EFFECT_READ || !lease_commit_was_taken()))
        return false;
    for (unsigned event = 0; event < count; event++)
        give_value(&values[event], effect, reply[1 + event] - baselines[event]);
    return true;
}

int general_read_kernel(int set, long long *values, struct lease *lease) {
    return likely(count_by_kernel(lease, EFFECT_READ, values)) ? PAPI_OK
                                                               : general_read(set, values);
}

int general_accum_kernel(int set, long long *values, struct lease *lease) {
    return likely(count_by_kernel(lease, EFFECT_ACCUM, values)) ? PAPI_OK
                                                                : general_accum(set, values);
}

int general_reset_kernel(int set, struct lease *lease) {
    (void)lease;
    return likely(lease_count(EFFECT_RESET, NULL)) ? PAPI_OK : slow_reset(set);
}

ALWAYS_INLINE bool stop_by_kernel(struct lease *lease, uint64_t running_key) {
    struct view *view = lease->view;
    uint64_t reply[1 + GROUP_CAPACITY];
    group_witness(&view->group);
    unsigned resets = load_afresh(view->group.resets);
    size_t flip = lease->flip;
    if (unlikely(!lease_read_kernel(lease, reply)))
        return false;
    const uint64_t *baselines = lease_baselines(lease, view->group.count, flip);
    for (unsigned event = 0; event < view->group.count; event++)
        store_relaxed(view->leased.stop[event], reply[1 + event] - baselines[event]);
    if (unlikely(load_afresh(view->group.resets) != resets))
        return false;
    lease_commit_stop(lease, view, running_key);
    return true;
}

/* All that precedes the system call is in the region. */
int general_stop_kernel(int set, long long *values, struct lease *lease) {
    return group_reads_as_one_in_kernel(&lease->view->group) &&
                   stop_by_kernel(lease, (uint32_t)set | KEY_UNPAIRED)
               ? general_after_stop(set, values)
               : general_stop(set, values);
}

int general_late_accum(int set, long long *values) {
    struct lease *lease = &thread.lease;
    unsigned count = lease->view->group.count;
    const uint64_t *now = lease_baselines(lease, count, lease->flip);
    const uint64_t *before = lease_baselines(lease, count, lease->flip ^ FLIP);
    uint64_t counts[GROUP_CAPACITY];
    for (unsigned event = 0; event < count; event++)
        counts[event] = now[event] - before[event];
    if (!lease_commit_was_taken())
        return slow_accum(set, values);
    plan_give(&lease->set->plan, EFFECT_ACCUM, counts, values);
    return PAPI_OK;
}

int general_late_reset(int set) {
    return lease_commit_was_taken() ? PAPI_OK : slow_reset(set);
}
