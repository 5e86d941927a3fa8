/* Places where the kernel's control page, read in the usual way, misleads. */
#define _GNU_SOURCE
#include "../../hardware/trap.h"
#include "harness.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void *reset_set(void *set) {
    EXPECT_OK(PAPI_reset(*(int *)set));
    return NULL;
}

/* After a real reset of a running event, the page reads a whole wrap too low until a reschedule.
 * After one, PAPI 7.1's own reads are wrong, since they ignore the page's offset. */
SCENARIO(reset_of_a_running_set) {
    int set = make_armed_set(2);
    int (*reset)(int) = bypass("PAPI_reset");
    EXPECT_OK(PAPI_start(set));
    for (int round = 0; round < 9; round++) {
        work(1);
        if (round % 3 == 0)
            EXPECT_OK(PAPI_reset(set));
        else if (round % 3 == 1)
            EXPECT_OK(reset(set));
        else
            in_thread(reset_set, &set);
        EXPECT_UNITS(read_first(set), 0);
        work(1);
        reschedule();
        EXPECT_UNITS(read_first(set), 1);
    }
    stop_first(set);
    expect_accelerated(set);
}

/* The library maps late once it has seen several short-lived sets of the same events. */
static int start_unmapped_set(void) {
    for (int round = 0; round < 3; round++) {
        int set = make_set(2);
        EXPECT_OK(PAPI_start(set));
        stop_first(set);
        destroy_set(set);
    }
    int set = make_set(2);
    EXPECT_OK(PAPI_start(set));
    return set;
}

static void read_until_mapped(int set, int units) {
    for (int reads = 0; reads < 50; reads++)
        EXPECT_UNITS(read_first(set), units);
}

/* The first mmap of a running event after a read() also reads 2^32 too low. */
SCENARIO(late_mapping_of_a_running_set) {
    int set = start_unmapped_set();
    work(1);
    read_until_mapped(set, 1);
    reschedule();
    work(1);
    EXPECT_UNITS(stop_first(set), 2);
    expect_accelerated(set);
}

SCENARIO(late_mapping_leaves_a_childs_stop_alone) {
    int set = start_unmapped_set();
    work(1);
    pid_t child = fork();
    if (child == 0)
        _exit(PAPI_stop(set, NULL) != PAPI_OK);
    expect_child_passed(child);
    read_until_mapped(set, 1);
    work(1);
    EXPECT_UNITS(stop_first(set), 1);
    expect_accelerated(set);
}

SCENARIO(late_mapping_leaves_a_pause_by_prctl_alone) {
    int set = start_unmapped_set();
    work(1);
    EXPECT_EQ(prctl(PR_TASK_PERF_EVENTS_DISABLE), 0);
    read_until_mapped(set, 1);
    work(4);
    EXPECT_EQ(prctl(PR_TASK_PERF_EVENTS_ENABLE), 0);
    work(1);
    EXPECT_UNITS(stop_first(set), 2);
    expect_accelerated(set);
}

/* A caller that goes round the exports is met at PAPI's own entry. */
SCENARIO(bypassing_reader_then_resets) {
    int set = make_armed_set(2);
    int (*read_past)(int, long long *) = bypass("PAPI_read");
    long long values[2];
    for (int round = 0; round < 2; round++) {
        EXPECT_OK(PAPI_start(set));
        work(1);
        long long last = UNIT;
        for (int reads = 0; reads < 10000; reads++, last = values[0]) {
            EXPECT_OK(read_past(set, values));
            EXPECT_WITHIN(values[0] - last, 1, UNIT / 50);
        }
        EXPECT_OK(PAPI_reset(set));
        work(1);
        EXPECT_OK(read_past(set, values));
        EXPECT_UNITS(values[0], 1);
        reschedule();
        EXPECT_OK(read_past(set, values));
        EXPECT_UNITS(values[0], 1);
        EXPECT_UNITS(stop_first(set), 1);
    }
    expect_accelerated(set);
}

static void set_user_access(int on) {
    write_setting("{/proc/sys/kernel/perf_user_access,/sys/bus/event_source/devices/cpu*/rdpmc}",
                  on);
}

/* Without user access the page's capability bit is still 1, and its offset is stale. */
SCENARIO(user_access_granted_during_a_run) {
    if (getuid() != 0 || tier != TIER_USER)
        return;
    set_user_access(0);
    int set = make_armed_set(2);
    EXPECT_OK(PAPI_start(set));
    work(1);
    EXPECT_UNITS(read_first(set), 1);
    set_user_access(1);
    for (int units = 2; units < 5; units++) {
        work(1);
        EXPECT_UNITS(read_first(set), units);
        reschedule();
    }
    stop_first(set);
    destroy_set(set);
    expect_accelerated(make_armed_set(2));
}

/* Takes all that perf_event_mlock_kb allows, in rings of 2^n + 1 pages. Returns how many. */
static int exhaust_locked_memory(void *rings[], size_t sizes[]) {
    int count = 0;
    for (size_t pages = 256;; pages /= 2) {
        for (;; count++) {
            int descriptor = open_pinned(0, -1);
            sizes[count] = (pages + 1) * (size_t)getpagesize();
            rings[count] = mmap(NULL, sizes[count], PROT_READ, MAP_SHARED, descriptor, 0);
            ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0);
            close(descriptor);
            if (rings[count] == MAP_FAILED)
                break;
        }
        if (pages == 0)
            return count;
    }
}

/* Stock PAPI gives up user-space reads for good; the library only for the sets that it hit. */
SCENARIO(locked_memory_runs_out) {
    if (getuid() == 0)
        EXPECT_EQ(setuid(1000), 0);
    EXPECT_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}), 0);
    void *rings[64];
    size_t sizes[64];
    int count = exhaust_locked_memory(rings, sizes);
    EXPECT_WITHIN(count, 1, 63);

    enum tier normal = tier;
    tier = tier == TIER_USER ? TIER_SYSCALL : tier;
    int set = make_armed_set(2);
    expect_accelerated(set);
    expect_counts(set);
    destroy_set(set);

    tier = normal;
    for (int i = 0; i < count; i++)
        munmap(rings[i], sizes[i]);
    expect_accelerated(make_armed_set(2));
}

/* Asking in vain can cost the fixed instruction counter. PAPI 7.1 asks by itself, so the caller
 * compares what this prints. */
SCENARIO(opens_for_user_access) {
    trap_system_calls();
    expect_counts(make_set(2));
    printf("opens %ld\nfor_user_access %ld\n", trapped.opens, trapped.opens_for_user_access);
}

/* Run without user access. After a context switch it rightly takes a second, to be sure that the
 * group is still on. */
SCENARIO(a_start_makes_one_system_call) {
    int set = make_armed_set(2);
    long undisturbed = 0;
    struct rusage before, after;
    expect_counts(set);
    trap_system_calls();
    for (int round = 0; round < 20; round++) {
        getrusage(RUSAGE_THREAD, &before);
        EXPECT_OK(PAPI_start(set));
        stop_first(set);
        long calls = trapped.calls;
        EXPECT_OK(PAPI_start(set));
        calls = trapped.calls - calls;
        stop_first(set);
        getrusage(RUSAGE_THREAD, &after);
        if (after.ru_nivcsw + after.ru_nvcsw != before.ru_nivcsw + before.ru_nvcsw)
            continue;
        undisturbed++;
        EXPECT_EQ(calls, 1);
    }
    EXPECT_WITHIN(undisturbed, 10, 20);
}
