/* How the values that PAPI gives for a set follow from its view's counts. */
#pragma once

#include "attach/served.h"
#include "sets/formula.h"
#include "views/lease.h"

struct plan {
    uint64_t view_serial; /* The rest is about this view; 0 for none. */
    enum plan_kind kind;
    bool could_compile;
    bool has_formulas;
    int count; /* Of values; one more than fits stands for any larger number. */
    struct term {
        const struct formula *formula;
        union {
            uint8_t events[FORMULA_OPERANDS]; /* The formula's operands. */
            struct {                          /* Without one: first + factor * second. */
                uint8_t first, second;
                int8_t factor;
            };
        };
    } terms[GROUP_CAPACITY];
    int codes[GROUP_CAPACITY + 1];
};

/* For a set that PAPI has running on `view`. Signal-safe unless `may_compile`. */
void plan_prepare(struct plan *plan, int set, struct view *view, bool may_compile);

static inline void plan_forget(struct plan *plan) {
    store_relaxed(plan->view_serial, 0);
}

static inline bool plan_is_of(const struct plan *plan, const struct view *view) {
    return load_acquire(plan->view_serial) == view->serial;
}

static inline enum plan_kind plan_for(const struct plan *plan, const struct view *view) {
    return plan_is_of(plan, view) ? plan->kind : PLAN_NONE;
}

/* PAPI reopens nothing when it adds or removes an event whose native events the set shares. Where
 * that call may have gone unseen, only the list itself shows that a plan still holds. */
ALWAYS_INLINE bool plan_still_holds(const struct plan *plan, int set) {
    int codes[GROUP_CAPACITY + 1];
    int count = GROUP_CAPACITY + 1;
    if (served.sees_every_call)
        return true;
    if (unlikely(served.papi.own.list_events(set, codes, &count) != PAPI_OK ||
                 count != plan->count))
        return false;
    for (int i = 0; i < count; i++)
        if (codes[i] != plan->codes[i])
            return false;
    return true;
}

ALWAYS_INLINE int64_t term_value(const struct term *term, bool has_formulas,
                                 const int64_t *counts) {
    if (has_formulas && term->formula)
        return formula_evaluate(term->formula, term->events, counts);
    return (int64_t)((uint64_t)counts[term->first] +
                     (uint64_t)term->factor * (uint64_t)counts[term->second]);
}

ALWAYS_INLINE void give_value(long long *value, enum effect effect, uint64_t count) {
    uint64_t sum = (effect == EFFECT_ACCUM ? (uint64_t)*value : 0) + count;
    *value = (long long)sum;
}

ALWAYS_INLINE void plan_give_terms(const struct plan *plan, bool has_formulas, enum effect effect,
                                   const uint64_t *counts, long long *values) {
    const struct term *term = plan->terms, *end = term + plan->count;
    do {
        give_value(values++, effect,
                   (uint64_t)term_value(term, has_formulas, (const int64_t *)counts));
    } while (++term < end);
}

/* Stores the set's values, or for an accum adds them. */
void plan_give(const struct plan *plan, enum effect effect, const uint64_t *counts,
               long long *values);
