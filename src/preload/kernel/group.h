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
    MAPPING_ONE_PAGE, /* Or none: there are no user-space reads. */
    MAPPING_REFUSED,
};

enum read_flags {
    READ_AS_OWNER = 1 << 0, /* The caller is the counted thread. */
    /* PAPI would make no read() here, so the descriptor may by now be the program's, and the call
     * is no cancellation point. */
    READ_UNASKED = 1 << 1,
    READ_TOTALS = 1 << 2, /* No time is written. */
    READ_TIMES = 1 << 3,  /* The totals may be wrong. */
    READ_RATIOS = 1 << 4, /* The times may be stale while they are equal. */
};

enum read_result { READ_FAILED = -1 /* See errno. */, READ_NO_COUNTERS, READ_DONE };

/* Lists of a group's events have a bit for each. */
#define ALL_EVENTS UINT64_MAX

struct group;

/* What differs between pinned and multiplexed groups. */
struct group_kind {
    unsigned words_per_event;
    bool each_event_leads;
    /* For the owner of a readable group. Returns the events whose pages do not tell. */
    uint64_t (*read_pages)(const struct group *, enum read_flags, uint64_t *reading);
    enum read_result (*read_kernel)(const struct group *, enum read_flags, uint64_t events,
                                    uint64_t *reading);
    /* Turns the totals in a difference of readings into PAPI's counts; NULL if they are those. */
    void (*estimate)(const struct group *, uint64_t *words);
    /* What read() of an event gives PAPI for these counts. Too small a buffer gives -1. */
    ssize_t (*answer)(const struct group *, unsigned event, const uint64_t *counts, void *buffer,
                      size_t bytes);
};

extern INTERNAL const struct group_kind pinned_kind, multiplexed_kind;

struct group {
    const struct group_kind *kind;
    unsigned count, width;
    enum mapping mapping;
    bool odd_width; /* Some counter lacks other than ARCH_HOT_SPARE_BITS. */
    bool enabled;   /* Unless the kernel, a forked child or PAPIFAST_STOP=real has stopped it. */
    bool has_software, has_hardware;
    bool checked;           /* Its user-space reads had agreed with the kernel by its last start. */
    bool offsets_current;   /* An event that is off its counter has a current page. */
    bool shared;            /* A forked child has its descriptors. */
    uint32_t clones_before; /* The count of clones when it was opened. */
    control_page *first_page;
    uint64_t list_hash;
    uint64_t identity; /* From the kernel's IDs of its leaders; 0 until it is needed. */
    control_page *pages[GROUP_CAPACITY];
    int fds[GROUP_CAPACITY];
    struct encoding encodings[GROUP_CAPACITY];
};

/* A child that ran no fork handler counts itself here, in memory that its parent shares. */
extern INTERNAL uint32_t *group_clones;

void group_init(struct group *group, const struct group_kind *kind);
void group_add(struct group *group, int fd, const struct perf_event_attr *attribute);

/* An ENABLE, DISABLE or RESET of all its events. Returns what ioctl does. */
int group_control(const struct group *group, unsigned long request);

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

/* For a kind: read() of an event, which must fill `bytes`. */
enum read_result group_read_event(const struct group *group, unsigned event, enum read_flags flags,
                                  void *buffer, size_t bytes);

/* For the owner of a readable group: from the pages, as far as they tell and are believed. */
enum read_result group_read_pages(const struct group *group, enum read_flags flags,
                                  uint64_t *reading);

/* Whether some event is on a counter. Only a readable group can show it. */
bool group_is_visibly_on(const struct group *group);

/* Whether an enabled group needs another ENABLE. It last counted at this sequence number of its
 * first page, which the kernel moves whenever it takes the event off its counter. */
bool group_may_be_off(const struct group *group, uint32_t sequence);

void group_check(const struct group *group);

/* Whether the owner reads the counters in user space. Such a group is never really reset, which
 * would leave its pages' offsets wrong. */
ALWAYS_INLINE bool group_is_readable(const struct group *group) {
    return group->mapping == MAPPING_COUNTERS && likely(!load_relaxed(trust.lost));
}

/* Takes a reading. */
ALWAYS_INLINE enum read_result group_read(const struct group *group, enum read_flags flags,
                                          uint64_t *reading) {
    return flags & READ_AS_OWNER && group_is_readable(group)
               ? group_read_pages(group, flags, reading)
               : group->kind->read_kernel(group, flags, ALL_EVENTS, reading);
}

/* Leaves PAPI's counts at the start of a difference of readings. */
ALWAYS_INLINE void group_to_counts(const struct group *group, uint64_t *words) {
    if (group->kind->estimate)
        group->kind->estimate(group, words);
}

/* The thread may move to another core just before the read. */
ALWAYS_INLINE bool group_may_read_counter(uint32_t index) {
    return likely(!load_relaxed(trust.cores_differ)) || arch_counter_on_every_core(index);
}

/* Of a readable group: whether page_try_total gives the total of an event that is on a counter. */
ALWAYS_INLINE bool group_counters_are_plain(const struct group *group) {
    return group->checked && !group->odd_width && !load_relaxed(trust.cores_differ);
}

ALWAYS_INLINE bool group_has_plain_pages(const struct group *group) {
    return group_is_readable(group) && group_counters_are_plain(group);
}

/* For the owner of a multiplexed group, each of whose events has a plain page: its counts, if none
 * of them needs an estimate. */
bool multiplexed_try_counts(const struct group *group, const uint64_t *baseline, uint64_t *counts);

/* Only a pinned group is stopped by the kernel when somebody else takes the counters. */
static inline bool group_can_lose_counters(const struct group *group) {
    return group->kind == &pinned_kind && group->has_hardware;
}
