#include "kernel/group.h"

#include "base/system.h"
#include "config/settings.h"

#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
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

void group_init(struct group *group, const struct group_kind *kind) {
    if (unlikely(load_relaxed(group_clones) == &unshared_clones))
        share_clones();
    memset(group, 0, offsetof(struct group, pages));
    group->kind = kind;
    group->clones_before = group_count_clones();
}

void group_add(struct group *group, int fd, const struct perf_event_attr *attribute) {
    unsigned event = group->count;
    struct encoding *encoding = &group->encodings[event];
    *encoding = encoding_of(attribute);
    group->fds[event] = fd;
    group->pages[event] = NULL;
    group->has_software |= encoding_is_software(encoding);
    group->has_hardware |= !encoding_is_software(encoding);
    group->sampling_events |= (uint64_t)(attribute->sample_period != 0) << event;
    group->list_hash = encoding_hash(group->list_hash + group->kind->words_per_event, encoding);
    group->width += group->kind->words_per_event;
    group->count++;
}

int group_control(struct group *group, unsigned long request, unsigned long argument) {
    return group_control_inline(group, request, argument);
}

/* The flag comes first, so that a call which is abandoned halfway is still cleaned up after. */
void group_note_enabled(struct group *group) {
    store_relaxed(group->enabled, true);
    store_relaxed(group->just_enabled, true);
    store_relaxed(group->paused, false);
    group->was_enabled = true;
}

int group_enable(struct group *group) {
    group_note_enabled(group);
    int result = group_control(group, PERF_EVENT_IOC_ENABLE, 0);
    if (result != 0) {
        store_relaxed(group->enabled, false);
        store_relaxed(group->just_enabled, false);
    }
    return result;
}

int group_disable(struct group *group) {
    store_relaxed(group->enabled, false);
    store_relaxed(group->paused, group->sampling_events != 0);
    return group_control(group, PERF_EVENT_IOC_DISABLE, 0);
}

bool group_gets_counters(struct group *group) {
    int saved_errno = errno;
    uint64_t unused[GROUP_CAPACITY];
    group_control(group, PERF_EVENT_IOC_ENABLE, 0);
    group_control(group, PERF_EVENT_IOC_DISABLE, 0);
    bool got = group->kind->read(group, READ_UNASKED, unused) == READ_DONE;
    errno = saved_errno;
    return got;
}

/* 0 unless the descriptor is a perf event, on Linux 3.12 or later. */
static uint64_t event_id(int fd) {
    uint64_t id = 0;
    return ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 ? id : 0;
}

bool is_perf_event(int fd) {
    return event_id(fd) || !system_kernel_at_least(3, 12);
}

static uint64_t identity(const struct group *group) {
    uint64_t hash = 0;
    for (unsigned event = 0; event < group_leaders(group); event++)
        hash = hash * 0x9e3779b97f4a7c15U + event_id(group->fds[event]);
    return hash | UINT64_C(1) << 63;
}

void group_take_identity(struct group *group) {
    if (likely(group->identity))
        return;
    int saved_errno = errno;
    group->identity = identity(group);
    errno = saved_errno;
}

bool group_is_intact(const struct group *group) {
    return !group->identity || identity(group) == group->identity;
}

enum read_result group_note_bad_read(struct group *group, ssize_t length) {
    store_relaxed(group->suspect, true);
    return length < 0 ? READ_FAILED : READ_NO_COUNTERS;
}

enum read_result group_read_event(struct group *group, unsigned event, enum read_flags flags,
                                  void *buffer, size_t bytes) {
    int fd = group->fds[event];
    trace |= TRACE_KERNEL;
    if ((flags & READ_UNASKED || load_relaxed(group->suspect)) && !is_perf_event(fd))
        return READ_FAILED;
    ssize_t length =
        flags & READ_UNASKED ? read_unasked(fd, buffer, bytes) : read(fd, buffer, bytes);
    return likely(length == (ssize_t)bytes) ? READ_DONE : group_note_bad_read(group, length);
}

ALWAYS_INLINE bool refresh_total(control_page *page, uint64_t spare_bits, bool cores_differ,
                                 uint64_t *total) {
    struct page_head head = arch_page_head(page);
    if (unlikely(!head.index || !group_may_read_counter(head.index, cores_differ)))
        return false;
    uint64_t now = page_add_counter(page, head.index, spare_bits);
    if (unlikely(page->lock != head.sequence))
        return false;
    store_relaxed(*total, now);
    return true;
}

ALWAYS_INLINE uint64_t refresh_totals(const struct group *group, bool alike, uint64_t *totals) {
    uint64_t spare_bits = group->spare_bits, left = 0;
    bool cores_differ = !alike && load_relaxed(trust.cores_differ);
    size_t event = 0, count = group->count;
    do {
        control_page *page = group->pages[event];
        if (unlikely(!page || !refresh_total(page, alike ? spare_bits : page_spare_bits(page),
                                             cores_differ, &totals[event])))
            left |= UINT64_C(1) << event;
    } while (++event < count);
    return left;
}

uint64_t group_refresh_totals(const struct group *group, uint64_t *totals) {
    return likely(group->one_width && !load_relaxed(trust.cores_differ))
               ? refresh_totals(group, true, totals)
               : refresh_totals(group, false, totals);
}

bool group_is_visibly_on(const struct group *group) {
    for (unsigned event = 0; group_is_readable(group) && event < group->count; event++)
        if (group->pages[event] && page_is_on_counter(group->pages[event]))
            return true;
    return false;
}

void group_note_agreement(struct group *group) {
    if (settings.mode == MODE_VERIFY || load_relaxed(group->checked))
        return;
    store_relaxed(group->checked, true);
    trust_note_earned(group->list_hash);
}

void group_check(const struct group *group) {
    CHECK(group->count >= 1 && group->count <= GROUP_CAPACITY);
    CHECK(group->width == group->count * group->kind->words_per_event);
    CHECK(!group->enabled || group->was_enabled);
    CHECK(!group->checked || group->mapping != MAPPING_NOT_TRIED);
    CHECK(!group->sampling_events || group->kind == &pinned_kind);
    for (unsigned event = 0; group->mapping == MAPPING_COUNTERS && event < group->count; event++)
        CHECK(!group->pages[event] == encoding_is_software(&group->encodings[event]));
}
