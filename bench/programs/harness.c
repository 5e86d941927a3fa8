#include "harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("papi_bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void *allocate(size_t count, size_t size) {
    size_t bytes = count * size + 1;
    void *memory = malloc(bytes);
    if (!memory)
        die("cannot allocate %zu bytes", bytes);
    explicit_bzero(memory, bytes); /* A plain memset would become calloc, which touches nothing. */
    return memory;
}

void require_ok(int status, const char *call) {
    if (status != PAPI_OK)
        die("%s: %s (%d)", call, PAPI_strerror(status), status);
}

void report(const char *field, double value) {
    printf(", \"%s\": %.10g", field, value);
}

void report_skipped(const char *reason) {
    printf(", \"skipped\": \"%s\"", reason);
}

struct samples samples_create(size_t capacity) {
    return (struct samples){.values = allocate(capacity, sizeof(double)), .capacity = capacity};
}

void samples_add(struct samples *samples, double value) {
    if (samples->count < samples->capacity)
        samples->values[samples->count++] = value;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void sort(struct samples *samples) {
    if (samples->count == 0)
        die("no samples were taken");
    qsort(samples->values, samples->count, sizeof(double), ascending);
}

static double percentile(const struct samples *sorted, size_t percent) {
    return sorted->values[(sorted->count - 1) * percent / 100];
}

double samples_median(struct samples *samples) {
    sort(samples);
    double median = percentile(samples, 50);
    free(samples->values);
    return median;
}

void samples_report_quantiles(struct samples *samples) {
    sort(samples);
    report("samples", (double)samples->count);
    report("min", percentile(samples, 0));
    report("p25", percentile(samples, 25));
    report("p50", percentile(samples, 50));
    report("p75", percentile(samples, 75));
    report("p99", percentile(samples, 99));
    report("max", percentile(samples, 100));
    free(samples->values);
}

double timer_overhead(void) {
    struct samples empty = samples_create(101);
    while (empty.count < empty.capacity) {
        uint64_t begin = ticks();
        samples_add(&empty, (double)(ticks() - begin));
    }
    return samples_median(&empty);
}
