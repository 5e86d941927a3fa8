#define _GNU_SOURCE
#include "workload.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOOPS_PER_UNIT = 1000, INSTRUCTIONS_PER_LOOP = 2 };

struct workload workload;
static enum { FAULTS, INSTRUCTIONS, SIMULATED } kind;

void workload_do(long units) {
    if (kind == FAULTS)
        touch_pages(units);
    else if (kind == SIMULATED)
        simpmu->work(units);
    else
        for (long i = units * LOOPS_PER_UNIT; i > 0; i--)
            __asm__ volatile("");
}

void tally_open(struct tally *tally) {
    struct perf_event_attr attribute = {
        .size = sizeof attribute,
        .type = kind == FAULTS ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
        .config = kind == FAULTS ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_HW_INSTRUCTIONS,
        .pinned = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    tally->planned = 0;
    tally->fd =
        kind == SIMULATED ? -1 : (int)syscall(SYS_perf_event_open, &attribute, 0, -1, -1, 0);
    REQUIRE(kind == SIMULATED || tally->fd >= 0);
}

void tally_close(struct tally *tally) {
    if (tally->fd >= 0)
        close(tally->fd);
}

void tally_work(struct tally *tally, long units) {
    if (units == 0)
        return;
    tally->planned += units;
    workload_do(units);
}

long long tally_read(const struct tally *tally) {
    long long total = tally->planned;
    REQUIRE(kind == SIMULATED || read(tally->fd, &total, sizeof total) == sizeof total);
    return total;
}

/* The kernel adds a fault to one event after another, and a read may come between them. */
long long tally_at_most(const struct tally *tally) {
    return tally_read(tally) + (kind == FAULTS);
}

long kernel_reads(void) {
    if (kind == SIMULATED)
        return simpmu->calls().reads;
    static _Thread_local long own_reads;
    char text[256] = "";
    int fd = open("/proc/thread-self/io", O_RDONLY);
    REQUIRE(fd >= 0 && read(fd, text, sizeof text - 1) > 0);
    close(fd);
    const char *field = strstr(text, "syscr:");
    REQUIRE(field != NULL);
    return strtol(field + strlen("syscr:"), NULL, 10) - own_reads++;
}

static long long measure_rate(int code) {
    enum { UNITS = 1000 };
    int set = PAPI_NULL;
    long long value;
    struct tally tally;
    tally_open(&tally);
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_event(set, code));
    MUST(PAPI_start(set));
    long long before = tally_read(&tally);
    tally_work(&tally, UNITS);
    long long done = tally_read(&tally) - before;
    MUST(PAPI_stop(set, &value));
    MUST(PAPI_cleanup_eventset(set));
    MUST(PAPI_destroy_eventset(&set));
    tally_close(&tally);
    REQUIRE(done >= UNITS * workload.unit);
    return (value + done / 2) / done;
}

void workload_choose(char **words, int count) {
    REQUIRE(count >= 3 && count <= 1 + MAX_EVENTS);
    kind = !strcmp(words[0], "faults")         ? FAULTS
           : !strcmp(words[0], "instructions") ? INSTRUCTIONS
                                               : SIMULATED;
    REQUIRE(kind != SIMULATED || (simpmu && !strcmp(words[0], "simulated")));
    workload.unit = kind == INSTRUCTIONS ? LOOPS_PER_UNIT * INSTRUCTIONS_PER_LOOP : 1;
    workload.is_hardware = kind != FAULTS;
    workload.has_real_counters = kind == INSTRUCTIONS;
    workload.event_count = count - 1;
    for (int i = 0; i < workload.event_count; i++) {
        MUST(PAPI_event_name_to_code(words[1 + i], &workload.codes[i]));
        workload.rates[i] = measure_rate(workload.codes[i]);
    }
    REQUIRE(kind == SIMULATED ? workload.rates[0] > 0 : workload.rates[0] == 1);
}
