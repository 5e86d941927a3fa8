/* The simulated machine: events, counters, the scheduler and the control pages. */
#pragma once

#include "intercept.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

enum { MAX_EVENTS = 1 << 14, NO_COUNTER = -1, EVERY_THREAD = -1 };

/* What rdpmc takes for the first fixed counter. */
enum { FIXED_COUNTER = 1 << 30 };

/* The values of SIMPMU_USER_TIME. */
enum page_clock { CLOCK_ABSENT, CLOCK_IN_OFFSET, CLOCK_FROM_TSC };

enum event_state { EVENT_OFF, EVENT_ON, EVENT_ERROR };

struct event {
    TAILQ_ENTRY(event) link;
    struct perf_event_attr attr;
    struct event *leader;
    pid_t thread;
    pid_t opener; /* The process. */
    enum event_state state;
    uint64_t id;
    bool user_access; /* Settled at the open, whatever is allowed later. */
    bool scheduled, was_scheduled;
    bool collected; /* The kernel has read the register since it last loaded it. */
    int counter;
    int64_t raw; /* The counter's register, sign-extended. */
    uint64_t rate, total, enabled, running;
    uint64_t unpublished_time;
    int references; /* The opener's descriptor and mappings. */
    int mappings;
    bool was_mapped;
    bool inherited; /* By a forked child. */
};

/* In shared memory, because a forked child's descriptors name its parent's events. */
struct machine {
    pthread_mutex_t lock;
    TAILQ_HEAD(, event) live; /* In open order. */
    TAILQ_HEAD(, event) vacant;
    TAILQ_HEAD(, event) retired; /* Closed here, but a child may still name them. */
    int used;
    int counters, stolen, width;
    unsigned rotation;
    bool rdpmc_allowed, on_other_core, hybrid, stale_pages, patch;
    enum page_clock clock;
    pid_t migrant; /* The thread that an interruption has left on the other kind of core. */
    long page_limit, tick, lie;
    uint64_t random, last_id, now;
    struct event events[MAX_EVENTS];
    _Alignas(PAGE_BYTES) char pages[MAX_EVENTS][PAGE_BYTES];
};

extern struct machine *machine;

#define FOR_EACH_EVENT(name)                                                                       \
    for (struct event * (name) = TAILQ_FIRST(&machine->live); (name);                              \
         (name) = TAILQ_NEXT(name, link))

void pmu_create(void);
/* Returns NULL and sets errno as perf_event_open does. */
struct event *pmu_add(const struct perf_event_attr *attr, pid_t opener, pid_t thread,
                      struct event *leader);
void pmu_release(struct event *event);
/* Notes that a child has copies of the descriptors. */
void pmu_share_events(void);
/* Closes the events of processes that have ended. */
void pmu_reap(void);
bool pmu_is_hardware(const struct event *event);
struct perf_event_mmap_page *pmu_page(const struct event *event);
void pmu_publish(struct event *event);
/* The kernel reads the register, as read() and RESET make it do. */
void pmu_collect(struct event *event);
void pmu_schedule(pid_t thread);
void pmu_schedule_all(void);
void pmu_migrate(pid_t thread, bool away);
/* The time-stamp counter, under CLOCK_FROM_TSC. */
uint64_t pmu_ticks(void);
bool pmu_has_counter(pid_t thread, int counter);
void pmu_run(pid_t thread, uint64_t units, uint64_t nanoseconds);
/* False, with garbage in the value, if none of the thread's events is on that counter. */
bool pmu_read_counter(pid_t thread, int counter, uint64_t *value);
