/* The library's part of `papifast sweep`. Each thread counts the events of PAPIFAST_SWEEP in a
 * group of its own, and the log gets their counts between the program's calls in place of the
 * sets'. */
#pragma once

#include "stats/regions.h"
#include "stats/sweep_group.h"

/* Makes an event that PAPI opens count nanoseconds, which leaves every counter to the sweep. */
void sweep_displace(struct perf_event_attr *attribute, int pid);

/* As stats_note_set, but the record is of the swept events. A set that cannot be swept gets none,
 * and the log says why. */
struct papifast_live_set *sweep_note_set(const struct stats_description *set);

/* The first and the last thing in a call on a set that has such a record. Both keep errno. */
void sweep_end_region(void);
void sweep_begin_region(struct papifast_live_set *set, struct stats_edge edge);
