/* The perf events that PAPI opened for one event set, as they are in the kernel.
 *
 * A *reading* is `width` words: each event's total, then for multiplexed events each one's enabled
 * time, then each one's running time. User space and read() give the same words. */
#pragma once

#include "kernel/encoding.h"
#include "kernel/page.h"
#include "kernel/trace.h"
#include "kernel/trust.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

enum { GROUP_CAPACITY = 48, READING_CAPACITY = 3 * GROUP_CAPACITY, READ_ATTEMPTS = 4 };

enum mapping {
    MAPPING_NOT_TRIED,
    MAPPING_COUNTERS, /* Every hardware event has its page. */
    MAPPING_WITNESS,  /* One page, or none without a hardware event: no user-space reads. */
    MAPPING_REFUSED,
};

enum read_flags {
    READ_AS_OWNER = 1 << 0, /* The caller is the counted thread. */
    /* PAPI would make no read() here, so the descriptor may by now be the program's, and the call
     * is no cancellation point. */
    READ_UNASKED = 1 << 1,
    READ_TOTALS = 1 << 2, /* The times may be left out... */
    READ_RATIOS = 1 << 3, /* ...or be stale while they are equal. */
};

enum read_result { READ_FAILED = -1 /* See errno. */, READ_NO_COUNTERS, READ_DONE };

struct group;

/* What differs between pinned and multiplexed groups. */
struct group_kind {
    unsigned words_per_event;
    bool each_event_leads;
    enum read_result (*read)(struct group *, enum read_flags, uint64_t *reading);
    /* For the owner of a readable group: the totals from which a reset counts. */
    bool (*total)(struct group *, uint64_t *totals);
    /* For the owner: the totals, and PAPI's counts since a baseline. Fails if a signal handler's
     * reset has made a count negative. */
    bool (*count)(struct group *, const uint64_t *baseline, uint64_t *totals, uint64_t *counts);
    /* For the owner: a reading from which a parked group counts on. False if it needs a real
     * start. */
    bool (*resume)(struct group *, uint64_t *reading);
    /* A reading from which a disabled group counts on. It may zero the totals. */
    bool (*rewind)(struct group *, uint64_t *reading);
    /* Turns a difference of readings into PAPI's counts. */
    void (*to_counts)(const struct group *, const uint64_t *words, uint64_t *counts);
    /* What read() of an event gives PAPI for these counts. Too small a buffer gives -1. */
    ssize_t (*answer)(const struct group *, unsigned event, const uint64_t *counts, void *buffer,
                      size_t bytes);
};

extern INTERNAL const struct group_kind pinned_kind, multiplexed_kind;

struct group {
    const struct group_kind *kind;
    unsigned count, width;
    enum mapping mapping;
    uint8_t spare_bits; /* Of all its counters, if `one_width`. */
    bool one_width;
    bool enabled;
    bool has_software, has_hardware;
    bool checked;         /* Its user-space reads have agreed with the kernel. */
    bool offsets_current; /* An event that is off its counter has a current page. */
    bool was_enabled;     /* Its times are no longer 0. */
    bool just_enabled;    /* No region has ended since, so it is known to be on. */
    bool suspect;         /* A read() has failed. */
    bool shared;          /* A forked child has its descriptors. */
    bool paused;          /* A sampling event is disabled, as it is around its handler. */
    unsigned resets; /* Real ones while it ran. One between a baseline and a reading spoils both. */
    uint32_t clones_before; /* The count of clones when it was opened. */
    uint32_t witnessed;     /* The witness's sequence number when the group last counted. */
    control_page *witness;
    uint64_t sampling_events; /* A bit for each. PAPI maps their pages. */
    uint64_t list_hash;
    uint64_t identity; /* From the kernel's IDs of its leaders; 0 until it is needed. */
    control_page *pages[GROUP_CAPACITY];
    int fds[GROUP_CAPACITY];
    struct encoding encodings[GROUP_CAPACITY];
};

/* A child that ran no fork handler counts itself here, in memory that its parent shares. */
extern INTERNAL uint32_t *group_clones;

static inline uint32_t group_count_clones(void) {
    const uint32_t *clones = load_relaxed(group_clones);
    return load_relaxed(*clones);
}

/* Whether a child may start or stop it. */
static inline bool group_is_shared(const struct group *group) {
    return load_relaxed(group->shared) || group_count_clones() != group->clones_before;
}

void group_init(struct group *group, const struct group_kind *kind);
void group_add(struct group *group, int fd, const struct perf_event_attr *attribute);

/* These return what ioctl does, and set errno when they fail. */
int group_control(struct group *group, unsigned long request, unsigned long argument);
int group_enable(struct group *group);
int group_disable(struct group *group);

ALWAYS_INLINE unsigned group_leaders(const struct group *group) {
    return group->kind->each_event_leads ? group->count : 1;
}

/* The loop is in the first events' regions. */
ALWAYS_INLINE int group_control_inline(const struct group *group, unsigned long request,
                                       unsigned long argument) {
    const int *fd = group->fds, *end = fd + group_leaders(group);
    int result;
    trace |= TRACE_KERNEL;
    do {
        result = ioctl(*fd, request, argument);
    } while (likely(result == 0) && ++fd < end);
    return result;
}

ALWAYS_INLINE int group_reset(struct group *group) {
    store_relaxed(group->resets, group->resets + 1);
    bool has_members = group->count > group_leaders(group);
    return group_control_inline(group, PERF_EVENT_IOC_RESET, has_members ? PERF_IOC_FLAG_GROUP : 0);
}

/* PAPI's test of a new pinned group, which leaves it disabled. Keeps errno. */
COLD bool group_gets_counters(struct group *group);

/* For a caller that makes the ENABLE itself. */
void group_note_enabled(struct group *group);

/* For a disable that PAPI has not asked for: its descriptor may by now name another event. The
 * identity is taken beforehand, while PAPI is using the descriptor. */
void group_take_identity(struct group *group);
bool group_is_intact(const struct group *group);

/* Unlike a read, this takes no data from a pipe or a file, and never waits. Sets errno if not. */
bool is_perf_event(int fd);

/* Unlike libc's read, this is no cancellation point. */
ALWAYS_INLINE ssize_t read_unasked(int fd, void *buffer, size_t bytes) {
    return syscall(SYS_read, fd, buffer, bytes);
}

/* What a read() of an event that did not fill its buffer means. */
COLD enum read_result group_note_bad_read(struct group *group, ssize_t length);

/* read() of an event, which must fill `bytes`. */
enum read_result group_read_event(struct group *group, unsigned event, enum read_flags flags,
                                  void *buffer, size_t bytes);

/* One attempt at the totals of the events that are on counters, for the owner of a readable,
 * checked group. Returns a bit for each event that it has left as it was. */
uint64_t group_refresh_totals(const struct group *group, uint64_t *totals);

/* Whether some event is on a counter. Only a mapped group can show it. */
bool group_is_visibly_on(const struct group *group);

/* Its user-space reads have agreed with the kernel. */
void group_note_agreement(struct group *group);

void group_check(const struct group *group);

/* Whether the owner reads the counters in user space. */
ALWAYS_INLINE bool group_is_readable(const struct group *group) {
    return group->mapping == MAPPING_COUNTERS && likely(!load_relaxed(trust.lost));
}

/* The thread may move to another core just before the read. */
ALWAYS_INLINE bool group_may_read_counter(uint32_t index, bool cores_differ) {
    return likely(!cores_differ) || arch_counter_on_every_core(index);
}

/* Whether the owner may read its counters with no check, and all alike. */
static inline bool group_is_trusted(const struct group *group) {
    return group_is_readable(group) && group->checked && group->one_width &&
           !load_relaxed(trust.cores_differ);
}

/* Whether each attempt of the owner is one page_try_total for each event, and nothing else. */
static inline bool group_is_plain(const struct group *group) {
    return group->kind == &pinned_kind && group_is_trusted(group);
}

ALWAYS_INLINE bool group_reads_as_one_in_kernel(const struct group *group) {
    return group->kind == &pinned_kind && group->mapping != MAPPING_COUNTERS;
}

/* Only a pinned group is stopped by the kernel when somebody else takes the counters. */
static inline bool group_can_lose_counters(const struct group *group) {
    return group->kind == &pinned_kind && group->has_hardware;
}

/* A real reset of a running event leaves its page's offset wrong. */
static inline bool group_may_be_reset_running(const struct group *group) {
    return !group_is_readable(group);
}

/* Whether its `resume` changes nothing in the kernel. */
static inline bool group_resumes_by_reading(const struct group *group) {
    return group_is_readable(group) && !(group->kind->each_event_leads && group_is_shared(group));
}

/* Before the read that ends a region: if that succeeds, the group was on at this sequence. */
ALWAYS_INLINE void group_witness(struct group *group) {
    store_relaxed(group->just_enabled, false);
    control_page *witness = load_relaxed(group->witness);
    if (witness)
        store_relaxed(group->witnessed, witness->lock);
}

/* Whether a parked group that shows no index may have been stopped behind our back. The kernel
 * moves the sequence number whenever it takes an event off its counter. */
ALWAYS_INLINE bool group_may_have_stopped(const struct group *group) {
    if (load_relaxed(group->just_enabled))
        return false;
    control_page *witness = load_relaxed(group->witness);
    return group_is_shared(group) ||
           (group_can_lose_counters(group) &&
            (!witness || witness->lock != load_relaxed(group->witnessed)));
}
