/* What the experiments of papi_bench share: their parameters, event sets, samples and output. */
#pragma once

#include <papi.h>
#include <stdbool.h>
#include <stddef.h>

#include "clock.h"

enum { MAX_EVENTS = 16, MAX_SETS = 8 };

/* One command-line word, such as "read,events=4,threads=8". */
struct trial {
    const char *name;
    const char *kind; /* hardware, software, derived or multiplexed */
    long events;
    long skip;     /* Events of that kind to pass over. */
    long software; /* 1 adds a software event to each set. */
    long inherit;  /* 1 has the timed sets count child threads too. */
    long attach;   /* 1 attaches them to this process. */
    long overflow; /* 1 gives them an overflow handler. */
    long sets;     /* Sets that take turns. */
    long threads;
    long idle;      /* Other sets, which have run and are now stopped. */
    long budget_us; /* Time to spend on each kind of sample. */
    long singles;   /* The most calls to time one by one. */
    long warmup;    /* Untimed calls. */
    long evict_kib; /* Memory to sweep before each timed call. */
    long marked;    /* Calls to make for `stopwatch --system-calls`, in place of timing. */
    long pretouch;
    long size;
    long work; /* Steps between two probes; 0 is a microsecond's worth. */
    int codes[MAX_EVENTS];
};

/* A table of these ends with a null name. */
struct experiment {
    const char *name;
    void (*run)(const struct trial *trial, const void *detail);
    const void *detail;
};

extern const struct experiment call_experiments[], effect_experiments[], memory_experiments[],
    pattern_experiments[], trace_experiments[], visit_experiments[], workload_experiments[];

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);
void *allocate(size_t count, size_t size);
void require_ok(int status, const char *call);
#define MUST(call) require_ok(call, #call)

/* Adds a field to the trial's line of JSON. */
void report(const char *field, double value);
void report_skipped(const char *reason);

/* Fills in trial->codes. False when this machine has too few such events that fit together. */
bool choose_events(struct trial *trial);
/* The native event behind a code that is not derived, until the next call. */
const char *native_name(int code);
/* Has the high-level API count the trial's events. */
void name_high_level_events(const struct trial *trial);
int create_set(const struct trial *trial);
void fill_set(int set, const struct trial *trial);
int start_new_set(const struct trial *trial);
void destroy_set(int set);
void stop_and_destroy_set(int set);
/* A stopped set that has had enough calls for anything built lazily to exist. */
int create_used_set(const struct trial *trial);

struct samples {
    double *values;
    size_t count;
    size_t capacity;
};

/* The memory is touched, so that recording a sample takes no page fault. */
struct samples samples_create(size_t capacity);
void samples_add(struct samples *samples, double value);
/* Both free the samples. */
double samples_median(struct samples *samples);
void samples_report_quantiles(struct samples *samples);

/* What an empty interval between two ticks() measures, in ticks. */
double timer_overhead(void);
