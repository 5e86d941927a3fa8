/* How the values that PAPI gives for a set follow from its view's counts. */
#pragma once

#include "attach/served.h"
#include "sets/formula.h"
#include "views/lease.h"

/* What becomes of the counts. */
enum effect { EFFECT_READ, EFFECT_ACCUM, EFFECT_RESET };

/* The values are the counts in order; or each is a count, a sum or a difference; or anything. */
enum shape { SHAPE_COUNTS, SHAPE_SUMS, SHAPE_FORMULAS };

struct plan {
    uint64_t view_serial; /* The rest is about this view; 0 for none. */
    enum shape shape;
    int count;       /* Of values. */
    int wanted;      /* The event whose formula the last attempt lacked, or 0. */
    bool answered;   /* PAPI read the made-up counts of the last attempt... */
    bool bypassed;   /* ...or read the kernel, by some way round the hook. */
    unsigned trials; /* Changes before made-up counts pass through PAPI's buffer for the set. */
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
    int codes[GROUP_CAPACITY];
};

/* For a set that PAPI has running on `view`, whose lock is held. False if there is no plan. */
bool plan_prepare(struct plan *plan, int set, struct view *view);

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

/* Stores them, from a view's reading less its baseline, or from its stop. */
void plan_give_words(const struct plan *plan, const struct view *view, const uint64_t *words,
                     long long *values);
