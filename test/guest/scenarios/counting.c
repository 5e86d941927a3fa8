/* Counts are right, and cost what the contract says. */
#define _GNU_SOURCE
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

SCENARIO(armed_sets_make_no_system_call) {
    for (int events = 1; events <= counters(); events++) {
        int set = make_armed_set(events);
        expect_accelerated(set);
        destroy_set(set);
    }
    expect_accelerated(make_named_set((const char *[]){instruction_event(":u=1"), NULL}));
}

/* Run with PAPIFAST_PATCH=off. */
SCENARIO(without_patching_only_starts_and_stops_make_system_calls) {
    expect_accelerated_but_for(make_armed_set(2), CALLS_THROUGH_PAPI);
}

static struct rusage usage(void) {
    struct rusage now;
    getrusage(RUSAGE_THREAD, &now);
    return now;
}

SCENARIO(first_read_takes_no_page_fault) {
    for (int round = 0; round < 20; round++) {
        int set = make_set(2);
        EXPECT_OK(PAPI_start(set));
        long before = usage().ru_minflt;
        read_first(set);
        long faults = usage().ru_minflt - before;
        if (tier != TIER_STOCK)
            EXPECT_EQ(faults, 0);
        stop_first(set);
        destroy_set(set);
    }
    expect_accelerated(make_armed_set(2));
}

/* Shows that the scenario above can fail: before Linux 6.14, a control page needs touching. */
SCENARIO(untouched_page_faults) {
    volatile char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, open_pinned(0, -1), 0);
    long before = usage().ru_minflt;
    (void)*page;
    EXPECT_EQ(usage().ru_minflt - before, 1);
}

/* Every way to measure a region. Each must run the same code whatever `turns` is. */
enum { BY_STOP, BY_READ, BY_RESET, BY_ACCUM, WAYS };

__attribute__((noinline)) static void measure(int set, long long turns, long long counts[WAYS]) {
    long long values[2] = {0};
    PAPI_start(set);
    loop(turns);
    counts[BY_STOP] = stop_first(set);

    PAPI_start(set);
    long long first = read_first(set);
    loop(turns);
    counts[BY_READ] = read_first(set) - first;

    PAPI_reset(set);
    loop(turns);
    counts[BY_RESET] = read_first(set);

    PAPI_reset(set);
    loop(turns);
    PAPI_accum(set, values);
    counts[BY_ACCUM] = values[0];
    stop_first(set);
}

/* A timer tick in the middle of a read repeats it, so take the least of a few. */
static void measure_least(int set, long long turns, long long least[WAYS]) {
    measure(set, turns, least);
    for (int round = 0; round < 4; round++) {
        long long counts[WAYS];
        measure(set, turns, counts);
        for (int way = 0; way < WAYS; way++)
            if (counts[way] < least[way])
                least[way] = counts[way];
    }
}

SCENARIO(known_loop_counts_exactly) {
    int set = make_armed_set(2);
    long long shortest[WAYS];
    long long counts[WAYS];
    for (int round = 0; round < 10; round++) /* The library builds its plan for a hot set. */
        measure_least(set, 1, shortest);
    for (long long turns = 2; turns < 200000; turns *= 9) {
        measure_least(set, turns, counts);
        for (int way = 0; way < WAYS; way++)
            EXPECT_EQ(counts[way] - shortest[way], (turns - 1) * LOOP_LENGTH);
    }
    expect_accelerated(set);
}

SCENARIO(stopped_time_is_not_counted) {
    int set = make_armed_set(2);
    work(3);
    EXPECT_OK(PAPI_start(set));
    work(2);
    long long stopped = stop_first(set);
    EXPECT_UNITS(stopped, 2);
    work(3);
    EXPECT_EQ(read_first(set), stopped);
    EXPECT_OK(PAPI_reset(set));
    work(1);
    EXPECT_EQ(read_first(set), 0);
    expect_accelerated(set);
}

/* x86 counters have 48 bits, so there the emulator is asked to count 2^22 for an instruction. */
#ifndef __aarch64__
enum { WIDTH = 48, SCALE = 22 };
#define SCALED_EVENTS instruction_event(":c=150"), NULL
#else
enum { WIDTH = 32, SCALE = 0 };
#define SCALED_EVENTS "PAPI_TOT_INS", NULL
#endif

SCENARIO(counts_survive_wraps) {
    const long long wrap = (1LL << (WIDTH - SCALE)) / UNIT, step = wrap / 4;
    int set = make_named_set((const char *[]){SCALED_EVENTS});
    long long values[2];
    EXPECT_OK(PAPI_add_event(set, PAPI_TOT_CYC));
    expect_accelerated(set);
    EXPECT_OK(PAPI_start(set));
    for (long long units = step; units <= wrap + step; units += step) {
        work(step);
        EXPECT_OK(PAPI_read(set, values));
        EXPECT_UNITS(values[0] >> SCALE, units);
        EXPECT_UNITS(values[1], units);
    }
    EXPECT_OK(PAPI_reset(set));
    work(wrap + 1); /* Between two reads. */
    EXPECT_UNITS(stop_first(set) >> SCALE, wrap + 1);
    work(wrap / 2 + 1); /* While parked. */
    EXPECT_OK(PAPI_start(set));
    work(1);
    EXPECT_UNITS(stop_first(set) >> SCALE, 1);
    expect_accelerated(set);
}

/* Reads back to back: a read that mixed two states of the page would jump or go back. */
static void expect_smooth_reads(int set, int reads, long long largest_step) {
    long long last = read_first(set);
    for (int i = 0; i < reads; i++) {
        long long now = read_first(set);
        EXPECT_WITHIN(now - last, 1, largest_step);
        last = now;
    }
}

/* Wakes every few microseconds, with counters of its own, and so preempts the reader. */
static void *interrupt(void *unused) {
    EXPECT_OK(PAPI_start(make_set(3)));
    for (unsigned pause = 0;; pause += 977) {
        nanosleep(&(struct timespec){.tv_nsec = 100000 + pause % 9000}, NULL);
        loop(400);
    }
    return unused;
}

SCENARIO(counts_survive_context_switches) {
    int set = make_armed_set(2);
    pthread_t rival;
    pthread_create(&rival, NULL, interrupt, NULL);
    usleep(100000);
    EXPECT_OK(PAPI_start(set));
    long before = usage().ru_nivcsw;
    while (usage().ru_nivcsw < before + 30)
        expect_smooth_reads(set, 1000, 50000);
    EXPECT_OK(PAPI_reset(set));
    work(1);
    EXPECT_UNITS(stop_first(set), 1);
    expect_accelerated(set);
}

/* With two arm64 CPUs the emulator adds a little of the idle one's instructions to the count. */
SCENARIO(counts_survive_migration) {
    int set = make_set(2);
    for (int round = 0; round < 10; round++) {
        move_to(round % 2); /* Parked, after the first round. */
        EXPECT_OK(PAPI_start(set));
        for (int units = 1; units <= 5; units++) {
            work(1);
            move_to((round + units) % 2);
            EXPECT_WITHIN(read_first(set), units * UNIT * 9 / 10, units * UNIT * 11 / 10);
        }
        stop_first(set);
        move_to(round % 2);
    }
    expect_accelerated(set);
}

static int signalled_set;
static volatile sig_atomic_t signals;

static void read_in_handler(int number) {
    (void)number;
    expect_smooth_reads(signalled_set, 2, 50000);
    signals++;
}

SCENARIO(signal_handlers_may_read) {
    signalled_set = make_armed_set(2);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = read_in_handler}, NULL);
    timer_t timer;
    EXPECT_EQ(timer_create(CLOCK_MONOTONIC, NULL, &timer), 0);
    EXPECT_OK(PAPI_start(signalled_set));
    timer_settime(timer, 0, &(struct itimerspec){{0, 40013}, {0, 40013}}, NULL);
    while (signals < 200)
        expect_smooth_reads(signalled_set, 100, 50000);
    timer_delete(timer);
    stop_first(signalled_set);
    expect_accelerated(signalled_set);
}

static long long count_in_domain(int domain) {
    EXPECT_OK(PAPI_set_domain(domain));
    int set = make_set(2);
    expect_accelerated(set);
    EXPECT_OK(PAPI_start(set));
    work(1);
    for (int i = 0; i < 20; i++)
        getppid();
    long long count = stop_first(set);
    destroy_set(set);
    return count;
}

SCENARIO(domains_count_their_own_part) {
    long long user = count_in_domain(PAPI_DOM_USER);
    EXPECT_UNITS(user, 1);
    if (getuid() != 0)
        return; /* perf_event_paranoid hides the kernel. */
    EXPECT_WITHIN(count_in_domain(PAPI_DOM_KERNEL), 2000, UNIT / 10);
    EXPECT_WITHIN(count_in_domain(PAPI_DOM_ALL), user + 2000, user + UNIT / 10);
}

/* Defined in user_events.csv. */
SCENARIO(derived_events_use_their_formula) {
    int set = make_named_set((const char *[]){"PAPI_TOT_INS", "BOTH", "TRIPLE", "GAP", NULL});
    long long values[4];
    for (int round = 0; round < 12; round++) {
        EXPECT_OK(PAPI_start(set));
        work(1);
        EXPECT_OK(PAPI_read(set, values));
        EXPECT_UNITS(values[0], 1);
        EXPECT_UNITS(values[1], 2);
        EXPECT_EQ(values[2], 3 * values[0]);
        EXPECT_EQ(values[3], values[0]);
        stop_first(set);
    }
    expect_accelerated(set);
}

/* A software event's page has index 0 and a stale offset. */
SCENARIO(software_events_mix_with_hardware) {
    enum { PAGES = 50, PAGE = 4096 };
    int set = make_named_set((const char *[]){"PAPI_TOT_INS", "perf::PAGE-FAULTS", NULL});
    long long values[2];
    for (int round = 0; round < 12; round++) {
        volatile char *fresh =
            mmap(NULL, PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT_OK(PAPI_start(set));
        work(1);
        for (int page = 0; page < PAGES; page++)
            fresh[page * PAGE] = 1;
        EXPECT_OK(PAPI_stop(set, values));
        EXPECT_UNITS(values[0], 1);
        EXPECT_WITHIN(values[1], PAGES, round == 0 ? PAGES + 5 : PAGES);
    }
    if (tier == TIER_USER)
        tier = TIER_SYSCALL;
    expect_accelerated(set);
}
