/* What PAPI and the program see of a group: stopped or running, and counts since a baseline. */
#pragma once

#include "kernel/group.h"
#include "views/owner.h"

enum view_state {
    VIEW_FREE,
    VIEW_NEW,     /* It may still grow, and is its opener's alone. */
    VIEW_STOPPED, /* Parked, if its group is enabled. */
    VIEW_RUNNING,
};

enum { CALLS_TO_WARM = 8 };
enum { INLINE_WIDTH = 12, READINGS_IN_VIEW = 5 };

/* In the first word of a stop: the set has been reset since. PAPI then zeroes its values and not
 * its counts, of which a formula could make anything. */
#define STOP_IS_ZEROED (UINT64_C(1) << 63)

/* What a leased stop has to do beside its commit. */
enum after_stop {
    AFTER_STOP_DISABLE = 1, /* Under PAPIFAST_STOP=real. The lease outlasts that. */
    AFTER_STOP_UNPARK = 2,  /* These two take the lock, and end the lease. */
    AFTER_STOP_TELL_PAPI = 4,
    AFTER_STOP_LOCK = AFTER_STOP_UNPARK | AFTER_STOP_TELL_PAPI,
};

/* The six calls, compiled for one kind of set. */
struct steps {
#define CALL(name, NAME, parameters, arguments) int (*(name))(UNPACK parameters, struct lease *);
#include "attach/calls.def"
};

struct lease_terms {
    uint8_t after_stop; /* enum after_stop */
    bool may_move_here; /* A start that follows another set's needs nothing of PAPI. */
    uint64_t key;       /* While the set runs. */
    struct set *set;    /* NULL for KEY_NO_SET. */
    const struct steps *steps;
};

/* The holder of the owner's lock writes all but `leased`. */
struct view {
    struct steps steps;       /* Its terms' while a lease covers it, and then `leased_steps`. */
    struct lease_terms terms; /* Of its last lease. */
    struct owner *owner;      /* Constant, even across a reuse. */
    uint64_t serial;          /* Of this use of the record; 0 when it is free. */

    /* These three are out of date while a lease covers it. */
    enum view_state state;
    uint64_t *baseline; /* While it runs: the reading at which every count and time was 0. */
    uint64_t *stop;     /* The reading of its last stop, less the baseline. */

    struct lease *lease; /* That covers it, or NULL. */
    struct set *set;     /* That is bound to it, or NULL. */
    bool behind;         /* It is in its owner's backlog. */

    /* The lease's own copies, which only the owner's thread writes. */
    struct {
        uint64_t *baselines[2]; /* Unless they fit in the lease. */
        uint64_t *stop;
        uint32_t sequence; /* For group_may_be_off. */
        unsigned cold_calls;
        bool resetting; /* A real RESET is on its way, which would spoil a new page. */
    } leased;

    unsigned requests;     /* PAPI's ioctls, by which verify notices a call that it did not see. */
    bool inherited;        /* Opened before a fork, by the parent. */
    bool cold;             /* It is not expected to last long enough for pages to pay. */
    bool restarted;        /* It has shown that parking pays. */
    bool needs_room;       /* It did not fit beside the parked ones. */
    uint64_t fitted_among; /* A hash of the parked ones beside which it last did. */
    struct view *next;     /* Among the owner's enabled views, or its free ones. */
    struct view *next_behind;
    uint64_t *wide_words;
    struct group group;
    uint64_t inline_words[READINGS_IN_VIEW * INLINE_WIDTH];
} __attribute__((aligned(64)));

/* NULL when there is no memory. */
struct view *view_create(struct owner *owner, const struct group_kind *kind);
/* Unmaps its pages, or, for another thread than the owner, leaves that to view_free_retired. */
void view_destroy(struct view *view);
void view_free_retired(struct owner *owner);

/* Adds an event to a new view. False when there is no memory. */
bool view_grow(struct view *view, int fd, const struct perf_event_attr *attribute);

/* Ends its growth: a new view becomes a stopped one. */
void view_complete(struct view *view);

/* For the owner, with the lease taken back: no call of its will look at the view's pages again. */
void view_unmap(struct view *view);

/* PAPI's counts for a reading less its baseline, in room for a whole reading. False after
 * STOP_IS_ZEROED. */
bool view_counts(const struct view *view, const uint64_t *words, uint64_t *counts);

void view_check(const struct view *view);

/* One side of such a copy may be changing. */
static inline void copy_words(uint64_t *to, const uint64_t *from, size_t count) {
    for (size_t word = 0; word < count; word++)
        store_relaxed(to[word], load_relaxed(from[word]));
}

ALWAYS_INLINE bool view_is_mine(const struct view *view) {
    return owner_is_self(view->owner) && !view->inherited;
}

static inline bool view_has_started(const struct view *view) {
    return load_acquire(view->state) >= VIEW_STOPPED;
}

static inline bool view_is_parked(const struct view *view) {
    return view->state == VIEW_STOPPED && view->group.enabled;
}
