/* What PAPI and the program see of a group: stopped or running, and counts since a baseline.
 * Callers hold the owner's lock, and have taken the lease back. */
#pragma once

#include "kernel/group.h"
#include "views/owner.h"

enum view_state {
    VIEW_FREE,
    VIEW_NEW,     /* It may still grow. */
    VIEW_STOPPED, /* Parked, if its group is enabled. */
    VIEW_RUNNING,
};

enum stop_news { STOP_IS_NEW = 1, STOP_IS_LAST = 2 /* The lease has not moved here since. */ };

enum { INLINE_WIDTH = 12, READINGS_IN_VIEW = 5 };

struct view {
    struct owner *owner; /* Constant, even across a reuse. */
    enum view_state state;
    uint64_t serial; /* Of this use of the record; 0 when it is free. */
    uint64_t epoch;  /* Changes unless a start is known to be of the same set as the last. */
    unsigned stops;  /* That were made under a lease. */

    uint64_t *baseline; /* While it runs: the reading at which every count and time was 0. */
    uint64_t *latest;   /* Reading minus baseline, when last read or reset. Stopped, it stays. */

    /* The lease's own copies, which only the owner writes. The lock's holder clears `news`. */
    struct {
        uint64_t *baselines[2]; /* Unless they fit in the lease. */
        uint64_t *stop;
        uint8_t news; /* enum stop_news */
    } leased;

    bool inherited;  /* Opened before a fork, by the parent. */
    bool restarted;  /* It has shown that parking pays. */
    bool needs_room; /* It did not fit beside the parked ones. */
    bool cold;       /* Expected to be closed before a mapping or a plan would pay. */
    unsigned cold_uses;
    unsigned
        tested_count; /* Events whose totals are known from PAPI's test, until it is enabled. */
    uint64_t first_start_ns;
    struct view *next; /* Among the owner's enabled views, or its free ones. */
    uint64_t *wide_words;
    struct group group;
    uint64_t inline_words[READINGS_IN_VIEW * INLINE_WIDTH];
} __attribute__((aligned(64)));

/* NULL when there is no memory. */
struct view *view_create(struct owner *owner, const struct group_kind *kind);
/* Unmaps its pages, or, for another thread than the owner, leaves that to view_free_retired. */
void view_destroy(struct view *view);
void view_free_retired(struct owner *owner);

/* PAPI reads a new pinned group, disabled, to see whether it fitted. */
void view_note_tested(struct view *view, const uint64_t *reply, ssize_t length);

/* Ends its growth: a new view becomes a stopped one. False when there is no memory. */
bool view_complete(struct view *view);

/* A mapping costs about as much as this many calls through the kernel. */
enum { USES_TO_WARM = 8 };

/* For the owner, without the lock: counts a call, unless that call would warm the view. */
ALWAYS_INLINE bool view_stays_cold(struct view *view) {
    bool stays = view->cold && view->cold_uses + 1 < USES_TO_WARM;
    view->cold_uses += stays;
    return stays;
}

/* Counts a call on a cold view; true when that has proved it hot. */
bool view_warms(struct view *view);

/* PAPI's counts for a reading minus its baseline. */
static inline void view_counts(const struct view *view, const uint64_t *words, uint64_t *counts) {
    view->group.kind->to_counts(&view->group, words, counts);
}

void view_check(const struct view *view);

static inline void view_renew_epoch(struct view *view) {
    store_relaxed(view->epoch, (uint64_t)view->owner->number << 40 | ++view->owner->serials);
}

ALWAYS_INLINE bool view_is_mine(const struct view *view) {
    return owner_is_self(view->owner) && !view->inherited;
}

static inline bool view_has_started(const struct view *view) {
    return load_relaxed(view->state) >= VIEW_STOPPED;
}

static inline bool view_is_parked(const struct view *view) {
    return view->state == VIEW_STOPPED && view->group.enabled;
}
