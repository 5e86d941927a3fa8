#include "api/recorded.h"

#include "api/hot.h"
#include "api/unpaired.h"
#include "config/settings.h"
#include "sets/tally.h"
#include "views/life.h"

/* One call. `kind` is a constant wherever this is used, so every test of it compiles away. */
struct request {
    enum papifast_call kind;
    int set;
    long long *values, *cycles;
};

#define CALL(name, NAME, parameters, arguments)                                                    \
    NOINLINE static int serve_##name parameters {                                                  \
        return is_hot_##name(&thread.lease, UNPACK arguments)                                      \
                   ? hot_##name(&thread.lease, UNPACK arguments)                                   \
                   : unpaired_##name(&thread.lease, UNPACK arguments);                             \
    }
#include "attach/calls.def"

ALWAYS_INLINE int serve(struct request request) {
    int set = request.set;
    long long *values = request.values, *cycles = request.cycles;
#define CALL(name, NAME, parameters, arguments)                                                    \
    if (request.kind == PAPIFAST_CALL_##NAME)                                                      \
        return serve_##name arguments;
#include "attach/calls.def"
    __builtin_unreachable();
}

ALWAYS_INLINE bool leases(int set) {
    uint64_t key = load_relaxed(thread.lease.key);
    return likely((uint32_t)key == (uint32_t)set && key != KEY_NONE);
}

/* The kernel moves a control page's sequence number whenever it puts the thread back on a CPU. */
ALWAYS_INLINE struct stats_watch watch_schedule(int set) {
    control_page *page = leases(set) ? thread.lease.pages[0] : NULL;
    return page ? (struct stats_watch){&page->lock, page->lock} : (struct stats_watch){0};
}

/* Only a call that left no trace is sure to have left the watched page mapped. */
ALWAYS_INLINE void leave(struct stats_probe probe, enum papifast_call kind,
                         struct stats_watch watch, void *caller) {
    unsigned seen = trace;
    if (likely(!seen)) {
        stats_leave(probe, kind, PAPIFAST_TIER_USER, 0, watch, caller);
        return;
    }
    enum papifast_tier tier = (seen & (TRACE_PASSED_ON | TRACE_SERVED)) == TRACE_PASSED_ON
                                  ? PAPIFAST_TIER_FORWARD
                              : seen & TRACE_KERNEL ? PAPIFAST_TIER_SYSCALL
                                                    : PAPIFAST_TIER_USER;

    bool rescheduled = (seen & (TRACE_RETRIED | TRACE_KERNEL | TRACE_PASSED_ON)) == TRACE_RETRIED;
    unsigned causes = (seen & TRACE_ARMED ? PAPIFAST_CAUSE_ARMING : 0) |
                      (rescheduled ? PAPIFAST_CAUSE_RESCHEDULE : 0) |
                      (tier == PAPIFAST_TIER_SYSCALL ? PAPIFAST_CAUSE_KERNEL : 0);
    stats_leave(probe, kind, tier, causes, (struct stats_watch){0}, caller);
}

/* `scratch` holds the values that an accum began with. */
ALWAYS_INLINE void add_to_tally(struct tally *tally, struct request request, long long *scratch) {
    const long long *values = request.values;
    if (request.kind == PAPIFAST_CALL_ACCUM) {
        // NOLINTBEGIN(clang-analyzer-core.Undefined*): only a start changes the tally's count.
        for (int i = 0; i < tally->count; i++)
            scratch[i] = (long long)((uint64_t)values[i] - (uint64_t)scratch[i]);
        // NOLINTEND(clang-analyzer-core.Undefined*)
        values = scratch;
    }
    if (values)
        tally_see(tally, values);
    if (request.kind != PAPIFAST_CALL_READ && request.kind != PAPIFAST_CALL_READ_TS)
        tally_close_region(tally);
    if (request.kind == PAPIFAST_CALL_STOP)
        tally->running = false;
}

ALWAYS_INLINE int record(struct request request, void *caller) {
    bool adds = request.kind == PAPIFAST_CALL_ACCUM, stops = request.kind == PAPIFAST_CALL_STOP;
    /* The values that an accum starts from, and the region that a stop ends, are gone
     * afterwards. */
    struct tally *tally = adds || stops ? tally_of_running(request.set) : NULL;
    long long scratch[GROUP_CAPACITY];
    for (int i = 0; adds && tally && request.values && i < tally->count; i++)
        scratch[i] = request.values[i];
    if (stops && tally && !request.values)
        request.values = scratch;

    bool is_forwarded =
        !leases(request.set) && unleased_passes_on(set_find(request.set), &thread.lease);
    struct stats_watch watch =
        stats_will_time() ? watch_schedule(request.set) : (struct stats_watch){0};
    struct stats_probe probe = stats_enter();
    if (unlikely(probe.action == STATS_IGNORE))
        return serve(request);

    trace = is_forwarded ? TRACE_PASSED_ON : 0;
    int status = serve(request);
    leave(probe, request.kind, watch, caller);

    if (unlikely(status != PAPI_OK))
        return status;
    if (request.kind == PAPIFAST_CALL_START)
        tally_open_region(request.set);
    else if (!adds && !stops)
        tally = tally_of_running(request.set);
    if (tally && (!adds || request.values))
        add_to_tally(tally, request, scratch);
    return status;
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define CALL(name, NAME, parameters, arguments)                                                    \
    int recorded_##name(UNPACK parameters, void *caller) {                                         \
        life_notice_fork();                                                                        \
        if (unlikely(!settings.stats))                                                             \
            return serve_##name arguments;                                                         \
        return record((struct request){PAPIFAST_CALL_##NAME, UNPACK arguments}, caller);           \
    }
#include "attach/calls.def"
