/* PAPI runs one set for each creating thread, so two can share one thread's counters. */
#include "threads.h"

#include <signal.h>

static void work_in_turns(int turns) {
    for (int turn = 0; turn < turns; turn++) {
        work(1000);
        simpmu->rotate();
    }
}

static void *create_multiplexed(void *unused) {
    shared_set = wide_set(10, true);
    return unused;
}

static void run_beside_multiplexed(bool elsewhere) {
    use_threads();
    on_thread(create_multiplexed, NULL);
    MUST(PAPI_add_event(shared_set, codes[0])); /* Reopens it on this thread. */
    if (elsewhere)
        on_thread(start_set, NULL);
    else
        start_set(NULL);
    hot_set();
    work_in_turns(5);
    show_stop("stop", shared_set);
    measure(&papi, hot_set(), "hot");
}

static void two_running_sets(void) {
    run_beside_multiplexed(false);
}

static void started_elsewhere(void) {
    run_beside_multiplexed(true);
}

static void *create_pair(void *unused) {
    shared_set = wide_set(2, false);
    return unused;
}

/* The kernel serves older groups first, so the running set is the one that would lose out. */
static void start_beside_running_and_parked(void) {
    use_threads();
    on_thread(create_pair, NULL);
    MUST(PAPI_add_event(shared_set, codes[0])); /* Reopens it on this thread. */
    int sets[2] = {wide_set(3, false), wide_set(2, false)};
    for (int turn = 0; turn < 20; turn++)
        MUST(PAPI_start(sets[turn % 2]) || PAPI_stop(sets[turn % 2], NULL));
    MUST(PAPI_start(sets[1]));
    fact("busy_counters", simpmu->busy_counters());
    start_set(NULL);
    work(1000);
    show_stop("stop", sets[1]);
    show_stop("stop", shared_set);
}

/* PAPI's estimates rest on the times of all the regions so far. */
static void multiplexed_stop_beside_running(void) {
    use_threads();
    on_thread(create_pair, NULL);
    MUST(PAPI_add_event(shared_set, codes[0]));
    int set = wide_set(8, true);
    heat(&papi, set);
    for (int round = 0; round < 3; round++) {
        watch_calls();
        MUST(PAPI_start(set) || PAPI_stop(set, NULL) || PAPI_start(set));
        if (round == 0)
            report_calls("hot");
        REQUIRE(PAPI_add_event(set, codes[0]) == PAPI_EISRUN); /* Brings PAPI up to date. */
        start_set(NULL);
        work_in_turns(5);
        show_stop("stop", set);
        show_stop("stop", shared_set);
        heat(&papi, set);
    }
}

static void start_of_another_threads_set(void) {
    use_threads();
    int set = hot_set();
    on_thread(create_pair, NULL);
    MUST(PAPI_start(set));
    work(1000);
    start_set(NULL);
    show_stop("stop", set);
    show_stop("stop", shared_set);
    measure(&papi, set, "hot");
}

static volatile sig_atomic_t handler_reads;

static void read_shared_set(int signal) {
    long long values[16];
    (void)signal;
    handler_reads += PAPI_read(shared_set, values) == PAPI_OK;
}

static void handler_reads_other_set(void) {
    use_threads();
    on_thread(create_multiplexed, NULL);
    MUST(PAPI_add_event(shared_set, codes[0]));
    start_set(NULL);
    int set = hot_set();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = read_shared_set}, NULL);
    MUST(PAPI_start(set));
    work(1000);
    long long values[16] = {0};
    simpmu->interrupt((struct simpmu_interruption){.reschedules = 1, .signal = SIGUSR1});
    show("read", PAPI_read(set, values), values, 3);
    fact("handler_reads", handler_reads);
    show_stop("stop", set);
    show_stop("stop", shared_set);
    measure(&papi, hot_set(), "hot");
}

static void *unregister_beside_multiplexed(void *unused) {
    MUST(PAPI_register_thread());
    MUST(PAPI_add_named_event(shared_set, events[0]));
    MUST(PAPI_start(shared_set));
    MUST(PAPI_unregister_thread() || PAPI_register_thread());
    hot_set();
    work_in_turns(5);
    show_stop("stop", shared_set);
    measure(&papi, hot_set(), "hot");
    return unused;
}

static void unregistered_beside_multiplexed(void) {
    MUST(PAPI_thread_init(kernel_thread_id));
    shared_set = wide_set(8, true);
    on_thread(unregister_beside_multiplexed, NULL);
}

const struct scenario crowding_scenarios[] = {
    SCENARIO(two_running_sets),
    SCENARIO(started_elsewhere),
    SCENARIO(start_of_another_threads_set),
    SCENARIO(start_beside_running_and_parked),
    SCENARIO(multiplexed_stop_beside_running),
    SCENARIO(handler_reads_other_set),
    SCENARIO(unregistered_beside_multiplexed),
    {0},
};
