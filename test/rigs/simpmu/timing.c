/* libsimpmu-timing.so: rdtsc standing in for rdpmc, for measuring cost. The counts mean nothing.
 *
 * Every open, mmap and munmap is really made, on a dummy event, and no other system call is added.
 * ioctl and read are not even intercepted. So the simulator adds nothing to stock PAPI's cost.
 * It takes SIMPMU_RDPMC and SIMPMU_COUNTERS as simpmu.h describes them. */
#define _GNU_SOURCE
#include "intercept.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_VIEWS = 8192 };

struct event {
    bool open;
    bool multiplexed;
    bool rotated_out;
};

/* The caller sees a page of ours, while the kernel's is mapped out of sight. */
struct view {
    _Atomic(void *) hidden;
    _Atomic(void *) fixed_at; /* Where the caller asked for it with MAP_FIXED. */
};

static struct event events[MAX_DESCRIPTORS];
static struct view views[MAX_VIEWS];
static _Alignas(PAGE_BYTES) char pages[MAX_VIEWS][PAGE_BYTES];
static atomic_int fixed_views;
static _Thread_local long multiplexed_events;
static bool rdpmc_allowed = true;
static long counters = 6;

__attribute__((constructor)) static void read_settings(void) {
    rdpmc_allowed = setting("SIMPMU_RDPMC", rdpmc_allowed);
    counters = setting("SIMPMU_COUNTERS", counters);
}

static bool is_simulated(int fd) {
    return fd >= 0 && fd < MAX_DESCRIPTORS && events[fd].open;
}

int simulate_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
                  unsigned long flags) {
    int fd = open_dummy(attr, pid, cpu, group, flags);
    if (fd < 0 || attr->type == PERF_TYPE_SOFTWARE)
        return fd;
    bool multiplexed =
        group < 0 && !attr->pinned && (attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    multiplexed_events += multiplexed;
    events[fd] = (struct event){true, multiplexed, multiplexed && multiplexed_events > counters};
    return fd;
}

EXPORT int close(int fd) {
    if (is_simulated(fd)) {
        multiplexed_events -= events[fd].multiplexed;
        events[fd].open = false;
    }
    return NEXT(close)(fd);
}

static void fill_page(struct perf_event_mmap_page *page, struct event event) {
    page->cap_bit0_is_deprecated = 1;
    page->cap_user_rdpmc = rdpmc_allowed;
    page->cap_user_time = 1;
    page->pmc_width = 48;
    page->index = rdpmc_allowed && !event.rotated_out;
    page->time_enabled = 1000000;
    page->time_running = event.multiplexed ? 600000 : 1000000;
    page->time_mult = 1;
    page->time_shift = 10;
}

static struct view *claim_view(int fd, void *hidden) {
    for (int i = 0; i < MAX_VIEWS; i++) {
        struct view *view = &views[(fd + i) % MAX_VIEWS];
        void *vacant = NULL;
        if (atomic_compare_exchange_strong(&view->hidden, &vacant, hidden))
            return view;
    }
    return NULL;
}

static int release_view(struct view *view) {
    return NEXT(munmap)(atomic_exchange(&view->hidden, NULL), PAGE_BYTES);
}

static void release_fixed_view(void *address) {
    for (int i = 0; i < MAX_VIEWS && fixed_views > 0; i++) {
        if (views[i].fixed_at == address) {
            views[i].fixed_at = NULL;
            fixed_views--;
            release_view(&views[i]);
            return;
        }
    }
}

void *simulate_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    if (flags & MAP_FIXED)
        release_fixed_view(address);
    if ((flags & MAP_ANONYMOUS) || !is_simulated(fd) || length > PAGE_BYTES)
        return real_mmap(address, length, protection, flags, fd, offset);

    void *hidden = real_mmap(NULL, length, protection, flags & ~MAP_FIXED, fd, offset);
    if (hidden == MAP_FAILED)
        return MAP_FAILED;
    struct view *view = claim_view(fd, hidden);
    if (!view) {
        NEXT(munmap)(hidden, length);
        errno = EPERM;
        return MAP_FAILED;
    }
    void *page = pages[view - views];
    if (flags & MAP_FIXED) {
        page = real_mmap(address, length, PROT_READ | PROT_WRITE,
                         MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        view->fixed_at = page;
        fixed_views++;
    }
    if (page != MAP_FAILED)
        fill_page(page, events[fd]);
    return page;
}

EXPORT int munmap(void *address, size_t length) {
    uintptr_t position = (uintptr_t)address - (uintptr_t)pages;
    if (position < sizeof pages)
        return release_view(&views[position / PAGE_BYTES]);
    release_fixed_view(address);
    return NEXT(munmap)(address, length);
}

/* Both instructions are two bytes long and fill the same registers. */
bool simulate_rdpmc(greg_t *registers) {
    uintptr_t opcode = (uintptr_t)registers[REG_RIP] + 1;
    if (!rdpmc_allowed || mprotect((void *)(opcode - opcode % PAGE_BYTES), PAGE_BYTES,
                                   PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    *(unsigned char *)opcode = 0x31;
    return true;
}
