/* A leased start or stop still runs through PAPI, so that PAPI's state is never false. It runs
 * quietly: the wrapper does the work, and PAPI's ioctls are dropped. */
#pragma once

#include "config/settings.h"
#include "descriptors/control.h"
#include "eventset/served.h"

/* If thread.start is active afterwards, PAPI reopened the set and the lease is gone. */
ALWAYS_INLINE int start_quietly(unsigned count, int set) {
    struct group *group = thread.group;
    for (unsigned lane = 0; lane < count; lane++)
        group->frozen[lane] = 0;
    thread.quiet_fds = group->consecutive_fds;
    int status = served.papi.next.start(set);
    thread.quiet_fds = 0;
    return status;
}

ALWAYS_INLINE uint64_t take_parked_lease(void) {
    uint64_t lease = load_relaxed(thread.parked);
    store_relaxed(thread.parked, LEASE_NONE);
    return lease;
}

/* The baselines are set already: a signal handler may read from here on. */
ALWAYS_INLINE void begin_running(struct group *group, uint64_t lease) {
    compiler_barrier();
    group->phase = PHASE_COUNTING;
    compiler_barrier();
    store_relaxed(thread.running, lease);
}

/* The group is frozen already. */
ALWAYS_INLINE int stop_quietly(int set, long long *values) {
    store_relaxed(thread.parked, load_relaxed(thread.running));
    store_relaxed(thread.running, LEASE_NONE);
    thread.quiet_fds = thread.group->consecutive_fds;
    int status = served.papi.next.stop(set, values);
    thread.quiet_fds = 0;
    if (unlikely((unsigned)status | settings.stop))
        control_finish_stop(thread.group, status == PAPI_OK);
    return status;
}

_Static_assert(PAPI_OK == 0 && STOP_LAZY == 0, "stop_quietly tests both at once");
