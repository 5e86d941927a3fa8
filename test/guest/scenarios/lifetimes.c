/* Threads, processes and other sets around a running or parked set. */
#define _GNU_SOURCE
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Its own set occupies the very counters that the owner's page names. */
static void *read_as_stranger(void *set) {
    int own = make_armed_set(2);
    EXPECT_OK(PAPI_start(own));
    work(7);
    EXPECT_UNITS(read_first(*(int *)set), 2);
    EXPECT_UNITS(stop_first(own), 7);
    destroy_set(own);
    return NULL;
}

static void *stop_as_stranger(void *set) {
    work(5);
    EXPECT_UNITS(stop_first(*(int *)set), 3);
    return NULL;
}

static void *destroy_as_stranger(void *set) {
    destroy_set(*(int *)set);
    return NULL;
}

SCENARIO(another_thread_reads_stops_and_destroys) {
    int set = make_armed_set(2);
    EXPECT_OK(PAPI_start(set));
    work(2);
    in_thread(read_as_stranger, &set);
    work(1);
    EXPECT_UNITS(read_first(set), 3);
    in_thread(stop_as_stranger, &set);
    work(1);
    EXPECT_UNITS(read_first(set), 3);
    expect_counts(set);
    in_thread(destroy_as_stranger, &set);
    expect_accelerated(make_armed_set(counters()));
}

static void *count_own_work(void *units) {
    int set = make_armed_set(2);
    for (int round = 0; round < 3; round++) {
        EXPECT_OK(PAPI_start(set));
        work((long)units);
        EXPECT_UNITS(stop_first(set), (long)units);
    }
    if ((long)units % 2) /* The others just exit, with their sets parked. */
        EXPECT_OK(PAPI_unregister_thread());
    return NULL;
}

SCENARIO(threads_count_their_own_work) {
    enum { THREADS = 6 };
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count_own_work, (void *)(i + 1));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    expect_accelerated(make_armed_set(2));
}

/* The child has no control pages, and its set numbers start again. */
static void fork_and_count(int inherited, int units) {
    pid_t child = fork();
    if (child == 0) {
        work(4);
        if (tier != TIER_STOCK) /* PAPI 7.1 itself touches the missing page. */
            EXPECT_UNITS(read_first(inherited), units);
        EXPECT_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        int own = make_armed_set(counters());
        expect_accelerated(own);
        destroy_set(own);
        exit(0);
    }
    expect_child_passed(child);
}

SCENARIO(fork_with_a_running_set) {
    int set = make_armed_set(2);
    EXPECT_OK(PAPI_start(set));
    work(2);
    fork_and_count(set, 2);
    work(1);
    EXPECT_UNITS(stop_first(set), 3);
    expect_accelerated(set);
}

SCENARIO(fork_with_a_parked_set) {
    int set = make_armed_set(2);
    expect_counts(set);
    fork_and_count(set, 1);
    expect_counts(set);
    expect_accelerated(set);
}

/* Parked at the fork, but running again by the time that the child opens events of its own. */
SCENARIO(child_leaves_a_restarted_set_alone) {
    int set = make_armed_set(2);
    int go[2];
    EXPECT_EQ(pipe(go), 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT_EQ(read(go[0], &(char){0}, 1), 1);
        EXPECT_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        make_armed_set(2);
        PAPI_shutdown();
        exit(0);
    }
    EXPECT_OK(PAPI_start(set));
    EXPECT_EQ(write(go[1], "", 1), 1);
    expect_child_passed(child);
    work(2);
    EXPECT_UNITS(stop_first(set), 2);
    expect_accelerated(set);
}

/* What the scenarios below turn into. */
SCENARIO(all_counters_are_free) {
    expect_accelerated(make_armed_set(counters()));
}

SCENARIO(exec_with_a_parked_set) {
    expect_counts(make_armed_set(counters()));
    exec_scenario("all_counters_are_free");
}

/* The child's copies of the descriptors keep the events alive across the parent's exec. */
SCENARIO(exec_with_a_parked_set_and_a_child) {
    expect_counts(make_armed_set(counters()));
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    exec_scenario("all_counters_are_free");
}

SCENARIO(exec_with_a_running_set) {
    EXPECT_OK(PAPI_start(make_armed_set(2)));
    exec_scenario("stopped_time_is_not_counted");
}

SCENARIO(spawn_with_a_running_set) {
    int set = make_armed_set(2);
    EXPECT_OK(PAPI_start(set));
    work(1);
    pid_t child = fork();
    if (child == 0)
        exec_scenario("all_counters_are_free");
    expect_child_passed(child);
    work(1);
    EXPECT_UNITS(stop_first(set), 2);
    expect_accelerated(set);
}

/* Adding or querying an event test-schedules a pinned group. */
SCENARIO(parked_group_blocks_nothing) {
    int first = make_armed_set(counters());
    EXPECT_OK(PAPI_query_event(PAPI_TOT_INS));
    expect_counts(first);
    int second = make_armed_set(counters());
    for (int round = 0; round < 6; round++) {
        expect_counts(round % 2 ? second : first);
        expect_counts(round % 2 ? second : first);
    }
    EXPECT_OK(PAPI_remove_named_event(first, idle_event(counters() - 3)));
    expect_counts(second);
    EXPECT_OK(PAPI_add_named_event(first, idle_event(counters() - 3)));
    expect_counts(first);
    expect_accelerated(first);
}

static void expect_a_free_counter(void) {
    int descriptor = open_pinned(0, -1);
    long long count = 0;
    work(1);
    EXPECT_EQ(read(descriptor, &count, sizeof count), sizeof count);
    EXPECT_UNITS(count, 1);
}

/* Run with PAPIFAST_STOP=real. */
SCENARIO(real_stop_frees_the_counters) {
    expect_counts(make_armed_set(counters()));
    expect_a_free_counter();
}

SCENARIO(real_restarts_count_from_zero) {
    EXPECT_OK(PAPI_multiplex_init());
    for (int multiplexed = 0; multiplexed < 2; multiplexed++) {
        int set = make_set(2);
        if (multiplexed)
            EXPECT_OK(PAPI_set_multiplex(set));
        for (int region = 0; region < 4; region++) {
            expect_counts(set);
            work(1);
        }
        destroy_set(set);
    }
}

SCENARIO(a_single_region_frees_the_counters) {
    expect_counts(make_set(counters()));
    expect_a_free_counter();
}

static volatile int overflows;

static void count_overflow(int set, void *address, long long events, void *context) {
    (void)set, (void)address, (void)events, (void)context;
    overflows++;
}

SCENARIO(hot_set_turns_to_overflow_and_back) {
    int set = make_armed_set(2);
    expect_accelerated(set);
    EXPECT_OK(PAPI_overflow(set, PAPI_TOT_INS, UNIT, 0, count_overflow));
    EXPECT_OK(PAPI_start(set));
    work(5);
    EXPECT_UNITS(stop_first(set), 5);
    work(3);
    EXPECT_EQ(overflows, 5);
    EXPECT_OK(PAPI_overflow(set, PAPI_TOT_INS, 0, 0, count_overflow));
    expect_counts(set);
    EXPECT_EQ(overflows, 5);
    expect_accelerated(set);
}

/* The kernel refuses user access to these, so asking for it must not break them. */
SCENARIO(attached_sets_count_the_child) {
    int go[2];
    EXPECT_EQ(pipe(go), 0);
    int set = make_armed_set(2);
    pid_t child = fork();
    if (child == 0) {
        EXPECT_EQ(read(go[0], &(char){0}, 1), 1);
        work(3);
        _exit(0);
    }
    EXPECT_OK(PAPI_attach(set, child));
    EXPECT_OK(PAPI_start(set));
    EXPECT_EQ(write(go[1], "", 1), 1);
    work(1);
    expect_child_passed(child);
    EXPECT_UNITS(stop_first(set), 3);
    expect_accelerated_but_for(make_armed_set(2), CALLS_THROUGH_PAPI);
    destroy_set(set);
    expect_accelerated(make_armed_set(2));
}

SCENARIO(inherited_sets_count_the_child) {
    int set = make_set(0);
    EXPECT_OK(PAPI_assign_eventset_component(set, 0));
    PAPI_option_t option = {.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}};
    EXPECT_OK(PAPI_set_opt(PAPI_INHERIT, &option));
    EXPECT_OK(PAPI_add_event(set, PAPI_TOT_INS));
    EXPECT_OK(PAPI_start(set));
    pid_t child = fork();
    work(1);
    if (child == 0)
        _exit(0);
    expect_child_passed(child);
    EXPECT_UNITS(stop_first(set), 2);
    expect_accelerated(make_armed_set(2));
}
