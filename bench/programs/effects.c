/* What measuring does besides taking time: first reads, perturbation and retries. */
#include <sys/resource.h>

#include "subject.h"

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* The first read of the process, the first read of later sets, and the reads after those. */
static void first_read(const struct trial *trial, const void *detail) {
    enum { SETS = 7, LATER_READS = 32 };
    const struct call *call = detail;
    struct trial unwarmed = *trial;
    unwarmed.warmup = 0;
    struct samples firsts = samples_create(SETS), faults = samples_create(SETS);
    struct samples later = samples_create((size_t)SETS * LATER_READS);
    double overhead = timer_overhead();
    for (int set = 0; set <= SETS; set++) {
        struct subject subject;
        subject_prepare(&subject, &unwarmed, call);
        long faults_before = page_faults();
        double cost = ((double)call->time(&subject, 1) - overhead) * units_per_tick();
        long faults_taken = page_faults() - faults_before;
        for (int i = 0; i < LATER_READS; i++)
            samples_add(&later, ((double)call->time(&subject, 1) - overhead) * units_per_tick());
        subject_release(&subject, call);
        if (set == 0) {
            report("process_first", cost);
        } else {
            samples_add(&firsts, cost);
            samples_add(&faults, (double)faults_taken);
        }
    }
    report("set_first", samples_median(&firsts));
    report("faults", samples_median(&faults));
    report("later", samples_median(&later));
}

/* Each of these counts an empty region into subject->values. */
static void between_start_and_stop(struct subject *subject) {
    int set = subject->set;
    int started = PAPI_start(set);
    MUST(PAPI_stop(set, subject->values));
    MUST(started);
}

static void after_refilling(struct subject *subject) {
    MUST(PAPI_cleanup_eventset(subject->set));
    fill_set(subject->set, subject->trial);
    between_start_and_stop(subject);
}

static void in_the_next_set(struct subject *subject) {
    subject->set = subject->turns[subject->turn++ % subject->trial->sets];
    between_start_and_stop(subject);
}

static void subtract(struct subject *subject, const long long *before) {
    for (int i = 0; i < subject->trial->events; i++)
        subject->values[i] -= before[i];
}

static void between_reads(struct subject *subject) {
    long long before[MAX_EVENTS];
    int set = subject->set;
    int first = PAPI_read(set, before);
    MUST(PAPI_read(set, subject->values));
    MUST(first);
    subtract(subject, before);
}

static void between_floor_reads(struct subject *subject) {
    long long before[MAX_EVENTS] = {0};
    int first = floor_read(&subject->floor, before);
    MUST(floor_read(&subject->floor, subject->values));
    MUST(first);
    subtract(subject, before);
}

struct region {
    const struct call *like;
    void (*count)(struct subject *subject);
};

static void empty_region(const struct trial *trial, const void *detail) {
    const struct region *region = detail;
    struct samples first = samples_create(101), second = samples_create(101);
    struct subject subject;
    subject_prepare(&subject, trial, region->like);
    while (first.count < first.capacity) {
        region->count(&subject);
        samples_add(&first, (double)subject.values[0]);
        samples_add(&second, (double)subject.values[1]);
    }
    subject_release(&subject, region->like);
    double medians[] = {samples_median(&first), samples_median(&second)};
    report("first_event", medians[0]);
    report("second_event", medians[1]);
    if (trial->codes[0] == PAPI_TOT_INS || trial->codes[1] == PAPI_TOT_INS)
        report("instructions", medians[trial->codes[0] != PAPI_TOT_INS]);
}

/* A software event has no counter, but the kernel moves its lock as it does for any other. */
static void read_with_clock_for_counter(struct floor *floor) {
    for (int i = 0; i < floor->count; i++) {
        for (;;) {
            uint32_t sequence = floor->pages[i]->lock;
            volatile uint64_t count = (uint64_t)floor->pages[i]->offset + ticks_unordered();
            (void)count;
            if (floor->pages[i]->lock == sequence)
                break;
            floor->retries++;
        }
    }
}

static void retries(const struct trial *trial, const void *detail) {
    (void)detail;
    struct floor floor;
    floor_open(&floor, trial);
    bool has_counters = floor.pages[0]->index != 0;
    long long values[MAX_EVENTS];
    long reads = 0;
    for (int64_t end = nanoseconds() + trial->budget_us * 1000; nanoseconds() < end;) {
        for (int i = 0; i < 1000; i++, reads++) {
            if (has_counters)
                MUST(floor_read(&floor, values));
            else
                read_with_clock_for_counter(&floor);
        }
    }
    report("reads", (double)reads);
    report("retries", (double)floor.retries);
    floor_close(&floor);
}

/* The shortest PAPI program: it shows that the events count, and what start-up costs. */
static void once(const struct trial *trial, const void *detail) {
    (void)detail;
    long long values[MAX_EVENTS];
    int set = start_new_set(trial);
    MUST(PAPI_stop(set, values));
    destroy_set(set);
    report("first_event", (double)values[0]);
}

const struct experiment effect_experiments[] = {
    {"first_read", first_read, &call_read},
    {"first_floor", first_read, &call_floor},
    {"empty_start_stop", empty_region, &(struct region){&call_start_stop, between_start_and_stop}},
    {"empty_refilled", empty_region, &(struct region){&call_start_stop, after_refilling}},
    {"empty_turns", empty_region, &(struct region){&call_turns, in_the_next_set}},
    {"empty_read", empty_region, &(struct region){&call_read, between_reads}},
    {"empty_floor", empty_region, &(struct region){&call_floor, between_floor_reads}},
    {"retries", retries, NULL},
    {"once", once, NULL},
    {NULL, NULL, NULL},
};
