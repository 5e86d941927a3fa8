/* Proves the x86 guest's PMU with raw perf events, without PAPI or papifast. Needs one CPU: on the
 * host's clock, multiplexed estimates stray by 10%. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int failures;

static void check(const char *what, long value, long least, long most) {
    bool holds = value >= least && value <= most;
    failures += !holds;
    printf("%s %s: %ld, for %ld to %ld\n", holds ? "ok" : "FAILED", what, value, least, most);
}

/* Two instructions a turn. */
__attribute__((noinline)) static void loop(long turns) {
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
}

static int open_event(struct perf_event_attr event) {
    event.size = sizeof event;
    event.config = event.config ? event.config : PERF_COUNT_HW_INSTRUCTIONS;
    return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
}

static long total(int descriptor) {
    long count = 0;
    return read(descriptor, &count, sizeof count) > 0 ? count : -1;
}

/* With a context switch in it. */
__attribute__((noinline)) static long region(int descriptor, long turns) {
    long before = total(descriptor);
    loop(turns);
    usleep(1000);
    return total(descriptor) - before;
}

static long count_of_turns(struct perf_event_attr event, long turns) {
    int descriptor = open_event(event);
    region(descriptor, 1); /* Binds the calls. */
    long count = region(descriptor, turns + 1) - region(descriptor, 1);
    close(descriptor);
    return count;
}

static void check_counts(void) {
    const long turns = 5000000, scaled_by_2_to_the_28 = 0xc0 | 156L << 24;
    check("user instructions", count_of_turns((struct perf_event_attr){.exclude_kernel = 1}, turns),
          2 * turns, 2 * turns);
    int kernel = open_event((struct perf_event_attr){.exclude_user = 1});
    check("the kernel's instructions", region(kernel, turns), 1000, turns / 5);
    close(kernel);
    const struct perf_event_attr wrapping = {
        .type = PERF_TYPE_RAW, .config = scaled_by_2_to_the_28, .exclude_kernel = 1};
    check("nine wraps", count_of_turns(wrapping, turns), 2 * turns << 28, 2 * turns << 28);
}

static sigjmp_buf after_fault;

static void leave_fault(int number) {
    siglongjmp(after_fault, number);
}

static bool rdpmc_faults(int index) {
    signal(SIGSEGV, leave_fault);
    if (sigsetjmp(after_fault, 1))
        return true;
    __builtin_ia32_rdpmc(index);
    return false;
}

static long read_by_page(const volatile struct perf_event_mmap_page *page) {
    for (;;) {
        unsigned lock = page->lock;
        long count =
            page->offset + ((long)(__builtin_ia32_rdpmc((int)page->index - 1) << 16) >> 16);
        if (page->lock == lock)
            return count;
    }
}

static void check_rdpmc(void) {
    check("rdpmc faults without a mapping", rdpmc_faults(0), true, true);
    int descriptor = open_event((struct perf_event_attr){.exclude_kernel = 1});
    struct perf_event_mmap_page *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, descriptor, 0);
    check("the counter's width", page->pmc_width, 48, 48);
    check("the page has a clock", (bool)page->cap_user_time, true, true);
    long before = total(descriptor), between = read_by_page(page), after = total(descriptor);
    check("rdpmc between two reads", between, before + 1, after - 1);
    check("rdpmc faults on a bad index", rdpmc_faults(20), true, true);
    munmap(page, 1);
    close(descriptor);
}

static volatile sig_atomic_t signals;

static void count_signal(int number) {
    (void)number;
    signals++;
}

static void check_overflows(void) {
    int descriptor = open_event((struct perf_event_attr){
        .exclude_kernel = 1, .sample_period = 1000000, .wakeup_events = 1});
    signal(SIGIO, count_signal);
    fcntl(descriptor, F_SETOWN, getpid());
    fcntl(descriptor, F_SETFL, O_ASYNC);
    loop(10250000);
    close(descriptor);
    check("overflow signals", signals, 20, 20);
}

static void check_multiplexing(void) {
    enum { EVENTS = 12, TURNS = 100000000 };
    int descriptors[EVENTS];
    for (int i = 0; i < EVENTS; i++)
        descriptors[i] = open_event((struct perf_event_attr){
            .exclude_kernel = 1,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING});
    loop(TURNS);
    for (int i = 0; i < EVENTS; i += EVENTS - 1) {
        struct {
            long count, enabled, running;
        } reading = {0, 1, 1};
        check("a reading's size", read(descriptors[i], &reading, sizeof reading), 24, 24);
        check("the percentage of time on a counter", 100 * reading.running / reading.enabled, 1,
              99);
        check("the estimate", reading.count * reading.enabled / reading.running, TURNS / 10L * 19,
              TURNS / 10L * 21);
    }
}

int main(void) {
    check_rdpmc();
    check_counts();
    check_overflows();
    check_multiplexing();
    return failures != 0;
}
