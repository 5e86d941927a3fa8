/* One record for each number of the served PAPI's event sets. PAPI frees sets in more ways than
 * can be seen, so a record is only ever reset by the creation of its number's next set. */
#pragma once

#include "base/table.h"
#include "sets/plan.h"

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
    /* The thread that is creating, editing or starting the set writes these. */
    int number;
    struct owner *master; /* Its creator. NULL where PAPI never falls behind on it. */
    unsigned master_life;
    int options;   /* Its PAPI_state at its last start, less running or stopped. */
    bool attached; /* PAPI may have given it any thread as its master. */
    bool reopened; /* By a start, since its last edit: the next reopening would change nothing. */
    enum papifast_reason forward_reason; /* If its last start, since its last edit, had no view. */
    struct tally tally;

    /* The holder of the view's lock writes these. */
    struct view *view; /* Its own while the view's `set` points back. */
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

/* NULL unless the set, which may be NULL, is bound. Only the view's lock keeps it so. */
ALWAYS_INLINE struct view *set_view(const struct set *set) {
    struct view *view = set ? load_acquire(set->view) : NULL;
    return view && load_relaxed(view->set) == set ? view : NULL;
}
