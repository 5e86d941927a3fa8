/* Each event's total over the measured regions, for the log: the last value that the program was
 * given in each region. */
#pragma once

#include "eventset/plan.h"
#include "stats/stats.h"

struct tally {
    int64_t *closed; /* `count` totals, then the open region's values; NULL without a record. */
    uint64_t description; /* A hash of the events and the reason, to describe each set once. */
    int set;
    int count;
    unsigned epoch;
    bool running;
};

/* A thread runs one set of each component at most. */
enum { TALLIES = 8 };

extern INTERNAL THREAD_LOCAL struct tally tallies[TALLIES];

ALWAYS_INLINE struct tally *tally_place(int set) {
    return &tallies[(unsigned)set % TALLIES];
}

/* NULL unless the set's values can be added up. */
ALWAYS_INLINE struct tally *tally_of_running(int set) {
    struct tally *tally = tally_place(set);
    if (unlikely(tally->set != set || !tally->running || tally->epoch != stats_epoch()))
        return NULL;
    /* The set may have been changed by calls that bypass the wrappers. */
    int count =
        likely(lease_covers(thread.running, set)) ? plan.count : served.papi.own.num_events(set);
    return likely(count == tally->count) ? tally : NULL;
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
