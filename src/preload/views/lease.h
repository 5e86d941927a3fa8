/* A lease lets a thread start, stop, read and reset its own views without the lock.
 *
 * Whoever holds the lock takes the lease back before changing the owner's views, and never waits
 * for the owner, who may be anywhere in a call, or have jumped out of one:
 *
 *     the owner's call                        taking back
 *     1. compare the key                      a. set the alarm
 *     2. read the counters                    b. make every thread pass a memory barrier
 *     3. write words that nobody reads yet    c. copy out what was committed, and note it
 *     4. commit: store `key` or `flip`
 *     5. look at the alarm
 *
 * If step 5 finds nothing, step c will see the commit. Otherwise the owner asks under the lock
 * whether it did, and if not, makes the call again on the locked route. A reader changes nothing,
 * and so leaves the lease alone. */
#pragma once

#include "views/view.h"

/* Taking a lease back gives its views these steps, which look at the alarm first. The hot path
 * looks last, when a signal handler may have renewed the lease and so cleared the alarm. */
extern INTERNAL const struct steps leased_steps;

/* These need the owner's lock. */

void lease_take_back(struct owner *owner);

/* The same, for a caller that interrupts no leased call of its own thread. */
void lease_end(struct owner *owner);

/* Takes it back if it covers the view, and gives up any flip that this thread has begun. */
void lease_take_back_to_reset(struct view *view);

/* For the owner, on a running view. The lease also covers the parked views that it may move to. */
void lease_grant(struct view *view, const struct lease_terms *terms);

/* Whether a call that may be a signal handler's can grant one with this key. A leased call that it
 * has interrupted will find no alarm, and so must find the lease as it left it. */
bool lease_may_renew(const struct view *view, uint64_t key);

/* Grants one that only the hooks use, if it may, and no set is bound to the view. */
void lease_offer_to_hooks(struct view *view);

/* For a reader, on a started view, covered or not: its reading less its baseline, or its stop. */
enum read_result lease_observe(const struct view *view, uint64_t *words);

/* Whether the view runs, covered or not. */
static inline bool lease_shows_running(const struct view *view) {
    return view->lease ? load_acquire(view->lease->key) == view->terms.key
                       : view->state == VIEW_RUNNING;
}

/* The rest is for the owner, without the lock. */

ALWAYS_INLINE uint64_t *lease_baselines(struct lease *lease, const struct view *view,
                                        unsigned width, size_t flip) {
    if (width > PAIR)
        return view->leased.baselines[flip / FLIP];
    return ((struct lease *)arch_opaque((char *)lease + flip))->baselines[0];
}

ALWAYS_INLINE void lease_turn_to(struct lease *lease, struct view *view) {
    lease->view = view;
    lease->set = view->terms.set;
    lease->pages[0] = view->group.pages[0];
    lease->pages[1] = view->group.pages[1];
    lease->steps = &view->steps;
}

/* One of the six, which the lock's holder may be changing. */
#define steps_entry(steps, name) arch_tail_callee(load_afresh((steps)->name))

/* Step 1. */
ALWAYS_INLINE bool lease_runs(const struct lease *lease, int set) {
    return likely(load_relaxed(lease->key) == (uint32_t)set);
}

ALWAYS_INLINE bool lease_holds(const struct lease *lease) {
    return likely(!(load_afresh(lease->alarm) & ALARM_REVOKED));
}

/* Step 5. If this fails, one of the next two has to be asked. */
ALWAYS_INLINE bool lease_is_undisturbed(const struct lease *lease) {
    return likely(!load_afresh(lease->alarm));
}

/* Whether whoever takes the lease back will see what has been stored so far. */
COLD bool lease_holds_after_barrier(void);

/* Whether the last commit will be seen, or has been. */
COLD bool lease_late_commit_stands(struct lease *lease);

ALWAYS_INLINE bool lease_commit_stands(struct lease *lease) {
    return lease_is_undisturbed(lease) || lease_late_commit_stands(lease);
}

ALWAYS_INLINE void lease_commit_key(struct lease *lease, uint64_t key) {
    store_release(lease->key, key);
}

/* Returns which copy takes the new baselines. Until the commit, no signal handler renews the lease:
 * they could be older than another thread's reset, and would undo it. */
ALWAYS_INLINE size_t lease_begin_flip(struct lease *lease, size_t flip) {
    size_t next = flip ^ FLIP;
    lease->next_flip = (uint8_t)next;
    return next;
}

ALWAYS_INLINE void lease_commit_flip(struct lease *lease, size_t next) {
    store_release(lease->flip, (uint32_t)next);
}
