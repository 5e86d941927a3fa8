/* One record for each number of the served PAPI's event sets. */
#pragma once

#include "base/table.h"
#include "sets/plan.h"

struct master;

/* Each event's total over the measured regions, for the log. It belongs to the thread whose
 * statistics have this epoch, and outlasts the set, whose successor often has the same events. */
struct tally {
    int64_t *closed; /* `count` totals, then the open region's values; NULL without a record. */
    uint64_t description; /* A hash of the events and the reason, to describe each set once. */
    int count;
    unsigned epoch;
    bool running;
};

struct set {
    /* While PAPI is behind on this set. backlog.c writes these, under the master's lock. */
    struct owner *behind;
    struct set *next_behind;
    unsigned stops_told; /* The view's count of stops when PAPI was last up to date... */
    unsigned zeroed_at;  /* ...and when the stopped set was last reset, or the former. */

    /* binding.c writes these, under the view's lock. */
    struct view *view; /* Its own while `epoch` is the view's. */
    uint64_t epoch;
    bool sampling; /* PAPI has mapped some of its events itself. */
    struct lease_terms terms;
    bool switchable; /* A stopped lease may move here by `terms`, while the group is enabled. */

    /* The calls that create, edit and start the set write these. */
    int number;
    struct master *master; /* NULL where calls on it never bring PAPI up to date. */
    bool stray;            /* It was attached, which may have given it any thread as its master. */
    uint8_t forwarded;     /* At its last start. */
    struct descriptor *chain; /* The first of its descriptors at that start, or NULL. */
    bool examined; /* Since its last edit, and nothing but its descriptors keeps it from a view. */
    int options;   /* Its PAPI_state at its last examination, less running or stopped. */
    bool settled;  /* A start has reopened it since its last edit: the next would do the same. */
    uint8_t reopens; /* Real ones in a row. */

    struct tally tally;
    struct plan plan;
};

extern INTERNAL struct table sets;
extern INTERNAL struct set first_sets[16];
#define SETS TABLE_SHAPE(sets, first_sets)

ALWAYS_INLINE struct set *set_find(int number) {
    return table_find(SETS, number);
}

/* NULL past 65,536 sets, or when there is no memory. */
static inline struct set *set_find_or_make(int number) {
    struct set *set = table_find_or_make(SETS, number);
    if (set && set->number != number)
        set->number = number;
    return set;
}

/* With an overflow handler or a profile, it really stops. */
static inline bool set_is_sampled(const struct set *set) {
    return load_relaxed(set->sampling) ||
           load_relaxed(set->options) & (PAPI_OVERFLOWING | PAPI_PROFILING);
}

/* Its calls no longer go straight to PAPI. */
static inline void set_end_forwarding(struct set *set) {
    store_relaxed(set->forwarded, false);
    store_relaxed(set->chain, NULL);
}

/* The caller holds the view's lock. */
static inline bool set_is_bound(const struct set *set, const struct view *view) {
    return load_relaxed(set->view) == view && view->epoch &&
           load_relaxed(set->epoch) == view->epoch;
}

void set_check(const struct set *set);
