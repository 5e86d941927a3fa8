/* Starting, stopping, reading and resetting a view under its owner's lock, from any thread, with
 * the lease taken back. Results of type int are those of the ioctl that is stood in for. */
#pragma once

#include "views/view.h"

/* Before each start: maps the pages unless the view is cold, which a view that is expected
 * `to_last` is not. False when there is no memory. */
bool control_prepare(struct view *view, bool to_last);

/* For a start that PAPI has made: until the view runs, it reads as 0. */
void control_zero(struct view *view);

/* For the owner: parks a stopped view on its counters, so that a lease can start it. False if it
 * needs control_start instead. */
bool control_make_ready(struct view *view);

/* Whether control_arm is the cheaper start: a reset costs less while a group is disabled. */
static inline bool control_prefers_arming(const struct view *view) {
    return !view->owner->enabled && !group_is_readable(&view->group);
}

/* All of a real start but its ENABLE, which the caller makes last. */
bool control_arm(struct view *view);

int control_start(struct view *view);
int control_stop(struct view *view);

/* Brings `latest` up to date, if the view runs. */
enum read_result control_read(struct view *view);

/* Moves the baseline to `latest`, which control_read has just set. */
void control_rebase(struct view *view);

int control_reset(struct view *view);

/* Counts the owner's read or reset of a cold view, which may earn it its pages. */
void control_note_use(struct view *view, const struct hold *hold);
