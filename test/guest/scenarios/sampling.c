/* Sets with a hardware overflow handler, and the calls that also read clocks. */
#define _GNU_SOURCE
#include "../../hardware/trap.h"
#include "harness.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { PERIODS = 4, PIECES = 256 /* To a period. */, LOOP_BYTES = 4 * LOOP_LENGTH + 32 };

static volatile int overflows;
static volatile bool resets_in_handler;
static long long expected_vector;

/* The emulator delivers an overflow up to a timer tick late, so a handler judges its counts by the
 * program's progress, and overflows are counted in the middle of a period. */
static volatile int pieces_since_reset;

static void work_in_pieces(int pieces) {
    for (; pieces > 0; pieces--, pieces_since_reset++)
        loop(UNIT / PIECES / LOOP_LENGTH);
}

static void expect_progress(long long count) {
    EXPECT_WITHIN(count, (pieces_since_reset - 1) * (UNIT / PIECES),
                  (pieces_since_reset + 2) * (UNIT / PIECES));
}

static void probe_in_handler(int set, void *address, long long vector, void *context) {
    (void)context;
    long long sums[2] = {0};
    overflows++;
    EXPECT_EQ(vector, expected_vector);
    EXPECT_WITHIN((char *)address - (char *)loop, 0, LOOP_BYTES);
    expect_progress(read_first(set));
    if (resets_in_handler) {
        EXPECT_OK(overflows % 2 ? PAPI_accum(set, sums) : PAPI_reset(set));
        if (overflows % 2)
            expect_progress(sums[0]);
        pieces_since_reset = 0;
        EXPECT_UNITS(read_first(set), 0);
    }
}

/* Takes a quarter of a period, and leaves the counts at 0. */
static void probe_between_overflows(int set, int events) {
    long long values[2] = {0}, sums[2] = {0};
    EXPECT_OK(PAPI_reset(set));
    work_in_pieces(PIECES / 4);
    EXPECT_OK(PAPI_read(set, values));
    EXPECT_OK(PAPI_accum(set, sums));
    for (int event = 0; event < events; event++) {
        EXPECT_UNITS(4 * values[event], 1);
        EXPECT_UNITS(4 * sums[event], 1);
    }
    EXPECT_UNITS(read_first(set), 0);
}

static void sample(int events, int sampled) {
    int set = make_set(events);
    EXPECT_OK(PAPI_overflow(set, sampled ? PAPI_TOT_CYC : PAPI_TOT_INS, UNIT, 0, probe_in_handler));
    expected_vector = 1 << sampled;

    EXPECT_OK(PAPI_start(set));
    read_first(set);
    work_in_pieces(PERIODS * PIECES + PIECES / 2);
    EXPECT_EQ(overflows, PERIODS);
    resets_in_handler = true;
    work_in_pieces(PERIODS * PIECES);
    EXPECT_EQ(overflows, 2 * PERIODS);
    expect_progress(read_first(set));
    probe_between_overflows(set, events);
    EXPECT_UNITS(stop_first(set), 0);
    work(2);
    EXPECT_EQ(overflows, 2 * PERIODS);
}

SCENARIO(overflow_of_a_lone_event) {
    sample(1, 0);
}

SCENARIO(overflow_of_the_leader) {
    sample(2, 0);
}

SCENARIO(overflow_of_a_member) {
    sample(2, 1);
}

static void count_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

/* The period runs on through a stop, and the count does not. */
SCENARIO(restarts_of_a_lone_sampled_event) {
    int set = make_set(1);
    EXPECT_OK(PAPI_overflow(set, PAPI_TOT_INS, 2 * UNIT, 0, count_overflow));
    for (int region = 0; region < 5; region++) {
        EXPECT_OK(PAPI_start(set));
        EXPECT_UNITS(read_first(set), 0);
        work(1);
        if (region == 2)
            EXPECT_OK(PAPI_reset(set));
        EXPECT_UNITS(stop_first(set), region != 2);
        work(1);
        EXPECT_UNITS(read_first(set), region != 2);
    }
    EXPECT_EQ(overflows, 2);
}

SCENARIO(profiled_sets_count_and_sample) {
    enum { ONE_FOR_TWO_BYTES = 65536 };
    static unsigned short buckets[LOOP_BYTES / 2];
    int set = make_set(2), samples = 0;
    EXPECT_OK(PAPI_profil(buckets, sizeof buckets, (void *)loop, ONE_FOR_TWO_BYTES, set,
                          PAPI_TOT_INS, UNIT, PAPI_PROFIL_POSIX));
    EXPECT_OK(PAPI_start(set));
    read_first(set);
    work_in_pieces(PERIODS * PIECES + PIECES / 2);
    expect_progress(read_first(set));
    probe_between_overflows(set, 2);
    stop_first(set);
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++)
        samples += buckets[i];
    EXPECT_EQ(samples, PERIODS);
}

/* From Linux 6.16 the kernel throttles the whole group of an event that samples too often. A read()
 * in that state leaves the control pages a whole wrap out, once the group runs again. */
enum { TURNS = 600, TURN = 256, FAST_PERIOD = 1000000 };
static int throttled_events;

/* Throttling loses counts, so all that is known is what the whole scenario can have run. */
static void expect_possible(const long long values[]) {
    for (int event = 0; event < throttled_events; event++)
        EXPECT_WITHIN(values[event], 0, 2LL * TURNS * TURN * LOOP_LENGTH);
}

static void read_when_throttled(int set, void *address, long long vector, void *context) {
    (void)address, (void)vector, (void)context;
    long long values[2];
    EXPECT_OK(PAPI_read(set, values));
    expect_possible(values);
    overflows++;
}

static void throttle(int events, int sampled, bool resets) {
    int set = make_armed_set(events);
    long long values[2], cycles;
    sigset_t all;
    sigfillset(&all);
    throttled_events = events;
    overflows = 0;
    EXPECT_OK(PAPI_overflow(set, sampled, FAST_PERIOD, 0, read_when_throttled));
    EXPECT_OK(PAPI_start(set));
    for (int turn = 0; turn < TURNS; turn++) {
        if (turn % 100 == 0) /* The sampled event then waits for its signal, for some ticks. */
            sigprocmask(turn % 200 ? SIG_UNBLOCK : SIG_BLOCK, &all, NULL);
        loop(TURN);
        values[0] = values[1] = 0;
        if (resets && turn % 37 == 0)
            EXPECT_OK(turn % 2 ? PAPI_reset(set) : PAPI_accum(set, values));
        else
            EXPECT_OK(turn % 2 ? PAPI_read(set, values) : PAPI_read_ts(set, values, &cycles));
        expect_possible(values);
    }
    EXPECT_OK(PAPI_stop(set, values));
    expect_possible(values);
    EXPECT_WITHIN(overflows, 2, TURNS * TURN * LOOP_LENGTH / FAST_PERIOD);
    if (!resets) /* So it was throttled. */
        EXPECT_WITHIN(values[sampled == PAPI_TOT_CYC], 1, TURNS * TURN * LOOP_LENGTH / 10 * 9);

    EXPECT_OK(PAPI_overflow(set, sampled, 0, 0, read_when_throttled));
    expect_counts(set);
    destroy_set(set);
}

SCENARIO(throttled_sampling_gives_no_impossible_count) {
    const char *limit = "/proc/sys/kernel/perf_event_max_sample_rate";
    write_setting(limit, 250);
    for (int resets = 0; resets < 2; resets++) {
        throttle(2, PAPI_TOT_CYC, resets);
        throttle(2, PAPI_TOT_INS, resets);
        throttle(1, PAPI_TOT_INS, resets);
    }
    write_setting(limit, 100000);
    expect_accelerated(make_armed_set(2));
}

static long long cpu_time_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

SCENARIO(rates_leave_a_short_sleep_out_of_the_cpu_time) {
    enum { SLEEP_US = 400, SLACK_US = 40 };
    float real, cpu, ipc;
    long long instructions;
    for (int round = 0; round < 30; round++) {
        long long before = cpu_time_us();
        EXPECT_OK(PAPI_ipc(&real, &cpu, &instructions, &ipc));
        long long inner = cpu_time_us();
        loop(400);
        if (round % 2)
            usleep(SLEEP_US);
        inner = cpu_time_us() - inner;
        EXPECT_OK(PAPI_ipc(&real, &cpu, &instructions, &ipc));
        EXPECT_WITHIN((long long)(cpu * 1e6), inner - SLACK_US, cpu_time_us() - before + SLACK_US);
        EXPECT_WITHIN((long long)(real * 1e6), round % 2 * SLEEP_US, 1000000);
        EXPECT_WITHIN(instructions, 400 * LOOP_LENGTH, 500 * LOOP_LENGTH);
    }
    trap_system_calls();
    for (int round = 0; round < 100; round++)
        EXPECT_OK(PAPI_ipc(&real, &cpu, &instructions, &ipc));
    if (tier == TIER_USER) /* PAPI stops and starts the set each time. */
        EXPECT_EQ(trapped.calls, trapped.cpu_clock_reads + 100 * CALLS_THROUGH_PAPI);
}

SCENARIO(high_level_regions_make_no_system_call) {
    for (int round = 0; round < 20; round++) {
        if (round == 10)
            trap_system_calls();
        EXPECT_OK(PAPI_hl_region_begin("loop"));
        EXPECT_WITHIN(PAPI_get_real_usec(), 1, PAPI_get_real_nsec());
        EXPECT_OK(PAPI_hl_region_end("loop"));
    }
    if (tier == TIER_USER)
        EXPECT_EQ(trapped.calls, 0);
}
