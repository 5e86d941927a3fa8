#include "sets/backlog.h"

#include "base/glibc_only.h"
#include "base/system.h"
#include "views/call.h"
#include "views/life.h"

/* Each costs a barrier on every CPU, which a start through PAPI does not. */
enum { MOST_INTERRUPTIONS = 64 };

/* Visits to all masters, and stray sets. */
static unsigned reasons_to_stay_current;

bool backlog_may_begin(const struct set *set) {
    const struct master *master = set->master;
    return master && owner_is_self(master->owner) && !master->backlog && !thread.call &&
           !set_is_sampled(set) && !load_relaxed(master->keeps_papi_current) &&
           !load_acquire(master->visitors) && !load_acquire(reasons_to_stay_current);
}

void backlog_add(struct set *set) {
    if (set->behind)
        return;
    struct set **place = &set->master->backlog;
    while (*place)
        place = &(*place)->next_behind;
    set->next_behind = NULL;
    set->stops_told = set->zeroed_at = set->view->stops;
    store_release(*place, set);
    store_relaxed(set->behind, set->master->owner);
    set_check(set);
}

struct set *backlog_current(const struct master *master) {
    struct set *set = master->backlog;
    while (set && set->view != master->owner->current)
        set = set->next_behind;
    return set;
}

static void clear(struct master *master) {
    for (struct set *set = master->backlog; set; set = set->next_behind)
        store_relaxed(set->behind, NULL);
    store_release(master->backlog, NULL);
}

enum step { STEP_START = 1, STEP_STOP = 2 };

/* If PAPI wants to reopen the set, it is given the events that it had. */
static void replay(struct set *set, enum step steps) {
    struct view *view = set->view;
    if (!plan_is_of(&set->plan, view))
        return;                         /* Its descriptors were closed behind PAPI's back. */
    uint64_t counts[view->group.count]; /* No more, as it lies above PAPI's deepest frame. */
    view_counts(view, view->latest, counts);
    struct call call;
    call_begin_quiet(&call, CALL_REPLAY, view, counts);
    if (steps & STEP_START)
        served.papi.own.start(set->number);
    if (steps & STEP_STOP)
        served.papi.own.stop(set->number, NULL);
    if (steps & STEP_STOP && backlog_is_zeroed(set))
        served.papi.own.reset(set->number);
    call_end(&call);
}

/* The current set goes last, since PAPI reopens any other at its next start. A first set that has
 * not stopped is still running, or in the middle of the start that began the backlog. */
static void replay_backlog(const struct master *master) {
    struct set *first = master->backlog, *current = backlog_current(master);
    bool running = current && current->view->state == VIEW_RUNNING;
    if (!backlog_has_stop(first) || (current == first && running && !first->next_behind))
        return;
    replay(first, STEP_STOP);
    bool others = false;
    for (struct set *set = first->next_behind; set; set = set->next_behind) {
        if (set != current && backlog_has_stop(set)) {
            replay(set, STEP_START | STEP_STOP);
            others = true;
        }
    }
    if (running)
        replay(current, STEP_START);
    else if (current && backlog_has_stop(current) && (others || current != first))
        replay(current, STEP_START | STEP_STOP);
}

/* A signal handler that meets its own thread's lock may be in the middle of this. */
static void catch_up(struct master *master) {
    struct owner *owner = master->owner;
    struct hold hold;
    if (lock_take(&owner->lock, &hold) && master->backlog) {
        int saved_errno = errno;
        /* A jump out of PAPI's reopening would break a set that the program was not touching. */
        bool may_reopen = master->backlog->next_behind;
        sigset_t before;
        if (may_reopen)
            system_block_signals(&before);
        lease_take_back(owner);
        replay_backlog(master);
        clear(master);
        if (may_reopen)
            sigprocmask(SIG_SETMASK, &before, NULL);
        if (!owner_is_self(owner) && ++master->interruptions >= MOST_INTERRUPTIONS)
            store_relaxed(master->keeps_papi_current, true);
        errno = saved_errno;
    }
    lock_release(&hold);
}

/* PAPI is right about a lone running set, and a call about another changes nothing that its stop
 * will not set again. */
static bool is_current_enough(const struct master *master, const struct set *about) {
    const struct set *first = load_acquire(master->backlog);
    const struct lease *lease = &thread.lease;
    return !first || (first != about && !(load_relaxed(lease->key) & KEY_STOPPED) &&
                      lease->set == first && !first->next_behind && lease_holds(lease));
}

struct visit backlog_visit_master(struct master *master, const struct set *set) {
    if (!owner_is_self(master->owner)) {
        __atomic_add_fetch(&master->visitors, 1, __ATOMIC_RELAXED);
        catch_up(master);
        return (struct visit){&master->visitors};
    }
    if (!is_current_enough(master, set))
        catch_up(master);
    return (struct visit){NULL};
}

void backlog_visit_own(void) {
    struct master *master = master_of(thread.owner);
    if (master && !is_current_enough(master, NULL))
        catch_up(master);
}

struct visit backlog_visit_all(void) {
    __atomic_add_fetch(&reasons_to_stay_current, 1, __ATOMIC_SEQ_CST);
    for (struct owner *owner = owner_first(); owner; owner = owner->next) {
        struct master *master = master_of(owner);
        if (master)
            catch_up(master);
    }
    return (struct visit){&reasons_to_stay_current};
}

static void before_fork(void) {
    life_notice_fork();
    backlog_visit_all();
}

static void after_fork(void) {
    backlog_leave((struct visit){&reasons_to_stay_current});
}

void backlog_watch_forks(void) {
    at_fork(before_fork, after_fork, after_fork);
}

void backlog_count_stray(bool exists) {
    __atomic_add_fetch(&reasons_to_stay_current, exists ? 1 : -1U, __ATOMIC_RELEASE);
}

void backlog_discard(struct master *master) {
    struct hold hold;
    lock_take(&master->owner->lock, &hold);
    lease_take_back(master->owner);
    clear(master);
    lock_release(&hold);
}

NOINLINE static int state_from_papi(const struct set *set, int number, int *state) {
    struct call call;
    call_begin(&call, CALL_PLAIN, NULL);
    struct visit visit = backlog_visit(set);
    int status = served.papi.own.state(number, state);
    backlog_leave(visit);
    call_end(&call);
    return status;
}

/* The key and the commit differ only after a jump out of a start or stop. */
int backlog_state(int number, int *state) {
    const struct set *set = set_find(number);
    const struct lease *lease = &thread.lease;
    uint64_t key = load_relaxed(lease->key);
    bool running = !(key & KEY_STOPPED);
    if (set && key != KEY_NONE && load_relaxed(set->behind) == thread.owner && state &&
        running == lease->running) {
        *state = load_relaxed(set->options) |
                 (running && lease->set == set ? PAPI_RUNNING : PAPI_STOPPED);
        if (lease_holds(lease))
            return PAPI_OK;
    }
    return !set || backlog_spares(set, &thread) ? served.papi.own.state(number, state)
                                                : state_from_papi(set, number, state);
}
