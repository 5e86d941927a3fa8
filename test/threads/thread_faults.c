/* Other threads: busy ones, ones that PAPI does not know, and cancelled ones. */
#define _GNU_SOURCE
#include "faults.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static int set, second = PAPI_NULL;
static pthread_barrier_t meeting;

/* This program is not instrumented, so ThreadSanitizer takes no order from these. */
static atomic_long regions;
static atomic_bool finished;

static void meet(void) {
    pthread_barrier_wait(&meeting);
}

static void *cycle_second_set(void *unused) {
    MUST(PAPI_create_eventset(&second));
    MUST(PAPI_assign_eventset_component(second, 0));
    meet();
    for (meet(); !finished; usleep(50)) {
        MUST(PAPI_start(second));
        MUST(PAPI_stop(second, NULL));
    }
    return unused;
}

/* Another thread keeps starting and stopping a second set that counts this one's page faults. */
void race(void) {
    enum { REGIONS = 10000, PAGES = 4 };
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_t thread = spawn(cycle_second_set);
    meet();
    MUST(PAPI_add_named_event(second, events[0]));
    set = hot_set();
    meet();
    int short_regions = 0;
    for (int i = 0; i < REGIONS; i++) {
        long long values[2];
        MUST(PAPI_start(set));
        touch_pages(PAGES);
        MUST(PAPI_stop(set, values));
        short_regions += values[0] < PAGES;
    }
    finished = true;
    join(thread);
    printf("%d regions counted too little\n", short_regions);
}

/* The pauses let the owner become fast again. There are fewer calls than would make papifast keep
 * PAPI current for good. */
static void *call_now_and_then(void *unused) {
    enum { CALLS = 60, REGIONS_BETWEEN = 100 };
    for (int i = 0; i < CALLS; i++) {
        for (long until = regions + REGIONS_BETWEEN; regions < until;)
            usleep(20);
        long long values[3] = {0};
        int state;
        /* PAPI reopens sets that take turns, and the other calls would race with that in stock. */
        int call = asked("two_sets") ? 0 : i % 4;
        MUST(call == 0   ? PAPI_state(set, &state)
             : call == 1 ? PAPI_read(set, values)
             : call == 2 ? PAPI_accum(set, values)
                         : PAPI_reset(set));
    }
    finished = true;
    return unused;
}

/* For ThreadSanitizer. The counts are not judged. */
void contended(void) {
    set = new_set();
    if (asked("three"))
        MUST(PAPI_add_named_event(set, "PAPI_TOT_INS"));
    int other = asked("two_sets") ? new_set() : set;
    heat(&papi, set);
    pthread_t thread = spawn(call_now_and_then);
    for (; !finished; regions++) {
        long long values[3] = {0};
        int current = regions % 2 ? set : other;
        MUST(PAPI_start(current));
        MUST(PAPI_read(current, values));
        MUST(PAPI_accum(current, values));
        MUST(PAPI_reset(current));
        MUST(PAPI_stop(current, values));
        if (regions % 64 == 0)
            sched_yield();
    }
    join(thread);
}

static void *use_own_set(void *unused) {
    discard(&papi, hot_set());
    return unused;
}

static void use_in_turn(int rounds) {
    for (int i = 0; i < 2 * rounds; i++) {
        MUST(PAPI_start(i % 2 ? second : set));
        work(1 + i % 2);
        MUST(PAPI_stop(i % 2 ? second : set, NULL));
    }
}

/* A thread whose new set has the number of one of this thread's old ones has nothing to do with
 * it. */
void recycled_number(void) {
    set = new_set();
    second = new_set();
    use_own_set(NULL);
    use_in_turn(32);
    join(spawn(use_own_set));
    watch_calls();
    use_in_turn(32);
    report_calls("hot");
}

static void *call_as_stranger(void *unused) {
    long long values[2] = {0};
    int state = 0;
    MUST(PAPI_state(second, &state));
    printf("state %d\n", state);
    show("the last stop", PAPI_read(set, values), values, 2);
    /* PAPI reopens the first set, so that it counts this thread. */
    heat(&papi, set);
    measure(&papi, set, "hot");
    return unused;
}

/* PAPI's calls about event names crash on a thread that has never created a set or registered. */
void unknown_thread(void) {
    set = new_set();
    if (asked("edited"))
        MUST(PAPI_remove_named_event(set, events[0]));
    second = new_set();
    if (asked("used"))
        use_in_turn(32);
    join(spawn(call_as_stranger));
    heat(&papi, second);
    measure(&papi, second, "creator");
}

enum call { START, RESET, STATE, READ, ACCUM, STOP, CALLS };
static enum call doomed_call;
static bool doomed_thread_owns;

static void prepare_sets(void) {
    set = new_set();
    second = new_set();
    if (asked("used")) {
        use_in_turn(8);
        heat(&papi, set);
    } else { /* Or the start would reopen it, and close() is a cancellation point. */
        discard(&papi, set);
        set = new_set();
    }
    if (doomed_call != START)
        MUST(PAPI_start(set));
}

static void *call_while_cancelled(void *unused) {
    long long values[2] = {0};
    int state;
    if (doomed_thread_owns)
        prepare_sets();
    pthread_cancel(pthread_self());
    MUST(doomed_call == START   ? PAPI_start(set)
         : doomed_call == RESET ? PAPI_reset(set)
         : doomed_call == STATE ? PAPI_state(set, &state)
         : doomed_call == READ  ? PAPI_read(set, values)
         : doomed_call == ACCUM ? PAPI_accum(set, values)
                                : PAPI_stop(set, values));
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return unused;
}

/* On the real kernel, whose read() is a cancellation point. Each call ends as stock PAPI's does. */
void cancellation(void) {
    doomed_thread_owns = asked("owner");
    for (doomed_call = START; doomed_call < CALLS; doomed_call++) {
        if (!doomed_thread_owns)
            prepare_sets();
        bool cancelled = join(spawn(call_while_cancelled)) == PTHREAD_CANCELED;
        int state = 0;
        MUST(PAPI_state(set, &state));
        printf("call %d: %s, state %d\n", doomed_call, cancelled ? "cancelled" : "returned", state);
        MUST(PAPI_stop(set, NULL));
        if (!doomed_thread_owns)
            measure(&papi, set, "after");
        discard(&papi, set);
        discard(&papi, second);
    }
}

static void *begin_region_anew(void *unused) {
    if (asked("restart"))
        MUST(PAPI_stop(set, NULL));
    MUST(asked("restart") ? PAPI_start(set) : PAPI_reset(set));
    return unused;
}

static volatile sig_atomic_t handler_reads;

static void read_in_handler(int number) {
    (void)number;
    long long values[2];
    MUST(PAPI_read(set, values));
    handler_reads++;
}

/* The handler comes inside the owner's first call after another thread's change. */
void signal_after_visit(void) {
    static int (*const calls[])(int, long long *) = {PAPI_read, PAPI_accum, PAPI_stop};
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = read_in_handler}, NULL) == 0);
    set = hot_set();
    for (int i = 0; i < LENGTH(calls); i++) {
        long long values[2] = {0};
        MUST(PAPI_start(set));
        simpmu->work(1000);
        join(spawn(begin_region_anew));
        simpmu->work(10);
        simpmu->interrupt((struct simpmu_interruption){.signal = SIGUSR1});
        MUST(calls[i](set, values));
        simpmu->interrupt((struct simpmu_interruption){0});
        printf("call %d: %lld %lld\n", i, values[0], values[1]);
        PAPI_stop(set, NULL);
        heat(&papi, set);
    }
    fact("handler_reads", handler_reads);
    measure(&papi, set, "hot");
}
