/* Sets across fork, exec, shutdown and exit, and what the process can see of papifast. */
#define _GNU_SOURCE
#include "scenario.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int set;

/* The child waits until the parent has done its part. */
static void in_child(void (*child_part)(void), void (*parent_part)(void)) {
    int gate[2];
    REQUIRE(pipe(gate) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child != 0 && parent_part)
        parent_part();
    close(gate[1]);
    char byte;
    if (child == 0) {
        REQUIRE(read(gate[0], &byte, 1) == 0);
        child_part();
        exit(0);
    }
    close(gate[0]);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void start_and_work(void) {
    MUST(PAPI_start(set));
    work(100);
}

static void child_reads(void) {
    work(7);
    for (int i = 0; i < 50; i++)
        show_read("child reads", set);
}

static void child_stops(void) {
    show_stop("child stops", set);
}

static void child_discards(void) {
    discard(&papi, set);
}

/* Native events, here and after a shutdown: PAPI 7.2 cannot add a preset after a second init. */
static void child_counts(void) {
    int own = make_pair(&papi, "UOPS_ISSUED:ANY", "L1D:REPLACEMENT");
    printf("child's set is %d\n", own);
    heat(&papi, own);
    measure(&papi, own, "child");
}

static void child_starts_over(void) {
    initialise(PAPI_library_init);
    child_counts();
    PAPI_shutdown();
}

static void child_restarts_inherited_set(void) {
    measure(&papi, set, "inherited");
}

static void fork_running(void) {
    void (*const children[])(void) = {child_reads, child_starts_over, child_stops};
    set = hot_set();
    for (int i = 0; i < 3; i++) {
        start_and_work();
        in_child(children[i], NULL);
        work(10);
        show_read("parent reads", set);
        show_stop("parent stops", set);
    }
    measure(&papi, set, "recovering");
    measure(&papi, set, "hot");
}

/* No fork handler tells the parent that there is a child. */
static void clone_stops(void) {
    set = hot_set();
    start_and_work();
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        child_stops();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    show_stop("parent stops", set);
    measure(&papi, set, "recovering");
    measure(&papi, set, "hot");
}

/* The parent starts the set again after the fork: nothing in the child may disturb it. */
static void fork_parked(void) {
    void (*const children[])(void) = {child_reads, child_discards, child_counts, child_starts_over};
    set = hot_set();
    for (int i = 0; i < 4; i++) {
        in_child(children[i], start_and_work);
        work(10);
        show_stop("parent stops", set);
    }
    in_child(child_restarts_inherited_set, NULL);
    measure(&papi, set, "recovering");
    measure(&papi, set, "hot");
}

static void child_looks_at_counters(void) {
    printf("%d busy counters\n", simpmu->busy_counters());
}

static void *fork_child(void *unused) {
    in_child(child_looks_at_counters, NULL);
    return unused;
}

/* The child could start any thread's sets, and could not ask that thread for its counters. */
static void fork_from_another_thread(void) {
    set = hot_set();
    fact("busy_counters", simpmu->busy_counters());
    on_thread(fork_child, NULL);
    measure(&papi, set, "later");
}

static void after_exec(void) {
    fact("surviving_events", open_descriptors("perf_event"));
    measure(&papi, hot_set(), "hot");
}

static void exec_self(void) {
    execl("/proc/self/exe", "scenario", "after_exec", events[0], events[1], NULL);
    REQUIRE(!"exec");
}

static void exec_parked(void) {
    hot_set();
    exec_self();
}

static void spawn_and_failed_exec(void) {
    set = hot_set();
    start_and_work();
    REQUIRE(system("exit 0") == 0);
    execl("/", "/", NULL);
    work(10);
    show_stop("stop", set);
    measure(&papi, set, "hot");
}

static void second_init(void) {
    static const char *const names[] = {"INST_RETIRED:ANY_P", "L1D:REPLACEMENT", "UOPS_ISSUED:ANY"};
    for (int round = 0; round < 3; round++) {
        /* Set numbers and native event codes come round again, with other meanings. */
        set = make_pair(&papi, names[round], names[(round + 1) % 3]);
        heat(&papi, set);
        measure(&papi, set, "hot");
        if (round != 1)
            start_and_work();
        if (round == 2)
            route_by_handle(handle_of(PAPI_library_init)).shutdown();
        else
            PAPI_shutdown();
        printf("%ld events open, %d counters busy\n", open_descriptors("perf_event"),
               simpmu->busy_counters());
        initialise(PAPI_library_init);
        show_read("an old set", set);
    }
}

static bool counts_at_exit;

static void stop_at_exit(void) {
    work(10);
    show_stop("in an exit handler", set);
}

__attribute__((destructor)) static void count_in_destructor(void) {
    if (!counts_at_exit)
        return;
    measure(&papi, set, "hot");
    discard(&papi, set);
    measure(&papi, new_set(), "new");
    PAPI_shutdown();
    puts("end");
}

static void exit_handlers(void) {
    atexit(stop_at_exit);
    counts_at_exit = true;
    set = hot_set();
    start_and_work();
}

static void few_descriptors(void) {
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    int status = PAPI_OK, last = PAPI_NULL;
    for (int count = 0; status == PAPI_OK; count++) {
        set = PAPI_NULL;
        MUST(PAPI_create_eventset(&set));
        status = PAPI_add_named_event(set, events[0]);
        if (status == PAPI_OK)
            status = PAPI_add_named_event(set, events[1]);
        if (status == PAPI_OK)
            heat(&papi, last = set);
        printf("set %d: %d\n", count, status);
    }
    heat(&papi, last);
    measure(&papi, last, "hot");
}

/* Beside PAPI, the program pins all six counters for itself. */
static void own_events(void) {
    hot_set();
    struct perf_event_attr attr = {.size = sizeof attr, .pinned = 1, .exclude_kernel = 1};
    int fds[6];
    for (int i = 0; i < LENGTH(fds); i++)
        fds[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    work(10);
    long counting = 0;
    watch_calls();
    for (int i = 0; i < LENGTH(fds); i++) {
        long long count = 0;
        REQUIRE(ioctl(fds[i], PERF_EVENT_IOC_DISABLE, 0) == 0);
        counting += read(fds[i], &count, sizeof count) > 0 && count > 0;
        printf("descriptor flags %d\n", fcntl(fds[i], F_GETFD));
    }
    report_calls("own");
    fact("own_events_counting", counting);
}

static void traces(void) {
    for (int i = 0; i < 5; i++)
        set = hot_set();
    printf("%ld descriptors\n", open_descriptors(""));
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status != NULL);
    for (char line[4096]; fgets(line, sizeof line, status);)
        if (strstr(line, "Threads") || strstr(line, "SigCgt") || strstr(line, "SigBlk") ||
            strstr(line, "SigIgn"))
            fputs(line, stdout);
    fclose(status);
    printf("%ld mappings of libunwind\n", mappings("libunwind"));
    measure(&papi, set, "hot");
}

const struct scenario process_scenarios[] = {
    SCENARIO(fork_running),
    SCENARIO(clone_stops),
    SCENARIO(fork_parked),
    SCENARIO(fork_from_another_thread),
    SCENARIO(after_exec),
    SCENARIO(exec_parked),
    SCENARIO(spawn_and_failed_exec),
    SCENARIO(second_init),
    SCENARIO(exit_handlers),
    SCENARIO(few_descriptors),
    SCENARIO(own_events),
    SCENARIO(traces),
    {0},
};
