/* The simulated machine: events, counters, the scheduler and the control pages. */
#pragma once

#include "intercept.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

enum { MAX_EVENTS = 1 << 14, NO_COUNTER = -1, EVERY_THREAD = -1 };

enum event_state { EVENT_OFF, EVENT_ON, EVENT_ERROR };

struct event {
    TAILQ_ENTRY(event) link;
    struct perf_event_attr attr;
    struct event *leader;
    pid_t thread;
    pid_t opener; /* The process. */
    enum event_state state;
    bool scheduled;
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
    int used;
    int counters, stolen, width;
    unsigned rotation;
    bool rdpmc_allowed, on_other_core;
    uint64_t random;
    struct event events[MAX_EVENTS];
    _Alignas(PAGE_BYTES) char pages[MAX_EVENTS][PAGE_BYTES];
};

extern struct machine *machine;

#define FOR_EACH_EVENT(name)                                                                       \
    for (struct event * (name) = TAILQ_FIRST(&machine->live); (name);                              \
         (name) = TAILQ_NEXT(name, link))

void pmu_create(void);
/* Returns NULL and sets errno as perf_event_open does. */
struct event *pmu_add(const struct perf_event_attr *attr, pid_t thread, struct event *leader);
void pmu_release(struct event *event);
bool pmu_is_hardware(const struct event *event);
struct perf_event_mmap_page *pmu_page(const struct event *event);
void pmu_publish(struct event *event);
void pmu_schedule(pid_t thread);
void pmu_run(pid_t thread, uint64_t units, uint64_t nanoseconds);
/* False, with garbage in the value, if none of the thread's events is on that counter. */
bool pmu_read_counter(pid_t thread, int counter, uint64_t *value);
