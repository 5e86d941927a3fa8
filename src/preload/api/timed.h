/* The calls under a lease on a plain multiplexed group that can keep their own work out of a
 * region. An accum cannot, as it loses no count. As in hot.h, whatever is out of the ordinary goes
 * to general.c before anything has changed. */
#pragma once

#include "views/thread.h"

int timed_stop(int set, long long *values, struct lease *lease);
int timed_read(int set, long long *values, struct lease *lease);
int timed_accum(int set, long long *values, struct lease *lease);
int timed_reset(int set, struct lease *lease);
