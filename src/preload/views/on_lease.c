#include "views/on_lease.h"

#include "views/backlog.h"
#include "views/control.h"
#include "views/parking.h"

ALWAYS_INLINE uint64_t *baselines(struct lease *lease, size_t flip) {
    return lease_baselines(lease, lease->view, lease->view->group.width, flip);
}

/* Unlike a read(), a RESET cannot take data from a descriptor that the program has reused. And one
 * that comes after the lease has gone is only a later reset, since the baselines are 0. */
ALWAYS_INLINE bool reset_for_real(struct lease *lease, const struct group *group) {
    store_release(lease->resets, lease->resets + 1);
    return group_control(group, PERF_EVENT_IOC_RESET) == 0;
}

/* The times go on from where they stopped. */
NOINLINE static bool resume_times(struct view *view) {
    const struct group *group = &view->group;
    uint64_t reading[group->width];
    if (group_read(group, READ_AS_OWNER | READ_UNASKED | READ_TIMES, reading) != READ_DONE)
        return false;
    for (size_t word = group->count; word < group->width; word++) {
        uint64_t time = reading[word] - view->leased.stop[word];
        store_relaxed(view->leased.baselines[0][word], time);
        store_relaxed(view->leased.baselines[1][word], time);
    }
    return true;
}

ALWAYS_INLINE bool read_baselines(const struct group *group, uint64_t *baseline) {
    arch_fence();
    return group_read_pages(group, READ_UNASKED | READ_TOTALS, baseline) == READ_DONE;
}

/* The times stand still by themselves while the group is disabled. */
bool on_lease_start(struct lease *lease) {
    struct view *view = lease->view;
    const struct group *group = &view->group;
    bool readable = group_is_readable(group), disabled = view->terms.after_stop;
    if (!lease_holds(lease))
        return false;
    /* A parked group that has visibly lost its counters may need others to make room. */
    if (group_may_be_off(group, view->leased.sequence) &&
        ((readable && !disabled) || group_control(group, PERF_EVENT_IOC_ENABLE) != 0))
        return false;
    if (group->width > group->count && !disabled && !resume_times(view))
        return false;

    uint64_t *baseline = baselines(lease, lease->flip);
    for (size_t event = 0; !readable && event < group->count; event++)
        store_relaxed(baseline[event], 0);
    if (!(readable ? read_baselines(group, baseline) : reset_for_real(lease, group)))
        return false;
    lease_commit_key(lease, view->terms.key);
    return lease_commit_stands(lease);
}

/* Fails if a signal handler's reset has come between the baseline and the reading. */
ALWAYS_INLINE bool measure(struct lease *lease, enum read_flags flags, size_t flip,
                           uint64_t *reading, uint64_t *words) {
    const struct group *group = &lease->view->group;
    uint16_t resets = load_afresh(lease->resets);
    if (!lease_holds(lease) || group_read(group, READ_AS_OWNER | flags, reading) != READ_DONE)
        return false;
    const uint64_t *baseline = baselines(lease, flip);
    uint64_t signs = 0;
    size_t word = 0;
    for (size_t count = group->count; word < count; word++)
        signs |= words[word] = reading[word] - baseline[word];
    for (size_t width = group->width; word < width; word++)
        words[word] = reading[word] - baseline[word];
    return (int64_t)signs >= 0 && load_afresh(lease->resets) == resets && lease_holds(lease);
}

bool on_lease_read(struct lease *lease, uint64_t *words) {
    const struct group *group = &lease->view->group;
    if (group->kind->estimate && group_has_plain_pages(group) && !group->has_software &&
        lease_holds(lease) && multiplexed_try_counts(group, baselines(lease, lease->flip), words))
        return lease_holds(lease);
    if (!measure(lease, READ_RATIOS, lease->flip, words, words))
        return false;
    group_to_counts(group, words);
    return true;
}

/* If the read succeeds, the group was on its counters at the sequence number before it. */
bool on_lease_take_stop(struct lease *lease) {
    struct view *view = lease->view;
    control_page *page = view->group.first_page;
    uint64_t words[view->group.width];
    view->leased.sequence = page ? page->lock : 0;
    arch_fence();
    if (!measure(lease, 0, lease->flip, words, words))
        return false;
    copy_words(view->leased.stop, words, view->group.width);
    return true;
}

/* No jump can come between this commit and PAPI's learning of it. */
NOINLINE static bool stop_under_lock(struct lease *lease, struct view *view) {
    int saved_errno = errno;
    struct hold hold;
    lock_take(&view->owner->lock, &hold);
    bool stops = on_lease_runs(view);
    if (stops)
        lease_commit_key(lease, lease->key | KEY_STOPPED);
    lease_end(view->owner);
    if (stops && view->terms.after_stop & (AFTER_STOP_DISABLE | AFTER_STOP_UNPARK))
        parking_disable(view);
    if (stops && view->terms.after_stop & AFTER_STOP_TELL_PAPI)
        backlog_replay(view->owner);
    lock_release(&hold);
    errno = saved_errno;
    return stops;
}

/* Another thread may have started the set again, even before our DISABLE. */
COLD static void enable_if_running(struct view *view) {
    struct hold hold;
    lock_take(&view->owner->lock, &hold);
    lease_end(view->owner);
    if (view->state == VIEW_RUNNING)
        group_control(&view->group, PERF_EVENT_IOC_ENABLE);
    lock_release(&hold);
}

bool on_lease_commit_stop(struct lease *lease) {
    struct view *view = lease->view;
    enum after_stop after_stop = view->terms.after_stop;
    if (after_stop & AFTER_STOP_LOCK)
        return stop_under_lock(lease, view);
    uint64_t stopped = view->terms.key | KEY_STOPPED;
    lease_commit_key(lease, stopped);
    if (!lease_commit_stands(lease))
        return false;
    if (after_stop && group_control(&view->group, PERF_EVENT_IOC_DISABLE) == 0 &&
        (!lease_holds_after_barrier() || load_afresh(lease->key) != stopped))
        enable_if_running(view);
    return true;
}

COLD static void reset_again(struct view *view) {
    struct hold hold;
    lock_take(&view->owner->lock, &hold);
    lease_end(view->owner);
    if (view->state == VIEW_RUNNING)
        control_reset(view);
    lock_release(&hold);
}

bool on_lease_accum(struct lease *lease, uint64_t *words) {
    struct view *view = lease->view;
    uint64_t reading[view->group.width];
    uint16_t resets = load_afresh(lease->resets);
    size_t flip = lease->flip, next = lease_begin_flip(lease, flip);
    arch_fence();
    if (!measure(lease, READ_RATIOS, flip, reading, words))
        return false;
    copy_words(baselines(lease, next), reading, view->group.count);
    lease_commit_flip(lease, next);
    if (!lease_commit_stands(lease))
        return false;
    /* A signal handler's real reset has made the new baselines history. */
    if (unlikely(load_afresh(lease->resets) != resets))
        reset_again(view);
    return true;
}

static bool reset_by_reading(struct lease *lease, const struct group *group, size_t flip) {
    size_t next = lease_begin_flip(lease, flip);
    if (!read_baselines(group, baselines(lease, next)))
        return false;
    lease_commit_flip(lease, next);
    return lease_commit_stands(lease);
}

COLD static bool is_still_running(struct view *view) {
    struct hold hold;
    lock_take(&view->owner->lock, &hold);
    bool running = lease_shows_running(view);
    lock_release(&hold);
    return running;
}

bool on_lease_reset(struct lease *lease) {
    struct view *view = lease->view;
    const struct group *group = &view->group;
    size_t flip = lease->flip;
    if (!lease_holds(lease))
        return false;
    if (group_is_readable(group))
        return reset_by_reading(lease, group, flip);

    /* After an accum, the baselines and the totals would have to change at once. */
    const uint64_t *baseline = baselines(lease, flip);
    for (size_t event = 0; event < group->count; event++)
        if (baseline[event])
            return false;
    bool was_resetting = view->leased.resetting;
    view->leased.resetting = true;
    compiler_barrier();
    bool done = !group_is_readable(group) && reset_for_real(lease, group);
    view->leased.resetting = was_resetting;
    if (!done || load_afresh(lease->flip) != flip)
        return false;
    /* If another thread has stopped the set meanwhile, its values are still to be zeroed. */
    return lease_holds(lease) || is_still_running(view);
}

void on_lease_begin_region(struct view *view) {
    if (!on_lease_runs(view) || !on_lease_reset(&thread.lease))
        reset_again(view);
}
