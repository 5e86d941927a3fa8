#include "views/lease.h"

#include "base/system.h"

#include <string.h>

static void cover(struct view *view, struct lease *lease, const struct steps *steps) {
#define CALL(name, NAME, parameters, arguments) store_relaxed(view->steps.name, steps->name);
#include "attach/calls.def"
    store_relaxed(view->lease, lease);
}

static void copy_out(struct view *view, uint64_t key, size_t flip) {
    unsigned width = view->group.width;
    bool running = key == view->terms.key;
    if (running)
        copy_words(view->baseline, lease_baselines(view->lease, view, width, flip), width);
    else
        copy_words(view->stop, view->leased.stop, width);
    store_relaxed(view->state, running ? VIEW_RUNNING : VIEW_STOPPED);
    if (view->behind && (uint32_t)key == (uint32_t)view->terms.key)
        view->owner->current = view;
    cover(view, NULL, &leased_steps);
}

void lease_take_back(struct owner *owner) {
    if (!owner->leased)
        return;
    struct lease *lease = &owner->thread->lease;
    bool fences_itself = lease->alarm & ALARM_UNFENCED;
    store_relaxed(lease->alarm, ALARM_REVOKED);
    if (!owner_is_self(owner) && !fences_itself)
        system_fence_all_threads();
    else if (!owner_is_self(owner))
        thread_fence(__ATOMIC_SEQ_CST);
    owner->taken_key = load_acquire(lease->key);
    owner->taken_flip = load_acquire(lease->flip);
    for (struct view *view = owner->enabled; view; view = view->next)
        if (view->lease)
            copy_out(view, owner->taken_key, owner->taken_flip);
    owner->leased = false;
}

void lease_take_back_to_reset(struct view *view) {
    if (view->lease)
        lease_take_back(view->owner);
    thread.lease.next_flip = (uint8_t)thread.lease.flip;
}

void lease_end(struct owner *owner) {
    lease_take_back(owner);
    if (owner_is_self(owner))
        store_relaxed(thread.lease.key, KEY_NONE);
}

static void cover_parked_views(const struct owner *owner) {
    for (struct view *view = owner->enabled; view; view = view->next) {
        if (view->state == VIEW_STOPPED && view->behind && view->terms.may_move_here) {
            copy_words(view->leased.stop, view->stop, view->group.width);
            cover(view, &thread.lease, view->terms.steps);
        }
    }
}

void lease_grant(struct view *view, const struct lease_terms *terms) {
    struct lease *lease = &thread.lease;
    unsigned count = view->group.count, width = view->group.width;
    CHECK(view_is_mine(view) && view->state == VIEW_RUNNING && !view->owner->leased);
    view->terms = *terms;
    view_check(view);
    cover(view, lease, terms->steps);
    if (terms->set && !(terms->after_stop & AFTER_STOP_LOCK) && !load_relaxed(trust.lost))
        cover_parked_views(view->owner);

    /* Both copies need the times. The other's totals may be those of an interrupted reset. */
    copy_words(lease_baselines(lease, view, width, lease->flip), view->baseline, width);
    copy_words(lease_baselines(lease, view, width, lease->flip ^ FLIP) + count,
               view->baseline + count, width - count);
    lease->next_flip = (uint8_t)lease->flip;
    lease_turn_to(lease, view);
    store_relaxed(lease->resets, lease->resets + 1);
    store_relaxed(lease->alarm, system_fence_is_quick() ? 0 : ALARM_UNFENCED);
    store_relaxed(lease->key, terms->key);
    view->owner->leased = true;
}

static bool commit_was_taken(const struct owner *owner) {
    return owner->taken_key == thread.lease.key && owner->taken_flip == thread.lease.flip;
}

bool lease_may_renew(const struct view *view, uint64_t key) {
    const struct owner *owner = view->owner;
    return view_is_mine(view) && owner->thread && !owner->leased && view->state == VIEW_RUNNING &&
           (thread.lease.key == KEY_NONE ||
            (thread.lease.key == key && thread.lease.view == view && commit_was_taken(owner) &&
             thread.lease.next_flip == thread.lease.flip));
}

void lease_offer_to_hooks(struct view *view) {
    if (!view->set && lease_may_renew(view, KEY_NO_SET))
        lease_grant(view, &(struct lease_terms){.key = KEY_NO_SET, .steps = &leased_steps});
}

bool lease_holds_after_barrier(void) {
    thread_fence(__ATOMIC_SEQ_CST);
    return lease_holds(&thread.lease);
}

bool lease_late_commit_stands(struct lease *lease) {
    if (lease_holds_after_barrier())
        return true;
    struct owner *owner = lease->view->owner;
    struct hold hold;
    lock_take(&owner->lock, &hold);
    lease_take_back(owner);
    bool taken = commit_was_taken(owner);
    lease_end(owner);
    lock_release(&hold);
    return taken;
}

/* A stop's words change only while the view runs. So two equal copies, with a stopped key between
 * them, are those of one stop. */
static bool copy_leased_stop(const struct view *view, uint64_t *words) {
    size_t width = view->group.width;
    uint64_t again[width];
    do {
        copy_words(words, view->leased.stop, width);
        thread_fence(__ATOMIC_ACQUIRE);
        if (lease_shows_running(view))
            return false;
        copy_words(again, view->leased.stop, width);
    } while (memcmp(words, again, sizeof again) != 0);
    return true;
}

/* The owner may start and stop many times during one system call, so this never reads again. The
 * totals come first: if a region has begun since, its counts were 0 during this call. */
enum read_result lease_observe(const struct view *view, uint64_t *words) {
    const struct group *group = &view->group;
    struct lease *lease = view->lease;
    uint16_t resets = lease ? load_acquire(lease->resets) : 0;
    bool same_region = lease_shows_running(view);
    if (!lease && !same_region) {
        copy_words(words, view->stop, group->width);
        return READ_DONE;
    }
    uint64_t reading[group->width], stop[group->width];
    enum read_result result =
        same_region ? group_read(group, view_is_mine(view) ? READ_AS_OWNER : 0, reading)
                    : READ_DONE;
    if (result != READ_DONE)
        return result;

    const uint64_t *baseline =
        lease ? lease_baselines(lease, view, group->width, load_acquire(lease->flip))
              : view->baseline;
    for (unsigned word = 0; same_region && word < group->width; word++) {
        words[word] = reading[word] - load_relaxed(baseline[word]);
        same_region = word >= group->count || (int64_t)words[word] >= 0;
    }
    thread_fence(__ATOMIC_ACQUIRE);
    if (lease && copy_leased_stop(view, stop))
        copy_words(words, stop, group->width);
    else if (!same_region || (lease && load_acquire(lease->resets) != resets))
        memset(words, 0, sizeof reading);
    return READ_DONE;
}
