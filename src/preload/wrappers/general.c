#include "wrappers/general.h"

#include "descriptors/counts.h"
#include "descriptors/loan.h"
#include "descriptors/multiplex.h"
#include "descriptors/rivals.h"
#include "eventset/describe.h"
#include "eventset/plan.h"
#include "wrappers/quiet.h"

/* PAPI multiplexes in software by starting and stopping hidden sets, from a signal handler. */
static THREAD_LOCAL struct {
    bool running;
    int set;
} software_multiplexing;

static const char software_multiplexing_reason[] = "it uses software multiplexing";

static bool may_lease(const struct group *group) {
    return !served.papi.interposed && !group->facts.forwarded &&
           load_relaxed(group->holder) == &thread;
}

static uint64_t lease_for(int set, const struct group *group) {
    bool plain = plan.identity && group->facts.mapping == MAPPING_DONE &&
                 !group->facts.multiplexed && !group->loan.wanted && settings.mode == MODE_FAST &&
                 !rivals_exist(group);
    bool routed = settings.stats || !load_relaxed(served.global);
    return (uint32_t)set | (plain ? 0 : LEASE_GENERAL) | (routed ? LEASE_ROUTED : 0);
}

void general_before_start(struct group *group, const char *forward_reason) {
    struct wrapped_start *start = &thread.start;
    if (!start->active) {
        describe_unnumbered(group, forward_reason);
        return;
    }
    if (group && may_lease(group))
        plan_prepare(start->set, group, true);
    if (!start->described && describe_is_wanted())
        describe_set(start->set, group, forward_reason);
    start->described = true;
}

static bool multiplexes_in_software(int set) {
    PAPI_option_t option = {.multiplex = {.eventset = set}};
    return served.papi.own.get_opt(PAPI_MULTIPLEX, &option) > 0 &&
           (option.multiplex.flags & PAPI_MULTIPLEX_FORCE_SW);
}

/* The name is the one member that every version keeps in the same place. */
static bool belongs_to_perf_event(int set) {
    int index = served.papi.own.get_eventset_component(set);
    const PAPI_component_info_t *info =
        index < 0 ? NULL : served.papi.own.get_component_info(index);
    return !info || __builtin_strcmp(info->name, "perf_event") == 0;
}

/* The reasons that a set's descriptors do not show. */
static const char *why_forward(int set, int state) {
    if (served.forward_reason)
        return served.forward_reason;
    if (state & PAPI_PROFILING)
        return "it is profiled by PAPI_profil, through an overflow handler";
    if (state & PAPI_OVERFLOWING)
        return "it has an overflow handler";
    if ((state & PAPI_MULTIPLEXING) && multiplexes_in_software(set))
        return software_multiplexing_reason;
    if (describe_is_wanted() && state && !belongs_to_perf_event(set))
        return "it belongs to another component than perf_event";
    return NULL;
}

static struct wrapped_start plan_start(int set) {
    struct wrapped_start start = {.active = true, .described = true, .set = set};
    int state = 0;
    if (software_multiplexing.running) {
        start.forward_reason = software_multiplexing_reason;
    } else if (served.papi.complete && served.papi.own.state(set, &state) == PAPI_OK) {
        start.forward_reason = why_forward(set, state);
        start.described = start.forward_reason != NULL;
        if (start.forward_reason && describe_is_wanted() && (state & PAPI_STOPPED))
            describe_set(set, NULL, start.forward_reason);
    }
    return start;
}

int general_finish_start(int status) {
    struct group *group = thread.start.active ? thread.start.group : NULL;
    int set = thread.start.set;
    thread.start.active = false;
    if (!group || status != PAPI_OK)
        return status;

    thread.trace |= group->facts.forwarded ? 0 : TRACE_ARMED;
    uint64_t lease = set >= 0 && may_lease(group) ? lease_for(set, group) : LEASE_NONE;
    if (control_enable(group) != 0) {
        served.papi.next.stop(set, NULL);
        return PAPI_ESYS;
    }
    if (lease != LEASE_NONE)
        store_relaxed(thread.running, lease);
    return PAPI_OK;
}

int general_start_unleased(int set) {
    struct wrapped_start outer = thread.start;
    thread.trace |= TRACE_PASSED_ON;
    thread.start = plan_start(set);
    bool begins_multiplexing = thread.start.forward_reason == software_multiplexing_reason &&
                               !software_multiplexing.running;
    if (begins_multiplexing) {
        software_multiplexing.running = true;
        software_multiplexing.set = set;
    }
    int status = general_finish_start(served.papi.next.start(set));
    if (begins_multiplexing && status != PAPI_OK)
        software_multiplexing.running = false;
    thread.start = outer;
    return status;
}

int general_resume(uint64_t lease) {
    struct group *group = thread.group;
    if (!group->loan.wanted && control_resume(group)) {
        begin_running(group, lease);
        return PAPI_OK;
    }
    thread.start =
        (struct wrapped_start){.active = true, .set = (int)(uint32_t)lease, .group = group};
    return general_finish_start(PAPI_OK);
}

int general_start(int set) {
    if (!lease_covers(thread.parked, set) || !plan_lists_events_of(set))
        return general_start_unleased(set);
    int status = start_quietly(thread.group->count, set);
    return status != PAPI_OK || thread.start.active ? general_finish_start(status)
                                                    : general_resume(take_parked_lease());
}

/* Returns what `adopt` needs to put back. */
static struct group *pass_on(void) {
    struct group *outer = thread.last_read;
    thread.last_read = NULL;
    thread.trace |= TRACE_PASSED_ON;
    loan_before_wrapped_read(!served.papi.interposed);
    return outer;
}

/* PAPI's read has shown which group a set is, so a set that has no lease can get one. It takes
 * no other group's place: this may be a signal handler, in the middle of a call on that one. */
static int adopt(int set, int status, struct group *outer) {
    struct group *group = thread.last_read;
    bool settled = !thread.quiet_fds && !thread.start.active && !served.papi.interposed;
    if (group && status == PAPI_OK && settled && !lease_covers(thread.running, set) &&
        group->phase == PHASE_COUNTING && !load_relaxed(group->lock.holder) &&
        !control_holds_other_than(group) && control_hold(group) && may_lease(group)) {
        plan_prepare(set, group, false);
        if (plan.usable)
            control_lease_running(group, lease_for(set, group));
    }
    thread.last_read = outer;
    return status;
}

int general_stop(int set, long long *values) {
    if (lease_covers(thread.running, set) && control_park(thread.group))
        return stop_quietly(set, values);
    struct group *outer = pass_on();
    int status = served.papi.next.stop(set, values);
    if (status == PAPI_OK && set == software_multiplexing.set)
        software_multiplexing.running = false;
    thread.last_read = outer;
    return status;
}

ALWAYS_INLINE bool may_read_leased(int set, const long long *values) {
    uint64_t lease = load_relaxed(thread.running);
    if (unlikely(!lease_covers(lease, set) || !values || !plan.usable))
        return false;
    if (!(lease & LEASE_GENERAL))
        thread.trace |= TRACE_RETRIED;
    return true;
}

ALWAYS_INLINE bool read_counts(const struct group *group, int64_t *counts, uint64_t *totals) {
    return group->facts.multiplexed ? multiplex_read(group, counts, totals)
                                    : counts_read(group, counts, totals);
}

ALWAYS_INLINE bool read_values(const struct group *group, long long *values) {
    /* Here PAPI makes the same system call, so only a shorter way back from it keeps us level. */
    if (likely(plan.identity && !group->facts.multiplexed && !group_is_readable(group)))
        return counts_read_kernel_values(group, values);

    int64_t counts[GROUP_CAPACITY];
    uint64_t totals[GROUP_CAPACITY];
    if (unlikely(!read_counts(group, counts, totals)))
        return false;
    for (int i = 0; i < plan.count; i++)
        values[i] = term_value(&plan.terms[i], counts);
    return true;
}

int general_read(int set, long long *values) {
    if (likely(may_read_leased(set, values) && read_values(thread.group, values)))
        return PAPI_OK;
    struct group *outer = pass_on();
    return adopt(set, served.papi.next.read(set, values), outer);
}

int general_read_ts(int set, long long *values, long long *cycles) {
    struct group *outer = pass_on();
    return adopt(set, served.papi.next.read_ts(set, values, cycles), outer);
}

int general_accum(int set, long long *values) {
    int64_t counts[GROUP_CAPACITY];
    uint64_t totals[GROUP_CAPACITY];
    if (likely(may_read_leased(set, values) && read_counts(thread.group, counts, totals))) {
        for (int i = 0; i < plan.count; i++)
            __builtin_add_overflow(values[i], term_value(&plan.terms[i], counts), &values[i]);
        control_set_baselines(thread.group, totals);
        return PAPI_OK;
    }
    struct group *outer = pass_on();
    return adopt(set, served.papi.next.accum(set, values), outer);
}

int general_reset(int set) {
    if (lease_covers(thread.running, set) && control_reset_all(thread.group))
        return PAPI_OK;
    thread.trace |= TRACE_PASSED_ON;
    return served.papi.next.reset(set);
}
