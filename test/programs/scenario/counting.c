/* Whatever the kernel does to the counters, the counts are stock PAPI's. */
#define _GNU_SOURCE
#include "scenario.h"

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static void every_call(void) {
    int set = hot_set();
    measure(&papi, set, "hot");
    if (simpmu)
        fact("busy_counters", simpmu->busy_counters());
    fact("libpfm_mappings", mappings("libpfm"));
}

static void huge_counts(void) {
    int set = hot_set();
    MUST(PAPI_start(set));
    watch_calls();
    for (int bit = 4; bit < 52; bit++) {
        work(1L << bit);
        show_read("read", set);
        if (bit % 3 == 0)
            simpmu->reschedule();
        if (bit % 16 == 0)
            MUST(PAPI_reset(set));
    }
    report_calls("hot");
}

static void read_while_rescheduled(const char *name, int set, int after, int reschedules) {
    work(100);
    watch_calls();
    simpmu->work_late(7);
    simpmu->interrupt((struct simpmu_interruption){after, reschedules, 0});
    show_read(name, set);
    simpmu->interrupt((struct simpmu_interruption){0});
    report_calls(name);
}

static void rescheduled_reads(void) {
    int set = hot_set();
    MUST(PAPI_start(set));
    read_while_rescheduled("first", set, 0, 1);
    read_while_rescheduled("second", set, 1, 1);
    read_while_rescheduled("endless", set, 0, 1 << 30);
    read_while_rescheduled("calm", set, 0, 0);
}

static void multiplexed(void) {
    int set = wide_set(10, true);
    long long values[10] = {0};
    heat(&papi, set);
    MUST(PAPI_start(set));
    work(1000);
    show_read("four events have never run", set);
    watch_calls();
    for (int turn = 0; turn < 25; turn++) {
        simpmu->rotate();
        work(1000 + 37 * turn);
        show_read("read", set);
        if (turn % 4 == 0)
            show("accum", PAPI_accum(set, values), values, 10);
        if (turn % 7 == 0)
            MUST(PAPI_reset(set));
    }
    report_calls("hot");
    show_stop("stop", set);
    work(1000000);
    MUST(PAPI_start(set));
    work(1000);
    show_stop("after a long pause", set);
}

static void very_wide_set(void) {
    int set = wide_set(60, true);
    heat(&papi, set);
    MUST(PAPI_start(set));
    for (int turn = 0; turn < 70; turn++) {
        work(100);
        simpmu->rotate();
    }
    show_read("read", set);
    show_stop("stop", set);
}

/* Events that were open would keep their bits and fault, under stock PAPI too. */
static void rdpmc_withdrawn(void) {
    discard(&papi, hot_set());
    simpmu->allow_rdpmc(false);
    int set = hot_set();
    MUST(PAPI_start(set));
    work(100);
    show_read("denied", set);
    MUST(PAPI_reset(set));
    work(100);
    show_stop("stop", set);
    measure(&papi, set, "denied");
}

/* The test allows fewer pages than the wide set needs. */
static void few_pages(void) {
    int wide = wide_set(5, false);
    heat(&papi, wide);
    MUST(PAPI_start(wide));
    work(100);
    show_stop("stop", wide);
    discard(&papi, wide);
    measure(&papi, hot_set(), "hot");
    fact("fast_counter_read", PAPI_get_component_info(0)->fast_counter_read);
}

/* Stock PAPI divides by the cycles, so they must never be 0. */
static void per_second(void) {
    int set = make_pair(&papi, "USER_PER_SECOND", "USER_INFIX");
    MUST(PAPI_start(set));
    for (int i = 0; i < 100; i++) {
        if (i == 90)
            watch_calls();
        work(1 + i * i);
        show_read("read", set);
    }
    report_calls("hot");
}

static int signalled_set;
static volatile long long seen_by_main;
static volatile sig_atomic_t handled, went_backwards;

static void read_in_handler(int number) {
    (void)number;
    long long floor = seen_by_main, values[2];
    // NOLINTNEXTLINE(bugprone-signal-handler): that it is safe is what is being tested.
    if (PAPI_read(signalled_set, values) != PAPI_OK || values[0] < floor)
        went_backwards = 1;
    handled++;
}

static void signal_handlers(void) {
    signalled_set = hot_set();
    signal(SIGALRM, read_in_handler);
    MUST(PAPI_start(signalled_set));
    struct itimerval often = {{0, 200}, {0, 200}};
    setitimer(ITIMER_REAL, &often, NULL);
    watch_calls();
    for (int i = 0; handled < 500; i++) {
        long long values[2];
        if (simpmu) {
            work(1);
            simpmu->interrupt((struct simpmu_interruption){i % 2, i % 3, SIGALRM});
        }
        MUST(PAPI_read(signalled_set, values));
        REQUIRE(values[0] >= seen_by_main);
        seen_by_main = values[0];
    }
    signal(SIGALRM, SIG_IGN);
    report_calls("hot");
    REQUIRE(!went_backwards);
}

static void high_level(void) {
    for (int i = 0; i < 100; i++) {
        if (i == 90)
            watch_calls();
        MUST(PAPI_hl_region_begin("outer"));
        work(10 + i);
        MUST(PAPI_hl_region_begin("inner"));
        work(3);
        MUST(PAPI_hl_region_end("inner"));
        MUST(PAPI_hl_region_end("outer"));
        work(1000);
    }
    report_calls("hot");
    MUST(PAPI_hl_stop());
}

static int call_rate(int which, long long *count) {
    float real, process, rate;
    long long reference, core;
    switch (which) {
    case 0:
        return PAPI_ipc(&real, &process, count, &rate);
    case 1:
        return PAPI_flops_rate(PAPI_DP_OPS, &real, &process, count, &rate);
    default:
        return PAPI_epc(PAPI_BR_INS, &real, &process, &reference, &core, count, &rate);
    }
}

static void rates(void) {
    static const char *const names[] = {"ipc", "flops", "epc"};
    for (int which = 0; which < 3; which++) {
        for (int i = 0; i < 50; i++) {
            long long count = 0;
            if (i == 40)
                watch_calls();
            work(100 + i);
            MUST(call_rate(which, &count));
            show(names[which], PAPI_OK, &count, 1);
        }
        report_calls(names[which]);
        MUST(PAPI_rate_stop());
    }
}

const struct scenario counting_scenarios[] = {
    SCENARIO(every_call),  SCENARIO(huge_counts),   SCENARIO(rescheduled_reads),
    SCENARIO(multiplexed), SCENARIO(very_wide_set), SCENARIO(rdpmc_withdrawn),
    SCENARIO(few_pages),   SCENARIO(per_second),    SCENARIO(signal_handlers),
    SCENARIO(high_level),  SCENARIO(rates),         {0},
};
