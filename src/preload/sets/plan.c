/* PAPI itself says what the plan is: we answer its read with made-up counts, and see where each
 * comes out. A derived value is compiled, and must then come out as PAPI's does. */
#include "sets/plan.h"

#include "views/call.h"

#include <string.h>

enum { TRIALS = 2 };

struct trial {
    int64_t *counts;
    long long *values;
};

/* Far apart, in opposite orders, and small enough that no formula overflows or traps. */
static int64_t made_up_count(unsigned trial, unsigned event, unsigned events) {
    int64_t rank = trial ? events - event : event + 1;
    return rank * rank * rank * 1009 + rank * 37 + 11 + (int64_t)trial * 102;
}

static bool run_trials(struct plan *plan, int set, struct view *view, struct trial *trials) {
    bool answered = true;
    unsigned count = view->group.count;
    for (unsigned t = 0; t < TRIALS && answered; t++) {
        for (unsigned event = 0; event < count; event++)
            trials[t].counts[event] = made_up_count(t, event, count);
        for (int i = 0; i < plan->count; i++)
            trials[t].values[i] = -1;
        struct call call;
        call_begin_quiet(&call, view, (const uint64_t *)trials[t].counts);
        bool has_values = served.papi.own.read(set, trials[t].values) == PAPI_OK;
        answered = has_values && call.was_read;
        plan->bypassed = has_values && !call.was_read;
        call_end(&call);
    }
    return answered;
}

static bool agrees_with_papi(const struct plan *plan, int position, const struct trial *trials) {
    for (unsigned t = 0; t < TRIALS; t++)
        if (term_value(&plan->terms[position], true, trials[t].counts) !=
            trials[t].values[position])
            return false;
    return true;
}

/* The native event behind each of the group's, as far as the terms so far have shown it. */
struct event_use {
    unsigned native_codes[GROUP_CAPACITY];
    unsigned first_unseen;
};

/* Events that differ only in their domain encode alike. PAPI opens them in order of first use. */
static bool place_operand(const struct group *group, const struct formula_operand *operand,
                          struct event_use *use, uint8_t *result) {
    unsigned best = group->count;
    for (unsigned event = 0; event < group->count; event++) {
        if (!encoding_equals(&group->encodings[event], &operand->encoding))
            continue;
        if (use->native_codes[event] == operand->native_code) {
            best = event;
            break;
        }
        if (best == group->count || event == use->first_unseen)
            best = event;
    }
    if (best == group->count)
        return false;
    use->native_codes[best] = operand->native_code;
    use->first_unseen += best == use->first_unseen;
    *result = (uint8_t)best;
    return true;
}

static bool find_term(struct plan *plan, const struct group *group, int position,
                      const struct trial *trials, struct event_use *use) {
    struct term *term = &plan->terms[position];
    *term = (struct term){0};
    for (unsigned event = 0; event < group->count; event++) {
        term->first = (uint8_t)event;
        if (agrees_with_papi(plan, position, trials)) {
            use->first_unseen += event == use->first_unseen;
            return true;
        }
    }
    if (!(term->formula = formula_find(plan->codes[position], false))) {
        plan->wanted = plan->codes[position];
        return false;
    }
    for (unsigned i = 0; i < term->formula->operand_count; i++)
        if (!place_operand(group, &term->formula->operands[i], use, &term->events[i]))
            return false;
    enum formula_kind kind = term->formula->kind;
    if (term->formula->operand_count == 2 && (kind == FORMULA_ADD || kind == FORMULA_SUBTRACT)) {
        term->formula = NULL;
        term->factor = kind == FORMULA_ADD ? 1 : -1;
    }
    return agrees_with_papi(plan, position, trials);
}

NOINLINE static bool find_terms(struct plan *plan, const struct group *group,
                                const struct trial *trials) {
    struct event_use use = {0};
    plan->shape = plan->count == (int)group->count ? SHAPE_COUNTS : SHAPE_SUMS;
    for (int i = 0; i < plan->count; i++) {
        if (!find_term(plan, group, i, trials, &use))
            return false;
        const struct term *term = &plan->terms[i];
        if (term->formula)
            plan->shape = SHAPE_FORMULAS;
        else if (plan->shape == SHAPE_COUNTS && (term->factor || term->first != i))
            plan->shape = SHAPE_SUMS;
    }
    return true;
}

static bool build(struct plan *plan, int set, struct view *view) {
    /* No more, as they lie above PAPI's deepest frame. */
    int64_t counts[TRIALS][view->group.count];
    long long values[TRIALS][plan->count];
    struct trial trials[TRIALS] = {{counts[0], values[0]}, {counts[1], values[1]}};
    __atomic_add_fetch(&plan->trials, 1, __ATOMIC_SEQ_CST);
    plan->answered = run_trials(plan, set, view, trials);
    return plan->answered && find_terms(plan, &view->group, trials);
}

/* PAPI reopens nothing when it adds or removes an event whose native events the set shares. So only
 * the list itself shows that a plan still holds. */
NOINLINE static bool take_list(struct plan *plan, int set) {
    int codes[GROUP_CAPACITY + 1], count = COUNT_OF(codes);
    if (served.papi.own.list_events(set, codes, &count) != PAPI_OK || count < 1 ||
        count > GROUP_CAPACITY)
        return false;
    size_t bytes = (size_t)count * sizeof *codes;
    if (count != plan->count || memcmp(codes, plan->codes, bytes) != 0)
        plan->view_serial = 0;
    plan->count = count;
    memcpy(plan->codes, codes, bytes);
    return true;
}

bool plan_prepare(struct plan *plan, int set, struct view *view) {
    plan->wanted = 0;
    plan->bypassed = false;
    if (!take_list(plan, set))
        return false;
    if (plan->view_serial != view->serial)
        plan->view_serial = build(plan, set, view) ? view->serial : 0;
    return plan->view_serial;
}

void plan_give(const struct plan *plan, enum effect effect, const uint64_t *counts,
               long long *values) {
    if (plan->shape != SHAPE_COUNTS)
        plan_give_terms(plan, true, effect, counts, values);
    else
        for (int i = 0, count = plan->count; i < count; i++)
            give_value(&values[i], effect, counts[i]);
}

void plan_give_words(const struct plan *plan, const struct view *view, const uint64_t *words,
                     long long *values) {
    uint64_t counts[view->group.width];
    if (likely(view_counts(view, words, counts)))
        plan_give(plan, EFFECT_READ, counts, values);
    else
        memset(values, 0, (size_t)plan->count * sizeof *values);
}
