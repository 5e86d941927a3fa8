#include "api/general.h"

#include "api/slow.h"
#include "kernel/multiplexed.h"
#include "sets/binding.h"
#include "sets/start.h"
#include "views/unparked.h"

/* If PAPI has been told of the start, only the view is left. */
COLD static int start_without_lease(int set) {
    if (thread.lease.manner.after_stop & AFTER_STOP_TELL_PAPI)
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

int general_start_disabled(int set, uint64_t running_key, struct lease *lease) {
    return likely(unparked_arm(lease, running_key)) ? start_enable(set, &lease->view->group)
                                                    : start_without_lease(set);
}

int general_late_start(int set) {
    return lease_commit_was_taken() ? PAPI_OK : start_without_lease(set);
}

NOINLINE static int finish_stop(long long *values) {
    struct lease *lease = &thread.lease;
    struct view *view = lease->view;
    const struct set *set = lease->set;
    unsigned after_stop = lease->manner.after_stop;
    uint64_t counts[view->group.count]; /* No more, as it lies above PAPI's deepest frame. */
    view_counts(view, view->leased.stop, counts);
    if (after_stop & AFTER_STOP_DISABLE)
        unparked_disable(lease);
    if (after_stop & AFTER_STOP_TELL_PAPI) {
        lease_set_key(lease, load_relaxed(lease->key) | KEY_TELL_PAPI);
        return slow_tell_stop(set, view, counts, values);
    }
    if (values)
        plan_give(&set->plan, EFFECT_READ, counts, values);
    return PAPI_OK;
}

int general_after_stop(int set, long long *values) {
    return lease_commit_stands(&thread.lease) ? finish_stop(values) : slow_stop(set, values);
}

int general_stop_any(int set, long long *values, struct lease *lease) {
    return lease_stop(lease, (uint32_t)set | KEY_UNPAIRED) ? finish_stop(values)
                                                           : slow_stop(set, values);
}

int general_stop(int set, long long *values) {
    uint64_t key = load_relaxed(thread.lease.key);
    note_attempt();
    return (key & ~KEY_UNPAIRED) == (uint32_t)set && lease_stop(&thread.lease, key)
               ? finish_stop(values)
               : slow_stop(set, values);
}

/* A cold view may have earned its pages and a plan, and a group whose first read was checked inside
 * its region the hot path. */
ALWAYS_INLINE void seek_upgrade(const struct lease *lease) {
    struct view *view = lease->view;
    if (lease->manner.plan == PLAN_NONE) {
        if (!plan_is_of(&lease->set->plan, view) && !view_stays_cold(view))
            binding_seek_plan(lease->set);
    } else if (unlikely(lease_shape(lease) == SHAPE_ANY &&
                        (group_is_plain(&view->group) || multiplexed_is_plain(&view->group)))) {
        binding_renew(lease->set);
    }
}

int general_give(int set, enum effect effect, const uint64_t *counts, long long *values) {
    const struct lease *lease = &thread.lease;
    int status = PAPI_OK;
    if (lease->manner.plan == PLAN_NONE)
        status = slow_give(set, lease->view, effect, counts, values);
    else
        plan_give(&lease->set->plan, effect, counts, values);
    seek_upgrade(lease);
    return status;
}

/* Keeps the rest of an accum out of the next region. */
ALWAYS_INLINE int trim(int set) {
    struct lease *lease = &thread.lease;
    if (!covers(set, 0))
        return PAPI_OK;
    if (group_may_be_reset_running(&lease->view->group))
        return likely(lease_reset_in_kernel(lease)) || !lease_holds(lease) ? PAPI_OK
                                                                           : slow_reset(set);
    lease_trim(lease, set);
    return PAPI_OK;
}

int general_finish_accum(int set, enum effect made, const uint64_t *counts, long long *values) {
    int status = general_give(set, EFFECT_ACCUM, counts, values);
    if (unlikely(status != PAPI_OK))
        return status;
    return made == EFFECT_ACCUM ? trim(set) : general_reset(set);
}

int general_read_any(int set, long long *values, struct lease *lease) {
    uint64_t counts[GROUP_CAPACITY];
    return lease_count(lease, EFFECT_READ, counts) ? general_give(set, EFFECT_READ, counts, values)
                                                   : slow_read(set, values);
}

int general_accum_any(int set, long long *values, struct lease *lease) {
    uint64_t counts[GROUP_CAPACITY];
    enum effect made = general_first_step_of_accum(lease);
    arch_fence();
    return lease_count(lease, made, counts) ? general_finish_accum(set, made, counts, values)
                                            : slow_accum(set, values);
}

NOINLINE static int reset_and_upgrade(int set, struct lease *lease) {
    seek_upgrade(lease);
    arch_fence();
    bool done = covers(set, 0) && (group_may_be_reset_running(&lease->view->group)
                                       ? lease_reset_in_kernel(lease)
                                       : lease_count(lease, EFFECT_RESET, NULL));
    return likely(done) ? PAPI_OK : slow_reset(set);
}

/* One event's saves no system call, so it has no time to spare. */
int general_reset_any(int set, struct lease *lease) {
    if (lease->manner.plan == PLAN_NONE || !group_may_be_reset_running(&lease->view->group))
        return reset_and_upgrade(set, lease);
    return likely(lease_reset_in_kernel(lease)) ? PAPI_OK : slow_reset(set);
}

int general_read(int set, long long *values) {
    note_attempt();
    return covers(set, 0) ? general_read_any(set, values, &thread.lease) : slow_read(set, values);
}

int general_accum(int set, long long *values) {
    note_attempt();
    return covers(set, 0) ? general_accum_any(set, values, &thread.lease) : slow_accum(set, values);
}

int general_reset(int set) {
    note_attempt();
    return covers(set, 0) ? general_reset_any(set, &thread.lease) : slow_reset(set);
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
