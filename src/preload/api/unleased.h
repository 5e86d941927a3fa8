/* The calls on a set that the lease does not cover. A forwarded set's go to PAPI by the shortest
 * way, around the edges of views/forwarded.h if it has a chain, and any other's to slow.c. */
#pragma once

#include "sets/backlog.h"

ALWAYS_INLINE bool unleased_passes_on(const struct set *set, const struct lease *lease) {
    return likely(set && load_relaxed(set->forwarded) &&
                  backlog_spares(set, (const struct thread *)lease));
}

int unleased_stop(int number, long long *values, struct lease *lease);
int unleased_read(int number, long long *values, struct lease *lease);
int unleased_read_ts(int number, long long *values, long long *cycles, struct lease *lease);
int unleased_accum(int number, long long *values, struct lease *lease);
int unleased_reset(int number, struct lease *lease);
