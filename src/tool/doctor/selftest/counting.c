/* Scenarios for each call, and for each kind of set. */
#include "jobs.h"
#include "loading.h"
#include "work.h"

#include <stdio.h>
#include <stdlib.h>

/* A set's first region, its second and its later ones each go their own way. */
enum { STAGES = 3 };

static void make_each_call(struct set set) {
    enum { READS = 50 };
    long long values[MOST_EVENTS], sums[MOST_EVENTS] = {0}, cycles;
    MUST(start, set.number);
    work(1);
    expect_read(set, 1);
    work(1);
    MUST(read_ts, set.number, values, &cycles);
    expect_units("PAPI_read_ts", set, values, 2);
    MUST(accum, set.number, sums);
    work(1);
    MUST(accum, set.number, sums);
    expect_units("PAPI_accum", set, sums, 3);
    work(1);
    for (int i = 0; i < READS; i++)
        MUST(read, set.number, values);
    MUST(reset, set.number);
    MUST(read, set.number, values);
    expect_units("PAPI_read after PAPI_reset", set, values, 0);
    work(1);
    expect_stop(set, 1);
    work(1);
    MUST(read, set.number, values);
    expect_units("PAPI_read after PAPI_stop", set, values, 1);
}

void repeat_each_call(struct set set) {
    for (int round = 0; has_round(round, STAGES); round++)
        make_each_call(set);
}

void each_call(void) {
    puts("about start, read, read_ts, accum, reset and stop");
    repeat_each_call(make_pair());
}

void full_set(void) {
    struct set set = make_set(most_events(), false);
    printf("about %d events\n", set.events);
    repeat_each_call(set);
}

/* The first two fit on the counters together, and the third needs them all. */
void sets_in_turn(void) {
    static const int turns[] = {0, 1, 0, 1, 0, 1, 2, 0, 2, 2, 1};
    int most = most_events();
    struct set sets[3];
    sets[0] = make_set(1, false);
    sets[1] = make_pair();
    sets[2] = make_set(most, false);
    printf("about sets of 1, 2 and %d events\n", most);
    for (int round = 0; has_round(round, COUNT_OF(turns)); round++)
        expect_region(sets[turns[round % COUNT_OF(turns)]]);
}

/* The kernel scales by time, so an estimate strays if the events get few turns, the CPU's speed
 * changes or a hypervisor takes it away. So each try is twice as long as the last. A fault of ours
 * would spoil them all. No straying makes a count many times too high. */
enum { ESTIMATE_TRIES = 6, FIRST_TRY_NS = 60000000, IMPOSSIBLE_ERROR = 50 };
#define ESTIMATE_TOLERANCE 0.25

static long long worst_estimate(struct set set, const long long values[], long long expected) {
    long long worst = values[0];
    for (int event = CLOCK_EVENT + 1; event < set.events; event++)
        if (llabs(values[event] - expected) > llabs(worst - expected))
            worst = values[event];
    return worst;
}

/* Returns the units of work. */
static long long work_and_read(struct set set, double nanoseconds) {
    long long values[MOST_EVENTS], units = 0;
    for (double end = now_ns() + nanoseconds; units == 0 || now_ns() < end; units++) {
        work(1);
        MUST(read, set.number, values);
    }
    return units;
}

static void expect_estimates(struct set set) {
    for (int attempt = 1;; attempt++) {
        long long values[MOST_EVENTS];
        double nanoseconds = (double)FIRST_TRY_NS * (1 << (attempt - 1));
        work_and_read(set, nanoseconds / 2); /* Stopped time must not count. */
        MUST(start, set.number);
        long long units = work_and_read(set, nanoseconds);
        MUST(stop, set.number, values);
        long long expected = units * UNIT_INSTRUCTIONS;
        long long worst = worst_estimate(set, values, expected);
        double error = (double)llabs(worst - expected) / (double)expected;
        bool impossible = worst < 0 || error > IMPOSSIBLE_ERROR;
        if (error <= ESTIMATE_TOLERANCE || impossible || attempt == ESTIMATE_TRIES) {
            expect_count("PAPI_stop", worst, expected, ESTIMATE_TOLERANCE);
            return;
        }
    }
}

void multiplexed_set(void) {
    enum { EXTRA = 3 };
    int most = most_events();
    struct set set = make_set(most + EXTRA < MOST_EVENTS ? most + EXTRA : MOST_EVENTS, true);
    printf("about estimates for %d events on %d counters\n", set.events, most);
    park(set);
    for (int round = 0; has_round(round, 1); round++)
        expect_estimates(set);
}

/* A period of some milliseconds, which a kernel that has lowered its sample rate still allows. */
enum { PERIOD_UNITS = 4, PERIODS = 4, SAMPLED_UNITS = PERIODS * PERIOD_UNITS };
static volatile long long overflows, impossible_read;

static void read_in_handler(int set, void *address, long long vector, void *context) {
    (void)address, (void)vector, (void)context;
    long long values[2];
    overflows++;
    if (papi.read(set, values) == PAPI_OK &&
        (values[0] < 0 || values[0] > (SAMPLED_UNITS + 1LL) * UNIT_INSTRUCTIONS))
        impossible_read = values[0];
}

void sampling_set(void) {
    struct set set = make_pair();
    int codes[2], count = 2;
    puts("about an overflow handler that reads");
    MUST(list_events, set.number, codes, &count);
    MUST(overflow, set.number, codes[0], PERIOD_UNITS * UNIT_INSTRUCTIONS, 0, read_in_handler);
    int rounds = 0;
    for (; has_round(rounds, 2); rounds++) {
        MUST(start, set.number);
        work(SAMPLED_UNITS);
        expect_read(set, SAMPLED_UNITS);
        expect_stop(set, SAMPLED_UNITS);
        work(1);
    }
    if (impossible_read)
        expect_count("PAPI_read in the handler", impossible_read, UNIT_INSTRUCTIONS, TOLERANCE);
    /* An interrupt comes late, and a region's last one may miss it. */
    long long due = (long long)rounds * PERIODS;
    if (llabs(overflows - due) > rounds)
        expect_count("the number of overflows", overflows, due, 0);
}
