/* A multiplexed group's totals, times and estimates: what counts.h is to a pinned group.
 * The times that PAPI sees leave out those that the group spent parked. */
#pragma once

#include "descriptors/group.h"

/* What read() on the event would give PAPI, from user space alone. */
bool multiplex_user_read(const struct group *group, unsigned lane, struct timed_total *result);

/* Turns the kernel's answer to read() into that. */
void multiplex_adjust(const struct group *group, unsigned lane, struct timed_total *result);

/* Each event's estimate since its baseline, and the totals behind them. */
bool multiplex_read(const struct group *group, int64_t *estimates, uint64_t *totals);

/* For new baselines: of all the events, or of one. */
bool multiplex_totals(const struct group *group, uint64_t *totals);
bool multiplex_total(const struct group *group, unsigned lane, uint64_t *total);

/* Parks the group, with its estimates in `frozen`. */
bool multiplex_freeze(struct group *group);

/* Lets its times go on from where they were frozen. */
bool multiplex_thaw_times(struct group *group, uint64_t *totals);

bool multiplex_is_visibly_enabled(const struct group *group);
