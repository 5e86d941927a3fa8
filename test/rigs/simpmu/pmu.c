#define _GNU_SOURCE
#include "pmu.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A TSC of about 2.4 GHz. */
enum { TIME_MULT = 878162437, TIME_SHIFT = 31 };

struct core {
    int general, fixed;
};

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
    TAILQ_INIT(&machine->retired);
    machine->counters = (int)setting("SIMPMU_COUNTERS", 6);
    machine->width = (int)setting("SIMPMU_WIDTH", 48);
    machine->rdpmc_allowed = setting("SIMPMU_RDPMC", 1);
    machine->hybrid = setting("SIMPMU_HYBRID", 0);
    machine->stale_pages = setting("SIMPMU_STALE_PAGES", 0);
    machine->clock = (enum page_clock)setting("SIMPMU_USER_TIME", CLOCK_IN_OFFSET);
    machine->page_limit = setting("SIMPMU_PAGES", MAX_EVENTS);
    machine->patch = setting("SIMPMU_PATCH", 0);
    machine->tick = setting("SIMPMU_TICK", 0);
    machine->lie = setting("SIMPMU_LIE", 0);
    machine->now = 1ULL << 50; /* Late enough that ticks times TIME_MULT outgrow 64 bits. */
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

struct event *pmu_add(const struct perf_event_attr *attr, pid_t opener, pid_t thread,
                      struct event *leader) {
    if (leader && !may_join(attr, thread, leader)) {
        errno = EINVAL;
        return NULL;
    }
    struct event *event = TAILQ_FIRST(&machine->vacant);
    if (event) {
        TAILQ_REMOVE(&machine->vacant, event, link);
    } else if (machine->used < MAX_EVENTS) {
        event = &machine->events[machine->used++];
    } else if (!TAILQ_EMPTY(&machine->retired)) {
        event = TAILQ_FIRST(&machine->retired);
        TAILQ_REMOVE(&machine->retired, event, link);
    } else {
        errno = ENOMEM;
        return NULL;
    }
    *event = (struct event){
        .attr = *attr,
        .leader = leader ? leader : event,
        .thread = thread,
        .opener = opener,
        .id = ++machine->last_id,
        .user_access = machine->rdpmc_allowed && attr->type != PERF_TYPE_SOFTWARE,
        .state = attr->disabled ? EVENT_OFF : EVENT_ON,
        .counter = NO_COUNTER,
        .rate = rate_of(attr),
        .references = 1,
    };
    TAILQ_INSERT_TAIL(&machine->live, event, link);
    if (event->leader->state == EVENT_ON)
        pmu_schedule(thread);
    return event;
}

void pmu_release(struct event *event) {
    if (--event->references > 0)
        return;
    TAILQ_REMOVE(&machine->live, event, link);
    bool matters = event->leader->state == EVENT_ON;
    FOR_EACH_EVENT(sibling) {
        if (sibling->leader == event) {
            sibling->leader = sibling;
            matters = true;
        }
    }
    if (matters)
        pmu_schedule(event->thread);
    if (event->inherited)
        TAILQ_INSERT_TAIL(&machine->retired, event, link);
    else
        TAILQ_INSERT_HEAD(&machine->vacant, event, link);
}

void pmu_share_events(void) {
    FOR_EACH_EVENT(event) {
        event->inherited = true;
    }
}

void pmu_reap(void) {
    int saved_errno = errno;
    pid_t alive = getpid();
    for (struct event *event = TAILQ_FIRST(&machine->live), *next; event; event = next) {
        next = TAILQ_NEXT(event, link);
        if (event->opener != alive && kill(event->opener, 0) != 0 && errno == ESRCH) {
            event->references = 1;
            pmu_release(event);
        }
    }
    errno = saved_errno;
}

/* Rounded up, so that the page's arithmetic gives the nanoseconds back exactly. */
uint64_t pmu_ticks(void) {
    return (uint64_t)((((unsigned __int128)machine->now << TIME_SHIFT) + TIME_MULT - 1) /
                      TIME_MULT);
}

/* Makes the page's clock tell the time since the page was published. */
static void set_page_clock(const struct event *event) {
    if (machine->clock != CLOCK_ABSENT)
        pmu_page(event)->time_offset =
            event->unpublished_time - (machine->clock == CLOCK_FROM_TSC ? machine->now : 0);
}

/* Linux subtracts the register as it last saw it: sign-extended if it loaded the register itself,
 * but not once it has read it back. */
static uint64_t register_as_seen(const struct event *event) {
    return (uint64_t)event->raw + (event->collected ? 1ULL << machine->width : 0);
}

void pmu_publish(struct event *event) {
    volatile struct perf_event_mmap_page *page = pmu_page(event);
    bool on_counter = event->user_access && event->counter != NO_COUNTER;
    page->lock++;
    page->cap_bit0_is_deprecated = 1;
    page->cap_user_rdpmc = event->user_access;
    page->cap_user_time = machine->clock != CLOCK_ABSENT;
    page->pmc_width = machine->width;
    page->index = on_counter ? event->counter + 1 : 0;
    page->offset = (int64_t)(event->total - (on_counter ? register_as_seen(event) : 0));
    page->time_enabled = event->enabled;
    page->time_running = event->running;
    if (machine->clock == CLOCK_FROM_TSC) {
        page->time_mult = TIME_MULT;
        page->time_shift = TIME_SHIFT;
    }
    event->unpublished_time = 0;
    set_page_clock(event);
    page->lock++;
}

void pmu_collect(struct event *event) {
    event->collected = true;
}

/* Half of the time the register is about to wrap. Otherwise it is as Linux leaves it: the negated
 * rest of the longest period. */
static void reload(struct event *event) {
    uint64_t random = next_random();
    event->collected = false;
    int64_t period = ((int64_t)1 << (machine->width - 1)) - 1;
    event->raw = random & 1 ? -(int64_t)(random % 4096) : (int64_t)(event->total % period) - period;
}

static bool is_on_other_core(pid_t thread) {
    return machine->on_other_core || machine->migrant == thread;
}

static struct core core_of(pid_t thread) {
    if (!machine->hybrid)
        return (struct core){machine->counters, 3};
    return is_on_other_core(thread) ? (struct core){6, 3} : (struct core){8, 4};
}

bool pmu_has_counter(pid_t thread, int counter) {
    struct core core = core_of(thread);
    return (unsigned)counter < (unsigned)core.general ||
           (unsigned)counter - FIXED_COUNTER < (unsigned)core.fixed;
}

/* The fixed counter that can count the event, from 0, or NO_COUNTER. */
static int fixed_counter_for(const struct perf_event_attr *attr) {
    static const uint64_t generic[] = {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES,
                                       PERF_COUNT_HW_REF_CPU_CYCLES};
    static const uint64_t raw[] = {0xc0, 0x3c, 0x300};
    const uint64_t event_mask_and_threshold = 0xff00ffff;
    for (int i = 0; i < 3; i++)
        if (attr->type == PERF_TYPE_HARDWARE ? attr->config == generic[i]
                                             : (attr->config & event_mask_and_threshold) == raw[i])
            return i;
    return NO_COUNTER;
}

struct allocation {
    struct core core;
    int free;
    int next; /* The general counters are dealt in turn. */
    unsigned fixed_taken;
    bool blocked; /* Once a group has not fitted, Linux tries no later one of its kind. */
};

/* A hybrid CPU mostly keeps to the counters that both of its cores have, as Linux fills the lowest
 * first. */
static struct allocation new_allocation(pid_t thread) {
    uint64_t random = next_random();
    struct core core = core_of(thread);
    if (machine->hybrid && random % 4 != 0 && machine->counters <= 6)
        core = (struct core){6, 3};
    return (struct allocation){
        .core = core, .free = machine->counters - machine->stolen, .next = (int)(random >> 58)};
}

static int take_counter(struct allocation *counters, const struct event *event) {
    int fixed = fixed_counter_for(&event->attr);
    if (fixed == 1 && counters->core.fixed > 3)
        fixed = 3; /* Only topdown slots go there in Linux, and papifast forwards those. */
    if (fixed == NO_COUNTER || (counters->fixed_taken & 1U << fixed))
        return counters->next++ % counters->core.general;
    counters->fixed_taken |= 1U << fixed;
    return FIXED_COUNTER + fixed;
}

static bool place_group(struct event *leader, struct allocation *counters) {
    int needed = counters_needed(leader);
    if (needed > 0 && (counters->blocked || needed > counters->free)) {
        counters->blocked = true;
        return false;
    }
    counters->free -= needed;
    FOR_EACH_EVENT(event) {
        if (event->leader != leader || event->state != EVENT_ON)
            continue;
        event->scheduled = true;
        if (pmu_is_hardware(event)) {
            event->counter = take_counter(counters, event);
            reload(event);
        }
    }
    return true;
}

static bool wants_counters(const struct event *event, pid_t thread, bool pinned) {
    return event->thread == thread && event->leader == event && event->state == EVENT_ON &&
           event->attr.pinned == pinned;
}

/* Pinned groups first, the oldest first; then the others in turn, from where the rotation
 * stands. */
static void place_groups(pid_t thread) {
    struct allocation counters = new_allocation(thread);
    unsigned flexible = 0;
    FOR_EACH_EVENT(event) {
        if (wants_counters(event, thread, true) && !place_group(event, &counters))
            event->state = EVENT_ERROR;
        flexible += wants_counters(event, thread, false);
    }
    counters.blocked = false;
    for (int pass = 0; pass < 2 && flexible > 0; pass++) {
        unsigned position = 0;
        FOR_EACH_EVENT(event) {
            if (wants_counters(event, thread, false) &&
                (position++ < machine->rotation % flexible) == pass)
                place_group(event, &counters);
        }
    }
}

/* Linux publishes a page when its event comes or goes, and since 5.15 when it waits for a turn. */
static bool is_published(const struct event *event) {
    return event->scheduled || event->was_scheduled ||
           (!machine->stale_pages && event->leader->state == EVENT_ON);
}

void pmu_schedule(pid_t thread) {
    enum { SLEEP_NS = 1000 };
    FOR_EACH_EVENT(event) {
        if (event->thread == thread) {
            event->was_scheduled = event->scheduled;
            event->scheduled = false;
            event->counter = NO_COUNTER;
        }
    }
    if (!is_on_other_core(thread))
        place_groups(thread);
    FOR_EACH_EVENT(event) {
        if (event->thread != thread)
            continue;
        if (is_published(event)) {
            pmu_publish(event);
        } else { /* The page's clock ran on while the thread slept. */
            event->unpublished_time += SLEEP_NS;
            set_page_clock(event);
        }
    }
}

static bool is_threads_first(const struct event *event) {
    FOR_EACH_EVENT(other) {
        if (other->thread == event->thread)
            return other == event;
    }
    return false;
}

void pmu_schedule_all(void) {
    FOR_EACH_EVENT(event) {
        if (is_threads_first(event))
            pmu_schedule(event->thread);
    }
}

void pmu_migrate(pid_t thread, bool away) {
    pid_t former = machine->migrant;
    if (away == (former == thread))
        return;
    machine->migrant = away ? thread : 0;
    if (away && former)
        pmu_schedule(former);
    pmu_schedule(thread);
}

void pmu_run(pid_t thread, uint64_t units, uint64_t nanoseconds) {
    machine->now += nanoseconds;
    FOR_EACH_EVENT(event) {
        bool watching =
            event->thread == thread || event->thread == EVERY_THREAD || event->attr.inherit;
        if (watching)
            event->unpublished_time += nanoseconds;
        set_page_clock(event);
        if (!watching || event->state != EVENT_ON || event->leader->state != EVENT_ON)
            continue;
        event->enabled += nanoseconds;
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
