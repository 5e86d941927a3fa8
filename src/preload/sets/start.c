#include "sets/start.h"

#include "sets/binding.h"
#include "sets/describe.h"
#include "sets/visits.h"
#include "views/call.h"
#include "views/descriptors.h"
#include "views/life.h"
#include "views/on_lease.h"
#include "views/parking.h"

#include <string.h>

static bool multiplexes_in_software(int number, int state) {
    if (!(state & PAPI_MULTIPLEXING))
        return false;
    PAPI_option_t option = {.multiplex = {.eventset = number}};
    return served.papi.own.get_opt(PAPI_MULTIPLEX, &option) > 0 &&
           option.multiplex.flags & PAPI_MULTIPLEX_FORCE_SW;
}

/* PAPI multiplexes in software by starting and stopping hidden sets, also from a signal handler. */
static bool starts_hidden_set(void) {
    int number = thread.multiplexed_set, state = 0;
    if (number == PAPI_NULL)
        return false;
    if (thread.call || (served.papi.own.state(number, &state) == PAPI_OK && state & PAPI_RUNNING &&
                        multiplexes_in_software(number, state)))
        return true;
    thread.multiplexed_set = PAPI_NULL;
    return false;
}

/* The name is the one member that every version keeps in the same place. */
static bool belongs_to_perf_event(int number) {
    int index = served.papi.own.get_eventset_component(number);
    const PAPI_component_info_t *info =
        index < 0 ? NULL : served.papi.own.get_component_info(index);
    return !info || strcmp(info->name, "perf_event") == 0;
}

/* The reasons that a set's descriptors may not show. */
static enum papifast_reason why_left_to_papi(int number, int state) {
    if (served.forward_reason)
        return served.forward_reason;
    if (multiplexes_in_software(number, state)) {
        thread.multiplexed_set = number;
        return PAPIFAST_REASON_SOFTWARE_MULTIPLEXING;
    }
    if (!belongs_to_perf_event(number))
        return PAPIFAST_REASON_OTHER_COMPONENT;
    return state & (PAPI_OVERFLOWING | PAPI_PROFILING) ? PAPIFAST_REASON_OVERFLOW
                                                       : PAPIFAST_REASON_NONE;
}

/* NULL for a set that is hidden, or that PAPI will refuse to start. */
static struct set *examine(int number, enum papifast_reason *reason) {
    int state = 0;
    if (!served.papi.complete || starts_hidden_set() ||
        served.papi.own.state(number, &state) != PAPI_OK || !(state & PAPI_STOPPED))
        return NULL;
    struct set *set = set_find_or_make(number);
    if (set)
        store_relaxed(set->options, state & ~PAPI_STOPPED);
    *reason = why_left_to_papi(number, state);
    return set;
}

static void clear_parked(struct owner *owner) {
    parking_clear(owner);
}

/* A disagreement ends the leases that were granted before it. */
COLD static void spread_distrust(void) {
    static bool spread;
    if (!__atomic_exchange_n(&spread, true, __ATOMIC_RELAXED))
        owner_for_each(clear_parked);
}

/* What may allocate, or take PAPI's locks, and so comes after ours. */
NOINLINE static void conclude(struct set *set, struct view *view) {
    while (view_is_mine(view) && set->plan.wanted && formula_find(set->plan.wanted, true)) {
        set->plan.wanted = 0;
        binding_begin(set, view);
    }
    if (unlikely(load_relaxed(trust.lost)))
        spread_distrust();
    if (describe_is_wanted())
        describe_set(set, view, PAPIFAST_REASON_NONE);
}

/* Another tool has led PAPI's reads round the hook, so they must find the kernel's counts right. */
COLD static void give_up_view(struct call *call) {
    int fd = call->view->group.fds[0];
    call->view = NULL;
    call->forward_reason = PAPIFAST_REASON_UNKNOWN_IMPORTS;
    descriptor_forward(fd, call->forward_reason);
    descriptor_note_running(descriptor_find(fd), true);
}

/* With the lock held throughout, the hooks need not each take it. */
static int start_and_bind(struct set *set, struct call *call, bool locks) {
    struct hold hold;
    if (locks)
        lock_take(&thread.owner->lock, &hold);
    call_begin(call, CALL_START, NULL);
    int status = served.papi.real.start(set->number);
    call_end(call);
    if (status == PAPI_OK && call->view) {
        if (call->reopened)
            store_relaxed(set->reopened, true);
        binding_begin(set, call->view);
        if (unlikely(set->plan.bypassed))
            give_up_view(call);
    }
    if (locks)
        lock_release(&hold);
    return status;
}

/* A set that turns out to be forwarded is reset, to keep our work out of its first region. */
static int start_through_papi(int number) {
    struct call call;
    struct visit visit = visit_set(set_find(number));
    enum papifast_reason reason = PAPIFAST_REASON_NONE;
    struct set *set = examine(number, &reason);
    enum papifast_reason expected = reason || !set ? reason : load_relaxed(set->forward_reason);
    if (set && expected && describe_is_wanted())
        describe_set(set, NULL, expected);

    int status;
    trace |= TRACE_PASSED_ON;
    if (set && !reason) {
        status = start_and_bind(set, &call, !expected && served_may_skip_papi() && life_owner());
    } else {
        call_begin(&call, CALL_ORDINARY, NULL);
        status = served.papi.real.start(number);
        call_end(&call);
    }
    visit_leave(visit);
    if (status != PAPI_OK || !set)
        return status;

    enum papifast_reason found = reason ? reason : call.forward_reason;
    store_relaxed(set->forward_reason, call.view ? PAPIFAST_REASON_NONE : found);
    if (call.view && !reason) {
        trace |= TRACE_ARMED;
        conclude(set, call.view);
        on_lease_begin_region(call.view);
    } else if (found != expected) {
        if (describe_is_wanted())
            describe_set(set, NULL, found);
        served.papi.own.reset(number);
    }
    return PAPI_OK;
}

int start_set(int number) {
    struct view *view = binding_start(set_find(number));
    if (!view)
        return start_through_papi(number);
    on_lease_begin_region(view);
    return PAPI_OK;
}
