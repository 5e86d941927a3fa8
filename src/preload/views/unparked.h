/* The stop and the next start of a leased view that may not park: it has not shown that it is
 * restarted, or something else wants the counters. For the owner, without the lock. */
#pragma once

#include "views/lease.h"

/* After the stop's commit. */
void unparked_disable(struct lease *lease);

/* For a lease that has outlasted that: all of a start but its ENABLE. */
bool unparked_arm(struct lease *lease, uint64_t running_key);
