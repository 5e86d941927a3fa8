/* Adding up each event's total over the measured regions, for the log: the last value that the
 * program was given in each region. */
#pragma once

#include "sets/set.h"
#include "stats/stats.h"

/* NULL unless the set's values can be added up. */
ALWAYS_INLINE struct tally *tally_of_running(int number) {
    bool leased = (load_relaxed(thread.lease.key) & ~KEY_UNPAIRED) == (uint32_t)number;
    struct set *set = likely(leased) ? thread.lease.set : set_find(number);
    if (unlikely(!set || set->tally.epoch != stats_epoch() || !set->tally.running))
        return NULL;
    /* The set may have been changed by calls that went round the library. */
    int count = likely(leased && thread.lease.manner.plan != PLAN_NONE)
                    ? set->plan.count
                    : served.papi.own.num_events(number);
    return likely(count == set->tally.count) ? &set->tally : NULL;
}

ALWAYS_INLINE void tally_see(const struct tally *tally, const long long *values) {
    int64_t *open = tally->closed + tally->count;
    for (int i = 0; i < tally->count; i++)
        open[i] = values[i];
}

ALWAYS_INLINE void tally_close_region(const struct tally *tally) {
    int64_t *open = tally->closed + tally->count;
    for (int i = 0; i < tally->count; i++) {
        tally->closed[i] = (int64_t)((uint64_t)tally->closed[i] + (uint64_t)open[i]);
        open[i] = 0;
    }
}

ALWAYS_INLINE void tally_open_region(int number) {
    struct set *set = set_find(number);
    if (!set || !set->tally.closed || set->tally.epoch != stats_epoch())
        return;
    if (unlikely(set->tally.running))
        tally_close_region(&set->tally);
    set->tally.running = true;
}
