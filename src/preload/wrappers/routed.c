#include "wrappers/routed.h"

#include "base/named_function.h"
#include "config/settings.h"
#include "eventset/tally.h"
#include "wrappers/hot.h"
#include "wrappers/routing.h"

/* One call. `kind` is a constant wherever this is used, so every switch on it compiles away. */
struct call {
    enum papifast_call kind;
    int set;
    long long *values, *cycles;
};

ALWAYS_INLINE int serve(struct call call) {
    switch (call.kind) {
    case PAPIFAST_CALL_START:
        return serve_start(call.set);
    case PAPIFAST_CALL_STOP:
        return serve_stop(call.set, call.values);
    case PAPIFAST_CALL_READ:
        return serve_read(call.set, call.values);
    case PAPIFAST_CALL_READ_TS:
        return serve_read_ts(call.set, call.values, call.cycles);
    case PAPIFAST_CALL_ACCUM:
        return serve_accum(call.set, call.values);
    default:
        return serve_reset(call.set);
    }
}

/* The kernel moves a control page's sequence number whenever it puts the thread back on a CPU. */
ALWAYS_INLINE struct stats_watch watch_schedule(struct call call) {
    bool leased = call.kind == PAPIFAST_CALL_START ? lease_covers(thread.parked, call.set)
                                                   : lease_covers(thread.running, call.set);
    control_page *page = leased ? thread.group->lanes[0].page : NULL;
    return page ? (struct stats_watch){&page->lock, page->lock} : (struct stats_watch){0};
}

/* Only a call that left no trace is sure to have left the watched page mapped. */
ALWAYS_INLINE void leave(struct stats_probe probe, enum papifast_call kind,
                         struct stats_watch watch, void *caller) {
    unsigned trace = thread.trace;
    if (likely(!trace)) {
        stats_leave(probe, kind, PAPIFAST_TIER_USER, 0, watch, caller);
        return;
    }
    enum papifast_tier tier = (trace & (TRACE_PASSED_ON | TRACE_SERVED)) == TRACE_PASSED_ON
                                  ? PAPIFAST_TIER_FORWARD
                              : trace & TRACE_KERNEL ? PAPIFAST_TIER_SYSCALL
                                                     : PAPIFAST_TIER_USER;

    bool rescheduled = (trace & (TRACE_RETRIED | TRACE_KERNEL | TRACE_PASSED_ON)) == TRACE_RETRIED;
    unsigned causes = (trace & TRACE_ARMED ? PAPIFAST_CAUSE_ARMING : 0) |
                      (rescheduled ? PAPIFAST_CAUSE_RESCHEDULE : 0) |
                      (tier == PAPIFAST_TIER_SYSCALL ? PAPIFAST_CAUSE_KERNEL : 0);
    stats_leave(probe, kind, tier, causes, (struct stats_watch){0}, caller);
}

ALWAYS_INLINE void add_to_tally(struct tally *tally, struct call call, const long long *before) {
    long long region[GROUP_CAPACITY];
    const long long *values = call.values;
    if (call.kind == PAPIFAST_CALL_ACCUM) {
        for (int i = 0; i < tally->count; i++)
            region[i] = (long long)((uint64_t)call.values[i] - (uint64_t)before[i]);
        values = region;
    } else if (call.kind == PAPIFAST_CALL_STOP && !values &&
               served.papi.own.read(call.set, region) == PAPI_OK) {
        values = region;
    }
    if (values)
        tally_see(tally, values);
    if (call.kind != PAPIFAST_CALL_READ && call.kind != PAPIFAST_CALL_READ_TS)
        tally_close_region(tally);
    if (call.kind == PAPIFAST_CALL_STOP)
        tally->running = false;
}

ALWAYS_INLINE void open_tally(int set) {
    struct tally *tally = tally_place(set);
    if (tally->set != set || !tally->closed)
        return;
    if (unlikely(tally->running) && tally->epoch == stats_epoch())
        tally_close_region(tally);
    tally->running = true;
}

ALWAYS_INLINE int record(struct call call, void *caller) {
    bool adds = call.kind == PAPIFAST_CALL_ACCUM;
    bool ends_lease = call.kind == PAPIFAST_CALL_STOP;
    /* The values that an accum starts from, and the lease that a stop ends, are gone afterwards. */
    struct tally *tally = adds || ends_lease ? tally_of_running(call.set) : NULL;
    long long before[GROUP_CAPACITY];
    for (int i = 0; adds && tally && call.values && i < tally->count; i++)
        before[i] = call.values[i];

    struct stats_watch watch = stats_will_time() ? watch_schedule(call) : (struct stats_watch){0};
    struct stats_probe probe = stats_enter();
    if (unlikely(probe.action == STATS_IGNORE))
        return serve(call);

    thread.trace = 0;
    int status = serve(call);
    leave(probe, call.kind, watch, caller);

    if (unlikely(status != PAPI_OK))
        return status;
    if (call.kind == PAPIFAST_CALL_START)
        open_tally(call.set);
    else if (!adds && !ends_lease)
        tally = tally_of_running(call.set);
    if (tally && (!adds || call.values))
        add_to_tally(tally, call, before);
    return status;
}

COLD static int call_other_papi(const struct papi *papi, struct call call) {
    switch (call.kind) {
    case PAPIFAST_CALL_START:
        return papi->next.start ? papi->next.start(call.set) : PAPI_ENOINIT;
    case PAPIFAST_CALL_STOP:
        return papi->next.stop ? papi->next.stop(call.set, call.values) : PAPI_ENOINIT;
    case PAPIFAST_CALL_READ:
        return papi->next.read ? papi->next.read(call.set, call.values) : PAPI_ENOINIT;
    case PAPIFAST_CALL_READ_TS:
        return papi->next.read_ts ? papi->next.read_ts(call.set, call.values, call.cycles)
                                  : PAPI_ENOINIT;
    case PAPIFAST_CALL_ACCUM:
        return papi->next.accum ? papi->next.accum(call.set, call.values) : PAPI_ENOINIT;
    default:
        return papi->next.reset ? papi->next.reset(call.set) : PAPI_ENOINIT;
    }
}

NOINLINE static int record_start(int set, void *caller) {
    return record((struct call){PAPIFAST_CALL_START, set, NULL, NULL}, caller);
}

NOINLINE static int record_stop(int set, long long *values, void *caller) {
    return record((struct call){PAPIFAST_CALL_STOP, set, values, NULL}, caller);
}

NOINLINE static int record_read(int set, long long *values, void *caller) {
    return record((struct call){PAPIFAST_CALL_READ, set, values, NULL}, caller);
}

NOINLINE static int record_read_ts(int set, long long *values, long long *cycles, void *caller) {
    return record((struct call){PAPIFAST_CALL_READ_TS, set, values, cycles}, caller);
}

NOINLINE static int record_accum(int set, long long *values, void *caller) {
    return record((struct call){PAPIFAST_CALL_ACCUM, set, values, NULL}, caller);
}

NOINLINE static int record_reset(int set, void *caller) {
    return record((struct call){PAPIFAST_CALL_RESET, set, NULL, NULL}, caller);
}

ALWAYS_INLINE int record_or_serve(struct call call, void *caller) {
    if (!settings.stats)
        return serve(call);
    switch (call.kind) {
    case PAPIFAST_CALL_START:
        return record_start(call.set, caller);
    case PAPIFAST_CALL_STOP:
        return record_stop(call.set, call.values, caller);
    case PAPIFAST_CALL_READ:
        return record_read(call.set, call.values, caller);
    case PAPIFAST_CALL_READ_TS:
        return record_read_ts(call.set, call.values, call.cycles, caller);
    case PAPIFAST_CALL_ACCUM:
        return record_accum(call.set, call.values, caller);
    default:
        return record_reset(call.set, caller);
    }
}

COLD static int resolve_and_call(int set, long long *values, long long *cycles, void *caller,
                                 enum papifast_call kind) {
    struct call call = {kind, set, values, cycles};
    struct papi other;
    return routing_resolve(caller, &other) ? record_or_serve(call, caller)
                                           : call_other_papi(&other, call);
}

ALWAYS_INLINE int route(struct call call, void *caller) {
    if (unlikely(!load_acquire(served.global)))
        return resolve_and_call(call.set, call.values, call.cycles, caller, call.kind);
    return record_or_serve(call, caller);
}

int routed_start(int set, void *caller) {
    return route((struct call){PAPIFAST_CALL_START, set, NULL, NULL}, caller);
}

int routed_stop(int set, long long *values, void *caller) {
    return route((struct call){PAPIFAST_CALL_STOP, set, values, NULL}, caller);
}

int routed_read(int set, long long *values, void *caller) {
    return route((struct call){PAPIFAST_CALL_READ, set, values, NULL}, caller);
}

int routed_read_ts(int set, long long *values, long long *cycles, void *caller) {
    return route((struct call){PAPIFAST_CALL_READ_TS, set, values, cycles}, caller);
}

int routed_accum(int set, long long *values, void *caller) {
    return route((struct call){PAPIFAST_CALL_ACCUM, set, values, NULL}, caller);
}

int routed_reset(int set, void *caller) {
    return route((struct call){PAPIFAST_CALL_RESET, set, NULL, NULL}, caller);
}

static int bound_start(int set) {
    return record_or_serve((struct call){PAPIFAST_CALL_START, set, NULL, NULL}, CALLER);
}

static int bound_stop(int set, long long *values) {
    return record_or_serve((struct call){PAPIFAST_CALL_STOP, set, values, NULL}, CALLER);
}

static int bound_read(int set, long long *values) {
    return record_or_serve((struct call){PAPIFAST_CALL_READ, set, values, NULL}, CALLER);
}

static int bound_read_ts(int set, long long *values, long long *cycles) {
    return record_or_serve((struct call){PAPIFAST_CALL_READ_TS, set, values, cycles}, CALLER);
}

static int bound_accum(int set, long long *values) {
    return record_or_serve((struct call){PAPIFAST_CALL_ACCUM, set, values, NULL}, CALLER);
}

static int bound_reset(int set) {
    return record_or_serve((struct call){PAPIFAST_CALL_RESET, set, NULL, NULL}, CALLER);
}

void *routed_bound_entry(const char *name) {
    static const struct named_function entries[] = {
        {"PAPI_start", (void *)bound_start},
        {"PAPI_stop", (void *)bound_stop},
        {"PAPI_read", (void *)bound_read},
        {"PAPI_read_ts", (void *)bound_read_ts},
        {"PAPI_accum", (void *)bound_accum},
        {"PAPI_reset", (void *)bound_reset},
        {0},
    };
    return named_function_find(entries, name);
}
