/* The perf events that PAPI opened for one event set. To PAPI, each counts its kernel total minus
 * its baseline. */
#pragma once

#include "base/lock.h"
#include "descriptors/thread.h"
#include "kernel/page.h"

#include <sys/types.h>

enum { GROUP_CAPACITY = 48 };

enum phase {
    PHASE_OFF,      /* Disabled in the kernel. */
    PHASE_COUNTING, /* Enabled, as PAPI believes. */
    PHASE_PARKED,   /* Enabled, while PAPI believes it disabled. Its counts are in `frozen`. */
};

enum mapping { MAPPING_NOT_TRIED, MAPPING_DONE, MAPPING_REFUSED, MAPPING_USELESS };

struct encoding {
    uint32_t type;
    uint64_t config, config1;
};

struct group {
    struct lane own_lanes[GROUP_CAPACITY];
    /* Those, or its holder's. Another thread needs the lock, since the holder may exit. */
    struct lane *lanes;
    /* Guards changes of phase, holder and mappings, except the holder's own leased ones. Groups are
     * pooled and never unmapped, so a stale pointer is safe to lock. */
    struct lock lock;
    struct thread *holder;
    enum phase phase;
    unsigned consecutive_fds; /* From the leader's on. */
    uint64_t frozen[GROUP_CAPACITY];

    /* Of multiplexed events: the times spent parked, or, with `times_frozen`, all the others. */
    struct {
        uint64_t enabled_ns, running_ns;
    } times[GROUP_CAPACITY];
    bool times_frozen;
    unsigned tested_count; /* Events whose totals `frozen` holds from PAPI's test of a new group. */
    uint64_t pending_resets; /* A bit for each event of a disabled group. */

    struct group_facts {
        uint64_t serial;
        uint64_t first_start_ns;
        unsigned forks_at_open;
        unsigned cold_uses;
        pid_t process;    /* Known once it is held. */
        bool multiplexed; /* Each event is its own leader, and reads with its times. */
        bool has_software;
        bool cold; /* Expected to be closed before a mapping or a plan would pay. */
        bool forwarded;
        bool offsets_trusted; /* See TRUST_INDEX_ZERO. */
        enum mapping mapping;
    } facts;
    struct loan {
        bool active, wanted;
        bool barred; /* PAPI has reset the group since its start, and would misread the pages. */
        unsigned reads, refusals;
        uint64_t since_ns;
    } loan;
    uint64_t owner; /* The serial of the thread that the events count. */
    bool inherited; /* Opened before a fork, by the parent. */
    unsigned count;
    int fds[GROUP_CAPACITY];
    struct encoding encodings[GROUP_CAPACITY];
    struct group *next_free;
} __attribute__((aligned(64)));

_Static_assert(sizeof(struct group) <= 3584, "a set may take 4 KiB, with its table entries");

/* An empty group owned by this thread; NULL when there is no memory. */
struct group *group_create(bool multiplexed);
void group_add(struct group *group, int fd, const struct perf_event_attr *attribute);

/* Ends the virtual life of all its descriptors: from now on they are forwarded, for `reason`. */
void group_dissolve(struct group *group, const char *reason);

void group_pool_after_fork(void);

/* Counts a call on a cold group; true when that has proved it hot. */
bool group_warms(struct group *group);
void group_note_first_start(struct group *group);

/* For any thread that does not hold the group's lock. */
void group_copy_baselines(struct group *group, uint64_t *baselines);

/* For these two, the caller holds the group's lock. */
void group_move_lanes(struct group *group, struct lane *destination);

static inline void group_revoke_leases(struct group *group) {
    if (!group->holder)
        return;
    store_relaxed(group->holder->running, LEASE_NONE);
    store_relaxed(group->holder->parked, LEASE_NONE);
}

/* Once its counts are in `frozen`: a signal handler may read them from here on. */
ALWAYS_INLINE void group_park(struct group *group) {
    compiler_barrier();
    group->phase = PHASE_PARKED;
    compiler_barrier();
}

static inline bool group_is_mine(const struct group *group) {
    return group->owner == thread.serial && !group->inherited;
}

static inline bool group_is_readable(const struct group *group) {
    return group_is_mine(group) && group->facts.mapping == MAPPING_DONE;
}

static inline bool encoding_is_software(const struct encoding *encoding) {
    return encoding->type == PERF_TYPE_SOFTWARE || encoding->type == PERF_TYPE_TRACEPOINT ||
           encoding->type == PERF_TYPE_BREAKPOINT;
}

/* Leaves out the request for user-space reads, which PAPI's versions differ in. */
static inline struct encoding encoding_of(const struct perf_event_attr *attribute) {
    return (struct encoding){attribute->type, attribute->config,
                             attribute->config1 & ~arch_user_access_bits()};
}

static inline bool encoding_equals(const struct encoding *left, const struct encoding *right) {
    return left->type == right->type && left->config == right->config &&
           left->config1 == right->config1;
}
