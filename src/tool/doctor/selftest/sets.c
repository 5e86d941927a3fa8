#include "sets.h"

#include "loading.h"
#include "work.h"

#include <ctype.h>
#include <stdio.h>

/* A PAPI has no presets for a CPU newer than itself, and LIBPFM_FORCE_PMU hides perf's names. */
static const char *const pairs[][2] = {{"PAPI_TOT_INS", "PAPI_TOT_CYC"},
                                       {"perf::INSTRUCTIONS", "perf::CYCLES"},
                                       {"INST_RETIRED:ANY_P", "CPU_CLK_UNHALTED:THREAD_P"},
                                       {"RETIRED_INSTRUCTIONS", "CYCLES_NOT_IN_HALT"},
                                       {"INST_RETIRED", "CPU_CYCLES"},
                                       {"perf::PAGE-FAULTS", "perf::TASK-CLOCK"}};
static const char *const *pair;
static const char *repeatable; /* A name for instructions that is not a preset. */

/* On AMD, Intel and Arm. */
static const char *const native_names[] = {"RETIRED_INSTRUCTIONS", "INST_RETIRED:ANY_P",
                                           "INST_RETIRED"};

static struct set make_empty_set(void) {
    struct set set = {PAPI_NULL, 0};
    MUST(create_eventset, &set.number);
    return set;
}

static int add(struct set *set, const char *name) {
    int status = papi.add_named_event(set->number, name);
    set->events += status == PAPI_OK;
    return status;
}

void discard(struct set set) {
    papi.cleanup_eventset(set.number); /* It fails on a set that has refused an event. */
}

static bool exists(const char *name) {
    struct set set = make_empty_set();
    add(&set, name);
    discard(set);
    return set.events > 0;
}

static void choose_repeatable(void) {
    repeatable = "perf::INSTRUCTIONS";
    for (size_t i = 0; i < COUNT_OF(native_names) && !exists(repeatable); i++)
        repeatable = native_names[i];
}

static void choose_pair(void) {
    int status = PAPI_OK;
    for (size_t i = 0; !pair && i < COUNT_OF(pairs); i++) {
        struct set set = make_empty_set();
        if ((status = add(&set, pairs[i][0])) == PAPI_OK &&
            (status = add(&set, pairs[i][1])) == PAPI_OK)
            pair = pairs[i];
        discard(set);
    }
    check(status, "no hardware or software event can be added");
    printf("events %s, %s\n", pair[0], pair[1]);
    if (pair == pairs[COUNT_OF(pairs) - 1])
        work_in_page_faults();
    choose_repeatable();
}

/* PAPI takes each name once, but libpfm4 ignores case. So one event, spelt in many ways, puts a
 * known count on every counter. */
static int add_respelt(struct set *set, const char *name) {
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%s", name);
    for (int bits = set->events, at = 0; bits; at++) {
        if (!isupper(spelling[at]))
            continue;
        if (bits & 1)
            spelling[at] = (char)tolower(spelling[at]);
        bits >>= 1;
    }
    return add(set, spelling);
}

static int add_next(struct set *set) {
    return set->events <= CLOCK_EVENT ? add(set, pair[set->events]) : add_respelt(set, repeatable);
}

struct set make_set(int events, bool multiplexed) {
    if (!pair)
        choose_pair();
    struct set set = make_empty_set();
    if (multiplexed) {
        check(papi.multiplex_init(), "PAPI_multiplex_init");
        MUST(assign_eventset_component, set.number, 0);
        MUST(set_multiplex, set.number);
    }
    while (set.events < events)
        check(add_next(&set), "PAPI_add_named_event");
    return set;
}

struct set make_pair(void) {
    return make_set(2, false);
}

void park(struct set set) {
    long long values[MOST_EVENTS];
    for (int round = 0; round < 3; round++) {
        MUST(start, set.number);
        MUST(stop, set.number, values);
    }
}

struct set make_parked_pair(void) {
    struct set set = make_pair();
    park(set);
    return set;
}

int most_events(void) {
    struct set set = make_pair();
    check(add_next(&set), "a third event"); /* Every PMU has room, so a pair is no full set. */
    while (set.events < MOST_EVENTS && add_next(&set) == PAPI_OK)
        continue;
    discard(set);
    return set.events;
}

struct set make_set_on(const char *pmu) {
    struct set set = make_empty_set();
    for (size_t i = 0; set.events == 0 && i < COUNT_OF(native_names); i++) {
        char name[128];
        snprintf(name, sizeof name, "%s::%s", pmu, native_names[i]);
        add(&set, name);
    }
    return set;
}
