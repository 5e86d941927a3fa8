/* What each thread knows about its own event set. */
#pragma once

#include "arch/page_view.h"
#include "base/hints.h"

#include <stdbool.h>
#include <stdint.h>

struct descriptor;
struct group;

/* A lease lets the wrappers serve a set without asking PAPI which group it is. It is the set's
 * number plus these bits, so that one comparison with the number rules out every special case. */
#define LEASE_ROUTED (UINT64_C(1) << 32)  /* The exported calls have work to do first. */
#define LEASE_GENERAL (UINT64_C(1) << 33) /* Not simply one user-space counter for each value. */
#define LEASE_NONE UINT64_MAX

#define lease_is_direct(lease, set) (load_relaxed(lease) == (uint32_t)(set))
#define lease_is_plain(lease, set) ((load_relaxed(lease) & ~LEASE_ROUTED) == (uint32_t)(set))
#define lease_covers(lease, set)                                                                   \
    ((load_relaxed(lease) & ~(LEASE_ROUTED | LEASE_GENERAL)) == (uint32_t)(set))

/* What happened during a call, for the statistics. */
enum trace {
    TRACE_PASSED_ON = 1 << 0, /* The wrapper left the call to PAPI... */
    TRACE_SERVED = 1 << 1,    /* ...and a virtual descriptor answered PAPI. */
    TRACE_KERNEL = 1 << 2,
    TRACE_RETRIED = 1 << 3,
    TRACE_ARMED = 1 << 4,
};

/* A PAPI_start that came through the wrapper for a set without a lease. */
struct wrapped_start {
    bool active;
    bool described;
    int set;
    const char *forward_reason;
    struct group *group; /* The group that PAPI asked to enable. */
};

/* All that a read needs of an event. */
struct lane {
    control_page *page;
    uint64_t baseline;
};

enum { THREAD_LANES = 3 };

struct thread {
    /* A read, accum or reset of a small group needs nothing beyond this first cache line. */
    uint64_t running; /* A lease on `group`, as `parked` is. Any thread may revoke them. */
    unsigned count;   /* Its events; 0 if they are multiplexed. */
    unsigned trace;   /* enum trace */
    struct lane lanes[THREAD_LANES]; /* Its lanes, if they fit. */

    uint64_t parked;
    struct group *group; /* The last one started here. Stale unless its holder is this. */
    int leader_fd;
    /* While a wrapper does the work of a start or stop itself, PAPI's ioctls on this many
     * descriptors from leader_fd on are dropped. */
    unsigned quiet_fds;

    uint64_t serial; /* Unlike an address or a tid, never reused. 0 until the first open. */
    struct wrapped_start start;
    const uint64_t *probe;   /* Totals to answer PAPI's read with, while a plan is tested. */
    struct group *last_read; /* The group that PAPI last read on this thread. */
    struct {
        uintptr_t attribute; /* Where PAPI keeps its perf_event_attr. */
        int fd;
    } last_open;                   /* If it was a multiplexed event, which the next may join. */
    struct descriptor *enabled[4]; /* The first events of sets that it has enabled for itself. */
    bool testing_schedule;         /* PAPI enables each new event once, to see that it fits. */
    bool may_hold;                 /* The thread's exit will be noticed, and has not been yet. */
    uint8_t short_lives[16];       /* In a row, by hash of the event list. */
} __attribute__((aligned(64)));

extern INTERNAL THREAD_LOCAL struct thread thread;

/* Prepares for thread exits and forks. Called once. */
void thread_init_process(void);

/* Gives the thread its serial. */
void thread_register(void);

/* How many times this process has forked. */
unsigned thread_forks(void);
