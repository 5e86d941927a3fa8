/* What real PMUs and kernels do, played by the simulator. */
#define _GNU_SOURCE
#include "uses.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86gprintrin.h>

#define WATCH(name, call) (watch_calls(), MUST(call), report_calls(name))

static void *count_in_new_set(void *unused) {
    show_region(new_set());
    return unused;
}

static void on_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    pthread_join(thread, NULL);
}

/* The same set again, another list of events, and another thread. */
USE(several_sets) {
    MUST(PAPI_thread_init(pthread_self));
    int set = new_set();
    for (int round = 0; round < 4; round++)
        show_region(set);
    watch_calls();
    show_region(set);
    show_region(new_set_of("3"));
    report_calls("later");
    on_thread(count_in_new_set, NULL);
}

static void watch_first_region(const char *list, const char *start, const char *inside) {
    long long values[MOST_EVENTS];
    int set = new_set_of(list);
    WATCH(start, PAPI_start(set));
    WATCH(inside, PAPI_read(set, values));
    fact(inside, (long)values[0]);
    MUST(PAPI_stop(set, values));
    discard(&papi, set);
}

USE(first_regions) {
    watch_first_region(kind, "first_start", "first_read");
    watch_first_region(kind, "second_start", "second_read");
    watch_first_region("3", "other_start", "other_read");
}

/* The events get new counters, and the thread moves just before one of them is read. */
static void prepare_migration(int round, int events) {
    work(1);
    simpmu->reschedule();
    simpmu->interrupt((struct simpmu_interruption){round % events, 1 + round % 3, 0});
}

USE(migrations) {
    enum { ROUNDS = 100 };
    int set = new_set(), count = PAPI_num_events(set);
    long calm_system_calls = 0;
    simpmu->hurry();
#define MIGRATING(call) (prepare_migration(round, count), show(#call, call, values, count))
    for (int round = 0; round < ROUNDS; round++) {
        long long values[MOST_EVENTS] = {0};
        MIGRATING(PAPI_start(set));
        MIGRATING(PAPI_read(set, values));
        MIGRATING(PAPI_reset(set));
        MIGRATING(PAPI_accum(set, values));

        simpmu->interrupt((struct simpmu_interruption){0});
        work(1);
        simpmu->reschedule();
        struct simpmu_calls before = simpmu->calls();
        MUST(PAPI_read(set, values));
        struct simpmu_calls after = simpmu->calls();
        calm_system_calls += system_calls_in(&after) - system_calls_in(&before);
        MIGRATING(PAPI_stop(set, values));
    }
    fact("calm_reads", ROUNDS);
    fact("calm_system_calls", calm_system_calls);
    fact("rdpmcs", simpmu->calls().rdpmcs);
}

USE(each_call) {
    long long values[MOST_EVENTS] = {0};
    int set = new_set();
    for (int round = 0; round < 16; round++)
        show_region(set);
    WATCH("start", PAPI_start(set));
    for (int turn = 0; turn < 4; turn++) { /* So that no multiplexed event has equal times. */
        work(1);
        simpmu->rotate();
    }
    WATCH("read", PAPI_read(set, values));
    WATCH("reset", PAPI_reset(set));
    work(1);
    WATCH("accum", PAPI_accum(set, values));
    show("accum", PAPI_OK, values, PAPI_num_events(set));
    WATCH("stop", PAPI_stop(set, values));
    fact("rdpmcs", simpmu->calls().rdpmcs);
}

static void read_own_counter(void) {
    enum { FIXED_INSTRUCTIONS = 1 << 30 };
    volatile unsigned long long count = __rdpmc(FIXED_INSTRUCTIONS);
    (void)count;
}

USE(own_rdpmc_without_a_set) {
    read_own_counter();
}

/* Short lives make the list cold, and a cold set's start maps nothing. */
static void read_own_counter_in_short_lives(void) {
    long unmapped_starts = 0;
    for (int round = 0; round < 50; round++) {
        int set = new_set();
        long maps = simpmu->calls().maps;
        MUST(PAPI_start(set));
        unmapped_starts += simpmu->calls().maps == maps;
        read_own_counter();
        MUST(PAPI_stop(set, NULL));
        discard(&papi, set);
    }
    fact("unmapped_starts", unmapped_starts);
}

USE(own_rdpmc) {
    simpmu->hurry();
    read_own_counter_in_short_lives();
    pid_t child = fork();
    if (child == 0) { /* It has none of its parent's mappings. */
        initialise(PAPI_library_init);
        read_own_counter_in_short_lives();
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

USE(profiler) {
    long long values[MOST_EVENTS];
    int set = new_set();
    MUST(PAPI_start(set));
    watch_calls();
    for (int probe = 0; probe < 100; probe++) {
        work(1);
        MUST(PAPI_read(set, values));
        MUST(PAPI_reset(set));
    }
    report_calls("hot");
    MUST(PAPI_stop(set, values));
    fact("busy_after_one_region", simpmu->busy_counters());
    show_region(set);
    fact("busy_after_a_restart", simpmu->busy_counters());
}

static void *reset_set(void *set) {
    MUST(PAPI_reset(*(int *)set));
    return NULL;
}

/* Linux leaves a page's offset 2^48 out after a first mmap that follows a read(), and after a real
 * reset. A cold set is read() and then mapped, and another thread cannot reset by a baseline. */
USE(wrong_offsets) {
    long long values[MOST_EVENTS];
    simpmu->hurry();
    for (int round = 0; round < 50; round++) {
        int set = new_set();
        MUST(PAPI_start(set));
        MUST(PAPI_stop(set, values));
        discard(&papi, set);
    }
    int set = new_set();
    MUST(PAPI_start(set));
    watch_calls();
    for (int round = 0; round < 200; round++) {
        work(1);
        if (round == 20) {
            report_calls("warming");
            on_thread(reset_set, &set);
        }
        if (round == 190)
            watch_calls();
        show("read", PAPI_read(set, values), values, 2);
    }
    report_calls("hot");
}
