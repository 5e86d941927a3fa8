#include "kernel/group.h"

#include "base/system.h"
#include "config/settings.h"

#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

THREAD_LOCAL uint8_t trace;
static uint32_t unshared_clones;
uint32_t *group_clones = &unshared_clones;

/* Not before the first group: a program that counts nothing is spared the mapping. */
COLD static void share_clones(void) {
    int saved_errno = errno;
    uint32_t *none = &unshared_clones, *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                                                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED && !__atomic_compare_exchange_n(&group_clones, &none, shared, false,
                                                             __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        munmap(shared, sizeof *shared);
    errno = saved_errno;
}

static uint32_t count_clones(void) {
    const uint32_t *clones = load_relaxed(group_clones);
    return load_relaxed(*clones);
}

void group_init(struct group *group, const struct group_kind *kind) {
    if (unlikely(load_relaxed(group_clones) == &unshared_clones))
        share_clones();
    memset(group, 0, offsetof(struct group, pages));
    group->kind = kind;
    group->clones_before = count_clones();
}

void group_add(struct group *group, int fd, const struct perf_event_attr *attribute) {
    unsigned event = group->count;
    struct encoding *encoding = &group->encodings[event];
    *encoding = encoding_of(attribute);
    group->fds[event] = fd;
    group->pages[event] = NULL;
    group->has_software |= encoding_is_software(encoding);
    group->has_hardware |= !encoding_is_software(encoding);
    group->list_hash = encoding_hash(group->list_hash + group->kind->words_per_event, encoding);
    group->width += group->kind->words_per_event;
    group->count++;
}

static unsigned count_leaders(const struct group *group) {
    return group->kind->each_event_leads ? group->count : 1;
}

/* Members are opened enabled, and follow their leader in all but a reset. */
int group_control(const struct group *group, unsigned long request) {
    unsigned leaders = count_leaders(group);
    unsigned long flags =
        request == PERF_EVENT_IOC_RESET && group->count > leaders ? PERF_IOC_FLAG_GROUP : 0;
    const int *fd = group->fds, *end = fd + leaders;
    int result;
    trace |= TRACE_KERNEL;
    do {
        result = ioctl(*fd, request, flags);
    } while (likely(result == 0) && ++fd < end);
    return result;
}

/* 0 unless the descriptor is a perf event, on Linux 3.12 or later. */
static uint64_t event_id(int fd) {
    uint64_t id = 0;
    return ioctl(fd, _IOR('$', 7, uint64_t *) /* PERF_EVENT_IOC_ID */, &id) == 0 ? id : 0;
}

bool is_perf_event(int fd) {
    return event_id(fd) || !system_kernel_at_least(3, 12);
}

static uint64_t identity(const struct group *group) {
    int saved_errno = errno;
    uint64_t hash = 0;
    for (unsigned event = 0; event < count_leaders(group); event++)
        hash = hash * 0x9e3779b97f4a7c15U + event_id(group->fds[event]);
    errno = saved_errno;
    return hash | UINT64_C(1) << 63;
}

void group_take_identity(struct group *group) {
    if (unlikely(!group->identity))
        group->identity = identity(group);
}

bool group_is_intact(const struct group *group) {
    return !group->identity || identity(group) == group->identity;
}

/* A call that fails is made again on the next route, and must not empty a pipe that has taken the
 * descriptor's number. */
enum read_result group_read_event(const struct group *group, unsigned event, enum read_flags flags,
                                  void *buffer, size_t bytes) {
    static THREAD_LOCAL bool last_failed;
    int fd = group->fds[event];
    trace |= TRACE_KERNEL;
    if ((flags & READ_UNASKED || last_failed) && !is_perf_event(fd))
        return READ_FAILED;
    ssize_t length =
        flags & READ_UNASKED ? read_unasked(fd, buffer, bytes) : read(fd, buffer, bytes);
    last_failed = length != (ssize_t)bytes;
    return likely(!last_failed) ? READ_DONE : length < 0 ? READ_FAILED : READ_NO_COUNTERS;
}

/* Brackets a user-space read with two of the kernel's. The first attempt only shows whether there
 * will be anything to check. */
COLD static bool earns_trust(const struct group *group) {
    const struct group_kind *kind = group->kind;
    uint64_t before[group->width], user[group->width], after[group->width];
    uint64_t events = ~kind->read_pages(group, READ_TOTALS, user);
    events &= (UINT64_C(1) << group->count) - 1;
    if (!events || kind->read_kernel(group, READ_UNASKED, events, before) != READ_DONE)
        return false;
    events &= ~kind->read_pages(group, READ_TOTALS, user);
    if (!events || kind->read_kernel(group, READ_UNASKED, events, after) != READ_DONE)
        return false;
    for (unsigned event = 0; event < group->count; event++)
        if (events >> event & 1 &&
            !trust_judge(&group->encodings[event], before[event], user[event], after[event]))
            return false;
    trust_note_earned(group->list_hash);
    return true;
}

enum read_result group_read_pages(const struct group *group, enum read_flags flags,
                                  uint64_t *reading) {
    bool believed =
        likely(group->checked) || trust_is_earned(group->list_hash) || earns_trust(group);
    uint64_t left = believed ? group->kind->read_pages(group, flags, reading) : ALL_EVENTS;
    return left ? group->kind->read_kernel(group, flags, left, reading) : READ_DONE;
}

bool group_is_visibly_on(const struct group *group) {
    for (unsigned event = 0; group_is_readable(group) && event < group->count; event++)
        if (group->pages[event] && page_is_on_counter(group->pages[event]))
            return true;
    return false;
}

bool group_may_be_off(const struct group *group, uint32_t sequence) {
    if (settings.stop == STOP_REAL)
        return true;
    if (group_is_readable(group))
        return !group_is_visibly_on(group);
    return load_relaxed(group->shared) || count_clones() != group->clones_before ||
           (group_can_lose_counters(group) &&
            (!group->first_page || group->first_page->lock != sequence));
}

void group_check(const struct group *group) {
    CHECK(group->count >= 1 && group->count <= GROUP_CAPACITY);
    CHECK(group->width == group->count * group->kind->words_per_event);
    for (unsigned event = 0; group->mapping == MAPPING_COUNTERS && event < group->count; event++)
        CHECK(!group->pages[event] == encoding_is_software(&group->encodings[event]));
}
