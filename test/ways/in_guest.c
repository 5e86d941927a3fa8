/* Scenarios for the arm64 guest, whose instruction counts are exact. */
#define _GNU_SOURCE
#include "../guest/scenarios/harness.h"

#include <stdio.h>
#include <unistd.h>

struct calls {
    int (*start)(int);
    int (*stop)(int, long long *);
    int (*read)(int, long long *);
    int (*accum)(int, long long *);
    int (*reset)(int);
};

static long long instructions(int meter) {
    long long count = 0;
    EXPECT_EQ(read(meter, &count, sizeof count), sizeof count);
    return count;
}

enum { TURNS = 100 };
#define PRINT_COST(name, call)                                                                     \
    do {                                                                                           \
        long long before = instructions(meter);                                                    \
        for (int turn = 0; turn < TURNS; turn++)                                                   \
            (call);                                                                                \
        fprintf(stderr, "fact %s %lld\n", name, (instructions(meter) - before) / TURNS);           \
    } while (0)

static void count_once(const struct calls *papi, int set) {
    long long values[2] = {0};
    EXPECT_OK(papi->start(set));
    work(1);
    EXPECT_OK(papi->read(set, values));
    EXPECT_UNITS(values[0], 1);
    work(1);
    EXPECT_OK(papi->accum(set, values));
    EXPECT_UNITS(values[0], 3);
    work(1);
    EXPECT_OK(papi->reset(set));
    work(2);
    EXPECT_OK(papi->stop(set, values));
    EXPECT_UNITS(values[0], 2);
}

/* The volatile pointer keeps the calling code the same for every way. */
static void count_through(const struct calls *volatile papi) {
    long long values[2] = {0};
    int meter = open_pinned(0, -1), set = make_set(2);
    count_once(papi, set);
    for (int round = 0; round < 20; round++) {
        EXPECT_OK(papi->start(set));
        EXPECT_OK(papi->stop(set, values));
    }

    PRINT_COST("pair", (papi->start(set), papi->stop(set, values)));
    EXPECT_OK(papi->start(set));
    PRINT_COST("read", papi->read(set, values));
    PRINT_COST("accum", papi->accum(set, values));
    PRINT_COST("reset", papi->reset(set));
    EXPECT_OK(papi->stop(set, values));

    long before = system_calls();
    count_once(papi, set);
    fprintf(stderr, "fact system_calls %ld\n", system_calls() - before);
}

SCENARIO(by_name) {
    count_through(&(struct calls){PAPI_start, PAPI_stop, PAPI_read, PAPI_accum, PAPI_reset});
}

SCENARIO(by_handle) {
    count_through(&(struct calls){bypass("PAPI_start"), bypass("PAPI_stop"), bypass("PAPI_read"),
                                  bypass("PAPI_accum"), bypass("PAPI_reset")});
}
