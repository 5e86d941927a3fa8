/* The median cost of each call, and whether a read enters the kernel. */
#include "jobs.h"
#include "loading.h"
#include "work.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 15, CALLS = 50 };
enum call { START_STOP, READ, READ_TS, ACCUM, RESET };

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static int make_call(enum call call, int set, long long values[]) {
    long long cycles;
    if (call == READ)
        return papi.read(set, values);
    if (call == READ_TS)
        return papi.read_ts(set, values, &cycles);
    if (call == ACCUM)
        return papi.accum(set, values);
    if (call == RESET)
        return papi.reset(set);
    int status = papi.start(set);
    return status == PAPI_OK ? papi.stop(set, values) : status;
}

static inline void time_call(enum call call, const char *name, int set) {
    double costs[BATCHES];
    long long values[2] = {0};
    for (int batch = 0; batch < BATCHES; batch++) {
        int status = PAPI_OK;
        double began = now_ns();
        for (int i = 0; i < CALLS && status == PAPI_OK; i++)
            status = make_call(call, set, values);
        costs[batch] = (now_ns() - began) / CALLS;
        check(status, name);
    }
    qsort(costs, BATCHES, sizeof *costs, ascending);
    printf("%s %.2f\n", name, costs[BATCHES / 2]);
}

/* The kernel's own count of this process's read(2) calls; 0 if it keeps none. */
static long long kernel_reads(void) {
    long long reads = 0;
    FILE *file = fopen("/proc/self/io", "re");
    if (file && fscanf(file, "rchar: %*d wchar: %*d syscr: %lld", &reads) != 1)
        reads = 0;
    if (file)
        fclose(file);
    return reads;
}

void time_calls(void) {
    struct set pair = make_pair();
    int set = pair.number;
    repeat_each_call(pair);
    time_call(START_STOP, "PAPI_start+PAPI_stop", set);
    MUST(start, set);
    long long before = kernel_reads();
    time_call(READ, "PAPI_read", set);
    if (before > 0)
        printf("kernel_share %f\n", (double)(kernel_reads() - before) / (BATCHES * CALLS));
    time_call(READ_TS, "PAPI_read_ts", set);
    time_call(ACCUM, "PAPI_accum", set);
    time_call(RESET, "PAPI_reset", set);
}
