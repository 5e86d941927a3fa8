/* Each call takes its usual route, between two readings from the kernel. Those around the call that
 * began the region, and those around this one, bound each value that the program is given. They
 * owe nothing to a page, a baseline or a hook. */
#include "api/verified.h"

#include "base/message.h"
#include "sets/set.h"
#include "views/life.h"

#include <inttypes.h>
#include <papifast/log.h>
#include <string.h>

struct request {
    enum papifast_call kind;
    int set;
    long long *values, *cycles;
};

/* Of each event's total or count. */
struct bounds {
    uint64_t least[GROUP_CAPACITY], most[GROUP_CAPACITY];
};
#define NO_LIMIT (UINT64_C(1) << 58)

struct region {
    const struct view *view; /* NULL if nothing is known of it. */
    uint64_t serial;
    bool running;
    unsigned requests; /* The view's: more of them show a call that went round us. */
    int count, codes[GROUP_CAPACITY];
    struct bounds start;
};

/* Calls that change a set are counted, so that none is judged while another thread's overlaps. */
static struct record {
    unsigned begun, ended, region_as_of;
    const struct thread *accumulating; /* PAPI's accum calls its reset. */
    struct region region;
} first_records[16] SPARSE;
static struct table records SPARSE;
#define RECORDS TABLE_SHAPE(records, first_records)

static bool read_totals(const struct region *region, uint64_t *totals, bool *estimated) {
    const struct view *view = region->view;
    if (!view || load_relaxed(view->serial) != region->serial || view->inherited)
        return false;
    const struct group *group = &view->group;
    uint64_t reading[READING_CAPACITY];
    unsigned count = group->count;
    int saved_errno = errno;
    bool done = group->kind->read_kernel(group, READ_UNASKED, ALL_EVENTS, reading) == READ_DONE;
    errno = saved_errno;
    for (unsigned event = 0; done && event < count; event++) {
        totals[event] = reading[event];
        *estimated |= group->width > count && reading[count + event] != reading[2 * count + event];
    }
    return done;
}

struct range {
    int64_t least, most;
};

/* A term has its extremes where its operands do. */
static struct range range_of_term(const struct term *term, const struct bounds *counts) {
    unsigned operands = term->formula ? term->formula->operand_count : 2;
    struct range range = {INT64_MAX, INT64_MIN};
    int64_t corner[GROUP_CAPACITY];
    for (unsigned choice = 0; choice < 1U << operands; choice++) {
        for (unsigned i = 0; i < operands; i++)
            corner[term->events[i]] =
                (int64_t)(choice >> i & 1 ? counts->most : counts->least)[term->events[i]];
        int64_t value = term_value(term, true, corner);
        range.least = value < range.least ? value : range.least;
        range.most = value > range.most ? value : range.most;
    }
    return range;
}

/* Without a plan, a value that is not derived must be some event's count. */
static struct range range_of_any(int64_t value, unsigned position, unsigned events,
                                 const struct bounds *counts) {
    unsigned event = 0;
    while (event < events &&
           value - counts->least[event] > counts->most[event] - counts->least[event])
        event++;
    event = event < events ? event : position < events ? position : 0;
    return (struct range){(int64_t)counts->least[event], (int64_t)counts->most[event]};
}

static bool is_plain(int code) {
    const struct formula *formula = formula_find(code, false);
    return formula ? formula->kind == FORMULA_FIRST : !(code & PAPI_PRESET_MASK);
}

/* A set that has no plan is not bound to its view, though the hooks still serve it. */
static const struct view *started_view(int number) {
    const struct set *set = set_find(number);
    if (!set || set_view(set))
        return set_view(set);
    bool is_leased = !set->forward_reason && load_relaxed(thread.lease.key) == KEY_NO_SET;
    return is_leased ? thread.lease.view : NULL;
}

/* Before the start, to stay out of the region. Software multiplexing starts sets in a handler. */
static void list_events(int set, struct region *region) {
    int saved_errno = errno;
    region->count = GROUP_CAPACITY;
    if (!served.papi.complete ||
        served.papi.own.list_events(set, region->codes, &region->count) != PAPI_OK ||
        region->count > GROUP_CAPACITY)
        region->count = 0;
    for (int i = 0; i < region->count; i++)
        formula_find(region->codes[i], !thread.call && thread.multiplexed_set == PAPI_NULL);
    errno = saved_errno;
}

static int serve(struct request request, void *caller) {
    int set = request.set;
    long long *values = request.values, *cycles = request.cycles;
#define CALL(name, NAME, parameters, arguments)                                                    \
    if (request.kind == PAPIFAST_CALL_##NAME)                                                      \
        return recorded_##name(UNPACK arguments, caller);
#include "attach/calls.def"
    __builtin_unreachable();
}

/* One call, and the kernel's totals before and after it. */
struct bracket {
    struct bounds totals;
    bool has_before, has_after;
    bool kept;      /* No real reset can lie between the two. */
    bool estimated; /* The counts are scaled up. */
};

static int serve_in_bracket(struct request request, void *caller, struct region *region,
                            struct bracket *bracket) {
    bracket->has_before = read_totals(region, bracket->totals.least, &bracket->estimated);
    bracket->kept = bracket->has_before;
    int status = serve(request, caller);
    if (request.kind == PAPIFAST_CALL_START && status == PAPI_OK) {
        const struct view *view = started_view(request.set);
        uint64_t serial = view ? load_relaxed(view->serial) : 0;
        bracket->kept &= view == region->view && serial == region->serial;
        region->view = view;
        region->serial = serial;
    }
    bracket->has_after = read_totals(region, bracket->totals.most, &bracket->estimated);
    /* Only a group that is not read in user space is ever really reset. */
    bracket->kept &= region->view && group_is_readable(&region->view->group);
    return status;
}

/* `earlier` holds the values to which an accum has added. Where PAPI answered and no plan fits, its
 * values need not be counts: after PAPI_remove_event it may give stale ones. */
static void judge_all(struct request request, const uint64_t *earlier, const struct region *region,
                      const struct bracket *bracket) {
    const struct plan *plan = &set_find(request.set)->plan;
    bool planned = load_relaxed(plan->view_serial) == region->serial;
    bool unlimited = bracket->estimated || (request.kind == PAPIFAST_CALL_ACCUM && !bracket->kept);
    struct bounds counts;
    for (unsigned event = 0; event < GROUP_CAPACITY; event++) {
        counts.least[event] = bracket->totals.least[event] - region->start.most[event];
        counts.most[event] = unlimited ? counts.least[event] + NO_LIMIT
                                       : bracket->totals.most[event] - region->start.least[event];
    }
    for (int i = 0; i < region->count; i++) {
        const struct term *term = &plan->terms[i];
        if (planned ? unlimited && term->formula : plan->answered || !is_plain(region->codes[i]))
            continue;
        int64_t value = (int64_t)((uint64_t)request.values[i] - earlier[i]);
        struct range range =
            planned ? range_of_term(term, &counts)
                    : range_of_any(value, (unsigned)i, region->view->group.count, &counts);
        if (trust_count(range.least <= value && value <= range.most))
            message("verify: value %d of set %d was %" PRId64 ", not between the kernel's %" PRId64
                    " and %" PRId64
                    "; set PAPIFAST_MODE=syscall, or if this stays, PAPIFAST_MODE=off",
                    i, request.set, value, range.least, range.most);
    }
}

static void follow(struct request request, int status, struct region *region,
                   const struct bracket *bracket) {
    if (status == PAPI_EISRUN || status == PAPI_EINVAL)
        return;
    region->running = status == PAPI_OK && bracket->has_after &&
                      request.kind != PAPIFAST_CALL_STOP &&
                      (region->running || request.kind == PAPIFAST_CALL_START);
    region->requests = region->running ? load_relaxed(region->view->requests) : 0;
    region->start = bracket->totals;
    if (!bracket->kept)
        memset(region->start.least, 0, sizeof region->start.least);
}

static int verify(struct request request, void *caller) {
    life_notice_fork();
    struct record *record = table_find_or_make(RECORDS, request.set);
    if (!record || (thread.call && request.kind == PAPIFAST_CALL_RESET &&
                    load_relaxed(record->accumulating) == &thread))
        return serve(request, caller);
    bool changes = request.kind != PAPIFAST_CALL_READ && request.kind != PAPIFAST_CALL_READ_TS;
    unsigned turn = __atomic_fetch_add(&record->begun, changes, __ATOMIC_SEQ_CST);
    bool alone = load_acquire(record->ended) == turn;
    struct region region = {0};
    if (alone && load_relaxed(record->region_as_of) == turn)
        region = record->region;
    if (__atomic_fetch_add(&record->begun, 0, __ATOMIC_SEQ_CST) != turn + changes)
        region = (struct region){0};
    region.running = region.running && region.requests == load_relaxed(region.view->requests);
    if (request.kind == PAPIFAST_CALL_START)
        list_events(request.set, &region);
    uint64_t earlier[GROUP_CAPACITY] = {0};
    if (request.kind == PAPIFAST_CALL_ACCUM && region.running && request.values)
        memcpy(earlier, request.values, (size_t)region.count * sizeof *earlier);

    struct bracket bracket = {0};
    if (changes)
        store_relaxed(record->accumulating, request.kind == PAPIFAST_CALL_ACCUM ? &thread : NULL);
    int status = serve_in_bracket(request, caller, &region, &bracket);
    if (changes)
        store_relaxed(record->accumulating, NULL);

    alone &= __atomic_fetch_add(&record->begun, 0, __ATOMIC_SEQ_CST) == turn + changes;
    if (alone && region.running && status == PAPI_OK && request.values && bracket.has_before &&
        bracket.has_after)
        judge_all(request, earlier, &region, &bracket);
    if (changes && alone) {
        follow(request, status, &region, &bracket);
        record->region = region;
        store_relaxed(record->region_as_of, turn + 1);
    }
    __atomic_add_fetch(&record->ended, changes, __ATOMIC_RELEASE);
    return status;
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define CALL(name, NAME, parameters, arguments)                                                    \
    int verified_##name(UNPACK parameters, void *caller) {                                         \
        return verify((struct request){PAPIFAST_CALL_##NAME, UNPACK arguments}, caller);           \
    }
#include "attach/calls.def"
