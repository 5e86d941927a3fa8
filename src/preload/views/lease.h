/* A lease lets a thread start, stop, read and reset its own view without the lock.
 *
 * Whoever holds the lock takes the lease back before looking at the owner's views, and never waits
 * for the owner, who may be anywhere in a call, or have jumped out of one:
 *
 *     the owner's call                        taking back
 *     1. compare the key                      a. set `revoked`
 *     2. read the counters                    b. make every thread pass a memory barrier
 *     3. write words that nobody reads yet    c. clear the key
 *     4. commit: store `flip` or `running`    d. copy out what was committed, and note it
 *     5. look at `revoked`
 *
 * If step 5 finds nothing, step d will see the commit. Otherwise the owner asks under the lock
 * whether it did, and if not, makes the call again on the slow path. */
#pragma once

#include "views/view.h"

/* What becomes of the counts. */
enum effect { EFFECT_READ, EFFECT_ACCUM, EFFECT_RESET };

struct lease_terms {
    struct view *view;
    struct set *set;
    uint64_t key; /* Of the running set. */
    struct lease_manner manner;
};

/* These four need the owner's lock. */

void lease_take_back(struct owner *owner);

/* The same, unless the lease cannot be about `view`. */
void lease_clear_view(struct view *view);

/* False while other threads keep using the owner's sets. Each call counts as one of its own. */
bool lease_is_available(struct owner *owner, const struct hold *hold);

/* For the owner, on a stopped or running view. */
void lease_grant(const struct lease_terms *terms);

/* Takes the lock, and then clears the view. */
void lease_hold_view(struct view *view, struct hold *hold);

/* After a reset under the lock. It may be a signal handler's, while the baselines are being copied
 * to or from the lease. */
void lease_note_reset(struct view *view, const struct hold *hold);

/* The rest is for the owner, without the lock. */

ALWAYS_INLINE uint64_t *lease_baselines(struct lease *lease, unsigned width, size_t flip) {
    if (width > PAIR)
        return lease->view->leased.baselines[flip / FLIP];
    return ((struct lease *)arch_opaque((char *)lease + flip))->baselines[0];
}

/* The view comes first: a signal handler that takes the lease back and grants it anew then writes
 * the same terms. */
ALWAYS_INLINE void lease_take_terms(struct lease *lease, const struct lease_terms *terms) {
    const struct group *group = &terms->view->group;
    store_release(lease->view, terms->view);
    compiler_barrier();
    lease->set = terms->set;
    lease->pages[0] = group->pages[0];
    lease->pages[1] = group->pages[1];
    lease->spare_bits = group->spare_bits;
    lease->manner = terms->manner;
}

/* Turns a stopped lease to another stopped view. Until that one starts, the one that the lease left
 * still counts as the last to have run. */
ALWAYS_INLINE void lease_move(struct lease *lease, const struct lease_terms *terms) {
    uint8_t *news = &terms->view->leased.news;
    store_relaxed(*news, (uint8_t)(load_relaxed(*news) & ~STOP_IS_LAST));
    store_relaxed(lease->left, lease->view);
    lease_take_terms(lease, terms);
    store_relaxed(lease->key, terms->key | KEY_STOPPED);
}

ALWAYS_INLINE bool lease_holds(const struct lease *lease) {
    return likely(!load_afresh(lease->revoked));
}

/* The store may have overwritten a revocation's. */
ALWAYS_INLINE void lease_set_key(struct lease *lease, uint64_t key) {
    store_relaxed(lease->key, key);
    if (!lease_holds(lease))
        store_relaxed(lease->key, KEY_NONE);
}

/* For a commit after which the lease no longer holds: whether it was taken back with it. */
COLD bool lease_commit_was_taken(void);

ALWAYS_INLINE bool lease_commit_stands(const struct lease *lease) {
    return lease_holds(lease) || lease_commit_was_taken();
}

ALWAYS_INLINE void lease_commit_reset(struct lease *lease, size_t old_flip) {
    store_release(lease->flip, (uint8_t)(old_flip ^ FLIP));
}

/* After the commit of an accum that began with so many real resets. A signal handler's since then
 * has made its totals history. */
ALWAYS_INLINE void lease_heed_resets(struct lease *lease, const struct group *group,
                                     unsigned resets) {
    if (likely(load_afresh(group->resets) == resets))
        return;
    uint64_t *baselines = lease_baselines(lease, group->width, lease->flip);
    for (unsigned event = 0; event < group->count; event++)
        store_relaxed(baselines[event], 0);
}

ALWAYS_INLINE void lease_commit_start(struct lease *lease, uint64_t running_key) {
    store_release(lease->running, true);
    store_relaxed(lease->key, running_key);
}

ALWAYS_INLINE void lease_commit_stop(struct lease *lease, struct view *view, uint64_t running_key) {
    store_relaxed(view->leased.news, STOP_IS_NEW | STOP_IS_LAST);
    store_release(lease->running, false);
    store_relaxed(lease->key, running_key | KEY_STOPPED);
}

/* Moves a running lease's baselines up to now, in user space, to keep the rest of a start or an
 * accum out of the region. Any total since then will do, so this needs no commit and no retry. */
ALWAYS_INLINE void lease_trim(struct lease *lease, int set) {
    if ((load_relaxed(lease->key) & ~KEY_UNPAIRED) != (uint32_t)set)
        return;
    const struct group *group = &lease->view->group;
    if (group_is_readable(group) && load_relaxed(group->checked))
        group_refresh_totals(group, lease_baselines(lease, group->width, lease->flip));
}

/* Needs the lock. The baseline first: a signal handler may then see too much, but never less than
 * nothing. */
ALWAYS_INLINE bool lease_reset_for_real(struct lease *lease, struct group *group) {
    uint64_t *baseline = lease_baselines(lease, group->width, lease->flip);
    for (unsigned event = 0; event < group->count; event++)
        store_relaxed(baseline[event], 0);
    return group_reset(group) == 0;
}

/* A real reset, which also trims a group that is not read in user space. */
bool lease_reset_in_kernel(struct lease *lease);

/* The calls on any kind of view. On failure nothing has changed, but for an errno that PAPI's own
 * attempt will set again. */
bool lease_start(uint64_t running_key);
bool lease_stop(struct lease *lease, uint64_t running_key);

/* `counts` is NULL for a reset, which this makes without the kernel's. The caller fences. */
ALWAYS_INLINE bool lease_count(struct lease *lease, enum effect effect, uint64_t *counts) {
    struct group *group = &lease->view->group;
    unsigned resets = load_afresh(group->resets);
    size_t flip = load_afresh(lease->flip);
    const uint64_t *baseline = lease_baselines(lease, group->width, flip);
    uint64_t unused[GROUP_CAPACITY];
    uint64_t *totals =
        effect == EFFECT_READ ? unused : lease_baselines(lease, group->width, flip ^ FLIP);
    if (unlikely(effect == EFFECT_RESET ? !group->kind->total(group, totals)
                                        : !group->kind->count(group, baseline, totals, counts)) ||
        unlikely(load_afresh(group->resets) != resets))
        return false;
    if (effect == EFFECT_READ)
        return lease_holds(lease);
    lease_commit_reset(lease, flip);
    if (effect == EFFECT_ACCUM)
        lease_heed_resets(lease, group, resets);
    return lease_commit_stands(lease);
}
