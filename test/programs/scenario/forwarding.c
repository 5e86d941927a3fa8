/* A hot set is switched to something that papifast must leave to PAPI, and back. */
#define _GNU_SOURCE
#include "scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NEVER = 2000000000 };

static void there_and_back(void (*change)(int set, bool on)) {
    int set = hot_set();
    measure(&papi, set, "before");
    change(set, true);
    heat(&papi, set);
    measure(&papi, set, "forwarded");
    fact("busy_counters", simpmu->busy_counters());
    change(set, false);
    heat(&papi, set);
    measure(&papi, set, "hot");
}

/* Some options can be set only while a set is empty. */
static void refill(int set, int option_name, PAPI_option_t *option) {
    MUST(PAPI_cleanup_eventset(set));
    MUST(PAPI_assign_eventset_component(set, 0));
    if (option)
        MUST(PAPI_set_opt(option_name, option));
    for (int i = 0; i < 2; i++)
        MUST(PAPI_add_named_event(set, events[i]));
}

static pthread_barrier_t turn;
static pid_t worker;

static void *work_on_request(void *unused) {
    worker = gettid();
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    work(123);
    pthread_barrier_wait(&turn);
    pause();
    return unused;
}

static void change_attachment(int set, bool on) {
    if (!on) {
        MUST(PAPI_detach(set));
        refill(set, 0, NULL);
        return;
    }
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, work_on_request, NULL) == 0);
    pthread_barrier_wait(&turn);
    MUST(PAPI_attach(set, worker));
    MUST(PAPI_start(set));
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    work(1000);
    show_stop("the other thread's work", set);
}

static void attach(void) {
    there_and_back(change_attachment);
}

static void change_granularity(int set, bool on) {
    PAPI_option_t option = {.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS}};
    refill(set, PAPI_GRANUL, on ? &option : NULL);
}

static void cpu_wide(void) {
    there_and_back(change_granularity);
}

static void change_inheritance(int set, bool on) {
    PAPI_option_t option = {.inherit = {set, PAPI_INHERIT_ALL}};
    refill(set, PAPI_INHERIT, on ? &option : NULL);
}

static void inherit(void) {
    there_and_back(change_inheritance);
}

static volatile sig_atomic_t overflows;

static void on_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

static int first_code(void) {
    int code;
    MUST(PAPI_event_name_to_code(events[0], &code));
    return code;
}

static void change_overflow(int set, bool on) {
    MUST(PAPI_overflow(set, first_code(), on ? NEVER : 0, 0, on_overflow));
}

static void overflow(void) {
    there_and_back(change_overflow);
}

static void change_software_overflow(int set, bool on) {
    MUST(PAPI_overflow(set, first_code(), on ? NEVER : 0, PAPI_OVERFLOW_FORCE_SW, on_overflow));
}

static void software_overflow(void) {
    there_and_back(change_software_overflow);
}

static void change_profile(int set, bool on) {
    static unsigned short buckets[1024];
    MUST(PAPI_profil(buckets, sizeof buckets, (void *)change_profile, 65536, set, first_code(),
                     on ? NEVER : 0, PAPI_PROFIL_POSIX));
}

static void profile(void) {
    there_and_back(change_profile);
}

/* On the real kernel, with page faults as the first event. */
static void overflows_arrive(void) {
    long long values[2];
    int set = hot_set();
    MUST(PAPI_overflow(set, first_code(), 500, 0, on_overflow));
    MUST(PAPI_start(set));
    touch_pages(5250);
    MUST(PAPI_stop(set, values));
    touch_pages(2000);
    fact("overflows", overflows);
}

static void software_multiplexing(void) {
    long long values[2];
    int set = hot_set();
    MUST(PAPI_multiplex_init());
    PAPI_option_t option = {.multiplex = {set, 1000000000, PAPI_MULTIPLEX_FORCE_SW}};
    refill(set, PAPI_MULTIPLEX, &option);
    /* Its estimates depend on the clock, so only the statuses can be compared. */
    for (int i = 0; i < 40; i++) {
        show("start", PAPI_start(set), NULL, 0);
        work(100);
        show("read", PAPI_read(set, values), NULL, 0);
        show("stop", PAPI_stop(set, values), NULL, 0);
    }
    measure(&papi, hot_set(), "hot");
}

/* A software-defined event runs beside a hardware set. The test preloads libsde. */
static void other_component(void) {
    static long long counter;
    void *(*create)(const char *) = dlsym(RTLD_DEFAULT, "papi_sde_init");
    int (*add)(void *, const char *, int, int, void *) =
        dlsym(RTLD_DEFAULT, "papi_sde_register_counter");
    if (!create || !add)
        exit(1);
    MUST(add(create("test"), "counter", 0, 0, &counter));

    int hardware = hot_set(), defined = make_pair(&papi, "sde:::test::counter", NULL);
    MUST(PAPI_start(hardware));
    for (int i = 0; i < 50; i++) {
        if (i == 40)
            watch_calls();
        MUST(PAPI_start(defined));
        counter += i;
        work(10);
        show_read("hardware", hardware);
        show_read("defined", defined);
        MUST(PAPI_reset(defined));
        counter += 3;
        show_stop("defined", defined);
    }
    report_calls("hot");
    show_stop("hardware", hardware);
}

/* The new event needs no counter of its own, but PAPI reopens the set for its handler's sake. */
static void growing_overflow_set(void) {
    int set = make_pair(&papi, "PAPI_TOT_INS", "PAPI_BR_PRC");
    MUST(PAPI_overflow(set, PAPI_TOT_INS, NEVER, 0, on_overflow));
    simpmu->steal(5);
    REQUIRE(PAPI_add_event(set, PAPI_BR_CN) == PAPI_ECNFLCT);
}

const struct scenario forwarding_scenarios[] = {
    SCENARIO(growing_overflow_set),
    SCENARIO(attach),
    SCENARIO(cpu_wide),
    SCENARIO(inherit),
    SCENARIO(overflow),
    SCENARIO(software_overflow),
    SCENARIO(profile),
    SCENARIO(overflows_arrive),
    SCENARIO(software_multiplexing),
    SCENARIO(other_component),
    {0},
};
