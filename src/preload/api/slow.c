#include "api/slow.h"

#include "sets/binding.h"
#include "sets/start.h"

#include <limits.h>

int slow_start(int set) {
    return start_set(set, set_find(set));
}

int slow_tell_start(int set) {
    const struct lease *lease = &thread.lease;
    if (unlikely(lease->manner.plan == PLAN_NONE || !plan_still_holds(&lease->set->plan, set)))
        return slow_start(set);
    struct call call;
    call_begin_quiet(&call, CALL_QUIET, lease->view, lease->view->latest);
    int status = served.papi.real.start(set);
    call_end(&call);
    if (unlikely(call.kind == CALL_START))
        return start_finish(set, &call, status);
    return likely(status == PAPI_OK) ? SLOW_GO_ON : status;
}

/* PAPI has its own page of a sampling event, and so may not have asked for our counts. */
int slow_tell_stop(const struct set *set, struct view *view, const uint64_t *counts,
                   long long *values) {
    struct call call;
    call_begin_quiet(&call, CALL_QUIET, view, counts);
    int status = served.papi.real.stop(set->number, values);
    call_end(&call);
    if (unlikely(!call.quiet.was_read) && status == PAPI_OK && values &&
        plan_for(&set->plan, view) != PLAN_NONE)
        plan_give(&set->plan, EFFECT_READ, counts, values);
    return status;
}

/* PAPI's own accum would end with a reset, too early to keep the rest of the call out of the
 * region. It is needed only where a read leaves a value unwritten, since it then adds an old one.
 */
static int accum_quietly(int number, long long *values) {
    int count = served.papi.own.num_events(number);
    if (count < 1)
        return served.papi.real.accum(number, values);
    long long added[count];
    for (int i = 0; i < count; i++)
        added[i] = LLONG_MIN;
    int status = served.papi.real.read(number, added);
    for (int i = 0; i < count; i++)
        if (status != PAPI_OK || added[i] == LLONG_MIN)
            return served.papi.real.accum(number, values);
    for (int i = 0; i < count; i++)
        give_value(&values[i], EFFECT_ACCUM, (uint64_t)added[i]);
    return PAPI_OK;
}

int slow_give(int number, struct view *view, enum effect effect, const uint64_t *counts,
              long long *values) {
    struct call call;
    call_begin_quiet(&call, CALL_QUIET, view, counts);
    int status = effect == EFFECT_READ ? served.papi.real.read(number, values)
                                       : accum_quietly(number, values);
    call_end(&call);
    return status;
}

struct papi_visit {
    struct call call;
    struct visit visit;
};

static void enter_papi(struct papi_visit *entry, const struct set *set) {
    trace |= TRACE_PASSED_ON;
    call_begin(&entry->call, CALL_PLAIN, NULL);
    entry->visit = backlog_visit(set);
}

static int leave_papi(struct papi_visit *entry, int status) {
    backlog_leave(entry->visit);
    call_end(&entry->call);
    return status;
}

/* PAPI's call has shown which view a set has, so one that we did not see start can be bound. */
static int leave_and_adopt(struct papi_visit *entry, int number, int status) {
    leave_papi(entry, status);
    if (status == PAPI_OK && entry->call.view)
        binding_adopt(number, entry->call.view);
    return status;
}

NOINLINE static bool stop_sampling(struct set *set, long long *values, int *status) {
    uint64_t counts[GROUP_CAPACITY];
    if (!binding_stop(set, counts))
        return false;
    *status = slow_tell_stop(set, set->view, counts, values);
    return true;
}

int slow_stop(int number, long long *values) {
    struct set *set = set_find(number);
    struct papi_visit entry;
    int status;
    enter_papi(&entry, set);
    if (!set || !set_is_sampled(set) || !stop_sampling(set, values, &status))
        status = served.papi.real.stop(number, values);
    return leave_papi(&entry, status);
}

int slow_read(int number, long long *values) {
    struct set *set = set_find(number);
    struct papi_visit entry;
    if (values && binding_count(set, EFFECT_READ, values))
        return PAPI_OK;
    enter_papi(&entry, set);
    return leave_and_adopt(&entry, number, served.papi.real.read(number, values));
}

int slow_read_ts(int number, long long *values, long long *cycles) {
    struct set *set = set_find(number);
    struct papi_visit entry;
    if (values && binding_count(set, EFFECT_READ, values)) {
        *cycles = served.papi.own.get_real_cyc();
        return PAPI_OK;
    }
    enter_papi(&entry, set);
    return leave_and_adopt(&entry, number, served.papi.real.read_ts(number, values, cycles));
}

int slow_accum(int number, long long *values) {
    struct set *set = set_find(number);
    struct papi_visit entry;
    if (values && binding_count(set, EFFECT_ACCUM, values))
        return PAPI_OK;
    enter_papi(&entry, set);
    return leave_and_adopt(&entry, number, served.papi.real.accum(number, values));
}

int slow_reset(int number) {
    struct set *set = set_find(number);
    struct papi_visit entry;
    if (binding_count(set, EFFECT_RESET, NULL))
        return PAPI_OK;
    enter_papi(&entry, set);
    return leave_and_adopt(&entry, number, served.papi.real.reset(number));
}
