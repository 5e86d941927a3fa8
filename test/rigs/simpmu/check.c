/* check FACT: exits 0 if the preloaded simulator is as harsh as it claims, by raw perf calls. */
#define _GNU_SOURCE
#include "simpmu.h"

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)

typedef volatile struct perf_event_mmap_page control_page;

struct reading {
    uint64_t total, enabled, running;
};

static const struct simpmu_controls *simpmu;

static void require(bool holds, const char *text, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: failed: %s\n", line, text);
    _exit(1);
}

static int open_event(uint32_t type, uint64_t config, bool pinned, int group) {
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = type,
        .config = config,
        .pinned = pinned,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, group, 0);
    REQUIRE(fd >= 0);
    return fd;
}

static int open_branches(bool pinned, int group) {
    return open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, pinned, group);
}

static control_page *map(int fd) {
    control_page *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
    REQUIRE(page != MAP_FAILED);
    return page;
}

static struct reading ask_kernel(int fd) {
    struct reading reading;
    REQUIRE(read(fd, &reading, sizeof reading) == sizeof reading);
    return reading;
}

static uint64_t user_total(control_page *page) {
    int spare = 64 - page->pmc_width;
    return page->offset + ((int64_t)(__rdpmc((int)page->index - 1) << spare) >> spare);
}

static uint64_t user_enabled(control_page *page) {
    return page->time_enabled + page->time_offset +
           (uint64_t)((unsigned __int128)__rdtsc() * page->time_mult >> page->time_shift);
}

/* In a raw clone, which first maps what it is told to. */
static bool faults(int counter, int fd) {
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        if (fd >= 0)
            map(fd);
        __asm__ volatile("rdpmc" : : "c"(counter) : "rax", "rdx");
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

static void offsets(void) {
    int fd = open_branches(true, -1);
    simpmu->work(10);
    uint64_t total = ask_kernel(fd).total;
    control_page *page = map(fd);
    REQUIRE(total > 0 && user_total(page) == total - (1ULL << 48));
    simpmu->reschedule();
    ask_kernel(fd);
    REQUIRE(user_total(page) == total);
    REQUIRE(ioctl(fd, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP) == 0);
    REQUIRE(user_total(page) == -(1ULL << 48));
}

static void permission(void) {
    int fd = open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, true, -1);
    control_page *page = map(fd);
    REQUIRE(page->index == 0x40000001);
    REQUIRE(!faults(5, fd) && faults(6, fd) && faults(0x40000003, fd));
    REQUIRE(faults(0, -1) && faults(0, open_event(PERF_TYPE_SOFTWARE, 0, false, -1)));
    simpmu->allow_rdpmc(false);
    REQUIRE(page->cap_user_rdpmc && page->index && faults(0, fd));
    REQUIRE(!map(open_branches(true, -1))->cap_user_rdpmc);
}

static void pinning(void) {
    int older = open_branches(true, -1), wide = open_branches(true, -1);
    int younger = open_branches(true, -1);
    for (int i = 0; i < 3; i++)
        open_branches(false, wide);
    REQUIRE(simpmu->busy_counters() == 6);
    simpmu->steal(2);
    struct reading reading;
    ask_kernel(older);
    REQUIRE(read(wide, &reading, sizeof reading) == 0);
    REQUIRE(read(younger, &reading, sizeof reading) == 0);
}

static void descriptors(void) {
    int fd = open_branches(true, -1), copy = dup(fd), other = open_branches(true, -1);
    uint64_t id, copy_id, other_id;
    REQUIRE(ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0);
    REQUIRE(ioctl(copy, PERF_EVENT_IOC_ID, &copy_id) == 0 && copy_id == id);
    REQUIRE(ioctl(other, PERF_EVENT_IOC_ID, &other_id) == 0 && other_id != id);
    REQUIRE(simpmu->calls().ids == 3 && simpmu->calls().ioctls == 0);
    control_page *page = map(fd);
    REQUIRE(dup2(STDERR_FILENO, other) == other && ioctl(other, PERF_EVENT_IOC_ID, &id) == -1);
    REQUIRE(syscall(SYS_close_range, fd, copy, 0) == 0 && ioctl(fd, PERF_EVENT_IOC_ID, &id) == -1);
    REQUIRE(simpmu->busy_counters() == 1);
    munmap((void *)page, 4096);
    REQUIRE(simpmu->busy_counters() == 0);
}

/* Whether the page of an event that waits for a counter tells the time. */
static bool waiting_page_is_right(void) {
    simpmu->steal(6);
    int fd = open_branches(false, -1);
    control_page *page = map(fd);
    simpmu->work(12345);
    simpmu->reschedule();
    simpmu->work(1ULL << 41);
    return page->cap_user_time && user_enabled(page) == ask_kernel(fd).enabled;
}

static void real_time(void) {
    REQUIRE(waiting_page_is_right() && map(open_branches(false, -1))->time_mult > 0);
}

static void no_time(void) {
    REQUIRE(!map(open_branches(false, -1))->cap_user_time);
}

static void stale_pages(void) {
    struct utsname name;
    REQUIRE(uname(&name) == 0 && strncmp(name.release, "5.14.", 5) == 0);
    REQUIRE(!waiting_page_is_right());
}

static void hybrid(void) {
    REQUIRE(access("/sys/bus/event_source/devices/cpu_atom", F_OK) == 0);
    int fd = open_branches(true, -1);
    control_page *page = map(fd);
    while (page->index < 7)
        simpmu->reschedule();
    int counter = (int)page->index - 1;
    REQUIRE(!faults(counter, fd) && !faults(0x40000003, fd));
    simpmu->interrupt((struct simpmu_interruption){.reschedules = 1});
    REQUIRE(faults(counter, fd) && faults(0x40000003, fd) && !faults(5, fd));
}

/* For libsimpmu-timing.so. */
static void bracket(void) {
    for (int i = 0; i < 8; i++) {
        int fd = open_branches(false, -1);
        control_page *page = map(fd);
        struct reading before = ask_kernel(fd);
        uint64_t total = page->index ? user_total(page) : (uint64_t)page->offset;
        uint64_t enabled = user_enabled(page);
        struct reading after = ask_kernel(fd);
        REQUIRE(before.total <= total && total <= after.total);
        REQUIRE(before.enabled <= enabled && enabled <= after.enabled);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*check)(void);
    } facts[] = {
        {"offsets", offsets},         {"permission", permission}, {"pinning", pinning},
        {"descriptors", descriptors}, {"real_time", real_time},   {"no_time", no_time},
        {"stale_pages", stale_pages}, {"hybrid", hybrid},         {"bracket", bracket},
    };
    simpmu = dlsym(RTLD_DEFAULT, "simpmu_controls");
    for (size_t i = 0; i < sizeof facts / sizeof *facts && argc == 2; i++) {
        if (strcmp(argv[1], facts[i].name) == 0) {
            facts[i].check();
            return 0;
        }
    }
    return 2;
}
