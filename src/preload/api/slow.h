/* The six calls without a lease: under the view's lock, or by PAPI itself. */
#pragma once

#include "sets/backlog.h"

#define CALL(name, NAME, parameters, arguments) int slow_##name parameters;
#include "attach/calls.def"

/* Whether a call on the set goes straight to PAPI. What precedes a forwarded stop is in its
 * region. */
ALWAYS_INLINE bool slow_passes_on(const struct set *set, const struct thread *caller) {
    return likely(set && load_relaxed(set->forwarded) && backlog_spares(set, caller));
}

/* Where PAPI may not fall behind, a leased start and stop still run through it, without its system
 * calls. The start gives SLOW_GO_ON if the lease is to do the rest, and else its result. */
enum { SLOW_GO_ON = 1 };
int slow_tell_start(int set);
int slow_tell_stop(const struct set *set, struct view *view, const uint64_t *counts,
                   long long *values);
