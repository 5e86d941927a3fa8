/* What the wrappers call to record statistics, and the hot half of the recorder.
 * Call these only when settings.stats is set. All keep errno. */
#pragma once

#include "arch/arch.h"
#include "base/hints.h"

#include <papifast/segment.h>
#include <stdbool.h>

enum stats_action { STATS_IGNORE, STATS_COUNT, STATS_TIME };

struct stats_probe {
    uint64_t start;
    int32_t cpu;
    enum stats_action action;
};

/* A word that a reschedule changes, if there is one. Only a slow call looks at it again. */
struct stats_watch {
    const volatile uint32_t *word;
    uint32_t before;
};

struct stats_thread {
    /* 0 when the thread is ready and between calls, so that one test covers every rare case. In a
     * call it is the wrapper's frame; before the set-up, STATS_NOT_READY. */
    uintptr_t frame;
    struct papifast_block *block;
    uint32_t countdown;          /* Calls until the next timed one. */
    uint32_t stride_range;       /* 2 * PAPIFAST_SAMPLE - 1 */
    uint64_t random;             /* State of the generator of strides. */
    uint64_t slow_ticks;         /* At most PAPIFAST_TICKS_LIMIT. */
    const volatile int32_t *cpu; /* Kept current by the kernel, or a constant -1. */
    unsigned epoch;
};
#define STATS_NOT_READY UINTPTR_MAX

extern INTERNAL THREAD_LOCAL struct stats_thread stats_thread;

struct stats_set;

/* Call before a thread's first stats_enter, outside signal handlers. It creates no file. */
void stats_note_papi(int version);

/* In a child, whose parent's segment is not its own. */
void stats_after_fork(void);

/* Call after a dlclose: another library may take the addresses of the one that left. */
void stats_note_unload(void);

/* This thread's record of a distinct event set, or NULL when there is no room or no recording. */
struct stats_set *stats_note_set(const char *const *event_names, unsigned count,
                                 enum papifast_tier tier, const char *reason);

/* The closed regions' totals, then the open region's last values. The log holds their sum. */
ALWAYS_INLINE int64_t *stats_set_totals(struct stats_set *set) {
    return (int64_t *)((struct papifast_live_set *)set + 1);
}

/* A record is valid while this is what it was just after stats_note_set. No two threads that have
 * records share a value. A stale record stays writable, so using one is wrong but not fatal. */
ALWAYS_INLINE unsigned stats_epoch(void) {
    return stats_thread.epoch;
}

/* The cold halves of stats_enter and stats_leave. */
COLD bool stats_admit(uintptr_t frame);
COLD void stats_leave_slow(uint64_t ticks, int32_t first_cpu, enum papifast_call call,
                           enum papifast_tier tier, unsigned causes, void *caller);

/* Uniform from 1 to 2N - 1: the mean is N, and no loop of calls can fall into step with it. */
ALWAYS_INLINE uint32_t stats_next_stride(struct stats_thread *thread) {
    thread->random = thread->random * 6364136223846793005U + 1442695040888963407U;
    return 1 + (uint32_t)((thread->random >> 32) * thread->stride_range >> 32);
}

ALWAYS_INLINE bool stats_will_time(void) {
    return stats_thread.countdown <= 1;
}

ALWAYS_INLINE struct stats_probe stats_enter(void) {
    struct stats_thread *thread = &stats_thread;
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    if (unlikely(thread->frame != 0) && !stats_admit(frame))
        return (struct stats_probe){.action = STATS_IGNORE};
    thread->frame = frame;
    compiler_barrier();

    if (!stats_will_time()) {
        thread->countdown--;
        return (struct stats_probe){.action = STATS_COUNT};
    }
    if (thread->stride_range > 1)
        thread->countdown = stats_next_stride(thread);
    int32_t cpu = *thread->cpu;
    return (struct stats_probe){.start = arch_ticks(), .cpu = cpu, .action = STATS_TIME};
}

ALWAYS_INLINE void stats_add(struct papifast_live_histogram *histogram, unsigned bucket,
                             uint64_t ticks, uint64_t now) {
    if (unlikely(ticks < histogram->min_ticks))
        histogram->min_ticks = ticks;
    if (unlikely(ticks > histogram->max_ticks))
        histogram->max_ticks = ticks;
    histogram->sum_ticks += ticks;
    histogram->last_tick = now;
    uint64_t earlier = histogram->newest;
    histogram->newest = bucket + 1;
    compiler_barrier(); /* A reader may miss a call for a moment, but never sees one twice. */
    if (likely(earlier))
        histogram->buckets[(earlier - 1) % PAPIFAST_BUCKETS]++;
}

ALWAYS_INLINE void stats_leave(struct stats_probe probe, enum papifast_call call,
                               enum papifast_tier tier, unsigned causes, struct stats_watch watch,
                               void *caller) {
    struct stats_thread *thread = &stats_thread;
    if (probe.action == STATS_COUNT) {
        thread->block->histograms[call][tier].untimed++;
    } else if (probe.action == STATS_TIME) {
        uint64_t now = arch_ticks();
        uint64_t ticks = now - probe.start;
        if (likely(ticks < thread->slow_ticks))
            stats_add(&thread->block->histograms[call][tier], papifast_bucket_below_limit(ticks),
                      ticks, now);
        else
            stats_leave_slow(
                ticks, probe.cpu, call, tier,
                causes |
                    (watch.word && *watch.word != watch.before ? PAPIFAST_CAUSE_RESCHEDULE : 0),
                caller);
    } else {
        return;
    }
    compiler_barrier();
    thread->frame = 0;
}
