/* Keeps each thread's slowest calls. */
#pragma once

#include "base/hints.h"

#include <papifast/segment.h>

/* The cold half of stats_leave. */
COLD void stats_leave_slow(uint64_t ticks, int32_t first_cpu, enum papifast_call call,
                           enum papifast_tier tier, unsigned causes, void *caller);
