#include "api/recorded.h"

#include "api/routes.h"
#include "config/settings.h"
#include "stats/overhead.h"
#include "stats/regions.h"
#include "stats/sites.h"
#include "stats/sweep.h"
#include "views/life.h"

/* One call. `kind` is a constant wherever this is used, so every test of it compiles away. */
struct request {
    enum papifast_call kind;
    int set;
    long long *values, *cycles;
};

#define CALL(name, NAME, parameters, arguments)                                                    \
    NOINLINE static int serve_##name parameters {                                                  \
        return ROUTE(name, &thread.lease, arguments, OTHERWISE_##name arguments);                  \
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
    return likely((uint32_t)key == (uint32_t)set) && likely(key != KEY_NONE);
}

/* The kernel moves a control page's sequence number whenever it puts the thread back on a CPU. */
ALWAYS_INLINE struct stats_watch watch_schedule(void) {
    control_page *page = thread.lease.pages[0];
    return page ? (struct stats_watch){&page->lock, page->lock} : (struct stats_watch){0};
}

/* Only a call that left no trace is sure to have left the watched page mapped. */
ALWAYS_INLINE uint64_t leave(struct stats_probe probe, enum papifast_call kind,
                             struct stats_watch watch, void *caller) {
    unsigned seen = trace;
    if (likely(!seen))
        return stats_leave(probe, kind, PAPIFAST_TIER_USER, 0, watch, caller);
    enum papifast_tier tier = (seen & (TRACE_PASSED_ON | TRACE_SERVED)) == TRACE_PASSED_ON
                                  ? PAPIFAST_TIER_FORWARD
                              : seen & TRACE_KERNEL ? PAPIFAST_TIER_SYSCALL
                                                    : PAPIFAST_TIER_USER;

    bool rescheduled = (seen & (TRACE_RETRIED | TRACE_KERNEL | TRACE_PASSED_ON)) == TRACE_RETRIED;
    unsigned causes = (seen & TRACE_ARMED ? PAPIFAST_CAUSE_ARMING : 0) |
                      (rescheduled ? PAPIFAST_CAUSE_RESCHEDULE : 0) |
                      (tier == PAPIFAST_TIER_SYSCALL ? PAPIFAST_CAUSE_KERNEL : 0);
    return stats_leave(probe, kind, tier, causes, (struct stats_watch){0}, caller);
}

ALWAYS_INLINE struct papifast_live_set *record_of(const struct tally *tally) {
    return (struct papifast_live_set *)tally->closed - 1;
}

ALWAYS_INLINE bool is_tallied(const struct set *set) {
    return likely(set != NULL) && likely(set->tally.epoch == stats_epoch()) &&
           likely(set->tally.running);
}

/* NULL unless the set's values can be added up. It may have been changed by calls that went round
 * the library. */
ALWAYS_INLINE struct tally *tally_of_running(int number) {
    if (likely(lease_runs(&thread.lease, number))) {
        struct set *set = thread.lease.set;
        return is_tallied(set) && likely(set->plan.count == set->tally.count) ? &set->tally : NULL;
    }
    struct set *set = set_find(number);
    return is_tallied(set) && served.papi.own.num_events(number) == set->tally.count ? &set->tally
                                                                                     : NULL;
}

ALWAYS_INLINE struct tally *tally_of_started(int number) {
    struct set *set = set_find(number);
    return likely(set && set->tally.closed && set->tally.epoch == stats_epoch()) ? &set->tally
                                                                                 : NULL;
}

/* The program's own way in. NULL if another preload would see the calls, or if verify would take
 * them for another thread's, and so judge nothing. */
static const struct papi_calls *way_in(void) {
    static const struct papi_calls exports = {
#define CALL(name, NAME, parameters, arguments) .name = PAPI_##name,
#include "attach/calls.def"
    };
    if (served.papi.interposed || settings.mode == MODE_VERIFY)
        return NULL;
    if (served.global && object_contains(&served.library, (const void *)exports.start))
        return &exports;
    return served.redirected ? &served.papi.next : NULL;
}

ALWAYS_INLINE void note_start(enum stats_mode mode, struct tally *tally, struct stats_edge edge) {
    stats_note_edge(mode, record_of(tally), (size_t)tally->count, edge);
    tally->running = true;
}

/* The first region must hold neither the calibration, nor the noting of the caller's module. */
COLD static int calibrate(int number, struct tally *tally, const void *caller, uintptr_t site) {
    int saved_errno = errno;
    modules_frame(site);
    errno = saved_errno;
    int status = overhead_calibrate(record_of(tally), number, way_in(), caller)
                     ? serve_start(number)
                     : PAPI_OK;
    if (status == PAPI_EISRUN)
        status = serve_reset(number);
    if (status == PAPI_OK && (tally = tally_of_started(number)))
        note_start(STATS_EVERY_CALL, tally,
                   (struct stats_edge){PAPIFAST_CALL_START, NULL, site, 0, arch_ticks()});
    return status;
}

ALWAYS_INLINE int record(enum stats_mode mode, struct request request, void *caller) {
    bool adds = request.kind == PAPIFAST_CALL_ACCUM, stops = request.kind == PAPIFAST_CALL_STOP;
    struct stats_edge edge = {.call = request.kind};
    /* Before the region begins, since the first search for a caller is a long one. */
    if (mode == STATS_EVERY_CALL && request.kind == PAPIFAST_CALL_START)
        edge.caller = site_in_program(caller);
    /* The values that an accum starts from, and the region that a stop ends, are gone
     * afterwards. */
    struct tally *tally = adds || stops ? tally_of_running(request.set) : NULL;
    long long scratch[GROUP_CAPACITY];
    for (int i = 0; adds && tally && request.values && i < tally->count; i++)
        scratch[i] = request.values[i];
    if (stops && tally && !request.values)
        request.values = scratch;

    bool is_forwarded = false;
    struct stats_watch watch = {0};
    if (!leases(request.set))
        is_forwarded = locked_passes_on(set_find(request.set));
    else if (stats_will_time(mode))
        watch = watch_schedule();
    struct stats_probe probe = stats_enter(mode);
    if (unlikely(probe.action == STATS_IGNORE))
        return serve(request);

    trace = is_forwarded ? TRACE_PASSED_ON : 0;
    int status = serve(request);
    edge.called = probe.start;
    edge.returned = leave(probe, request.kind, watch, caller);

    if (unlikely(status != PAPI_OK))
        tally = NULL;
    else if (request.kind == PAPIFAST_CALL_START)
        tally = tally_of_started(request.set);
    else if (!adds && !stops)
        tally = tally_of_running(request.set);
    if (tally && request.kind == PAPIFAST_CALL_START) {
        if (mode == STATS_EVERY_CALL && unlikely(!record_of(tally)->calibrated)) {
            stats_release();
            return calibrate(request.set, tally, caller, edge.caller);
        }
        note_start(mode, tally, edge);
    } else if (tally) {
        // NOLINTBEGIN(clang-analyzer-core.*): PAPI refuses NULL, and only a start changes the
        // count.
        for (int i = 0; adds && i < tally->count; i++)
            scratch[i] = (long long)((uint64_t)request.values[i] - (uint64_t)scratch[i]);
        // NOLINTEND(clang-analyzer-core.*)
        edge.values = adds ? scratch : request.values;
        if (mode == STATS_EVERY_CALL)
            edge.caller = site_in_program(caller);
        stats_note_edge(mode, record_of(tally), (size_t)tally->count, edge);
        if (stops)
            tally->running = false;
    }
    stats_release();
    return status;
}

/* The sweep's own counts go to the set's record, and leave out the call. */
ALWAYS_INLINE int record_swept(struct request request, void *caller) {
    struct stats_probe probe = stats_enter(STATS_EVERY_CALL);
    if (probe.action == STATS_IGNORE)
        return serve(request);
    struct stats_edge edge = {.call = request.kind, .called = probe.start};
    struct tally *tally = tally_of_running(request.set);
    if (tally && call_gives_values(request.kind))
        sweep_end_region();
    trace = !leases(request.set) && locked_passes_on(set_find(request.set)) ? TRACE_PASSED_ON : 0;
    probe.start = arch_ticks();
    int status = serve(request);
    leave(probe, request.kind, (struct stats_watch){0}, caller);
    if (request.kind == PAPIFAST_CALL_START)
        tally = tally_of_started(request.set);
    if (tally && status == PAPI_OK) {
        tally->running = request.kind != PAPIFAST_CALL_STOP;
        edge.caller = site_in_program(caller);
        sweep_begin_region(record_of(tally), edge);
    }
    stats_release();
    return status;
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define REQUEST(NAME, arguments) ((struct request){PAPIFAST_CALL_##NAME, UNPACK arguments})
#define CALL(name, NAME, parameters, arguments)                                                    \
    NOINLINE static int sampled_##name(UNPACK parameters, void *caller) {                          \
        return record(STATS_SAMPLED, REQUEST(NAME, arguments), caller);                            \
    }                                                                                              \
    NOINLINE static int timed_each_##name(UNPACK parameters, void *caller) {                       \
        return record(STATS_EVERY_CALL, REQUEST(NAME, arguments), caller);                         \
    }                                                                                              \
    COLD static int swept_##name(UNPACK parameters, void *caller) {                                \
        return record_swept(REQUEST(NAME, arguments), caller);                                     \
    }                                                                                              \
    ALWAYS_INLINE int by_mode_##name(UNPACK parameters, void *caller) {                            \
        enum stats_mode mode = load_relaxed(stats_mode);                                           \
        return mode == STATS_SAMPLED      ? sampled_##name(UNPACK arguments, caller)               \
               : mode == STATS_EVERY_CALL ? timed_each_##name(UNPACK arguments, caller)            \
               : mode == STATS_SWEEP      ? swept_##name(UNPACK arguments, caller)                 \
                                          : serve_##name arguments;                                     \
    }                                                                                              \
    COLD static int after_fork_##name(UNPACK parameters, void *caller) {                           \
        life_notice_fork();                                                                        \
        return by_mode_##name(UNPACK arguments, caller);                                           \
    }                                                                                              \
    int recorded_##name(UNPACK parameters, void *caller) {                                         \
        return likely(load_acquire(unforked.ready)) ? by_mode_##name(UNPACK arguments, caller)     \
                                                    : after_fork_##name(UNPACK arguments, caller); \
    }
#include "attach/calls.def"
