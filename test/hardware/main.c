#define _GNU_SOURCE
#include "uses.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct route papi = IMPORTED_ROUTE;
const char *kind = "pair";

static struct {
    const char *name;
    void (*run)(void);
} uses[32];
static int use_count;

void add_use(const char *name, void (*run)(void)) {
    uses[use_count].name = name;
    uses[use_count++].run = run;
}

bool kind_is(const char *name) {
    return strcmp(kind, name) == 0;
}

static void ignore_overflow(int set, void *address, long long events, void *context) {
    (void)set, (void)address, (void)events, (void)context;
}

/* A kind is one of the names below, a number of events, or "multiplexed" and a number. */
int new_set_of(const char *name) {
    if (strcmp(name, "derived") == 0)
        return make_pair(&papi, "PAPI_BR_PRC", "PAPI_TOT_INS");
    if (strcmp(name, "mixed") == 0)
        return make_pair(&papi, "perf::INSTRUCTIONS", "perf::PAGE-FAULTS");
    if (strcmp(name, "software") == 0)
        return make_pair(&papi, "perf::PAGE-FAULTS", "perf::MINOR-FAULTS");

    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_assign_eventset_component(set, 0));
    if (strcmp(name, "attached") == 0)
        MUST(PAPI_attach(set, getpid()));
    if (strstr(name, "multiplexed")) {
        MUST(PAPI_multiplex_init());
        MUST(PAPI_set_multiplex(set));
    }
    long count = strtol(name + strcspn(name, "123456789"), NULL, 10);
    for (int i = 1; i <= count; i++) {
        char event[64];
        snprintf(event, sizeof event, "UOPS_ISSUED:ANY:c=%d", i);
        MUST(PAPI_add_named_event(set, event));
    }
    if (count == 0)
        MUST(PAPI_add_events(set, (int[]){PAPI_TOT_INS, PAPI_TOT_CYC}, 2));
    if (strcmp(name, "overflowing") == 0)
        MUST(PAPI_overflow(set, PAPI_TOT_INS, INT_MAX, 0, ignore_overflow));
    return set;
}

int new_set(void) {
    return new_set_of(kind);
}

void show_region(int set) {
    long long values[MOST_EVENTS];
    int count = PAPI_num_events(set);
    work(1);
    MUST(PAPI_start(set));
    work(2);
    show("read", PAPI_read(set, values), values, count);
    work(4);
    show("stop", PAPI_stop(set, values), values, count);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* Some uses fork. */
    if (argc > 2)
        kind = argv[2];
    for (int i = 0; argc > 1 && i < use_count; i++) {
        if (strcmp(argv[1], uses[i].name) != 0)
            continue;
        initialise(PAPI_library_init);
        uses[i].run();
        puts("end");
        return 0;
    }
    fputs("usage: uses NAME [KIND]\n", stderr);
    return 2;
}
