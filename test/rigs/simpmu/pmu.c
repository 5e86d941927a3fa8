#define _GNU_SOURCE
#include "pmu.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct machine *machine;

static uint64_t scramble(uint64_t value) {
    value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
    return value ^ (value >> 32);
}

static uint64_t next_random(void) {
    return scramble(++machine->random);
}

void pmu_create(void) {
    machine = real_mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (machine == MAP_FAILED)
        abort();
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&machine->lock, &shared);
    TAILQ_INIT(&machine->live);
    TAILQ_INIT(&machine->vacant);
    machine->counters = (int)setting("SIMPMU_COUNTERS", 6);
    machine->width = (int)setting("SIMPMU_WIDTH", 48);
    machine->rdpmc_allowed = setting("SIMPMU_RDPMC", 1);
}

bool pmu_is_hardware(const struct event *event) {
    return event->attr.type != PERF_TYPE_SOFTWARE;
}

struct perf_event_mmap_page *pmu_page(const struct event *event) {
    return (struct perf_event_mmap_page *)machine->pages[event - machine->events];
}

/* Different for each event and domain, so that a value in the wrong place shows. */
static uint64_t rate_of(const struct perf_event_attr *attr) {
    uint64_t hash = scramble(scramble(attr->config + 1) + attr->config1 + attr->type);
    return (attr->exclude_user ? 0 : 8 + hash % 241) +
           (attr->exclude_kernel ? 0 : 1 + (hash >> 32) % 7);
}

static int counters_needed(const struct event *leader) {
    int needed = 0;
    FOR_EACH_EVENT(event) {
        needed += event->leader == leader && pmu_is_hardware(event);
    }
    return needed;
}

static bool may_join(const struct perf_event_attr *attr, pid_t thread, const struct event *leader) {
    return leader->leader == leader && leader->thread == thread && !attr->pinned &&
           counters_needed(leader) + (attr->type != PERF_TYPE_SOFTWARE) <= machine->counters;
}

struct event *pmu_add(const struct perf_event_attr *attr, pid_t thread, struct event *leader) {
    if (leader && !may_join(attr, thread, leader)) {
        errno = EINVAL;
        return NULL;
    }
    struct event *event = TAILQ_FIRST(&machine->vacant);
    if (event) {
        TAILQ_REMOVE(&machine->vacant, event, link);
    } else if (machine->used < MAX_EVENTS) {
        event = &machine->events[machine->used++];
    } else {
        errno = ENOMEM;
        return NULL;
    }
    *event = (struct event){
        .attr = *attr,
        .leader = leader ? leader : event,
        .thread = thread,
        .opener = getpid(),
        .state = attr->disabled ? EVENT_OFF : EVENT_ON,
        .counter = NO_COUNTER,
        .rate = rate_of(attr),
        .references = 1,
    };
    TAILQ_INSERT_TAIL(&machine->live, event, link);
    pmu_schedule(thread);
    return event;
}

void pmu_release(struct event *event) {
    if (event->opener != getpid() || --event->references > 0)
        return;
    TAILQ_REMOVE(&machine->live, event, link);
    FOR_EACH_EVENT(sibling) {
        if (sibling->leader == event)
            sibling->leader = sibling;
    }
    pmu_schedule(event->thread);
    if (!event->inherited)
        TAILQ_INSERT_HEAD(&machine->vacant, event, link);
}

/* The clock is all offset and no multiplier, so that time does not depend on rdtsc. */
void pmu_publish(struct event *event) {
    volatile struct perf_event_mmap_page *page = pmu_page(event);
    bool readable = machine->rdpmc_allowed && pmu_is_hardware(event);
    bool on_counter = readable && event->counter != NO_COUNTER;
    page->lock++;
    page->cap_bit0_is_deprecated = 1;
    page->cap_user_rdpmc = readable;
    page->cap_user_time = 1;
    page->pmc_width = machine->width;
    page->index = on_counter ? event->counter + 1 : 0;
    page->offset = (int64_t)(event->total - (on_counter ? event->raw : 0));
    page->time_enabled = event->enabled;
    page->time_running = event->running;
    page->time_offset = event->unpublished_time = 0;
    page->lock++;
}

/* Half of the time the register is about to wrap. Otherwise it is as Linux leaves it: the negated
 * rest of the longest period. */
static void reload(struct event *event) {
    uint64_t random = next_random();
    int64_t period = ((int64_t)1 << (machine->width - 1)) - 1;
    event->raw = random & 1 ? -(int64_t)(random % 4096) : (int64_t)(event->total % period) - period;
}

struct allocation {
    int free;
    int next;
};

static bool place_group(struct event *leader, struct allocation *counters) {
    int needed = counters_needed(leader);
    if (needed > counters->free)
        return false;
    counters->free -= needed;
    FOR_EACH_EVENT(event) {
        if (event->leader != leader || event->state != EVENT_ON)
            continue;
        event->scheduled = true;
        if (pmu_is_hardware(event)) {
            event->counter = counters->next++ % machine->counters;
            reload(event);
        }
    }
    return true;
}

static bool wants_counters(const struct event *event, pid_t thread, bool pinned) {
    return event->thread == thread && event->leader == event && event->state == EVENT_ON &&
           event->attr.pinned == pinned;
}

/* Pinned groups first; then the others in turn, from where the rotation stands. */
static void place_groups(pid_t thread) {
    struct allocation counters = {machine->counters - machine->stolen, (int)(next_random() % 64)};
    unsigned flexible = 0;
    FOR_EACH_EVENT(event) {
        if (wants_counters(event, thread, true) && !place_group(event, &counters))
            event->state = EVENT_ERROR;
        flexible += wants_counters(event, thread, false);
    }
    for (int pass = 0; pass < 2 && flexible > 0; pass++) {
        unsigned position = 0;
        FOR_EACH_EVENT(event) {
            if (wants_counters(event, thread, false) &&
                (position++ < machine->rotation % flexible) == pass)
                place_group(event, &counters);
        }
    }
}

void pmu_schedule(pid_t thread) {
    FOR_EACH_EVENT(event) {
        if (event->thread == thread) {
            event->scheduled = false;
            event->counter = NO_COUNTER;
        }
    }
    if (!machine->on_other_core)
        place_groups(thread);
    FOR_EACH_EVENT(event) {
        if (event->thread == thread)
            pmu_publish(event);
    }
}

void pmu_run(pid_t thread, uint64_t units, uint64_t nanoseconds) {
    FOR_EACH_EVENT(event) {
        bool watching =
            event->thread == thread || event->thread == EVERY_THREAD || event->attr.inherit;
        if (!watching || event->state != EVENT_ON || event->leader->state != EVENT_ON)
            continue;
        event->enabled += nanoseconds;
        event->unpublished_time += nanoseconds;
        pmu_page(event)->time_offset = event->unpublished_time;
        if (!event->scheduled)
            continue;
        event->running += nanoseconds;
        event->total += units * event->rate;
        if (event->counter == NO_COUNTER)
            continue;
        event->raw += (int64_t)(units * event->rate);
        if (event->raw >= (int64_t)1 << (machine->width - 2)) { /* The overflow interrupt. */
            reload(event);
            pmu_publish(event);
        }
    }
}

bool pmu_read_counter(pid_t thread, int counter, uint64_t *value) {
    uint64_t mask = UINT64_MAX >> (64 - machine->width);
    FOR_EACH_EVENT(event) {
        if (event->thread == thread && event->counter == counter && counter != NO_COUNTER) {
            *value = (uint64_t)event->raw & mask;
            return true;
        }
    }
    *value = next_random() & mask;
    return false;
}
