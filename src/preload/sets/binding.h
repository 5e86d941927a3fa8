/* A set is *bound* to its view from a start that we saw, until an edit or a start that we did not.
 * Calls on a bound set need not ask PAPI, and its owner can be given a lease. */
#pragma once

#include "sets/set.h"

/* These need the view's lock, with the lease taken back. */

void binding_make(struct set *set, struct view *view);

/* Gives the caller a lease on a bound set, stopped or running, if it may have one. */
bool binding_lease(struct set *set, const struct hold *hold);

/* These take the lock. */

/* Leases a running set again. */
bool binding_renew(struct set *set);

/* A read, accum or reset without PAPI, from any thread. False if PAPI has to make it. */
bool binding_count(struct set *set, enum effect effect, long long *values);

/* Really stops a bound, running set, behind PAPI's back. */
bool binding_stop(struct set *set, uint64_t *counts);

/* For a running set that PAPI has just read from `view`. Signal-safe. */
void binding_adopt(int number, struct view *view);

/* For a call on a running set that has no plan yet: it may earn its pages and one. Signal-safe. */
void binding_seek_plan(struct set *set);

/* Before an edit, which PAPI refuses while the set runs; or, with `even_running`, at its end. */
void binding_end(struct set *set, bool even_running);
