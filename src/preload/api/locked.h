/* The locked route, for whatever a lease does not cover. A bound set's counts are taken under its
 * view's lock. For the rest, PAPI is brought up to date, and works under the hooks. */
#pragma once

#include "sets/visits.h"

#define CALL(name, NAME, parameters, arguments) int locked_##name parameters;
#include "attach/calls.def"

int locked_state(int set, int *state);

/* Whether a call on the set, which may be NULL, needs nothing but PAPI and the kernel. */
ALWAYS_INLINE bool locked_passes_on(const struct set *set) {
    return set && load_relaxed(set->forward_reason) && visit_is_needless(set);
}
