/* How a test program scripts libsimpmu.so, the simulated x86 PMU.
 *
 * Preload it last, with LIBPFM_FORCE_PMU=skl, and find the controls with
 * dlsym(RTLD_DEFAULT, "simpmu_controls"). Counters and clocks move only when told to.
 *
 * It does what Linux on x86 always does:
 * - A page's offset is 2^width out after a RESET of a running event, or a first mmap after a
 *   read(), until the event is next scheduled.
 * - Instructions and cycles go on fixed counters, whose indexes start at 0x40000001.
 * - rdpmc faults on a counter that the core lacks, and while no hardware event is mapped.
 * - Older pinned groups win, and one that does not fit takes all younger ones with it.
 * - A child has no control pages, however it was made.
 *
 * What varies between machines is a mood:
 *   SIMPMU_RDPMC=0       deny user-space reads, which puts stock PAPI on its read() path
 *   SIMPMU_COUNTERS=N    events that a thread can count at once, fixed counters included (6)
 *   SIMPMU_WIDTH=N       the counters' width in bits (48)
 *   SIMPMU_PAGES=N       events that may be mapped at once, as perf_event_mlock_kb limits them
 *   SIMPMU_USER_TIME=0   cap_user_time is 0. By default the time is all in time_offset.
 *   SIMPMU_USER_TIME=2   real time_mult and time_shift, on a simulated TSC. rdtsc then faults as
 *                        rdpmc does, and the program cannot exec.
 *   SIMPMU_STALE_PAGES=1 Linux 5.14, by uname too: the page of a waiting event is not kept up
 *   SIMPMU_HYBRID=1      8 general and 4 fixed counters on the events' kind of core, 6 and 3 on the
 *                        other. access() finds cpu_atom, and an interruption is a migration.
 *
 * And for tests of the tools:
 *   SIMPMU_TICK=N        work done at every rdpmc and read(), for programs that script nothing
 *   SIMPMU_LIE=N         add N to what rdpmc returns
 *   SIMPMU_PATCH=1       after hurry(), rewrite each rdpmc as a jump, to spare it the fault
 *   SIMPMU_REPORT=1      print the calls seen to stderr at exit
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
    long ids; /* PERF_EVENT_IOC_ID, which is not among the ioctls. */
};

/* What happens between a reader's look at the control page and its rdpmc. On a hybrid CPU a
 * reschedule moves the thread to the other kind of core, until its next work or system call. */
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
    /* Events that are open keep their bits, so after a revocation their readers fault. */
    void (*allow_rdpmc)(bool allowed);
    int (*busy_counters)(void);
    int (*mapped_events)(void);
    /* The calling thread's calls so far. */
    struct simpmu_calls (*calls)(void);
    /* Makes calls cheaper, for a program whose only signals are raised or scripted: none is
     * blocked in the kernel, and a descriptor is an eventfd instead of a dummy event. */
    void (*hurry)(void);
};
