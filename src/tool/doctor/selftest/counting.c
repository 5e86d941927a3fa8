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

/* The kernel scales by time, so an estimate strays whenever the CPU's speed changes or a hypervisor
 * takes it away. A fault of ours would spoil every try. */
enum { ESTIMATE_TRIES = 5, ESTIMATE_UNITS = 24, ESTIMATE_NS = 300000000 };
#define ESTIMATE_TOLERANCE 0.25

static long long worst_estimate(struct set set, const long long values[], long long expected) {
    long long worst = values[0];
    for (int event = CLOCK_EVENT + 1; event < set.events; event++)
        if (llabs(values[event] - expected) > llabs(worst - expected))
            worst = values[event];
    return worst;
}

static void expect_estimates(struct set set) {
    for (int attempt = 1;; attempt++) {
        long long values[MOST_EVENTS], units = 0;
        MUST(start, set.number);
        /* Long enough for many turns, at one a timer tick. */
        for (double end = now_ns() + ESTIMATE_NS; units < ESTIMATE_UNITS || now_ns() < end;
             units++) {
            work(1);
            MUST(read, set.number, values);
        }
        MUST(stop, set.number, values);
        long long expected = units * UNIT_INSTRUCTIONS;
        long long worst = worst_estimate(set, values, expected);
        double error = (double)llabs(worst - expected) / (double)expected;
        bool impossible = worst < 0 || error > ESTIMATE_TRIES;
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
    for (int round = 0; has_round(round, 1); round++) {
        work(ESTIMATE_UNITS / 2); /* Stopped time must not count. */
        expect_estimates(set);
    }
}

enum { SAMPLED_UNITS = 8 };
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
    MUST(overflow, set.number, codes[0], UNIT_INSTRUCTIONS, 0, read_in_handler);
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
    long long due = (long long)rounds * SAMPLED_UNITS;
    if (llabs(overflows - due) > rounds)
        expect_count("the number of overflows", overflows, due, 0);
}
