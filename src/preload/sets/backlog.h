/* Where no call can go round the library, a thread's own sets start and stop without PAPI. Those
 * that PAPI is behind on form the master's *backlog*, which is replayed before PAPI is asked
 * anything about that master's sets.
 *
 * PAPI believes that the first set of a backlog is running, and that the others are stopped. */
#pragma once

#include "sets/master.h"

/* A call into PAPI that needs it up to date, and keeps it so until it leaves. Push the call's
 * record first: that keeps this thread's own signal handlers from falling behind. */
struct visit {
    unsigned *count; /* That holds backlogs off, or NULL. */
};

/* For a call about one of a master's sets; about this thread's sets; or about any. */
struct visit backlog_visit_master(struct master *master, const struct set *set);
void backlog_visit_own(void);
struct visit backlog_visit_all(void);

/* For a call about one set, which may be NULL. */
ALWAYS_INLINE struct visit backlog_visit(const struct set *set) {
    struct master *master = set ? load_relaxed(set->master) : NULL;
    bool is_current = !master || (owner_is_self(master->owner) && !load_acquire(master->backlog));
    return is_current ? (struct visit){NULL} : backlog_visit_master(master, set);
}

/* A call that is abandoned never leaves, which costs only speed. */
ALWAYS_INLINE void backlog_leave(struct visit visit) {
    if (unlikely(visit.count))
        __atomic_sub_fetch(visit.count, 1, __ATOMIC_RELEASE);
}

/* Whether a call about the set needs no visit. */
ALWAYS_INLINE bool backlog_spares(const struct set *set, const struct thread *caller) {
    const struct master *master = load_relaxed(set->master);
    return !master || likely(master->owner == caller->owner && !load_acquire(master->backlog)) ||
           load_relaxed(master->keeps_papi_current);
}

/* Called once. No fork then copies a replay that another thread has half made. */
void backlog_watch_forks(void);

/* During a visit to all: no backlog begins while a set with an unknown master exists. */
void backlog_count_stray(bool exists);

/* When PAPI has gone, or begun anew. */
void backlog_discard(struct master *master);

/* PAPI_state, without a replay for the owner. */
int backlog_state(int number, int *state);

/* The rest needs the master's lock, with the lease taken back. */

/* For a set that PAPI has running: whether its master, the caller, may let PAPI fall behind. */
bool backlog_may_begin(const struct set *set);

void backlog_add(struct set *set);

/* The set that was started last. */
struct set *backlog_current(const struct master *master);

/* Whether the values of the set's last stop are known only here. */
static inline bool backlog_has_stop(const struct set *set) {
    return set->behind && set->stops_told != set->view->stops;
}

static inline bool backlog_is_zeroed(const struct set *set) {
    return set->zeroed_at == set->view->stops;
}

static inline void backlog_note_zeroed(struct set *set) {
    set->zeroed_at = set->view->stops;
}
