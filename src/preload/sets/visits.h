/* A call into PAPI needs it up to date on all the sets of the master that it is about. A *visit*
 * replays that master's backlog, and lets no other form until it leaves. A thread's own call does
 * the latter through its record, so push that first. */
#pragma once

#include "sets/set.h"

struct visit {
    unsigned *count; /* That holds backlogs off, or NULL. */
};

/* For a call about one set, which may be NULL; about this thread's sets; or about any. */
struct visit visit_set(const struct set *set);
void visit_own(void);
struct visit visit_all(void);

/* A call that is abandoned never leaves, which costs only speed. */
ALWAYS_INLINE void visit_leave(struct visit visit) {
    if (unlikely(visit.count))
        __atomic_sub_fetch(visit.count, 1, __ATOMIC_RELEASE);
}

ALWAYS_INLINE bool visit_is_needless(const struct set *set) {
    const struct owner *master = load_relaxed(set->master);
    return !master || (owner_is_self(master) && !load_acquire(master->backlog));
}

/* During a visit to all, begins one that lasts; or ends it. */
void visits_prolong(bool begin);

/* Whether this thread, which has its lock, may start and stop the set without telling PAPI. */
bool visits_allow_backlog(const struct set *set);

/* Called once. No fork then copies a replay that another thread has half made. */
void visits_watch_forks(void);
