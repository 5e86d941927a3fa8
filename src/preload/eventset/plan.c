/* PAPI itself says what the plan is: we answer its read with made-up counts, and see where each
 * comes out. A derived value is compiled, and must then come out as PAPI's does. */
#include "eventset/plan.h"

#include <signal.h>

enum { TRIALS = 2 };

THREAD_LOCAL struct plan plan;

struct trial {
    int64_t counts[GROUP_CAPACITY];
    long long values[GROUP_CAPACITY];
};

/* Far apart, in opposite orders, and small enough that no formula overflows or traps. */
static int64_t made_up_count(unsigned trial, unsigned lane, unsigned lanes) {
    int64_t rank = trial ? lanes - lane : lane + 1;
    return rank * rank * rank * 1009 + rank * 37 + 11 + (int64_t)trial * 102;
}

static bool run_trials(const struct group *group, struct trial *trials) {
    bool answered = true;
    for (unsigned t = 0; t < TRIALS && answered; t++) {
        for (unsigned lane = 0; lane < group->count; lane++)
            trials[t].counts[lane] = made_up_count(t, lane, group->count);
        for (int i = 0; i < plan.count; i++)
            trials[t].values[i] = -1;
        thread.probe = (const uint64_t *)trials[t].counts;
        thread.last_read = NULL;
        answered = served.papi.own.read(plan.set, trials[t].values) == PAPI_OK &&
                   thread.last_read == group;
        thread.probe = NULL;
    }
    return answered;
}

static bool agrees_with_papi(int position, const struct trial *trials) {
    for (unsigned t = 0; t < TRIALS; t++)
        if (term_value(&plan.terms[position], trials[t].counts) != trials[t].values[position])
            return false;
    return true;
}

/* The native event behind each lane, as far as the terms so far have shown it. */
struct lane_use {
    unsigned native_codes[GROUP_CAPACITY];
    unsigned first_unseen;
};

/* Events that differ only in their domain encode alike. PAPI opens them in order of first use. */
static bool place_operand(const struct group *group, const struct formula_operand *operand,
                          struct lane_use *use, uint8_t *result) {
    unsigned best = group->count;
    for (unsigned lane = 0; lane < group->count; lane++) {
        if (!encoding_equals(&group->encodings[lane], &operand->encoding))
            continue;
        if (use->native_codes[lane] == operand->native_code) {
            best = lane;
            break;
        }
        if (best == group->count || lane == use->first_unseen)
            best = lane;
    }
    if (best == group->count)
        return false;
    use->native_codes[best] = operand->native_code;
    use->first_unseen += best == use->first_unseen;
    *result = (uint8_t)best;
    return true;
}

static bool find_term(const struct group *group, int position, const struct trial *trials,
                      struct lane_use *use, bool may_compile) {
    struct term *term = &plan.terms[position];
    term->formula = NULL;
    for (unsigned lane = 0; lane < group->count; lane++) {
        term->lanes[0] = (uint8_t)lane;
        if (agrees_with_papi(position, trials)) {
            use->first_unseen += lane == use->first_unseen;
            return true;
        }
    }
    term->formula = formula_find(plan.codes[position], may_compile);
    for (unsigned i = 0; term->formula && i < term->formula->operand_count; i++)
        if (!place_operand(group, &term->formula->operands[i], use, &term->lanes[i]))
            return false;
    return term->formula && agrees_with_papi(position, trials);
}

static void build(int set, const struct group *group, bool may_compile) {
    plan.group_serial = group->facts.serial;
    plan.set = set;
    plan.count = GROUP_CAPACITY + 1;
    plan.usable = plan.identity = false;
    struct trial trials[TRIALS];
    if (served.papi.own.list_events(set, plan.codes, &plan.count) != PAPI_OK ||
        plan.count > GROUP_CAPACITY || group->loan.active || !run_trials(group, trials))
        return;

    struct lane_use use = {0};
    bool identity = plan.count == (int)group->count;
    for (int i = 0; i < plan.count; i++) {
        if (!find_term(group, i, trials, &use, may_compile))
            return;
        identity = identity && !plan.terms[i].formula && plan.terms[i].lanes[0] == i;
    }
    plan.usable = true;
    plan.identity = identity;
}

void plan_prepare(int set, struct group *group, bool may_compile) {
    if (plan.group_serial == group->facts.serial && plan.set == set && plan_lists_events_of(set))
        return;
    /* A handler that read the set now would be given the made-up counts. Faults stay deliverable:
     * a blocked one kills. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t asynchronous, before;
    sigfillset(&asynchronous);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&asynchronous, faults[i]);
    sigprocmask(SIG_BLOCK, &asynchronous, &before);
    build(set, group, may_compile);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
