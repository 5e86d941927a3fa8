/* Starting, stopping and resetting a group. A stop only parks it, where that is safe. Results of
 * type int are those of the ioctl that is stood in for. */
#pragma once

#include "descriptors/group.h"

/* Maps the pages, and frees the counters that another group of this thread has parked. */
void control_prepare_start(struct group *group, bool forwarded);
int control_enable(struct group *group);
int control_disable(struct group *group);
int control_reset(struct group *group, unsigned lane);
int control_flush_resets(struct group *group);

/* For the holder of a lease, in any tier. On failure they leave the group as it was. */
bool control_resume(struct group *group);
bool control_park(struct group *group);
bool control_reset_all(struct group *group);
void control_set_baselines(struct group *group, const uint64_t *totals);

/* Notes the owner's read through PAPI, which may warm the group or earn PAPI its pages. */
void control_note_read(struct group *group);

/* After a leased stop that PAPI refused, or under PAPIFAST_STOP=real. There the group stays parked
 * in name, so that its next start needs only an ENABLE. */
void control_finish_stop(struct group *group, bool stopped);

/* Makes the group this thread's current one, so that it may be leased and parked. Not before its
 * first start: until then it may grow. */
bool control_hold(struct group *group);
bool control_holds_other_than(const struct group *group);
void control_lease_running(struct group *group, uint64_t lease);

/* Really disables this thread's parked group, and ends its leases. */
void control_release_parked(void);

/* The same, and the thread holds no group any more. */
void control_let_go(void);

/* control_let_go for any thread's group. The caller holds the group's lock. */
void control_detach(struct group *group);

/* Ends every thread's leases, when set numbers lose their meaning. */
void control_revoke_all(void);
