#include "api/general.h"

#include "api/slow.h"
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
    if (thread.lease.shape <= SHAPE_DERIVED)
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
    uint64_t counts[READING_CAPACITY];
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

NOINLINE static int renew_and_stop(struct set *set, int number, long long *values) {
    return binding_renew(set) ? general_stop(number, values) : slow_stop(number, values);
}

int general_stop_unleased(int number, long long *values) {
    struct set *set = set_find(number);
    if (slow_passes_on(set))
        return served.papi.real.stop(number, values);
    return renew_and_stop(set, number, values);
}

/* A group whose first read was checked inside its region has earned the hot path since. */
ALWAYS_INLINE void upgrade_if_plain(const struct lease *lease) {
    if (unlikely(lease->shape == SHAPE_ANY && group_is_plain(&lease->view->group)))
        binding_renew(lease->set);
}

ALWAYS_INLINE bool count_leased(int set, enum effect effect, long long *values) {
    const struct lease *lease = &thread.lease;
    uint64_t counts[READING_CAPACITY];
    note_attempt();
    if (!covers(set, 0) || (lease->shape == SHAPE_NO_PLAN && effect != EFFECT_RESET) ||
        !lease_count(effect, counts))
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

/* PAPI makes the same system call, so only a shorter way back from it keeps us level. A failure
 * leaves the errno that PAPI's own attempt will set again. */
int general_read_kernel(int set, long long *values) {
    struct lease *lease = &thread.lease;
    struct group *group = &lease->view->group;
    uint64_t baselines[GROUP_CAPACITY], reply[1 + GROUP_CAPACITY];
    unsigned count = lease->count;
    const uint64_t *current = lease_baselines(lease, count, lease->flip);
    if (unlikely(load_relaxed(group->suspect)))
        return general_read(set, values);
    for (unsigned event = 0; event < count; event++)
        baselines[event] = load_relaxed(current[event]);
    trace |= TRACE_KERNEL;
    size_t bytes = (1 + count) * sizeof *reply;
    if (unlikely(read(group->fds[0], reply, bytes) != (ssize_t)bytes || reply[0] != count))
        store_relaxed(group->suspect, true);
    else if (lease_holds(lease)) {
        for (unsigned event = 0; event < count; event++)
            values[event] = (long long)(reply[1 + event] - baselines[event]);
        return PAPI_OK;
    }
    return slow_read(set, values);
}

int general_late_accum(int set, long long *values) {
    struct lease *lease = &thread.lease;
    const uint64_t *now = lease_baselines(lease, lease->count, lease->flip);
    const uint64_t *before = lease_baselines(lease, lease->count, lease->flip ^ FLIP);
    uint64_t counts[GROUP_CAPACITY];
    for (unsigned event = 0; event < lease->count; event++)
        counts[event] = now[event] - before[event];
    if (!lease_commit_was_taken())
        return slow_accum(set, values);
    plan_give(&lease->set->plan, EFFECT_ACCUM, counts, values);
    return PAPI_OK;
}

int general_late_reset(int set) {
    return lease_commit_was_taken() ? PAPI_OK : slow_reset(set);
}
