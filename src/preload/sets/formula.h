/* A derived event, compiled from PAPI's description of it, with PAPI's arithmetic. */
#pragma once

#include "kernel/encoding.h"

enum { FORMULA_OPERANDS = 8, FORMULA_STEPS = 48 };

enum formula_kind {
    FORMULA_FIRST,
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_PER_SECOND,
    FORMULA_ADD_PER_SECOND,
    FORMULA_POSTFIX,
};

struct formula {
    int event_code;
    enum formula_kind kind;
    int megahertz;
    unsigned operand_count, step_count;
    struct formula_operand {
        unsigned native_code;
        struct encoding encoding;
    } operands[FORMULA_OPERANDS];
    struct formula_step {
        char operation; /* One of + - * / and #, N for an operand, or 0 for a number. */
        int argument;
    } steps[FORMULA_STEPS];
};

/* Formulas are cached and never freed. Compiling one allocates, so a lock's holder may not.
 * NULL for an event that is not understood. */
const struct formula *formula_find(int event_code, bool may_compile);

int64_t formula_evaluate_postfix(const struct formula *formula, const uint8_t *events,
                                 const int64_t *counts);
int64_t formula_per_second(const struct formula *formula, uint64_t units, int64_t cycles);

/* `events` gives each operand's place in `counts`. */
ALWAYS_INLINE int64_t formula_evaluate(const struct formula *formula, const uint8_t *events,
                                       const int64_t *counts) {
    if (formula->kind == FORMULA_POSTFIX)
        return formula_evaluate_postfix(formula, events, counts);
    uint64_t first = (uint64_t)counts[events[0]], others = 0;
    for (unsigned i = 1; i < formula->operand_count; i++)
        others += (uint64_t)counts[events[i]];

    if (formula->kind == FORMULA_ADD)
        return (int64_t)(first + others);
    if (formula->kind == FORMULA_SUBTRACT)
        return (int64_t)(first - others);
    if (formula->kind == FORMULA_FIRST)
        return (int64_t)first;
    uint64_t units = formula->kind == FORMULA_PER_SECOND ? (uint64_t)counts[events[1]] : others;
    return formula_per_second(formula, units, (int64_t)first);
}
