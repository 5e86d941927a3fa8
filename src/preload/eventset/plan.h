/* How the values that PAPI gives for a set follow from its group's counts. Each thread keeps the
 * plan of the group that it holds. */
#pragma once

#include "eventset/formula.h"
#include "eventset/served.h"

struct plan {
    uint64_t group_serial;
    int set;
    int count; /* Of values; one more than fits stands for any larger number. */
    bool usable;
    bool identity; /* Value i is count i. */
    int codes[GROUP_CAPACITY + 1];
    struct term {
        const struct formula *formula; /* NULL when the value is the count of lanes[0]. */
        uint8_t lanes[FORMULA_OPERANDS];
    } terms[GROUP_CAPACITY];
};

extern INTERNAL THREAD_LOCAL struct plan plan;

/* Makes `plan` that of a set which PAPI has running on `group`. Signal-safe unless `may_compile`.
 */
void plan_prepare(int set, struct group *group, bool may_compile);

/* PAPI reopens nothing when it adds or removes an event whose native events the set shares, so
 * only the list itself shows that a plan still holds. */
ALWAYS_INLINE bool plan_lists_events_of(int set) {
    int codes[GROUP_CAPACITY + 1];
    int count = GROUP_CAPACITY + 1;
    if (unlikely(served.papi.own.list_events(set, codes, &count) != PAPI_OK || count != plan.count))
        return false;
    if (count == 2)
        return codes[0] == plan.codes[0] && codes[1] == plan.codes[1];
    for (int i = 0; i < count; i++)
        if (codes[i] != plan.codes[i])
            return false;
    return true;
}

ALWAYS_INLINE int64_t term_value(const struct term *term, const int64_t *counts) {
    return term->formula ? formula_evaluate(term->formula, term->lanes, counts)
                         : counts[term->lanes[0]];
}
