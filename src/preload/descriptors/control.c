#include "descriptors/control.h"

#include "config/settings.h"
#include "descriptors/counts.h"
#include "descriptors/loan.h"
#include "descriptors/pages.h"
#include "descriptors/table.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int kernel_control(const struct group *group, unsigned lane, unsigned long request) {
    thread.trace |= TRACE_KERNEL;
    return ioctl(group->fds[lane], request, NULL);
}

/* For requests that PAPI did not make. */
static bool own_control(const struct group *group, unsigned lane, unsigned long request) {
    int saved_errno = errno;
    bool done = kernel_control(group, lane, request) == 0;
    errno = saved_errno;
    return done;
}

static void control_leaders(const struct group *group, unsigned long request) {
    unsigned leaders = group->facts.multiplexed ? group->count : 1;
    for (unsigned lane = 0; lane < leaders; lane++)
        own_control(group, lane, request);
}

/* Sets the baselines so that the counts go on from where they were frozen. */
static void thaw(struct group *group, const uint64_t *totals) {
    for (unsigned lane = 0; lane < group->count; lane++)
        store_relaxed(group->lanes[lane].baseline, totals[lane] - group->frozen[lane]);
}

static void release(struct group *group) {
    group_revoke_leases(group);
    if (group->phase != PHASE_PARKED)
        return;
    /* A child made without the fork handlers still shares its parent's events. */
    if (group->facts.process == getpid()) {
        uint64_t totals[GROUP_CAPACITY];
        if (counts_user_totals(group, totals))
            thaw(group, totals);
        own_control(group, 0, PERF_EVENT_IOC_DISABLE);
    }
    group->phase = PHASE_OFF;
}

void control_detach(struct group *group) {
    release(group);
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

static void lock_and_revoke(struct group *group) {
    bool locked = lock_take(&group->lock);
    group_revoke_leases(group);
    lock_release_if(&group->lock, locked);
}

void control_revoke_all(void) {
    control_release_parked();
    table_for_each_group(lock_and_revoke);
}

bool control_hold(struct group *group) {
    if (load_relaxed(group->holder) == &thread)
        return true;
    if (!thread.may_hold || !group_is_mine(group))
        return false;
    control_let_go();
    thread.group = group;
    thread.count = group->count;
    thread.leader_fd = group->fds[0];
    store_relaxed(group->holder, &thread);
    return true;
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
    bool running = group->phase != PHASE_OFF;
    if (group->facts.mapping != MAPPING_NOT_TRIED)
        return;
    bool pause = running && (group->facts.multiplexed || !group->facts.has_software);
    if (pause)
        control_leaders(group, PERF_EVENT_IOC_DISABLE);
    pages_map(group);
    if (pause)
        control_leaders(group, PERF_EVENT_IOC_ENABLE);
}

void control_prepare_start(struct group *group, bool forwarded) {
    if (!control_hold(group) && thread.group != group)
        control_release_parked();
    bool locked = lock_take(&group->lock);
    group_revoke_leases(group);
    if (group->facts.forwarded != forwarded)
        loan_recall(group);
    group->facts.forwarded = forwarded;
    if (!group->facts.first_start_ns)
        group_note_first_start(group);
    group_warms(group);
    if (!group->facts.cold && !group->inherited)
        map_pages_of_live_group(group);
    lock_release_if(&group->lock, locked);
}

/* For one software event, the kernel resets faster than it reads. */
static bool reset_is_cheaper_than_read(const struct group *group) {
    return group->count == 1 && group->facts.has_software && !group->inherited;
}

static bool totals_for_baseline(struct group *group, uint64_t *totals) {
    if (!reset_is_cheaper_than_read(group))
        return counts_totals(group, totals);
    totals[0] = 0;
    return own_control(group, 0, PERF_EVENT_IOC_RESET);
}

bool control_resume(struct group *group) {
    uint64_t totals[GROUP_CAPACITY];
    if (!counts_user_totals(group, totals)) {
        /* It waits for an ENABLE if it lost its counters, or a forked child or we stopped it. */
        if (group->facts.mapping == MAPPING_DONE || settings.stop == STOP_REAL ||
            group->facts.forks_at_open != thread_forks())
            own_control(group, 0, PERF_EVENT_IOC_ENABLE);
        if (!totals_for_baseline(group, totals))
            return false;
    }
    thaw(group, totals);
    compiler_barrier();
    group->phase = PHASE_COUNTING;
    return true;
}

/* A real reset of a running event spoils its page's offset, so the group is disabled first. */
static void rewind_for_real(struct group *group) {
    own_control(group, 0, PERF_EVENT_IOC_DISABLE);
    for (unsigned lane = 0; lane < group->count; lane++) {
        own_control(group, lane, PERF_EVENT_IOC_RESET);
        store_relaxed(group->lanes[lane].baseline, -group->frozen[lane]);
    }
    group->phase = PHASE_OFF;
}

static int enable_for_real(struct group *group, unsigned lane) {
    if (lane == 0 && group->phase == PHASE_OFF)
        loan_before_start(group);
    bool last = !group->facts.multiplexed || lane + 1 == group->count;
    int result = kernel_control(group, lane, PERF_EVENT_IOC_ENABLE);
    if (result == 0 && last)
        group->phase = PHASE_COUNTING;
    return result;
}

int control_enable(struct group *group, unsigned lane) {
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
    int result = resumed ? 0 : enable_for_real(group, lane);
    lock_release_if(&group->lock, locked);
    return result;
}

/* Multiplexed events are not parked: they would go on rotating, and their times with them. Nor
 * is any group beside them, whose counters they should get. */
static bool may_park(const struct group *group) {
    return !group->facts.multiplexed && !group->facts.forwarded && !group->loan.active &&
           !table_thread_is_multiplexing();
}

bool control_park(struct group *group) {
    uint64_t totals[GROUP_CAPACITY];
    int64_t counts[GROUP_CAPACITY];
    if (!may_park(group) || !counts_read(group, counts, totals))
        return false;
    group_freeze(group, group->count, totals);
    return true;
}

void control_finish_stop(struct group *group, bool stopped) {
    if (stopped) {
        own_control(group, 0, PERF_EVENT_IOC_DISABLE);
    } else {
        store_relaxed(thread.parked, LEASE_NONE);
        group->phase = PHASE_COUNTING;
    }
}

int control_disable(struct group *group, unsigned lane) {
    bool held = group->phase == PHASE_COUNTING && control_hold(group);
    bool locked = lock_take(&group->lock);
    group_revoke_leases(group);
    uint64_t totals[GROUP_CAPACITY];
    int result = 0;
    if (held && settings.stop == STOP_LAZY && may_park(group) &&
        counts_user_totals(group, totals)) {
        group_freeze(group, group->count, totals);
    } else if (group->phase != PHASE_PARKED) {
        result = kernel_control(group, lane, PERF_EVENT_IOC_DISABLE);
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
    if (group->inherited)
        return counts_kernel_total(group, lane, total);
    if (group->phase == PHASE_OFF || group->facts.forwarded || !group->lanes[lane].page)
        return false;
    if (group->loan.active)
        loan_end_for_reader(group);
    return counts_user_total(group, lane, total) || counts_kernel_total(group, lane, total);
}

int control_reset(struct group *group, unsigned lane) {
    bool locked = lock_take(&group->lock);
    int result = 0;
    uint64_t total = 0;
    group->loan.reads = 0;
    group->loan.barred = true;
    if (group->phase == PHASE_PARKED) {
        group->frozen[lane] = 0;
    } else {
        if (!total_for_reset(group, lane, &total))
            result = kernel_control(group, lane, PERF_EVENT_IOC_RESET);
        if (result == 0)
            store_relaxed(group->lanes[lane].baseline, total);
    }
    lock_release_if(&group->lock, locked);
    return result;
}

void control_note_read(struct group *group) {
    if (!group_is_mine(group) || thread.probe)
        return;
    bool earned = group->facts.mapping == MAPPING_DONE && loan_is_earned(group);
    if (likely(!earned && !group->facts.cold) || !lock_take(&group->lock))
        return;
    if (earned)
        loan_offer(group);
    else if (group_warms(group))
        map_pages_of_live_group(group);
    lock_release(&group->lock);
}
