/* Parked sets, and whoever else wants the counters. Rivals need root. */
#define _GNU_SOURCE
#include "harness.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

/* These scenarios have many regions, so each does a part of a unit. */
enum { PIECE = UNIT / 64, ROUNDS = 12 };

static void work_a_piece(void) {
    loop(PIECE / LOOP_LENGTH);
}

/* With two arm64 CPUs the emulator is not exact, so only x86 guests have two here. */
#define EXPECT_PIECES(value, pieces) EXPECT_WITHIN(value, PIECE *(pieces), PIECE *(pieces) + 20000)

struct turns {
    int count, sets[MAX_EVENTS];
};

static void count_a_piece(int set) {
    EXPECT_OK(PAPI_start(set));
    work_a_piece();
    EXPECT_PIECES(stop_first(set), 1);
}

static void take_turns(const struct turns *turns, int rounds) {
    for (int region = 0; region < rounds * turns->count; region++)
        count_a_piece(turns->sets[region % turns->count]);
}

/* Hot sets of `width` events, and one with the rest, which have `events` between them. */
static struct turns make_turns(int width, int events) {
    struct turns turns = {0};
    for (; events > 0; events -= width)
        turns.sets[turns.count++] = make_set(events < width ? events : width);
    take_turns(&turns, ROUNDS);
    return turns;
}

static void destroy_turns(const struct turns *turns) {
    for (int i = 0; i < turns->count; i++)
        destroy_set(turns->sets[i]);
}

SCENARIO(two_sets_in_turn_make_no_system_call) {
    const int shapes[][2] = {{1, 2}, {2, 3}, {2, 4}, {3, 4}};
    system_calls();
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        struct turns turns = make_turns(shapes[i][0], shapes[i][1]);
        long before = system_calls();
        take_turns(&turns, ROUNDS);
        if (tier == TIER_USER)
            EXPECT_EQ(system_calls() - before, 0);
        destroy_turns(&turns);
    }
}

SCENARIO(several_parked_sets_leave_a_counter_free) {
    for (int width = 1; width < counters(); width++) {
        struct turns turns = make_turns(width, counters());
        int profiler = open_flexible(PERF_COUNT_HW_INSTRUCTIONS);
        printf("sets of %d\n", width);
        work_a_piece();
        EXPECT_PIECES(ask_kernel(profiler).count, 1);
        close(profiler);
        destroy_turns(&turns);
    }
}

/* Each set fits beside one rival, and together they would fill the PMU. The kernel drops the
 * youngest group, so each has its turn at running when the rival comes. */
static void meet_one_rival(void (*meet)(void), void (*leave)(void)) {
    for (int width = 1; width < counters(); width++) {
        leave();
        struct turns turns = make_turns(width, counters());
        for (int i = 0; i < turns.count; i++) {
            printf("sets of %d, number %d\n", width, i);
            EXPECT_OK(PAPI_start(turns.sets[i]));
            work_a_piece();
            meet();
            work_a_piece();
            EXPECT_PIECES(read_first(turns.sets[i]), 2);
            leave();
            work_a_piece();
            EXPECT_PIECES(stop_first(turns.sets[i]), 3);
            take_turns(&turns, 3);
        }
        meet(); /* Between regions. */
        take_turns(&turns, 3);
        leave();
        take_turns(&turns, 3);
        destroy_turns(&turns);
    }
}

static void take_one_counter(void) {
    take_counters(1);
}

SCENARIO(a_running_set_keeps_counting_beside_one_rival) {
    meet_one_rival(take_one_counter, release_counters);
}

static void move_to_the_watchdog(void) {
    move_to(0);
}

static void move_away(void) {
    move_to(1);
}

/* Boot with two CPUs and nmi_watchdog=1. Under nohz_full=1, too, only CPU 0 has the watchdog. */
SCENARIO(a_running_set_keeps_counting_on_the_watchdogs_cpu) {
    write_setting("/proc/sys/kernel/watchdog_cpumask", 0);
    meet_one_rival(move_to_the_watchdog, move_away);
}

/* So many rivals leave room for either pair, but not for the parked one too. If that costs the
 * region, the program must be told, and both sets must go on working. */
SCENARIO(sets_in_turn_outlive_many_rivals) {
    struct turns turns = make_turns(2, 4);
    for (int i = 0; i < turns.count; i++) {
        long long values[2];
        EXPECT_OK(PAPI_start(turns.sets[i]));
        work_a_piece();
        take_counters(counters() - 2);
        work_a_piece();
        if (PAPI_stop(turns.sets[i], values) == PAPI_OK) {
            EXPECT_PIECES(values[0], 2);
        } else {
            EXPECT_EQ(tier == TIER_STOCK, false);
            PAPI_stop(turns.sets[i], values);
        }
        take_turns(&turns, 3);
        release_counters();
        take_turns(&turns, ROUNDS);
    }
    destroy_turns(&turns);
}

SCENARIO(parked_sets_outlive_the_loss_of_every_counter) {
    for (int events = 2; events <= 4; events += 2) {
        struct turns turns = make_turns(2, events);
        take_counters(counters());
        release_counters();
        take_turns(&turns, ROUNDS);
        destroy_turns(&turns);
    }
    expect_accelerated(make_armed_set(2));
}

/* A pinned group that loses its counters reads nothing until it is really enabled, and PAPI fails
 * to stop it. The caller compares what this prints with stock PAPI's. */
static void lose_every_counter(int events, bool before_the_start) {
#define SHOW(call) printf("%s: %d\n", #call, call)
    long long values[2];
    EXPECT_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    struct turns turns = make_turns(2, events);
    int set = turns.sets[turns.count - 1];
    if (before_the_start)
        take_counters(counters());
    SHOW(PAPI_start(set));
    if (!before_the_start)
        take_counters(counters());
    EXPECT_EQ(PAPI_read(set, values), PAPI_ESYS);
    release_counters();
    SHOW(PAPI_read(set, values));
    SHOW(PAPI_accum(set, values));
    SHOW(PAPI_reset(set));
    SHOW(PAPI_stop(set, values));
    if (tier == TIER_USER && turns.count > 1 && !before_the_start) {
        take_turns(&turns, 3); /* A parked set may be to blame, so that stop has stopped it. */
    } else {
        EXPECT_EQ(PAPI_start(turns.sets[0]), PAPI_EISRUN);
        EXPECT_EQ(PAPI_cleanup_eventset(set), PAPI_EISRUN);
    }

    PAPI_shutdown();
    EXPECT_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    expect_accelerated(make_armed_set(2));
}

SCENARIO(a_running_set_that_loses_every_counter_fails_as_under_stock) {
    for (int trial = 0; trial < 4; trial++) {
        pid_t child = fork();
        if (child == 0) {
            lose_every_counter(trial < 2 ? 2 : 4, trial % 2);
            _exit(0);
        }
        expect_child_passed(child);
    }
}

/* On a hybrid CPU, whose CPU 1 is small. A set counts on one kind of core, and must not read a
 * counter on the other, which may not even have it. */
SCENARIO(a_set_counts_only_on_its_own_kind_of_core) {
    for (int events = 2; events <= counters() + 2; events += counters()) {
        move_to(0);
        int set = make_armed_set(events);
        for (int round = 0; round < ROUNDS; round++) {
            move_to(round % 2);
            EXPECT_OK(PAPI_start(set));
            move_to(0);
            work_a_piece();
            move_to(1);
            work_a_piece();
            EXPECT_PIECES(read_first(set), 1);
            move_to(0);
            work_a_piece();
            move_to(round / 2 % 2);
            EXPECT_PIECES(stop_first(set), 2);
        }
        move_to(0);
        if (events == 2)
            expect_accelerated(set);
        destroy_set(set);
    }
}
