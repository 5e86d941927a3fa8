/* What parked sets cost the rest of the program, for the caller to compare with stock PAPI.
 * papifast(7) quotes these figures. They need one CPU, whose clock then counts instructions. */
#define _GNU_SOURCE
#include "harness.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPEATS = 50, PAGE = 4096, MOST_SETS = 1000 };

/* A timer tick would add to one round, so this takes the cheapest of a few. */
static long long instructions_of(long long (*round)(void)) {
    long long least = LLONG_MAX;
    for (int i = 0; i < 5; i++) {
        long long cost = round();
        least = cost < least ? cost : least;
    }
    return least / REPEATS;
}

static long long page_faults(void) {
    char *fresh = mmap(NULL, REPEATS * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long long begun = PAPI_get_real_nsec();
    for (int page = 0; page < REPEATS; page++)
        ((volatile char *)fresh)[page * PAGE] = 1;
    long long cost = PAPI_get_real_nsec() - begun;
    munmap(fresh, REPEATS * PAGE);
    return cost;
}

static int there[2], back[2];

/* To another process, so two context switches. */
static long long round_trips(void) {
    long long begun = PAPI_get_real_nsec();
    for (int trip = 0; trip < REPEATS; trip++)
        EXPECT_EQ(write(there[1], "", 1) + read(back[0], &(char){0}, 1), 2);
    return PAPI_get_real_nsec() - begun;
}

static void start_echo(void) {
    EXPECT_EQ(pipe(there) | pipe(back), 0);
    if (fork() != 0)
        return;
    close(there[1]);
    while (read(there[0], &(char){0}, 1) == 1)
        EXPECT_EQ(write(back[1], "", 1), 1);
    _exit(0);
}

/* The least share of the time that any of perf stat's four usual events is on a counter. */
static long long profilers_percentage(void) {
    enum { EVENTS = 4 };
    const int events[EVENTS] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES};
    int descriptors[EVENTS];
    long long least = 100;
    for (int i = 0; i < EVENTS; i++)
        descriptors[i] = open_flexible(events[i]);
    work(4);
    for (int i = 0; i < EVENTS; i++) {
        struct reading reading = ask_kernel(descriptors[i]);
        long long share = (100 * reading.running + reading.enabled / 2) / reading.enabled;
        least = share < least ? share : least;
    }
    for (int i = 0; i < EVENTS; i++)
        close(descriptors[i]);
    return least;
}

static void use_in_turn(const int sets[], int count) {
    for (int region = 0; region < 4 * count; region++)
        EXPECT_OK(PAPI_start(sets[region % count]) || PAPI_stop(sets[region % count], NULL));
}

/* SETS=1000 is the manual's run. */
SCENARIO(costs_of_parking) {
    static int sets[MOST_SETS];
    start_echo();
    for (int pairs = 0; pairs <= 3; pairs++) {
        for (int i = 0; i < pairs; i++)
            sets[i] = make_set(2);
        use_in_turn(sets, pairs);
        printf("round_trip.%d_pairs %lld\n", pairs, instructions_of(round_trips));
        printf("profiler.%d_pairs %lld\n", pairs, profilers_percentage());
        for (int i = 0; i < pairs; i++)
            destroy_set(sets[i]);
    }

    int count = getenv("SETS") ? atoi(getenv("SETS")) : 100;
    EXPECT_WITHIN(count, 1, MOST_SETS);
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * MOST_SETS, 2 * MOST_SETS}), 0);
    for (int i = 0; i < count; i++)
        sets[i] = make_named_set((const char *[]){"perf::PAGE-FAULTS", NULL});
    use_in_turn(sets, count);
    printf("page_fault.many_sets %lld\n", instructions_of(page_faults));
    printf("round_trip.many_sets %lld\n", instructions_of(round_trips));
}
