/* More events than any of the PMUs has counters. */
#define _GNU_SOURCE
#include "harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Those that count come first and last, so that one of them is nearly always rotated out. */
enum { FIRST_COUNTING = 0, LAST_COUNTING = MAX_EVENTS - 1 };

static int make_multiplexed_set(void) {
    int set = PAPI_NULL;
    EXPECT_OK(PAPI_multiplex_init());
    EXPECT_OK(PAPI_create_eventset(&set));
    EXPECT_OK(PAPI_assign_eventset_component(set, 0));
    EXPECT_OK(PAPI_set_multiplex(set));
    EXPECT_OK(PAPI_add_event(set, PAPI_TOT_INS));
    for (int i = 0; i < MAX_EVENTS - 3; i++)
        EXPECT_OK(PAPI_add_named_event(set, idle_event(i)));
    EXPECT_OK(PAPI_add_event(set, PAPI_TOT_CYC));
    EXPECT_OK(PAPI_add_named_event(set, instruction_event(":u=1")));
    return set;
}

/* PAPI's descriptors, in the order of its events. */
static void find_descriptors(int descriptors[MAX_EVENTS]) {
    int found = 0;
    for (int descriptor = 0; descriptor < 64 && found < MAX_EVENTS; descriptor++) {
        char path[32];
        char target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event"))
            descriptors[found++] = descriptor;
    }
    EXPECT_EQ(found, MAX_EVENTS);
}

/* Fails unless `value` is what PAPI's estimator gives at some moment between two readings. The
 * region began at most 2,000 instructions before the kernel had counted `in_start`. */
static void expect_estimate(long long value, long long in_start, struct reading before,
                            struct reading after) {
    if (before.running == 0) { /* PAPI does not scale the count of an event that never ran. */
        if (after.running == 0)
            EXPECT_EQ(value, 0);
        return;
    }
    long long early = before.enabled * 100 / before.running;
    long long late = after.enabled * 100 / after.running;
    long long least = early < late ? early : late;
    long long most = early < late ? late : early;
    EXPECT_WITHIN(value, (before.count - in_start) * least / 100,
                  (after.count - in_start + 2000) * most / 100);
}

SCENARIO(multiplexed_reads_give_papis_estimates) {
    int set = make_multiplexed_set();
    int descriptors[MAX_EVENTS] = {0};
    struct reading before[MAX_EVENTS];
    long long values[MAX_EVENTS], in_start[MAX_EVENTS];
    find_descriptors(descriptors);
    EXPECT_OK(PAPI_start(set));
    for (int i = 0; i < MAX_EVENTS; i++)
        in_start[i] = ask_kernel(descriptors[i]).count;
    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < MAX_EVENTS; i++)
            before[i] = ask_kernel(descriptors[i]);
        EXPECT_OK(PAPI_read(set, values));
        for (int i = 0; i < MAX_EVENTS; i++)
            expect_estimate(values[i], in_start[i], before[i], ask_kernel(descriptors[i]));
        loop(10007);
    }
    struct reading rotated = ask_kernel(descriptors[LAST_COUNTING]);
    EXPECT_WITHIN(rotated.running, rotated.enabled / 3, rotated.enabled * 9 / 10);
}

static void expect_about(const long long values[MAX_EVENTS], long long units) {
    EXPECT_WITHIN(values[FIRST_COUNTING], units * UNIT * 85 / 100, units * UNIT * 115 / 100);
    EXPECT_WITHIN(values[LAST_COUNTING], units * UNIT * 85 / 100, units * UNIT * 115 / 100);
    EXPECT_EQ(values[1], 0);
}

SCENARIO(multiplexed_intervals_add_up) {
    int set = make_multiplexed_set();
    for (int round = 0; round < 2; round++) {
        long long values[MAX_EVENTS] = {0};
        EXPECT_OK(PAPI_start(set));
        work(12);
        EXPECT_OK(PAPI_reset(set));
        for (int interval = 0; interval < 24 * 8; interval++) {
            loop(UNIT / LOOP_LENGTH / 8);
            EXPECT_OK(PAPI_accum(set, values));
        }
        expect_about(values, 24);
        work(24);
        EXPECT_OK(PAPI_stop(set, values));
        expect_about(values, 24);
        work(20); /* Stopped time must not distort the next round. */
    }
}

/* Before Linux 5.15, only the kernel knows the times of an event that is rotated out. */
static bool has_stale_pages(void) {
    struct utsname system;
    uname(&system);
    return strverscmp(system.release, "5.15") < 0;
}

SCENARIO(multiplexed_reads_make_no_system_call) {
    int set = make_multiplexed_set();
    long long values[MAX_EVENTS] = {0};
    EXPECT_OK(PAPI_start(set));
    for (int round = 0; round < 20; round++) /* Some events have not run yet. */
        EXPECT_OK(PAPI_read(set, values));
    bool stale = has_stale_pages();
    long before = system_calls();
    for (int round = 0; round < 24; round++) {
        work(1);
        EXPECT_OK(PAPI_read(set, values));
    }
    expect_about(values, 24);
    EXPECT_OK(PAPI_accum(set, values));
    EXPECT_OK(PAPI_reset(set));
    if (tier == TIER_USER)
        EXPECT_EQ(system_calls() - before > 0, stale);
}
