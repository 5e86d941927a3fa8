/* The instructions that empty regions count, for the caller to compare with stock PAPI's. */
#include "harness.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REGIONS = 11 };

enum option {
    MULTIPLEXED = 1 << 0,
    WITH_SOFTWARE = 1 << 1,
    INHERITED = 1 << 2,
    ATTACHED = 1 << 3,
    REFILLED = 1 << 4,
    ALTERNATING = 1 << 5,
    SAMPLED = 1 << 6,
};

static const struct use {
    const char *name;
    enum option options;
} uses[] = {
    {"reused", 0},
    {"refilled", REFILLED},
    {"alternating", ALTERNATING},
    {"with_software", WITH_SOFTWARE},
    {"with_handler", SAMPLED},
    {"multiplexed", MULTIPLEXED},
    {"multiplexed_refilled", MULTIPLEXED | REFILLED},
    {"multiplexed_alternating", MULTIPLEXED | ALTERNATING},
    {"multiplexed_with_software", MULTIPLEXED | WITH_SOFTWARE},
    {"forwarded_inherited", INHERITED},
    {"forwarded_attached", ATTACHED},
    {"forwarded_multiplexed", INHERITED | MULTIPLEXED},
};

/* Each event has edges of its own, so all of them count instructions. */
static const char *const modifiers[] = {NULL, ":u=1", ":k=0", ":k=0:u=1", ":u=1:k=0"};

struct trial {
    const struct use *use;
    int events, sets[2];
    long long counts[REGIONS][MAX_EVENTS];
};

static void ignore_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
}

static void fill(const struct trial *trial, int set) {
    enum option options = trial->use->options;
    EXPECT_OK(PAPI_assign_eventset_component(set, 0));
    if (options & MULTIPLEXED)
        EXPECT_OK(PAPI_set_multiplex(set));
    if (options & INHERITED)
        EXPECT_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}));
    if (options & ATTACHED)
        EXPECT_OK(PAPI_attach(set, (unsigned long)getpid()));
    EXPECT_OK(PAPI_add_event(set, PAPI_TOT_INS));
    for (int event = 1; event < trial->events; event++)
        EXPECT_OK(PAPI_add_named_event(set, instruction_event(modifiers[event])));
    if (options & WITH_SOFTWARE)
        EXPECT_OK(PAPI_add_named_event(set, "perf::PAGE-FAULTS"));
    if (options & SAMPLED)
        EXPECT_OK(PAPI_overflow(set, PAPI_TOT_INS, INT_MAX, 0, ignore_overflow));
}

static int ascending(const void *a, const void *b) {
    return (int)(*(const long long *)a - *(const long long *)b);
}

/* Prints each event's median over some of the regions. */
static void report(const struct trial *trial, const char *edges, int first, int regions) {
    for (int event = 0; event < trial->events; event++) {
        long long counts[REGIONS];
        for (int i = 0; i < regions; i++)
            counts[i] = trial->counts[first + i][event];
        qsort(counts, regions, sizeof *counts, ascending);
        printf("%s.%s.%d_of_%d %lld\n", trial->use->name, edges, event + 1, trial->events,
               counts[regions / 2]);
    }
}

static int next_set(struct trial *trial, int region) {
    int set = trial->sets[trial->use->options & ALTERNATING && region % 2];
    if (trial->use->options & REFILLED) {
        EXPECT_OK(PAPI_cleanup_eventset(set));
        fill(trial, set);
    }
    return set;
}

static void start_to_stop(struct trial *trial) {
    for (int i = 0; i < REGIONS; i++) {
        int set = next_set(trial, i);
        EXPECT_OK(PAPI_start(set) || PAPI_stop(set, trial->counts[i]));
    }
    report(trial, "first_start-stop", 0, 1);
    report(trial, "second_start-stop", 1, 1);
    report(trial, "start-stop", 0, REGIONS);
}

enum edges { START_READ, RESET_READ, RESET_STOP, ACCUM_ACCUM, EDGES };

static void other_edges(struct trial *trial, enum edges edges) {
    static const char *const names[EDGES] = {"start-read", "reset-read", "reset-stop",
                                             "accum-accum"};
    for (int i = 0; i < REGIONS; i++) {
        int set = next_set(trial, i);
        long long *counts = trial->counts[i], unused[MAX_EVENTS] = {0};
        for (int event = 0; event < MAX_EVENTS; event++)
            counts[event] = 0;
        if (edges == START_READ)
            EXPECT_OK(PAPI_start(set) || PAPI_read(set, counts));
        else if (edges == RESET_READ)
            EXPECT_OK(PAPI_start(set) || PAPI_reset(set) || PAPI_read(set, counts));
        else if (edges == RESET_STOP)
            EXPECT_OK(PAPI_start(set) || PAPI_reset(set) || PAPI_stop(set, counts));
        else
            EXPECT_OK(PAPI_start(set) || PAPI_accum(set, unused) || PAPI_accum(set, counts));
        if (edges != RESET_STOP)
            EXPECT_OK(PAPI_stop(set, NULL));
    }
    report(trial, names[edges], 0, REGIONS);
}

SCENARIO(empty_regions) {
    static const int widths[] = {1, 2, 5};
    EXPECT_OK(PAPI_multiplex_init());
    for (const struct use *use = uses; use < uses + sizeof uses / sizeof *uses; use++) {
        for (size_t width = 0; width < sizeof widths / sizeof *widths; width++) {
            struct trial trial = {use, widths[width], {make_set(0), make_set(0)}, {{0}}};
            fill(&trial, trial.sets[1]);
            fill(&trial, trial.sets[0]);
            start_to_stop(&trial);
            for (enum edges edges = 0; edges < EDGES; edges++)
                other_edges(&trial, edges);
            destroy_set(trial.sets[0]);
            destroy_set(trial.sets[1]);
        }
    }
}
