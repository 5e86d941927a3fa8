#include "descriptors/control.h"

#include "config/settings.h"
#include "descriptors/counts.h"
#include "descriptors/loan.h"
#include "descriptors/multiplex.h"
#include "descriptors/pages.h"
#include "descriptors/rivals.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int kernel_control(const struct group *group, unsigned lane, unsigned long request) {
    thread.trace |= TRACE_KERNEL;
    return ioctl(group->fds[lane], request, NULL);
}

static int control_leaders(const struct group *group, unsigned long request) {
    unsigned leaders = group->facts.multiplexed ? group->count : 1;
    int result = 0;
    for (unsigned lane = 0; lane < leaders && result == 0; lane++)
        result = kernel_control(group, lane, request);
    return result;
}

/* For requests that PAPI did not make. */
static bool own_control(const struct group *group, unsigned long request) {
    int saved_errno = errno;
    bool done = control_leaders(group, request) == 0;
    errno = saved_errno;
    return done;
}

/* Sets the baselines so that the counts go on from where they were frozen. */
static void thaw(struct group *group, const uint64_t *totals) {
    for (unsigned lane = 0; lane < group->count; lane++)
        store_relaxed(group->lanes[lane].baseline, totals[lane] - group->frozen[lane]);
}

static void freeze(struct group *group, const uint64_t *totals) {
    for (unsigned lane = 0; lane < group->count; lane++)
        group->frozen[lane] = totals[lane] - load_relaxed(group->lanes[lane].baseline);
    group_park(group);
}

static void release(struct group *group) {
    group_revoke_leases(group);
    if (group->phase != PHASE_PARKED)
        return;
    /* A child made without the fork handlers still shares its parent's events. */
    if (group->facts.process == getpid()) {
        uint64_t totals[GROUP_CAPACITY];
        if (!group->facts.multiplexed && counts_user_totals(group, totals))
            thaw(group, totals);
        own_control(group, PERF_EVENT_IOC_DISABLE);
    }
    group->phase = PHASE_OFF;
}

void control_detach(struct group *group) {
    release(group);
    group_move_lanes(group, group->own_lanes);
    store_relaxed(group->holder, NULL);
}

static void with_held_group(void (*action)(struct group *)) {
    struct group *group = thread.group;
    if (!group || load_relaxed(group->holder) != &thread)
        return;
    bool locked = lock_take(&group->lock);
    if (group->holder == &thread)
        action(group);
    lock_release_if(&group->lock, locked);
}

void control_release_parked(void) {
    with_held_group(release);
}

void control_let_go(void) {
    with_held_group(control_detach);
}

static void lock_and_revoke(struct group *group, const void *unused) {
    (void)unused;
    bool locked = lock_take(&group->lock);
    group_revoke_leases(group);
    lock_release_if(&group->lock, locked);
}

void control_revoke_all(void) {
    rivals_forget();
    control_release_parked();
    table_for_each_group(lock_and_revoke, NULL);
}

bool control_hold(struct group *group) {
    if (load_relaxed(group->holder) == &thread)
        return true;
    if (!thread.may_hold || !group_is_mine(group) || group->facts.cold)
        return false;
    control_let_go();
    bool locked = lock_take(&group->lock);
    group->facts.process = getpid();
    thread.group = group;
    thread.count = group->facts.multiplexed ? 0 : group->count;
    thread.leader_fd = group->fds[0];
    if (thread.count && thread.count <= THREAD_LANES)
        group_move_lanes(group, thread.lanes);
    store_relaxed(group->holder, &thread);
    lock_release_if(&group->lock, locked);
    return true;
}

bool control_holds_other_than(const struct group *group) {
    return thread.group && thread.group != group && load_relaxed(thread.group->holder) == &thread;
}

void control_lease_running(struct group *group, uint64_t lease) {
    if (!lock_take(&group->lock))
        return;
    if (group->holder == &thread && group->phase == PHASE_COUNTING)
        store_relaxed(thread.running, lease);
    lock_release(&group->lock);
}

/* The first mapping of a running event publishes a wrong offset if the event has been read(). */
static void map_pages_of_live_group(struct group *group) {
    if (group->facts.mapping != MAPPING_NOT_TRIED)
        return;
    bool pause =
        group->phase != PHASE_OFF && (group->facts.multiplexed || !group->facts.has_software);
    if (pause)
        own_control(group, PERF_EVENT_IOC_DISABLE);
    pages_map(group);
    if (pause)
        own_control(group, PERF_EVENT_IOC_ENABLE);
}

static void release_if_rival(struct group *group, const void *starting) {
    bool locked = lock_take(&group->lock);
    if (group != starting && group->holder &&
        group->owner == ((const struct group *)starting)->owner)
        release(group);
    lock_release_if(&group->lock, locked);
}

void control_prepare_start(struct group *group, bool forwarded) {
    if (!group->facts.first_start_ns)
        group_note_first_start(group);
    group_warms(group);
    if (!control_hold(group) && thread.group != group)
        control_release_parked();
    if (!group_is_mine(group) && !group->inherited)
        table_for_each_group(release_if_rival, group);

    bool locked = lock_take(&group->lock);
    group_revoke_leases(group);
    if (group->facts.forwarded != forwarded)
        loan_recall(group);
    group->facts.forwarded = forwarded;
    if (!group->facts.cold && !group->inherited)
        map_pages_of_live_group(group);
    lock_release_if(&group->lock, locked);
}

/* For one software event, the kernel resets faster than it reads. */
static bool totals_for_baseline(struct group *group, uint64_t *totals) {
    if (group->count > 1 || !group->facts.has_software || group->inherited)
        return group->facts.multiplexed ? multiplex_totals(group, totals)
                                        : counts_totals(group, totals);
    totals[0] = 0;
    return own_control(group, PERF_EVENT_IOC_RESET);
}

/* We stopped it for real, or a forked child may have. */
static bool may_be_disabled(const struct group *group) {
    return settings.stop == STOP_REAL || group->facts.forks_at_open != thread_forks();
}

static bool totals_to_resume(struct group *group, uint64_t *totals) {
    if (group->facts.multiplexed) {
        if (may_be_disabled(group) && !multiplex_is_visibly_enabled(group))
            own_control(group, PERF_EVENT_IOC_ENABLE);
        return multiplex_thaw_times(group, totals);
    }
    if (counts_user_totals(group, totals))
        return true;
    /* A pinned group that lost its counters waits for an ENABLE too. */
    if (group->facts.mapping == MAPPING_DONE || may_be_disabled(group))
        own_control(group, PERF_EVENT_IOC_ENABLE);
    return totals_for_baseline(group, totals);
}

bool control_resume(struct group *group) {
    uint64_t totals[GROUP_CAPACITY];
    if (!totals_to_resume(group, totals))
        return false;
    thaw(group, totals);
    compiler_barrier();
    group->phase = PHASE_COUNTING;
    return true;
}

int control_flush_resets(struct group *group) {
    int result = 0;
    for (unsigned lane = 0; group->pending_resets && result == 0; lane++) {
        if (group->pending_resets >> lane & 1)
            result = kernel_control(group, lane, PERF_EVENT_IOC_RESET);
        group->pending_resets &= ~(UINT64_C(1) << lane);
    }
    return result;
}

/* A real reset of a running event spoils its page's offset, so the group is disabled first. */
static void rewind_for_real(struct group *group) {
    own_control(group, PERF_EVENT_IOC_DISABLE);
    for (unsigned lane = 0; lane < group->count; lane++)
        store_relaxed(group->lanes[lane].baseline, -group->frozen[lane]);
    group->pending_resets = (UINT64_C(1) << group->count) - 1;
    group->phase = PHASE_OFF;
}

/* A short life leaves no other way to pay for the hooks. Other groups start from a real 0, which
 * a loan needs. */
static void replace_resets_by_tested_totals(struct group *group) {
    if (group->facts.cold && !group->facts.forwarded && group->tested_count == group->count &&
        group->pending_resets == (UINT64_C(1) << group->count) - 1) {
        control_set_baselines(group, group->frozen);
        group->pending_resets = 0;
    }
    group->tested_count = 0;
}

static int enable_for_real(struct group *group) {
    uint64_t unused[GROUP_CAPACITY];
    replace_resets_by_tested_totals(group);
    if (control_flush_resets(group) != 0)
        return -1;
    if (group->times_frozen)
        multiplex_thaw_times(group, unused);
    if (group->phase == PHASE_OFF)
        loan_before_start(group);
    int result = control_leaders(group, PERF_EVENT_IOC_ENABLE);
    if (result == 0)
        group->phase = PHASE_COUNTING;
    return result;
}

int control_enable(struct group *group) {
    bool locked = lock_take(&group->lock);
    group->loan.reads = 0;
    group->loan.barred = false;
    bool needs_zero_baselines = group->facts.forwarded || group->loan.wanted;
    bool resumed = false;
    if (group->phase == PHASE_PARKED) {
        resumed = !needs_zero_baselines && control_resume(group);
        if (!resumed)
            rewind_for_real(group);
    }
    int result = resumed ? 0 : enable_for_real(group);
    lock_release_if(&group->lock, locked);
    return result;
}

static bool may_park(const struct group *group) {
    return !group->facts.forwarded && !group->loan.active && !rivals_exist(group);
}

bool control_park(struct group *group) {
    uint64_t totals[GROUP_CAPACITY];
    if (!may_park(group))
        return false;
    if (group->facts.multiplexed)
        return multiplex_freeze(group);
    if (!counts_user_totals(group, totals) && !counts_read_kernel(group, totals))
        return false;
    freeze(group, totals);
    return true;
}

void control_finish_stop(struct group *group, bool stopped) {
    if (stopped) {
        own_control(group, PERF_EVENT_IOC_DISABLE);
        return;
    }
    uint64_t unused[GROUP_CAPACITY];
    if (group->times_frozen)
        multiplex_thaw_times(group, unused);
    store_relaxed(thread.parked, LEASE_NONE);
    group->phase = PHASE_COUNTING;
}

/* Without a wrapper, nothing says that the caller is PAPI, which never looks at a stopped set's
 * times; and a second read() would cost more than the DISABLE. */
static bool park_unwrapped(struct group *group) {
    uint64_t totals[GROUP_CAPACITY];
    if (settings.stop != STOP_LAZY || group->facts.multiplexed || !may_park(group) ||
        !counts_user_totals(group, totals))
        return false;
    freeze(group, totals);
    return true;
}

int control_disable(struct group *group) {
    bool held = group->phase == PHASE_COUNTING && control_hold(group);
    bool locked = lock_take(&group->lock);
    group_revoke_leases(group);
    int result = 0;
    if (group->phase != PHASE_PARKED && !(held && park_unwrapped(group))) {
        result = control_leaders(group, PERF_EVENT_IOC_DISABLE);
        if (result == 0)
            group->phase = PHASE_OFF;
        loan_after_stop(group);
    }
    lock_release_if(&group->lock, locked);
    return result;
}

void control_set_baselines(struct group *group, const uint64_t *totals) {
    if (unlikely(group->loan.active))
        loan_end_for_reader(group);
    group->loan.reads = 0;
    for (unsigned lane = 0; lane < group->count; lane++)
        store_relaxed(group->lanes[lane].baseline, totals[lane]);
}

bool control_reset_all(struct group *group) {
    uint64_t totals[GROUP_CAPACITY];
    if (!totals_for_baseline(group, totals))
        return false;
    control_set_baselines(group, totals);
    return true;
}

/* A real reset would spoil the page of a running event, or the counts of a forked parent. */
static bool total_for_reset(struct group *group, unsigned lane, uint64_t *total) {
    bool read_by_papi = group->facts.forwarded && !group->facts.multiplexed;
    if (!group->inherited && (read_by_papi || !group->lanes[lane].page))
        return false;
    if (group->loan.active)
        loan_end_for_reader(group);
    return group->facts.multiplexed ? multiplex_total(group, lane, total)
                                    : counts_total(group, lane, total);
}

/* PAPI resets a stopped set more often than it needs to, so those resets wait for the start. */
int control_reset(struct group *group, unsigned lane) {
    bool locked = lock_take(&group->lock);
    int result = 0;
    uint64_t total = 0;
    group->loan.reads = 0;
    group->loan.barred = true;
    if (group->phase == PHASE_PARKED)
        group->frozen[lane] = 0;
    else if (group->phase == PHASE_OFF && !group->inherited)
        group->pending_resets |= UINT64_C(1) << lane;
    else if (!total_for_reset(group, lane, &total))
        result = kernel_control(group, lane, PERF_EVENT_IOC_RESET);
    if (result == 0 && group->phase != PHASE_PARKED)
        store_relaxed(group->lanes[lane].baseline, total);
    lock_release_if(&group->lock, locked);
    return result;
}

void control_note_read(struct group *group) {
    bool earned = group->facts.mapping == MAPPING_DONE && loan_is_earned(group);
    if (likely(!earned && !group->facts.cold) || !lock_take(&group->lock))
        return;
    if (earned)
        loan_offer(group);
    else if (group_warms(group))
        map_pages_of_live_group(group);
    lock_release(&group->lock);
}
