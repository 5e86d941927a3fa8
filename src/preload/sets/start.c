#include "sets/start.h"

#include "sets/backlog.h"
#include "sets/binding.h"
#include "sets/describe.h"
#include "views/control.h"
#include "views/forwarded.h"
#include "views/parking.h"

#include <sys/ioctl.h>

/* A set that PAPI reopens is being used again, and with pages and a plan will not be reopened any
 * more, unless other sets keep getting in between. */
enum { REOPENS_TO_HOPE_FOR = 2 };

static const char software_multiplexing[] = "it uses software multiplexing";

static bool multiplexes_in_software(int number, int state) {
    if (!(state & PAPI_MULTIPLEXING))
        return false;
    PAPI_option_t option = {.multiplex = {.eventset = number}};
    return served.papi.own.get_opt(PAPI_MULTIPLEX, &option) > 0 &&
           option.multiplex.flags & PAPI_MULTIPLEX_FORCE_SW;
}

/* PAPI multiplexes in software by starting and stopping hidden sets, also from a signal handler. */
static bool is_hidden_set(const struct call *call) {
    struct master *master = master_of(thread.owner);
    int state = 0;
    if (!master || master->multiplexed_set == PAPI_NULL)
        return false;
    if (call->outer ||
        (served.papi.own.state(master->multiplexed_set, &state) == PAPI_OK &&
         state & PAPI_RUNNING && multiplexes_in_software(master->multiplexed_set, state)))
        return true;
    master->multiplexed_set = PAPI_NULL;
    return false;
}

/* The name is the one member that every version keeps in the same place. */
static bool belongs_to_perf_event(int number) {
    int index = served.papi.own.get_eventset_component(number);
    const PAPI_component_info_t *info =
        index < 0 ? NULL : served.papi.own.get_component_info(index);
    return !info || __builtin_strcmp(info->name, "perf_event") == 0;
}

/* The reasons that a set's descriptors do not show. */
static const char *why_forward(int number, int state) {
    if (served.forward_reason)
        return served.forward_reason;
    if (multiplexes_in_software(number, state)) {
        struct master *master = master_self();
        if (master)
            master->multiplexed_set = number;
        return software_multiplexing;
    }
    if (describe_is_wanted() && !belongs_to_perf_event(number))
        return "it belongs to another component than perf_event";
    return NULL;
}

/* The start's ENABLE failed, so PAPI is made to stop again, without touching the descriptors. */
COLD static int undo_start(int number, struct view *view) {
    static const uint64_t zeros[GROUP_CAPACITY];
    int error = errno;
    struct call call;
    call_begin_quiet(&call, view ? CALL_QUIET : CALL_PLAIN, view, zeros);
    backlog_leave(backlog_visit(set_find(number)));
    served.papi.real.stop(number, NULL);
    call_end(&call);
    errno = error;
    return PAPI_ESYS;
}

int start_view(struct set *set) {
    struct view *view = set->view;
    struct hold hold;
    lease_hold_view(view, &hold);
    bool stopped = set_is_bound(set, view) && view->state == VIEW_STOPPED;
    bool failed = stopped && control_start(view) != 0;
    if (stopped && !failed)
        binding_lease(set, &hold);
    lock_release(&hold);
    if (failed)
        return undo_start(set->number, view);
    lease_trim(&thread.lease, set->number);
    return PAPI_OK;
}

/* A disagreement ends the leases that were granted before it. */
COLD static void spread_distrust(void) {
    static bool spread;
    if (__atomic_exchange_n(&spread, true, __ATOMIC_RELAXED))
        return;
    backlog_leave(backlog_visit_all());
    for (struct owner *owner = owner_first(); owner; owner = owner->next)
        if (!owner_is_self(owner))
            parking_clear_locking(owner);
}

/* What is left to do once PAPI's part of a start is over. It comes last, from a frame of its own,
 * since all that follows it is in the region. */
struct last_step {
    enum {
        STEP_NONE,
        STEP_ENABLE,
        STEP_ENABLE_EACH,
        STEP_ENABLE_CHAIN,
        STEP_LEASE,
        STEP_VIEW
    } kind;
    long argument; /* The result, or what to enable. As a long it has its own register. */
};

static struct last_step done(int status) {
    return (struct last_step){STEP_NONE, status};
}

static struct last_step enabling(struct group *group) {
    return group->kind->each_event_leads ? (struct last_step){STEP_ENABLE_EACH, (long)group}
                                         : (struct last_step){STEP_ENABLE, group->fds[0]};
}

NOINLINE int start_enable(int number, struct group *group) {
    if (unlikely(group_control(group, PERF_EVENT_IOC_ENABLE, 0) != 0))
        return undo_start(number, NULL);
    if (group_is_readable(group))
        lease_trim(&thread.lease, number);
    return PAPI_OK;
}

NOINLINE static int enable_chain(int number, const struct descriptor *first) {
    return likely(forwarded_control(first, PERF_EVENT_IOC_ENABLE) == 0) ? PAPI_OK
                                                                        : undo_start(number, NULL);
}

ALWAYS_INLINE int take_last_step(int number, struct last_step step) {
    if (step.kind == STEP_ENABLE)
        return likely(ioctl((int)step.argument, PERF_EVENT_IOC_ENABLE, 0) == 0)
                   ? PAPI_OK
                   : undo_start(number, NULL);
    if (step.kind == STEP_NONE)
        return (int)step.argument;
    if (step.kind == STEP_ENABLE_CHAIN)
        return enable_chain(number, (struct descriptor *)step.argument);
    if (step.kind == STEP_ENABLE_EACH)
        return start_enable(number, (struct group *)step.argument);
    return step.kind == STEP_LEASE && likely(lease_start(thread.lease.set->terms.key))
               ? PAPI_OK
               : start_view(set_find(number));
}

/* The rest needs PAPI, and so no lock. */
static bool needs_papi(const struct set *set, const struct view *view) {
    return describe_is_wanted() || load_relaxed(trust.lost) || !served.sees_every_call ||
           (!view->cold && plan_for(&set->plan, view) == PLAN_NONE);
}

/* The lock is held. */
static bool bind_for_start(struct set *set, struct view *view, bool reopened) {
    lease_take_back(view->owner);
    bool hopeful = reopened && set->reopens < REOPENS_TO_HOPE_FOR && backlog_may_begin(set);
    if (view->state == VIEW_FREE || !control_prepare(view, hopeful))
        return false;
    control_zero(view);
    binding_make(set, view);
    set->reopens += reopened && set->reopens < UINT8_MAX;
    set->settled |= reopened;
    set_end_forwarding(set);
    /* Its lease will run through PAPI without a visit. */
    struct master *master = set->master;
    if (master && !owner_is_self(master->owner) && view_is_mine(view))
        store_relaxed(master->keeps_papi_current, true);
    return true;
}

ALWAYS_INLINE struct last_step start_forwarded(struct set *set, int fd) {
    if (set)
        store_relaxed(set->forwarded, true);
    if (fd < 0)
        return done(PAPI_OK);
    struct descriptor *entry = descriptor_find(fd);
    descriptor_note_running(entry);
    if (set && describe_is_wanted())
        describe_set(set, NULL, descriptor_forward_reason(fd));
    if (!entry || entry->chain.first != entry)
        return (struct last_step){STEP_ENABLE, fd};
    /* While an inherited set runs, PAPI lets no other set of its master start. */
    if (set && served.sees_every_call && (!set->master || entry->chain.is_inherited)) {
        store_relaxed(entry->chain.started_by, set);
        store_relaxed(set->chain, entry);
    }
    return entry->chain.each_leads ? (struct last_step){STEP_ENABLE_CHAIN, (long)entry}
                                   : (struct last_step){STEP_ENABLE, fd};
}

COLD static int give_up_view(struct set *set, int number, struct view *view, const char *reason) {
    if (set) {
        store_relaxed(set->forwarded, true);
        if (describe_is_wanted())
            describe_set(set, NULL, reason);
    }
    return descriptor_start_forwarded(view->group.fds[0], reason) == 0 ? PAPI_OK
                                                                       : undo_start(number, NULL);
}

/* False for a sampling set without a plan, whose values PAPI would take from its own page. */
static bool plan_and_describe(struct set *set, struct view *view) {
    bool sampling = view->group.sampling_events;
    if (served_may_skip_papi() && (sampling || (view_is_mine(view) && !view->cold)))
        plan_prepare(&set->plan, set->number, view, true);
    else
        plan_forget(&set->plan);
    if (sampling && plan_for(&set->plan, view) == PLAN_NONE)
        return false;
    if (unlikely(load_relaxed(trust.lost)))
        spread_distrust();
    if (describe_is_wanted())
        describe_set(set, view, NULL);
    return true;
}

/* The lock is held. */
static struct last_step choose_last_step(struct set *set, struct view *view, bool ready,
                                         const struct hold *hold) {
    if (!set_is_bound(set, view) || !view_is_mine(view) || view->state != VIEW_STOPPED)
        return (struct last_step){STEP_VIEW, 0};
    if (ready && view_is_parked(view) && binding_lease(set, hold))
        return (struct last_step){STEP_LEASE, 0};
    if (ready || !control_arm(view))
        return (struct last_step){STEP_VIEW, 0};
    binding_lease(set, hold);
    return enabling(&view->group);
}

NOINLINE static struct last_step start_with_view(int number, const struct call *call) {
    static const char no_memory[] = "there was no memory to track it";
    struct set *set = set_find_or_make(number);
    struct view *view = call->view;
    if (!set)
        return done(give_up_view(set, number, view, no_memory));

    trace |= TRACE_ARMED;
    struct hold hold;
    lock_take(&view->owner->lock, &hold);
    bool bound = bind_for_start(set, view, call->start.reopened);
    bool ready =
        bound && view_is_mine(view) && !control_prefers_arming(view) && control_make_ready(view);
    if (!bound || needs_papi(set, view)) {
        lock_release(&hold);
        if (!bound || !plan_and_describe(set, view))
            return done(give_up_view(
                set, number, view, bound ? "it has an overflow handler or a profile" : no_memory));
        lease_hold_view(view, &hold);
    }
    struct last_step step = choose_last_step(set, view, ready, &hold);
    lock_release(&hold);
    return step;
}

ALWAYS_INLINE struct last_step prepare_last_step(int number, struct set *set,
                                                 const struct call *call, int status) {
    if (status != PAPI_OK)
        return done(status);
    return call->view ? start_with_view(number, call)
                      : start_forwarded(set, call->start.forwarded_fd);
}

int start_finish(int number, const struct call *call, int status) {
    return take_last_step(number, prepare_last_step(number, set_find(number), call, status));
}

/* Returns why the set is left to PAPI for good, or NULL. */
NOINLINE static const char *look_at(int number, const struct call *call) {
    int state = 0;
    bool stopped = served.papi.complete && served.papi.own.state(number, &state) == PAPI_OK &&
                   state & PAPI_STOPPED;
    struct set *set = stopped ? set_find_or_make(number) : NULL;
    bool hidden = is_hidden_set(call);
    const char *reason = hidden ? software_multiplexing : set ? why_forward(number, state) : NULL;
    if (set) {
        store_relaxed(set->options, state & ~PAPI_STOPPED);
        set->examined = !reason && served.sees_every_call;
        store_relaxed(set->forwarded, reason != NULL);
    }
    if (reason && !hidden && describe_is_wanted())
        describe_set(set, NULL, reason);
    return reason;
}

NOINLINE static struct last_step ask_papi(int number, struct set *set) {
    struct call call;
    trace |= TRACE_PASSED_ON;
    call_begin(&call, CALL_PLAIN, NULL);
    struct visit visit = backlog_visit(set);
    if (!set || !set->master || visit.count)
        backlog_visit_own();
    bool left_to_papi = false;
    if (!set || !set->examined) {
        left_to_papi = look_at(number, &call);
        set = set_find(number);
    }
    if (!left_to_papi)
        call_become_start(&call, false);
    int status = served.papi.real.start(number);
    backlog_leave(visit);
    call_end(&call);
    return left_to_papi ? done(status) : prepare_last_step(number, set, &call, status);
}

static int start_through_papi(int number, struct set *set) {
    return take_last_step(number, ask_papi(number, set));
}

/* What PAPI would find on reopening it: the same events, times of 0, and counters for all. */
static bool stands_for_reopening(struct set *set, struct view *view, bool ready) {
    struct group *group = &view->group;
    uint64_t unused[GROUP_CAPACITY];
    if (!group_can_lose_counters(group))
        for (unsigned word = group->count; word < group->width; word++)
            view->latest[word] = 0;
    else if (!ready ||
             (!group_is_readable(group) && group->kind->read(group, 0, unused) != READ_DONE))
        return false;
    set->reopens = 0;
    return true;
}

enum outcome { NEEDS_PAPI, LEASE_IS_READY, ARMED };

/* A backlog whose current set has stopped shows that PAPI would allow any start. */
static enum outcome start_in_backlog(struct set *set, const struct hold *hold) {
    struct view *view = set->view;
    const struct set *current = backlog_current(set->master);
    if (!current || current->view->state != VIEW_STOPPED ||
        !backlog_has_stop(set->master->backlog) || !view || !view_is_mine(view) ||
        !set_is_bound(set, view) || view->state != VIEW_STOPPED || set_is_sampled(set) ||
        plan_for(&set->plan, view) == PLAN_NONE || (set != current && !set->settled) ||
        !lease_is_available(view->owner, hold))
        return NEEDS_PAPI;
    control_prepare(view, false);
    bool ready = (set != current || !control_prefers_arming(view)) && control_make_ready(view);
    if (set != current && !stands_for_reopening(set, view, ready))
        return NEEDS_PAPI;
    if (!ready && !control_arm(view))
        return NEEDS_PAPI;
    backlog_add(set);
    binding_lease(set, hold);
    return ready ? LEASE_IS_READY : ARMED;
}

NOINLINE static int start_behind_papi(int number, struct set *set, struct master *master) {
    int saved_errno = errno;
    struct hold hold;
    lock_take(&master->owner->lock, &hold);
    lease_take_back(master->owner);
    enum outcome outcome = start_in_backlog(set, &hold);
    lock_release(&hold);
    errno = saved_errno;
    if (outcome == ARMED)
        return start_enable(number, &set->view->group);
    if (outcome == LEASE_IS_READY && lease_start(set->terms.key))
        return PAPI_OK;
    return start_through_papi(number, set);
}

int start_set(int number, struct set *set) {
    struct master *master = set ? load_relaxed(set->master) : NULL;
    if (master && owner_is_self(master->owner) && load_relaxed(master->backlog))
        return start_behind_papi(number, set, master);
    return start_through_papi(number, set);
}
