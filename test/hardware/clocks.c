/* PAPI's high-level, rate and timer calls, which ask the kernel for the time and the thread. */
#define _GNU_SOURCE
#include "trap.h"
#include "uses.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PROBES = 1000 };

static long long now_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void report_system_calls(const char *name, void (*probe)(void)) {
    long before = trapped.calls;
    for (int i = 0; i < PROBES; i++)
        probe();
    fact(name, trapped.calls - before);
}

static void libc_clock(void) {
    now_ns(CLOCK_REALTIME);
}

static void empty_region(void) {
    MUST(PAPI_hl_region_begin("empty"));
    MUST(PAPI_hl_region_end("empty"));
}

/* PAPI's clocks lie between two readings of the kernel's. */
static void real_clocks(void) {
    long long before = now_ns(CLOCK_REALTIME);
    long long ns = PAPI_get_real_nsec(), us = PAPI_get_real_usec();
    long long after = now_ns(CLOCK_REALTIME);
    REQUIRE(before <= ns && ns / 1000 <= us && us <= after / 1000);
}

USE(probes) {
    for (int i = 0; i < 20; i++)
        empty_region();
    trap_system_calls();
    report_system_calls("libc_clock", libc_clock);
    report_system_calls("regions", empty_region);
    report_system_calls("real_clocks", real_clocks);
}

static void *nested_regions(void *unused) {
    for (int round = 0; round < 10; round++) {
        MUST(PAPI_hl_region_begin("outer"));
        work(1);
        MUST(PAPI_hl_region_begin("inner"));
        work(2);
        MUST(PAPI_hl_read("inner"));
        work(4);
        MUST(PAPI_hl_region_end("inner"));
        MUST(PAPI_hl_region_end("outer"));
        work(8);
        if (round == 0)
            watch_calls();
    }
    report_calls("hot");
    return unused;
}

USE(regions) {
    pthread_t thread;
    nested_regions(NULL);
    REQUIRE(pthread_create(&thread, NULL, nested_regions, NULL) == 0);
    pthread_join(thread, NULL);
}

/* The high-level calls make the kernel's thread id PAPI's. */
static void *check_id_and_clocks(void *unused) {
    REQUIRE(PAPI_thread_id() == (unsigned long)syscall(SYS_gettid));
    real_clocks();
    long long before = now_ns(CLOCK_THREAD_CPUTIME_ID), ns = PAPI_get_virt_nsec();
    REQUIRE(before <= ns && ns <= now_ns(CLOCK_THREAD_CPUTIME_ID));
    return unused;
}

static pid_t raw_clone(void) {
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

/* A child, and then its child. */
static void check_children(pid_t (*make_child)(void)) {
    int generation = 0;
    pid_t child = 0;
    for (; generation < 2 && (child = make_child()) == 0; generation++)
        check_id_and_clocks(NULL);
    int status = -1;
    REQUIRE(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
    if (generation > 0)
        _exit(0);
}

USE(children) {
    pid_t (*bare_fork)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, "_Fork"); /* From glibc 2.34. */
    empty_region();
    check_id_and_clocks(NULL);
    check_children(fork);
    check_children(bare_fork ? bare_fork : raw_clone);
    check_children(raw_clone);
    check_id_and_clocks(NULL);
}

static float real_seconds, cpu_seconds;

static void rate(void) {
    long long count, reference, core;
    float per_unit;
    if (kind_is("ipc"))
        MUST(PAPI_ipc(&real_seconds, &cpu_seconds, &count, &per_unit));
    else if (kind_is("epc"))
        MUST(PAPI_epc(0, &real_seconds, &cpu_seconds, &reference, &core, &count, &per_unit));
    else
        MUST(PAPI_flops_rate(PAPI_DP_OPS, &real_seconds, &cpu_seconds, &count, &per_unit));
}

/* Each call gives the times since the last. */
static void check_times_across_a_sleep(void) {
    enum { SLEEP_US = 20000, SLACK_US = 1100 }; /* How far the CPU time may be extrapolated. */
    long long real = now_ns(CLOCK_REALTIME), cpu = now_ns(CLOCK_THREAD_CPUTIME_ID);
    rate();
    usleep(SLEEP_US);
    for (long long until = now_ns(CLOCK_THREAD_CPUTIME_ID) + 5000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        continue;
    rate();
    real = (now_ns(CLOCK_REALTIME) - real) / 1000;
    cpu = (now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) / 1000;
    REQUIRE(real_seconds * 1e6 >= SLEEP_US && real_seconds * 1e6 <= (double)real + 2);
    REQUIRE(cpu_seconds * 1e6 >= 5000 - SLACK_US && cpu_seconds * 1e6 <= (double)cpu + SLACK_US);
}

USE(rates) {
    for (int i = 0; i < 20; i++)
        rate();
    check_times_across_a_sleep();
    trap_system_calls();
    report_system_calls("libc_clock", libc_clock);
    report_system_calls("rates", rate);
    fact("cpu_clock_reads", trapped.cpu_clock_reads);
}
