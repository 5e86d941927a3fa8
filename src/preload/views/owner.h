/* A thread that events count. Its record outlives it for as long as anything refers to it, and is
 * never unmapped, so a stale pointer is safe to lock. */
#pragma once

#include "base/lock.h"
#include "views/thread.h"

struct owner {
    /* Guards the rest, and every view of this owner. */
    struct lock lock;
    struct thread *thread; /* NULL once it has exited, and in a child that it is not part of. */
    pid_t tid;

    bool leased;
    struct view *granted; /* The view that the lease began with; it may have moved on. */
    struct view *current; /* The one that it ended with. */
    bool knows_current;
    struct lease_mark {
        uint8_t flip;
        uint8_t running;
    } taken;         /* The last commit that was taken back. */
    unsigned unrest; /* Calls of its own to wait out, since another thread made one. */
    unsigned nested_resets;

    struct view *enabled;       /* Its running and parked views. */
    unsigned running_forwarded; /* Forwarded sets that count it. */

    struct view *retired_views; /* Closed by other threads, perhaps in the middle of its call. */
    struct view *free_views, *fresh_views, *fresh_end;
    uint64_t serials;
    uint8_t short_lives[16]; /* In a row, by hash of the event list. */
    struct last_open {
        uintptr_t attribute; /* Where PAPI keeps its perf_event_attr. */
        int fd;
    } last_open; /* If it was a multiplexed event, which the next may join. */
    struct cpu_clock {
        const struct view *view;
        uint32_t sequence;
        uint64_t wall_ns, cpu_ns, last_given_ns;
    } cpu_clock;

    unsigned references; /* The thread, its views and the sets that it created. */
    unsigned number;     /* Of the record... */
    unsigned life;       /* ...and of its use. */
    struct owner *next;
};

/* A record for this thread, with one reference; NULL when there is no memory. */
struct owner *owner_claim(void);

static inline void owner_retain(struct owner *owner) {
    __atomic_add_fetch(&owner->references, 1, __ATOMIC_RELAXED);
}

static inline void owner_release(struct owner *owner) {
    __atomic_sub_fetch(&owner->references, 1, __ATOMIC_RELEASE);
}

/* All records, in use or not, follow from this one. */
struct owner *owner_first(void);

ALWAYS_INLINE bool owner_is_self(const struct owner *owner) {
    return owner == thread.owner;
}
