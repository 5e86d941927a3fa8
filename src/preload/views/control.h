/* Starting, stopping and resetting a view under its owner's lock, from any thread, with the lease
 * taken back. Results are those of the ioctl that is stood in for. */
#pragma once

#include "views/view.h"

/* A view `may_be_cold` if its calls will be counted, so that it can be warmed. */
int control_start(struct view *view, bool may_be_cold);

/* For the owner: gives a cold, running view its pages. */
void control_warm(struct view *view);

/* Its `stop` holds what it stops with. */
int control_stop(struct view *view);

int control_reset(struct view *view);

/* The reset of an accum, which has just observed these words. */
int control_rebase(struct view *view, const uint64_t *words);

/* Whether a running view's group is on its counters, as PAPI's reopening would test. */
bool control_has_counters(const struct view *view);
