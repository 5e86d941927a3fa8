/* Other users of perf events, such as `perf stat` and node monitors, beside a stopped set. */
#include "jobs.h"
#include "loading.h"
#include "work.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct reading {
    long long count, enabled, running;
};

static int open_instructions(bool pinned) {
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                   PERF_FORMAT_TOTAL_TIME_RUNNING,
                                    .pinned = pinned,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int descriptor = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (descriptor < 0)
        give_up("perf_event_open", strerror(errno));
    return descriptor;
}

/* The share of its time for which the event had a counter. A pinned one without any reads nothing.
 */
static double share_of(int descriptor) {
    struct reading reading;
    if (read(descriptor, &reading, sizeof reading) != sizeof reading || reading.enabled == 0)
        return 0;
    return (double)reading.running / (double)reading.enabled;
}

/* How many of `most` events have a counter all the time. */
static int count_fitting(int most, bool pinned) {
    int descriptors[MOST_EVENTS], fitting = 0;
    for (int i = 0; i < most; i++)
        descriptors[i] = open_instructions(pinned);
    work(1);
    for (int i = 0; i < most; i++)
        fitting += share_of(descriptors[i]) > 1 - TOLERANCE;
    for (int i = 0; i < most; i++)
        close(descriptors[i]);
    return fitting;
}

/* An ordinary user cannot list a monitor's events. But pinned events displace them, as PAPI's do,
 * and others must take turns with them. */
static bool somebody_else_counts(void) {
    int counters = count_fitting(MOST_EVENTS, true);
    return count_fitting(counters, false) < counters;
}

static void count_beside(int events, const char *fact) {
    struct set set = make_set(events, false);
    double shares = 0;
    int rounds = 0;
    park(set);
    for (; has_round(rounds, 2); rounds++) {
        int other = open_instructions(false);
        work(2);
        shares += share_of(other);
        expect_region(set);
        close(other);
    }
    printf("%s %f\n", fact, shares / rounds);
    discard(set);
}

void other_user(void) {
    printf("monitor %d\n", somebody_else_counts());
    int most = most_events();
    count_beside(2, "beside_pair");
    count_beside(most, "beside_full_set");
    puts("about another perf event on the thread");
}
