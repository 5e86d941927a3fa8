#include "views/lease.h"

#include "base/system.h"
#include "kernel/multiplexed.h"
#include "kernel/pages.h"

/* Another thread's call costs a barrier on every CPU, so a lease waits until those pause. */
enum { CALLS_TO_SETTLE = 32 };

static void copy_words(uint64_t *to, const uint64_t *from, unsigned count) {
    for (unsigned word = 0; word < count; word++)
        store_relaxed(to[word], load_relaxed(from[word]));
}

/* See lease_note_reset, which changes both sides. */
static void copy_baselines(struct view *view, uint64_t *to, const uint64_t *from) {
    unsigned resets;
    do {
        resets = load_relaxed(view->owner->nested_resets);
        compiler_barrier();
        copy_words(to, from, view->group.width);
        compiler_barrier();
    } while (resets != load_relaxed(view->owner->nested_resets));
}

static void take_stop(struct view *view) {
    if (!load_relaxed(view->leased.news))
        return;
    copy_words(view->latest, view->leased.stop, view->group.width);
    view->stops++;
    compiler_barrier();
    store_relaxed(view->leased.news, 0);
}

/* Each step can be repeated, by a signal handler in the middle or by the next caller after a
 * jump. */
static void copy_out(struct owner *owner, struct lease *lease) {
    struct lease_mark mark = {.running = load_acquire(lease->running)};
    mark.flip = load_acquire(lease->flip);
    struct view *view = load_acquire(lease->view), *left = load_relaxed(lease->left);
    bool only_moved = !mark.running && left && !(load_relaxed(view->leased.news) & STOP_IS_LAST);
    /* A repeat would find the news gone. */
    if (!owner->knows_current)
        owner->current = only_moved ? left : view;
    compiler_barrier();
    owner->knows_current = true;
    /* One that runs beside the lease has left its last stop behind. */
    for (struct view *other = owner->enabled; other; other = other->next)
        if (other != view && (other == owner->granted || other->state != VIEW_RUNNING))
            take_stop(other);
    if (mark.running)
        copy_baselines(view, view->baseline, lease_baselines(lease, view->group.width, mark.flip));
    else
        take_stop(view);
    if (owner->granted != view)
        store_relaxed(owner->granted->state, VIEW_STOPPED);
    store_relaxed(view->state, mark.running ? VIEW_RUNNING : VIEW_STOPPED);
    owner->taken = mark;
}

NOINLINE static void revoke_lease(struct owner *owner, bool foreign) {
    struct lease *lease = &owner->thread->lease;
    store_relaxed(lease->revoked, true);
    if (foreign)
        system_fence_all_threads();
    compiler_barrier();
    store_relaxed(lease->key, KEY_NONE);
    copy_out(owner, lease);
    compiler_barrier();
    store_release(owner->leased, false);
}

void lease_take_back(struct owner *owner) {
    bool foreign = !owner_is_self(owner);
    if (foreign)
        owner->unrest = CALLS_TO_SETTLE;
    else
        store_relaxed(thread.lease.key, KEY_NONE); /* A late call may have stored one. */
    if (owner->leased)
        revoke_lease(owner, foreign);
}

void lease_clear_view(struct view *view) {
    if (view->state != VIEW_RUNNING || view == view->owner->granted)
        lease_take_back(view->owner);
}

void lease_hold_view(struct view *view, struct hold *hold) {
    lock_take(&view->owner->lock, hold);
    lease_clear_view(view);
}

void lease_note_reset(struct view *view, const struct hold *hold) {
    struct lease *lease = &thread.lease;
    if (!hold_is_nested(hold) || !view_is_mine(view) || lease->view != view)
        return;
    copy_words(lease_baselines(lease, view->group.width, lease->flip), view->baseline,
               view->group.width);
    store_relaxed(view->owner->nested_resets, view->owner->nested_resets + 1);
}

static bool marks_agree(const struct owner *owner) {
    return owner->taken.flip == thread.lease.flip && owner->taken.running == thread.lease.running;
}

/* Where the marks differ, this is a signal handler between a late commit and its question. */
bool lease_is_available(struct owner *owner, const struct hold *hold) {
    if (!owner_is_self(owner) || hold_is_nested(hold) || !owner->thread)
        return false;
    owner->unrest -= owner->unrest > 0;
    return !owner->unrest && (owner->leased || marks_agree(owner));
}

void lease_grant(const struct lease_terms *terms) {
    struct view *view = terms->view;
    struct owner *owner = view->owner;
    struct lease *lease = &thread.lease;
    bool running = view->state == VIEW_RUNNING;
    CHECK(view_is_mine(view) && view_has_started(view) && !owner->leased);
    view_check(view);

    store_relaxed(lease->left, NULL);
    lease_take_terms(lease, terms);
    owner->taken.running = running;
    store_relaxed(lease->running, running);
    unsigned width = view->group.width;
    if (running)
        copy_baselines(view, lease_baselines(lease, width, lease->flip), view->baseline);
    else
        copy_words(view->leased.stop, view->latest, width);
    /* A reset moves only the totals, so both copies need the times. */
    if (running && width > view->group.count)
        copy_words(lease_baselines(lease, width, lease->flip ^ FLIP), view->baseline, width);
    owner->granted = owner->current = view;
    owner->knows_current = false;
    store_relaxed(lease->revoked, false);
    compiler_barrier();
    owner->leased = true;
    compiler_barrier();
    bool tells = terms->manner.after_stop & AFTER_STOP_TELL_PAPI;
    store_relaxed(lease->key,
                  terms->key | (running ? 0 : KEY_STOPPED | (tells ? KEY_TELL_PAPI : 0)));
}

bool lease_commit_was_taken(void) {
    struct lease *lease = &thread.lease;
    struct owner *owner = lease->view->owner;
    struct hold hold;
    store_relaxed(lease->key, KEY_NONE);
    lock_take(&owner->lock, &hold);
    lease_take_back(owner); /* In case that its revoker jumped out. */
    bool taken = marks_agree(owner);
    owner->taken = (struct lease_mark){lease->flip, lease->running};
    store_relaxed(lease->view->leased.news, 0);
    lock_release(&hold);
    return taken;
}

ALWAYS_INLINE bool keep_errno_unless(bool done, int saved_errno) {
    if (unlikely(!done))
        errno = saved_errno;
    return done;
}

/* The totals start from 0, and the times go on from where they stopped. */
ALWAYS_INLINE bool resume(struct lease *lease, uint64_t running_key, bool ends_with_reset) {
    struct view *view = lease->view;
    struct group *group = &view->group;
    uint64_t *baseline = lease_baselines(lease, group->width, lease->flip);
    int saved_errno = errno;
    arch_fence();
    if (!keep_errno_unless(group->kind->resume(group, baseline), saved_errno))
        return false;
    /* A reset moves only the totals, so both copies get the times. */
    for (unsigned word = group->count; word < group->width; word++)
        view->leased.baselines[0][word] = view->leased.baselines[1][word] =
            baseline[word] - view->leased.stop[word];
    if (ends_with_reset && !keep_errno_unless(lease_reset_for_real(lease, group), saved_errno))
        return false;
    lease_commit_start(lease, running_key);
    return true;
}

/* An ioctl cannot be taken back, so a call that makes one holds the lock, which is cheap beside
 * it. A multiplexed group's reset keeps the reading of its times out of the region. */
NOINLINE static bool start_in_kernel(struct lease *lease, uint64_t running_key) {
    const struct group *group = &lease->view->group;
    bool resets = group->kind->each_event_leads && group_may_be_reset_running(group);
    struct hold hold;
    lock_take(&lease->view->owner->lock, &hold);
    bool started = lease_holds(lease) && resume(lease, running_key, resets);
    lock_release(&hold);
    return started && lease_commit_stands(lease);
}

NOINLINE static bool start_by_reading(struct lease *lease, uint64_t running_key) {
    bool started = resume(lease, running_key, false) && lease_commit_stands(lease);
    lease_trim(lease, (int)running_key);
    return started;
}

NOINLINE static bool start_without_clock(struct lease *lease, uint64_t running_key) {
    struct view *view = lease->view;
    size_t current = lease->flip / FLIP;
    int saved_errno = errno;
    arch_fence();
    if (!keep_errno_unless(multiplexed_resume_without_clock(&view->group, view->leased.stop,
                                                            view->leased.baselines[current],
                                                            view->leased.baselines[!current]),
                           saved_errno))
        return false;
    lease_commit_start(lease, running_key);
    return lease_commit_stands(lease);
}

bool lease_start(uint64_t running_key) {
    struct lease *lease = &thread.lease;
    const struct group *group = &lease->view->group;
    if (!group_resumes_by_reading(group))
        return start_in_kernel(lease, running_key);
    return multiplexed_lacks_clock(group) ? start_without_clock(lease, running_key)
                                          : start_by_reading(lease, running_key);
}

bool lease_stop(struct lease *lease, uint64_t running_key) {
    struct view *view = lease->view;
    struct group *group = &view->group;
    uint64_t reading[READING_CAPACITY];
    unsigned resets = load_afresh(group->resets);
    size_t flip = load_afresh(lease->flip);
    group_witness(group);
    arch_fence();
    if (group->kind->read(group, READ_AS_OWNER, reading) != READ_DONE)
        return false;
    const uint64_t *baseline = lease_baselines(lease, group->width, flip);
    for (unsigned word = 0; word < group->width; word++)
        store_relaxed(view->leased.stop[word], reading[word] - baseline[word]);
    if (load_afresh(group->resets) != resets)
        return false;
    lease_commit_stop(lease, view, running_key);
    return lease_commit_stands(lease);
}

bool lease_reset_in_kernel(struct lease *lease) {
    struct view *view = lease->view;
    struct hold hold;
    bool done = lock_take(&view->owner->lock, &hold) && lease_holds(lease);
    if (likely(done))
        pages_before_reset(&view->group);
    done = done && lease_reset_for_real(lease, &view->group) && lease_holds(lease);
    lock_release(&hold);
    return done;
}
