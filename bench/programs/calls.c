/* What a call costs. Batches give the typical cost more finely than the clock can resolve; single
 * calls give the distribution. */
#include <pthread.h>
#include <stdlib.h>

#include "mark.h"
#include "subject.h"

enum { LONGEST_BATCH = 64, FEWEST_BATCHES = 9, FEWEST_SINGLES = 21, MOST_SAMPLES = 2000 };

struct worker {
    pthread_t thread;
    const struct trial *trial;
    const struct call *call;
    pthread_barrier_t *barrier;
    struct samples batches, singles;
};

static double loop_overhead(struct subject *subject, long count) {
    struct samples empty = samples_create(31);
    while (empty.count < empty.capacity)
        samples_add(&empty, (double)call_nothing.time(subject, count));
    return samples_median(&empty);
}

static double cost_of(uint64_t elapsed, double overhead, long count) {
    double net = (double)elapsed - overhead;
    return net > 0 ? net * units_per_tick() / (double)count : 0;
}

static void sample(struct subject *subject, const struct call *call, long count, size_t fewest,
                   struct samples *samples) {
    double overhead = loop_overhead(subject, count);
    long calls = count * subject->trial->sets;
    int64_t deadline = nanoseconds() + subject->trial->budget_us * 1000;
    while (samples->count < samples->capacity &&
           (samples->count < fewest || nanoseconds() < deadline))
        samples_add(samples, cost_of(call->time(subject, count), overhead, calls));
}

/* Dear calls get short batches, so that most batches meet no interrupt and several fit the
 * budget. */
static long batch_length(struct subject *subject, const struct call *call) {
    long count = LONGEST_BATCH;
    double cost = cost_of(call->time(subject, 4), 0, 4);
    while (count > 2 && cost * (double)count > 100 * (double)subject->trial->budget_us)
        count /= 2;
    return count;
}

static void measure(struct worker *worker) {
    struct subject subject;
    subject_prepare(&subject, worker->trial, worker->call);
    pthread_barrier_wait(worker->barrier);
    sample(&subject, worker->call, batch_length(&subject, worker->call), FEWEST_BATCHES,
           &worker->batches);
    sample(&subject, worker->call, 1, FEWEST_SINGLES, &worker->singles);
    pthread_barrier_wait(worker->barrier);
    subject_release(&subject, worker->call);
}

static void *measure_in_thread(void *worker) {
    MUST(PAPI_register_thread());
    measure(worker);
    MUST(PAPI_unregister_thread());
    return NULL;
}

static void move_samples(struct samples *from, struct samples *to) {
    for (size_t i = 0; i < from->count; i++)
        samples_add(to, from->values[i]);
    free(from->values);
}

/* What each turn of the timing loop adds. */
static double loop_cost(const struct trial *trial) {
    enum { TURNS = 1024 };
    struct subject subject = {.trial = trial};
    double longer = loop_overhead(&subject, 2L * TURNS) - loop_overhead(&subject, TURNS);
    return longer * units_per_tick() / TURNS / (double)trial->sets;
}

static void run_workers(const struct trial *trial, const struct call *call) {
    size_t threads = (size_t)trial->threads;
    size_t share = MOST_SAMPLES / threads + FEWEST_SINGLES;
    struct worker *workers = allocate(threads, sizeof *workers);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (size_t i = 0; i < threads; i++) {
        workers[i] = (struct worker){
            .trial = trial,
            .call = call,
            .barrier = &barrier,
            .batches = samples_create(share),
            .singles = samples_create((size_t)trial->singles / threads + FEWEST_SINGLES)};
        if (i > 0 && pthread_create(&workers[i].thread, NULL, measure_in_thread, &workers[i]) != 0)
            die("cannot create thread %zu", i);
    }
    measure(&workers[0]);

    struct samples batches = samples_create(share * threads);
    struct samples singles = samples_create(share * threads);
    for (size_t i = 0; i < threads; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        move_samples(&workers[i].batches, &batches);
        move_samples(&workers[i].singles, &singles);
    }
    double cost = samples_median(&batches);
    report("cost", cost);
    report("with_loop", cost + loop_cost(trial));
    samples_report_quantiles(&singles);
    pthread_barrier_destroy(&barrier);
    free(workers);
}

static void make_marked_calls(const struct trial *trial, const struct call *call) {
    struct subject subject;
    subject_prepare(&subject, trial, call);
    pid_t self = getpid();
    mark(self);
    call->time(&subject, trial->marked);
    mark(self);
    subject_release(&subject, call);
    report("marked", (double)(trial->marked * trial->sets));
}

static void warm_cost(const struct trial *trial, const void *call) {
    struct trial plain = *trial;
    plain.inherit = plain.attach = plain.overflow = 0;
    int *idle_sets = allocate((size_t)trial->idle, sizeof *idle_sets);
    for (long i = 0; i < trial->idle; i++)
        idle_sets[i] = create_used_set(&plain);
    (trial->marked ? make_marked_calls : run_workers)(trial, call);
    for (long i = 0; i < trial->idle; i++)
        destroy_set(idle_sets[i]);
    free(idle_sets);
}

static void flops_cost(const struct trial *trial, const void *call) {
    if (PAPI_query_event(PAPI_DP_OPS) == PAPI_OK)
        warm_cost(trial, call);
    else
        report_skipped("PAPI_flops_rate needs PAPI_DP_OPS");
}

/* A sweep through memory comes before each of `size` calls. */
static void cold_cost(const struct trial *trial, const void *detail) {
    const struct call *call = detail;
    size_t bytes = (size_t)trial->evict_kib * 1024;
    volatile char *memory = allocate(bytes, 1);
    struct samples singles = samples_create((size_t)trial->size);
    struct subject subject;
    subject_prepare(&subject, trial, call);
    double overhead = loop_overhead(&subject, 1);
    while (singles.count < singles.capacity) {
        for (size_t i = 0; i < bytes; i += 64)
            memory[i]++;
        samples_add(&singles, cost_of(call->time(&subject, 1), overhead, 1));
    }
    subject_release(&subject, call);
    report("cost", samples_median(&singles));
    free((void *)memory);
}

const struct experiment call_experiments[] = {
    {"start_stop", warm_cost, &call_start_stop},
    {"read", warm_cost, &call_read},
    {"read_ts", warm_cost, &call_read_ts},
    {"accum", warm_cost, &call_accum},
    {"reset", warm_cost, &call_reset},
    {"state", warm_cost, &call_state},
    {"start_state_stop", warm_cost, &call_start_state_stop},
    {"start_reset_stop", warm_cost, &call_start_reset_stop},
    {"turns", warm_cost, &call_turns},
    {"task", warm_cost, &call_task},
    {"high_level", warm_cost, &call_high_level},
    {"real_usec", warm_cost, &call_real_usec},
    {"ipc", warm_cost, &call_ipc},
    {"epc", warm_cost, &call_epc},
    {"flops_rate", flops_cost, &call_flops_rate},
    {"floor", warm_cost, &call_floor},
    {"fenced_floor", warm_cost, &call_fenced_floor},
    {"two_fenced_floors", warm_cost, &call_two_fenced_floors},
    {"two_counters", warm_cost, &call_two_counters},
    {"two_timestamps", warm_cost, &call_two_timestamps},
    {"cold_read", cold_cost, &call_read},
    {"cold_floor", cold_cost, &call_floor},
    {NULL, NULL, NULL},
};
