/* Event sets: described once in the head's notes, with a record in each thread's own block. */
#pragma once

#include "base/hints.h"

#include <papifast/reason.h>
#include <papifast/segment.h>

struct stats_description {
    const char *const *names;
    unsigned count;
    enum papifast_tier tier;
    enum papifast_reason reason;
    const char *reason_text;
    uint32_t instance; /* Tells apart equal sets that one thread runs at once. */
};

/* This thread's record of a distinct event set, or NULL when there is no room or no recording. */
struct papifast_live_set *stats_note_set(const struct stats_description *description);

/* Unsigned, so that they wrap as the counters do. */
ALWAYS_INLINE uint64_t *sum_totals(struct papifast_live_sum *sum) {
    return (uint64_t *)(sum + 1);
}
