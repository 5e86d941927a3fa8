/* What the wrappers call to record statistics, and the hot half of the recorder.
 * Call these only when settings.stats is set. All keep errno. */
#pragma once

#include "arch/arch.h"
#include "base/hints.h"
#include "stats/histogram.h"
#include "stats/modules.h"
#include "stats/sets.h"
#include "stats/slow.h"
#include "stats/thread.h"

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

/* Regions are recorded where every call is timed. Each value has a recorder compiled for it. */
enum stats_mode { STATS_OFF, STATS_SAMPLED, STATS_EVERY_CALL, STATS_SWEEP };
extern INTERNAL enum stats_mode stats_mode;

/* Call before a thread's first stats_enter, outside signal handlers. It creates no file. */
void stats_note_papi(int version);

/* Adds to the log's tally of PAPIFAST_MODE=verify. It takes no lock. */
void stats_note_verify(unsigned checked, unsigned disagreements);

/* In a child, whose parent's segment is not its own. */
void stats_after_fork(void);

/* A record is valid while this is what it was just after stats_note_set. No two threads that have
 * records share a value. A stale record stays writable, so using one is wrong but not fatal. */
ALWAYS_INLINE unsigned stats_epoch(void) {
    return stats_thread.epoch;
}

ALWAYS_INLINE bool stats_will_time(enum stats_mode mode) {
    return mode == STATS_EVERY_CALL || stats_thread.countdown <= 1;
}

/* Unless it returns STATS_IGNORE, calls from signal handlers are ignored until stats_release. */
ALWAYS_INLINE struct stats_probe stats_enter(enum stats_mode mode) {
    struct stats_thread *thread = &stats_thread;
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    if (unlikely(thread->frame != 0) && !stats_admit(frame))
        return (struct stats_probe){.action = STATS_IGNORE};
    thread->frame = frame;
    compiler_barrier();

    if (!stats_will_time(mode)) {
        thread->countdown--;
        return (struct stats_probe){.action = STATS_COUNT};
    }
    if (mode == STATS_SAMPLED)
        thread->countdown = stats_next_stride(thread);
    int32_t cpu = *thread->cpu;
    return (struct stats_probe){.start = arch_ticks(), .cpu = cpu, .action = STATS_TIME};
}

/* Returns the tick at which a timed call ended. */
ALWAYS_INLINE uint64_t stats_leave(struct stats_probe probe, enum papifast_call call,
                                   enum papifast_tier tier, unsigned causes,
                                   struct stats_watch watch, void *caller) {
    struct stats_thread *thread = &stats_thread;
    if (probe.action == STATS_COUNT) {
        thread->counts->histograms[call][tier].untimed++;
        return 0;
    }
    uint64_t now = arch_ticks();
    uint64_t ticks = now - probe.start;
    if (likely(ticks < thread->slow_ticks))
        stats_add(&thread->counts->histograms[call][tier], papifast_bucket_below_limit(ticks),
                  ticks, now);
    else
        stats_leave_slow(
            ticks, probe.cpu, call, tier,
            causes | (watch.word && *watch.word != watch.before ? PAPIFAST_CAUSE_RESCHEDULE : 0),
            caller);
    return now;
}

ALWAYS_INLINE void stats_release(void) {
    compiler_barrier();
    stats_thread.frame = 0;
}
