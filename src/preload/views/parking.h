/* A stopped view is *parked* while its group stays enabled, so that its next start needs no system
 * call. A parked group must yield its counters to whatever else wants them.
 * Callers hold the owner's lock and have taken the lease back, except as noted. */
#pragma once

#include "views/view.h"

/* A thread runs several sets only if other threads created them. */
bool parking_another_runs(const struct view *view);

/* Whether the view's next stop may park it. Ask while PAPI is using its descriptors. */
bool parking_is_allowed(struct view *view);

/* These keep the owner's list of enabled views. Results are those of ioctl. */
int parking_put_on_counters(struct view *view);
int parking_disable(struct view *view);

/* Disables a view if it is parked, and leaves the list in any case. Keeps errno. */
void parking_withdraw(struct view *view);

/* Disables the owner's parked views, and says whether there were any. Takes the lease back. */
bool parking_clear(struct owner *owner);

/* The same without the lock. Accepts NULL. */
void parking_yield(struct owner *owner);

/* Counts the forwarded sets that run on an owner's counters. With NULL they are some unknown
 * thread's, and while there is one, no thread parks. Needs no lock. */
void parking_count_forwarded(struct owner *owner, bool running);
