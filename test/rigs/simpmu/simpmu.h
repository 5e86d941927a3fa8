/* How a test program scripts libsimpmu.so, the simulated x86 PMU.
 *
 * Preload it last, with LIBPFM_FORCE_PMU=skl, and find the controls with
 * dlsym(RTLD_DEFAULT, "simpmu_controls"). Counters and clocks move only when told to.
 *
 *   SIMPMU_RDPMC=0    deny user-space reads, which puts stock PAPI on its read() path
 *   SIMPMU_COUNTERS=N counters a thread has (6)
 *   SIMPMU_WIDTH=N    their width in bits (48)
 *   SIMPMU_PAGES=N    events that may be mapped at once, as perf_event_mlock_kb limits them
 *   SIMPMU_TICK=N     work done at every rdpmc and read(), for programs that script nothing
 *   SIMPMU_LIE=N      add N to what rdpmc returns
 *   SIMPMU_REPORT=1   print the calls seen to stderr at exit
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct simpmu_calls {
    long opens, closes, ioctls, reads, maps, unmaps;
    long rdpmcs;
    long foreign_rdpmcs; /* Of a counter that holds none of the thread's events. */
    long remaps;         /* Maps after an event's last munmap, which stall a real kernel. */
    long software_maps;
};

/* What happens between a reader's look at the control page and its rdpmc. */
struct simpmu_interruption {
    int after;       /* rdpmc instructions to let pass first. */
    int reschedules; /* The next so many find their event on a new counter, with a new offset. */
    int signal;      /* Delivered as the first of them returns. */
};

struct simpmu_controls {
    /* The calling thread runs: each of its scheduled events counts at a rate of its own. */
    void (*work)(uint64_t units);
    /* Counts that arrive inside the thread's next rdpmc or kernel call, or at the next work(). */
    void (*work_late)(uint64_t units);
    void (*interrupt)(struct simpmu_interruption interruption);
    void (*reschedule)(void);
    /* Gives the next multiplexed events their turn. */
    void (*rotate)(void);
    /* Somebody else pins so many counters; 0 gives them back. */
    void (*steal)(int counters);
    /* Moves to the other kind of core of a hybrid CPU, where no event counts, and back. */
    void (*visit_other_core)(bool there);
    void (*allow_rdpmc)(bool allowed);
    int (*busy_counters)(void);
    int (*mapped_events)(void);
    /* The calling thread's calls so far. */
    struct simpmu_calls (*calls)(void);
};
