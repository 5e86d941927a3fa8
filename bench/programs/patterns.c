/* The ways in which real tools probe a program, around `size` small regions of arithmetic. */
#include "harness.h"

struct program {
    const struct trial *trial;
    long steps;
    uint64_t state;
    int set;
    long long values[MAX_EVENTS], totals[MAX_EVENTS];
};

/* Each step needs the last, so that a region takes a steady time. */
static __attribute__((noinline)) void region(struct program *program) {
    uint64_t state = program->state;
    for (long i = 0; i < program->steps; i++)
        state = state * 6364136223846793005U + 1442695040888963407U;
    program->state = state;
}

static void add_to_totals(struct program *program) {
    for (int i = 0; i < program->trial->events; i++)
        program->totals[i] += program->values[i];
}

static void read_then_reset(struct program *program) {
    region(program);
    if (PAPI_read(program->set, program->values) != PAPI_OK || PAPI_reset(program->set) != PAPI_OK)
        die("PAPI_read or PAPI_reset failed");
    add_to_totals(program);
}

static void read_reset_and_count_events(struct program *program) {
    read_then_reset(program);
    if (PAPI_num_events(program->set) != program->trial->events)
        die("PAPI_num_events failed");
}

static void read_only(struct program *program) {
    region(program);
    MUST(PAPI_read(program->set, program->totals));
}

static void accumulate(struct program *program) {
    region(program);
    MUST(PAPI_accum(program->set, program->totals));
}

static void start_and_stop(struct program *program) {
    MUST(PAPI_start(program->set));
    region(program);
    MUST(PAPI_stop(program->set, program->values));
    add_to_totals(program);
}

static void high_level(struct program *program) {
    MUST(PAPI_hl_region_begin("region"));
    region(program);
    MUST(PAPI_hl_region_end("region"));
}

static void set_per_task(struct program *program) {
    program->set = create_set(program->trial);
    start_and_stop(program);
    destroy_set(program->set);
}

static int no_set(const struct trial *trial) {
    (void)trial;
    return PAPI_NULL;
}

static void nothing_to_release(int set) {
    (void)set;
}

static int prepare_high_level(const struct trial *trial) {
    name_high_level_events(trial);
    return PAPI_NULL;
}

static void stop_high_level(int set) {
    (void)set;
    MUST(PAPI_hl_stop());
}

struct pattern {
    int (*prepare)(const struct trial *trial);
    void (*probed_region)(struct program *program);
    void (*release)(int set);
};

static double time_regions(void (*run)(struct program *), struct program *program, long count) {
    int64_t begin = nanoseconds();
    for (long i = 0; i < count; i++)
        run(program);
    return (double)(nanoseconds() - begin);
}

static long steps_per_microsecond(void) {
    struct program program = {.steps = 20000};
    struct samples times = samples_create(9);
    while (times.count < times.capacity)
        samples_add(&times, time_regions(region, &program, 1));
    return (long)(1000 * (double)program.steps / samples_median(&times));
}

/* With `work` given, the program is the same for every contender, and is timed from outside. */
static void run_whole(const struct pattern *pattern, struct program *program) {
    time_regions(pattern->probed_region, program, program->trial->size);
    report("result", (double)(program->state >> 40));
}

/* Otherwise bare and probed stretches alternate, so that a drift in clock rate cancels. */
static void run_paired(const struct pattern *pattern, struct program *program) {
    enum { PAIRS = 21 };
    long count = program->trial->size / PAIRS + 1;
    struct samples slowdowns = samples_create(PAIRS), regions = samples_create(PAIRS);
    program->steps = steps_per_microsecond();
    for (int i = 0; i < PAIRS; i++) {
        double bare = time_regions(region, program, count);
        double probed = time_regions(pattern->probed_region, program, count);
        samples_add(&slowdowns, 100 * (probed - bare) / bare);
        samples_add(&regions, bare / (double)count);
    }
    report("slowdown_percent", samples_median(&slowdowns));
    report("region_ns", samples_median(&regions));
}

static void run_pattern(const struct trial *trial, const void *detail) {
    const struct pattern *pattern = detail;
    struct program program = {.trial = trial, .steps = trial->work, .set = pattern->prepare(trial)};
    (trial->work ? run_whole : run_paired)(pattern, &program);
    pattern->release(program.set);
    report("first_event", (double)program.totals[0]);
}

const struct experiment pattern_experiments[] = {
    {"probe_nothing", run_pattern, &(struct pattern){no_set, region, nothing_to_release}},
    {"probe_read_reset", run_pattern,
     &(struct pattern){start_new_set, read_then_reset, stop_and_destroy_set}},
    {"probe_read_reset_count", run_pattern,
     &(struct pattern){start_new_set, read_reset_and_count_events, stop_and_destroy_set}},
    {"probe_read", run_pattern, &(struct pattern){start_new_set, read_only, stop_and_destroy_set}},
    {"probe_accum", run_pattern,
     &(struct pattern){start_new_set, accumulate, stop_and_destroy_set}},
    {"probe_start_stop", run_pattern, &(struct pattern){create_set, start_and_stop, destroy_set}},
    {"probe_high_level", run_pattern,
     &(struct pattern){prepare_high_level, high_level, stop_high_level}},
    {"probe_task", run_pattern, &(struct pattern){no_set, set_per_task, nothing_to_release}},
    {NULL, NULL, NULL},
};
