/* A stopped view is *parked* while its group stays enabled, so that its next start needs no system
 * call. A parked group must yield its counters to whatever else wants them.
 * Callers hold the owner's lock and have taken the lease back, except as noted. */
#pragma once

#include "views/view.h"

/* A thread runs several sets only if other threads created them. */
bool parking_another_runs(const struct view *view);

/* Whether the view's next stop may park it. Ask while PAPI is using its descriptors. */
bool parking_is_allowed(struct view *view);

/* Keep the owner's list of enabled views. Results are those of ioctl. */
void parking_enlist(struct view *view);
int parking_enable(struct view *view);
int parking_disable(struct view *view);

/* Disables a view if it is parked, and leaves the list in any case. Keeps errno. */
void parking_withdraw(struct view *view);

/* Disables the owner's parked views, except one. Keeps errno. */
void parking_clear(struct owner *owner, const struct view *except);

/* The same for all of them, with the lock and the lease seen to. */
void parking_clear_locking(struct owner *owner);

/* The same, if there may be any. Accepts NULL. */
ALWAYS_INLINE void parking_yield(struct owner *owner) {
    if (owner && load_relaxed(owner->enabled))
        parking_clear_locking(owner);
}

/* Sets that were left running for good no longer keep this thread's others from parking. */
void parking_forget_running(struct owner *owner);

/* Forwarded sets that run on some unknown thread's counters. They are rare, so while there is one,
 * no thread parks. */
extern INTERNAL unsigned parking_unknown_forwarded;

/* Counts forwarded sets that run on an owner's counters, or with NULL those. Needs no lock. */
ALWAYS_INLINE void parking_count_forwarded(struct owner *owner, bool running) {
    unsigned *count = likely(owner) ? &owner->running_forwarded : &parking_unknown_forwarded;
    if (running)
        __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
    else if (load_relaxed(*count))
        __atomic_sub_fetch(count, 1, __ATOMIC_RELAXED);
}
