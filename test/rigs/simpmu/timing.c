/* libsimpmu-timing.so: rdtsc standing in for rdpmc, for measuring cost. The counts mean nothing.
 *
 * Every open, mmap and munmap is really made, on a dummy event, and no other system call is added.
 * ioctl is not intercepted. A read() of a group that has been mapped is made to agree with its
 * pages, for the price of one rdtsc; stock PAPI on its read() path maps nothing, and pays one test.
 * It takes SIMPMU_RDPMC, SIMPMU_COUNTERS and SIMPMU_USER_TIME=0 as simpmu.h describes them. */
#undef _FORTIFY_SOURCE /* It would define read. */
#define _GNU_SOURCE
#include "intercept.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

enum { MAX_VIEWS = 8192 };
enum { WIDTH = 48 };
enum { ENABLED_NS = 1000000, MULTIPLEXED_RUNNING_NS = 600000, TIME_SHIFT = 10 };

struct event {
    bool hardware;
    bool multiplexed;
    bool rotated_out;
    bool mapped; /* It or a member of its group, now or earlier. */
    uint8_t read_format;
    uint8_t members;
    int leader;
    uint64_t counting_members; /* A bit for each that is on a counter, in the order of a read(). */
};

/* The caller sees a page of ours, while the kernel's is mapped out of sight. */
struct view {
    _Atomic(void *) hidden;
    size_t length;
    _Atomic(void *) fixed_at; /* Where the caller asked for it with MAP_FIXED. */
};

static struct event events[MAX_DESCRIPTORS];
static struct view views[MAX_VIEWS];
static _Alignas(PAGE_BYTES) char pages[MAX_VIEWS][PAGE_BYTES];
static atomic_int fixed_views;
static _Thread_local long multiplexed_events;
static bool rdpmc_allowed, user_time;
static long counters;

/* Not in a constructor: a tool may start PAPI in its own, which runs first. */
static void read_settings(void) {
    rdpmc_allowed = setting("SIMPMU_RDPMC", 1);
    user_time = setting("SIMPMU_USER_TIME", 1);
    counters = setting("SIMPMU_COUNTERS", 6);
}

static bool in_table(int fd) {
    return (unsigned)fd < MAX_DESCRIPTORS;
}

static bool is_simulated(int fd) {
    return in_table(fd) && events[fd].hardware;
}

static bool is_on_counter(const struct event *event) {
    return rdpmc_allowed && event->hardware && !event->rotated_out;
}

int simulate_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
                  unsigned long flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    int fd = open_dummy(attr, pid, cpu, group, flags);
    if (fd < 0)
        return fd;
    bool hardware = attr->type != PERF_TYPE_SOFTWARE;
    bool multiplexed = hardware && group < 0 && !attr->pinned &&
                       (attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    multiplexed_events += multiplexed;
    events[fd] = (struct event){
        .hardware = hardware,
        .multiplexed = multiplexed,
        .rotated_out = multiplexed && multiplexed_events > counters,
        .read_format = (uint8_t)attr->read_format,
        .leader = in_table(group) ? group : fd,
    };
    struct event *leader = &events[events[fd].leader];
    if (leader->members < 64)
        leader->counting_members |= (uint64_t)is_on_counter(&events[fd]) << leader->members++;
    return fd;
}

void simulate_close(int fd) {
    if (in_table(fd) && (events[fd].hardware || events[fd].mapped)) {
        multiplexed_events -= events[fd].multiplexed;
        events[fd] = (struct event){0};
    }
}

/* A copy names the dummy event. */
void simulate_dup(int fd, int copy) {
    (void)fd, (void)copy;
}

static uint64_t published_running_ns(const struct event *event) {
    return event->multiplexed ? MULTIPLEXED_RUNNING_NS : ENABLED_NS;
}

/* An event that is off its counter has an offset of 0, and agrees with the dummy as it is. */
static void agree_with_pages(const struct event *event, uint64_t *words, size_t count) {
    uint64_t ticks = __rdtsc(), elapsed = ticks >> TIME_SHIFT;
    bool on_counter = is_on_counter(event);
    size_t at = 1;
    if (event->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[at++] = ENABLED_NS + elapsed;
    if (event->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[at++] = published_running_ns(event) + (event->rotated_out ? 0 : elapsed);
    if (!(event->read_format & PERF_FORMAT_GROUP)) {
        words[0] = on_counter ? ticks : words[0];
        return;
    }
    size_t stride = event->read_format & PERF_FORMAT_ID ? 2 : 1;
    for (uint64_t members = events[event->leader].counting_members; members && at < count;
         members >>= 1, at += stride)
        if (members & 1)
            words[at] = ticks;
}

ssize_t simulate_read(int fd, void *buffer, size_t size,
                      ssize_t (*real_read)(int, void *, size_t)) {
    if (!in_table(fd) || !events[fd].mapped)
        return real_read(fd, buffer, size);
    ssize_t length = real_read(fd, buffer, size);
    if (length > 0)
        agree_with_pages(&events[fd], buffer, (size_t)length / sizeof(uint64_t));
    return length;
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t size, size_t capacity) {
    if (size > capacity)
        abort();
    return read(fd, buffer, size);
}

static void fill_page(struct perf_event_mmap_page *page, const struct event *event) {
    page->cap_bit0_is_deprecated = 1;
    page->cap_user_rdpmc = rdpmc_allowed;
    page->cap_user_time = user_time;
    page->pmc_width = WIDTH;
    page->index = is_on_counter(event);
    /* The rest of the TSC. A count jumps if its sign in this width changes, about once a day. */
    page->offset =
        page->index ? (int64_t)((__rdtsc() + (1ULL << (WIDTH - 1))) >> WIDTH << WIDTH) : 0;
    page->time_enabled = ENABLED_NS;
    page->time_running = published_running_ns(event);
    page->time_mult = user_time;
    page->time_shift = user_time ? TIME_SHIFT : 0;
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
    size_t length = view->length;
    return NEXT(munmap)(atomic_exchange(&view->hidden, NULL), length);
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
    if ((flags & MAP_ANONYMOUS) || !is_simulated(fd))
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
    view->length = length;
    events[fd].mapped = events[events[fd].leader].mapped = true;
    /* One page serves a sampling event too: it takes no samples, so nobody looks further. */
    void *page = pages[view - views];
    if (flags & MAP_FIXED) {
        page = real_mmap(address, length, PROT_READ | PROT_WRITE,
                         MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        view->fixed_at = page;
        fixed_views++;
    }
    if (page != MAP_FAILED)
        fill_page(page, &events[fd]);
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

/* An rdpmc that another thread has just rewritten. */
bool simulate_rdtsc(greg_t *registers, int length) {
    return length != RDTSCP_BYTES && simulate_rdpmc(registers);
}
