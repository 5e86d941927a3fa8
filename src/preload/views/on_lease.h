/* What the owner does to a leased view of any kind, without the lock. After a failure the call is
 * made again on the locked route: nothing has changed, but for an errno that it will set again. */
#pragma once

#include "views/lease.h"

bool on_lease_start(struct lease *lease);

/* These give PAPI's counts, in room for a whole reading. The accum is for a pinned group. */
bool on_lease_read(struct lease *lease, uint64_t *words);
bool on_lease_accum(struct lease *lease, uint64_t *words);

/* Leaves the reading less the baseline in the view's `leased.stop`. */
bool on_lease_take_stop(struct lease *lease);

/* Commits the stop that was taken, and does what enum after_stop asks. */
bool on_lease_commit_stop(struct lease *lease);

bool on_lease_reset(struct lease *lease);

/* The last step of a start that took the lock, which keeps its work out of the region. It takes the
 * lock again if the lease is not on the view. */
void on_lease_begin_region(struct view *view);

/* Whether this thread's lease is on the view, and shows it running. */
ALWAYS_INLINE bool on_lease_runs(const struct view *view) {
    return thread.lease.view == view && load_relaxed(view->lease) == &thread.lease &&
           load_relaxed(thread.lease.key) == view->terms.key;
}
