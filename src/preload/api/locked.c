#include "api/locked.h"

#include "sets/binding.h"
#include "sets/start.h"
#include "views/call.h"

enum request {
#define CALL(name, NAME, parameters, arguments) REQUEST_##NAME,
#include "attach/calls.def"
};

ALWAYS_INLINE int ask_papi(enum request request, int set, long long *values, long long *cycles) {
#define CALL(name, NAME, parameters, arguments)                                                    \
    if (request == REQUEST_##NAME)                                                                 \
        return served.papi.real.name arguments;
#include "attach/calls.def"
    __builtin_unreachable();
}

/* PAPI is up to date on a set that is not behind, so another thread's read needs no visit. It is
 * made again if a plan's made-up counts may have reached it. */
static int read_through_papi(enum request request, int number, long long *values,
                             long long *cycles) {
    const struct set *set = set_find(number);
    if (!set || owner_is_self(load_relaxed(set->master)))
        visit_own();
    for (;;) {
        unsigned trials = set ? load_acquire(set->plan.trials) : 0;
        int status = ask_papi(request, number, values, cycles);
        set = set_find(number);
        if (!set || __atomic_load_n(&set->plan.trials, __ATOMIC_SEQ_CST) == trials)
            return status;
    }
}

static int change_through_papi(enum request request, int number, long long *values) {
    struct set *set = set_find(number);
    struct visit visit = visit_set(set);
    int status = ask_papi(request, number, values, NULL);
    if (unlikely(status == PAPI_ESYS) && request == REQUEST_STOP)
        binding_recover(set);
    visit_leave(visit);
    return status;
}

NOINLINE static int serve(int number, long long *values, long long *cycles, enum request request) {
    bool reads = request == REQUEST_READ || request == REQUEST_READ_TS;
    enum effect effect = reads                      ? EFFECT_READ
                         : request == REQUEST_ACCUM ? EFFECT_ACCUM
                                                    : EFFECT_RESET;
    if (request != REQUEST_STOP && (values || request == REQUEST_RESET) &&
        binding_count(set_find(number), effect, values)) {
        if (request == REQUEST_READ_TS)
            *cycles = served.papi.own.get_real_cyc();
        return PAPI_OK;
    }
    struct call call;
    trace |= TRACE_PASSED_ON;
    call_begin(&call, CALL_ORDINARY, NULL);
    int status = reads ? read_through_papi(request, number, values, cycles)
                       : change_through_papi(request, number, values);
    call_end(&call);
    return status;
}

/* Whatever comes before a forwarded set's read is in its region. */
ALWAYS_INLINE int route(enum request request, int set, long long *values, long long *cycles) {
    return locked_passes_on(set_find(set)) ? ask_papi(request, set, values, cycles)
                                           : serve(set, values, cycles, request);
}

int locked_start(int set) {
    return start_set(set);
}

int locked_stop(int set, long long *values) {
    return route(REQUEST_STOP, set, values, NULL);
}

int locked_read(int set, long long *values) {
    return route(REQUEST_READ, set, values, NULL);
}

int locked_read_ts(int set, long long *values, long long *cycles) {
    return route(REQUEST_READ_TS, set, values, cycles);
}

int locked_accum(int set, long long *values) {
    return route(REQUEST_ACCUM, set, values, NULL);
}

int locked_reset(int set) {
    return route(REQUEST_RESET, set, NULL, NULL);
}

int locked_state(int set, int *state) {
    return state && binding_state(set_find(set), state) ? PAPI_OK
                                                        : served.papi.own.state(set, state);
}
