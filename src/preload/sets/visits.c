#include "sets/visits.h"

#include "base/glibc_only.h"
#include "views/backlog.h"
#include "views/life.h"
#include "views/on_lease.h"

static unsigned visits_to_all;

static void catch_up(struct owner *owner) {
    struct hold hold;
    lock_take(&owner->lock, &hold);
    backlog_replay(owner);
    lock_release(&hold);
}

/* PAPI is right about a lone running set, and a call about another changes nothing that its stop
 * will not set again. */
void visit_own(void) {
    struct view *first = thread.owner ? load_acquire(thread.owner->backlog) : NULL;
    if (first && (load_relaxed(first->next_behind) || !on_lease_runs(first)))
        catch_up(thread.owner);
}

struct visit visit_set(const struct set *set) {
    struct owner *master = set ? load_relaxed(set->master) : NULL;
    if (master && !owner_is_self(master)) {
        __atomic_add_fetch(&master->visitors, 1, __ATOMIC_RELAXED);
        catch_up(master);
        return (struct visit){&master->visitors};
    }
    visit_own();
    return (struct visit){NULL};
}

struct visit visit_all(void) {
    visits_prolong(true);
    owner_for_each(backlog_replay);
    return (struct visit){&visits_to_all};
}

void visits_prolong(bool begin) {
    __atomic_add_fetch(&visits_to_all, begin ? 1 : -1U, __ATOMIC_SEQ_CST);
}

bool visits_allow_backlog(const struct set *set) {
    const struct owner *master = load_relaxed(set->master);
    return master && owner_is_self(master) && set->master_life == master->life && !thread.call &&
           !load_acquire(master->visitors) && !load_acquire(visits_to_all);
}

static void before_fork(void) {
    life_notice_fork();
    visit_all();
}

static void after_fork(void) {
    visits_prolong(false);
}

void visits_watch_forks(void) {
    at_fork(before_fork, after_fork, after_fork);
}
