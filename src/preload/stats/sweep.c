#include "stats/sweep.h"

#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifndef PERF_EVENT_IOC_ID /* Linux 3.12 */
#define PERF_EVENT_IOC_ID _IOR('$', 7, uint64_t *)
#endif

enum { SHORTEST_PERIOD_NS = 1000000, LONGEST_SETTING = 4096 };

struct sweep {
    unsigned epoch; /* Of the thread's statistics, which a fork changes. */
    bool failed;
    uint64_t leader_id;
    struct sweep_group group;
    struct sweep_reading begin, end;
    const char *names[SWEEP_MOST_EVENTS];
    char text[LONGEST_SETTING];
};

static THREAD_LOCAL struct sweep *own;

void sweep_displace(struct perf_event_attr *attribute, int pid) {
    static bool told;
    if (!__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
        message("PAPIFAST_SWEEP is set: this program's own counts are not of its events");
    if (pid == -1)
        return;
    attribute->type = PERF_TYPE_SOFTWARE;
    attribute->config = PERF_COUNT_SW_TASK_CLOCK;
    attribute->config1 = attribute->config2 = attribute->precise_ip = 0;
    if (attribute->sample_period && attribute->sample_period < SHORTEST_PERIOD_NS)
        attribute->sample_period = SHORTEST_PERIOD_NS;
}

/* A set without events carries the reason into the log. */
static void note_reason(enum papifast_reason reason, const char *text) {
    stats_note_set(&(struct stats_description){
        .tier = PAPIFAST_TIER_FORWARD, .reason = reason, .reason_text = text});
}

static void fail(const char *cause) {
    if (own && own->failed)
        return;
    if (own)
        own->failed = true;
    note_reason(PAPIFAST_REASON_SWEEP_FAILED, cause);
}

/* Items of "type:config:config1:config2:user:kernel:name" between commas. 0 if it is malformed. */
static unsigned parse(char *text, struct sweep_event *events, const char **names) {
    unsigned count = 0;
    for (char *item; (item = strsep(&text, ",")); count++) {
        uint64_t field[6];
        for (unsigned i = 0; i < COUNT_OF(field); i++) {
            field[i] = strtoull(item, &item, 16);
            if (*item++ != ':' || count == SWEEP_MOST_EVENTS)
                return 0;
        }
        events[count] = (struct sweep_event){(uint32_t)field[0], field[1],      field[2],
                                             field[3],           field[4] != 0, field[5] != 0};
        names[count] = item;
    }
    return count;
}

/* Between its sets, a program may close every descriptor, and reuse the numbers. */
static bool group_is_intact(void) {
    uint64_t id = 0;
    return ioctl(own->group.fds[0], PERF_EVENT_IOC_ID, &id) == 0 && id == own->leader_id;
}

static void forget_thread(void) {
    int saved_errno = errno;
    if (own && own->group.count && group_is_intact())
        sweep_group_close(&own->group);
    if (own)
        munmap(own, sizeof *own);
    own = NULL;
    errno = saved_errno;
}

static bool prepare_thread(void) {
    if (own && own->epoch == stats_epoch())
        return !own->failed;
    forget_thread();
    store_relaxed(recorder_at_thread_exit, forget_thread);
    if (!(own = system_allocate(sizeof *own, PROT_READ | PROT_WRITE))) {
        fail("there was no memory for it");
        return false;
    }
    own->epoch = stats_epoch();
    struct sweep_event events[SWEEP_MOST_EVENTS];
    snprintf(own->text, sizeof own->text, "%s", settings.sweep);
    unsigned count = parse(own->text, events, own->names);
    if (count == 0)
        fail("PAPIFAST_SWEEP was malformed");
    else if (!sweep_group_open(&own->group, events, count) ||
             ioctl(own->group.fds[0], PERF_EVENT_IOC_ID, &own->leader_id) != 0)
        fail(errno == EMFILE ? "the program ran out of descriptors; raise ulimit -n"
                             : "the kernel refused it to the program");
    return !own->failed;
}

struct papifast_live_set *sweep_note_set(const struct stats_description *set) {
    if (!recorder_thread_ready())
        return NULL;
    /* The group counts this thread alone, and so must the set. */
    if (set->reason == PAPIFAST_REASON_OTHER_THREAD ||
        (set->tier == PAPIFAST_TIER_FORWARD && set->reason != PAPIFAST_REASON_OVERFLOW)) {
        char text[400];
        snprintf(text, sizeof text, "The set of %.200s%s was not swept: %s", set->names[0],
                 set->count > 1 ? " and others" : "", set->reason_text);
        note_reason(PAPIFAST_REASON_UNSWEPT, text);
        return NULL;
    }
    if (!prepare_thread())
        return NULL;
    return stats_note_set(
        &(struct stats_description){own->names, own->group.count, set->tier, PAPIFAST_REASON_SWEPT,
                                    papifast_reason_text(PAPIFAST_REASON_SWEPT), 0});
}

static void take_reading(struct sweep_reading *reading) {
    int saved_errno = errno;
    if (!own->failed && !sweep_group_read(&own->group, reading))
        fail("something else took its counters");
    errno = saved_errno;
}

void sweep_end_region(void) {
    take_reading(&own->end);
}

void sweep_begin_region(struct papifast_live_set *set, struct stats_edge edge) {
    int saved_errno = errno;
    if (edge.call == PAPIFAST_CALL_START && !own->failed && !group_is_intact())
        fail("the program closed its descriptors");
    if (call_gives_values(edge.call) &&
        own->end.enabled - own->end.running != own->begin.enabled - own->begin.running)
        fail("a thread moved to a kind of core that lacks it; pin the program with taskset");
    errno = saved_errno;
    if (own->failed)
        return;
    long long values[SWEEP_MOST_EVENTS];
    const uint64_t *last = sum_totals(&set->other) + set->events;
    for (unsigned i = 0; i < set->events; i++)
        values[i] = (long long)(last[i] + own->end.totals[i] - own->begin.totals[i]);
    edge.values = values;
    note_region(set, set->events, edge);
    if (edge.call != PAPIFAST_CALL_STOP)
        take_reading(&own->begin);
    set->tick = arch_ticks();
}
