/* Event sets: described once in the head's notes, with totals in each thread's own block. */
#pragma once

#include "base/hints.h"

#include <papifast/segment.h>

struct stats_set;

/* This thread's record of a distinct event set, or NULL when there is no room or no recording. */
struct stats_set *stats_note_set(const char *const *event_names, unsigned count,
                                 enum papifast_tier tier, const char *reason);

/* The closed regions' totals, then the open region's last values. The log holds their sum. */
ALWAYS_INLINE int64_t *stats_set_totals(struct stats_set *set) {
    return (int64_t *)((struct papifast_live_set *)set + 1);
}
