/* A thread that events count. Its record outlives it for as long as it has views, and is never
 * unmapped, so a stale pointer is safe to lock. */
#pragma once

#include "base/lock.h"
#include "views/thread.h"

struct owner {
    /* Its holder writes what follows, and every view of this owner. */
    struct lock lock;
    struct thread *thread; /* NULL once it has exited, and in a child that it is not part of. */
    pid_t tid;

    bool leased;
    uint64_t taken_key; /* The last commit that was taken back. */
    uint32_t taken_flip;

    struct view *enabled; /* Its running and parked views. */
    struct view *backlog; /* See backlog.h. */
    struct view *current; /* The one of those that was started last. */

    struct view *retired_views; /* Closed by other threads, perhaps in the middle of its call. */
    struct view *free_views, *fresh_views, *fresh_end;
    uint64_t serials;

    uint64_t brief_list;  /* The events of its last view that was closed after a single start... */
    unsigned brief_lives; /* ...and how many such views there have been in a row. */

    /* Any thread changes these, atomically. */
    unsigned references;        /* The thread and its views. */
    unsigned running_forwarded; /* Forwarded sets that count it. */
    unsigned visitors;          /* Other threads that are inside PAPI with a set that it created. */
    unsigned life;              /* Changes when PAPI would take its thread for a new one. */
    bool mingles; /* A set has counted another thread than its creator, and this is one of them. */

    unsigned number; /* These two are constant. */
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

/* Visits each record under its lock. */
void owner_for_each(void (*visit)(struct owner *));

ALWAYS_INLINE bool owner_is_self(const struct owner *owner) {
    return owner == thread.owner;
}
