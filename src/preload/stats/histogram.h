/* Adding a timed call to a histogram that another process may be reading. */
#pragma once

#include "base/hints.h"

#include <papifast/segment.h>

ALWAYS_INLINE void stats_add(struct papifast_live_histogram *histogram, unsigned bucket,
                             uint64_t ticks, uint64_t now) {
    if (unlikely(ticks < histogram->min_ticks))
        histogram->min_ticks = ticks;
    if (unlikely(ticks > histogram->max_ticks))
        histogram->max_ticks = ticks;
    histogram->sum_ticks += ticks;
    histogram->last_tick = now;
    uint64_t earlier = histogram->newest;
    histogram->newest = bucket + 1;
    compiler_barrier(); /* A reader may miss a call for a moment, but never sees one twice. */
    if (likely(earlier))
        histogram->buckets[(earlier - 1) % PAPIFAST_BUCKETS]++;
}
