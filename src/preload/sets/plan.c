/* PAPI itself says what the plan is: we answer its read with made-up counts, and see where each
 * comes out. A derived value is compiled, and must then come out as PAPI's does. */
#include "sets/plan.h"

#include "base/system.h"
#include "views/call.h"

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

static bool run_trials(const struct plan *plan, int set, struct view *view, struct trial *trials) {
    bool answered = true;
    unsigned count = view->group.count;
    for (unsigned t = 0; t < TRIALS && answered; t++) {
        for (unsigned event = 0; event < count; event++)
            trials[t].counts[event] = made_up_count(t, event, count);
        for (int i = 0; i < plan->count; i++)
            trials[t].values[i] = -1;
        struct call call;
        call_begin_quiet(&call, CALL_QUIET, view, (const uint64_t *)trials[t].counts);
        answered = served.papi.own.read(set, trials[t].values) == PAPI_OK && call.quiet.was_read;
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
                      const struct trial *trials, struct event_use *use, bool may_compile) {
    struct term *term = &plan->terms[position];
    *term = (struct term){0};
    for (unsigned event = 0; event < group->count; event++) {
        term->first = (uint8_t)event;
        if (agrees_with_papi(plan, position, trials)) {
            use->first_unseen += event == use->first_unseen;
            return true;
        }
    }
    term->formula = formula_find(plan->codes[position], may_compile);
    for (unsigned i = 0; term->formula && i < term->formula->operand_count; i++)
        if (!place_operand(group, &term->formula->operands[i], use, &term->events[i]))
            return false;
    if (!term->formula)
        return false;
    enum formula_kind kind = term->formula->kind;
    if (term->formula->operand_count == 2 && (kind == FORMULA_ADD || kind == FORMULA_SUBTRACT)) {
        term->formula = NULL;
        term->factor = kind == FORMULA_ADD ? 1 : -1;
    }
    plan->has_formulas |= term->formula != NULL;
    return agrees_with_papi(plan, position, trials);
}

NOINLINE static enum plan_kind find_terms(struct plan *plan, const struct view *view,
                                          const struct trial *trials, bool may_compile) {
    struct event_use use = {0};
    bool identity = plan->count == (int)view->group.count;
    for (int i = 0; i < plan->count; i++) {
        if (!find_term(plan, &view->group, i, trials, &use, may_compile))
            return PLAN_NONE;
        const struct term *term = &plan->terms[i];
        identity = identity && !term->formula && !term->factor && term->first == i;
    }
    return identity ? PLAN_IDENTITY : PLAN_TERMS;
}

static enum plan_kind build(struct plan *plan, int set, struct view *view, bool may_compile) {
    plan->count = GROUP_CAPACITY + 1;
    plan->has_formulas = false;
    if (served.papi.own.list_events(set, plan->codes, &plan->count) != PAPI_OK || plan->count < 1 ||
        plan->count > GROUP_CAPACITY)
        return PLAN_NONE;
    /* No more, as they lie above PAPI's deepest frame. */
    int64_t counts[TRIALS][view->group.count];
    long long values[TRIALS][plan->count];
    struct trial trials[TRIALS] = {{counts[0], values[0]}, {counts[1], values[1]}};
    return run_trials(plan, set, view, trials) ? find_terms(plan, view, trials, may_compile)
                                               : PLAN_NONE;
}

void plan_prepare(struct plan *plan, int set, struct view *view, bool may_compile) {
    if (plan_is_of(plan, view) &&
        (plan->kind != PLAN_NONE || plan->could_compile || !may_compile) &&
        plan_still_holds(plan, set))
        return;
    plan_forget(plan);
    /* A handler that read the set past the wrappers would be given the made-up counts. Nothing
     * does so with a stopped sampling view, which exists only where every call is seen. */
    bool blocks = !view->group.sampling_events || view->group.enabled;
    int saved_errno = errno;
    sigset_t before;
    if (blocks)
        system_block_signals(&before);
    plan->kind = build(plan, set, view, may_compile);
    plan->could_compile = may_compile;
    store_release(plan->view_serial, view->serial);
    if (blocks)
        sigprocmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}

void plan_give(const struct plan *plan, enum effect effect, const uint64_t *counts,
               long long *values) {
    if (effect == EFFECT_READ && plan->kind == PLAN_IDENTITY)
        for (int i = 0, count = plan->count; i < count; i++)
            values[i] = (long long)counts[i];
    else if (effect != EFFECT_RESET)
        plan_give_terms(plan, true, effect, counts, values);
}
