#include "sets/formula.h"

#include "attach/pfm.h"
#include "attach/served.h"
#include "base/lock.h"
#include "base/system.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

enum {
    CACHE_CAPACITY = 256,
    /* PAPI_event_info_t has grown from 7 to 23 KB; only its start is the same in all versions. */
    WORKING_ROOM = 1 << 20,
    STACK_DEPTH = 8,
};

/* Entries are appended under the lock, and read without it. */
static struct {
    struct lock lock;
    unsigned count;
    unsigned generations[CACHE_CAPACITY];
    struct formula formulas[CACHE_CAPACITY];
} cache SPARSE;

static bool take_number(const char **text, int *number) {
    const char *start = *text;
    int64_t value = 0;
    for (; **text >= '0' && **text <= '9' && value <= INT_MAX; ++*text)
        value = value * 10 + (**text - '0');
    *number = (int)value;
    return *text != start && value <= INT_MAX;
}

/* Refuses whatever would trip one of PAPI's assertions, so that PAPI stays the judge of it. */
static bool compile_postfix(struct formula *formula, const char *text) {
    int depth = 0;
    while (*(text += strspn(text, "|"))) {
        if (formula->step_count == FORMULA_STEPS)
            return false;
        struct formula_step *step = &formula->steps[formula->step_count++];
        if (strchr("+-*/#N", *text))
            step->operation = *text++;
        bool has_argument = !step->operation || step->operation == 'N';
        if (has_argument && !take_number(&text, &step->argument))
            return false;
        if (step->operation == 'N' && step->argument >= (int)formula->operand_count)
            return false;
        depth += has_argument || step->operation == '#' ? 1 : -1;
        if (depth < 1 || depth > STACK_DEPTH)
            return false;
    }
    return depth == 1;
}

static bool compile_kind(struct formula *formula, const PAPI_event_info_t *info) {
    static const char *const kinds[] = {[FORMULA_FIRST] = "DERIVED_CMPD",
                                        [FORMULA_ADD] = "DERIVED_ADD",
                                        [FORMULA_SUBTRACT] = "DERIVED_SUB",
                                        [FORMULA_PER_SECOND] = "DERIVED_PS",
                                        [FORMULA_ADD_PER_SECOND] = "DERIVED_ADD_PS",
                                        [FORMULA_POSTFIX] = "DERIVED_POSTFIX"};
    bool is_plain = strcmp(info->derived, "NOT_DERIVED") == 0;
    unsigned kind = FORMULA_FIRST;
    while (!is_plain && kind < COUNT_OF(kinds) && strcmp(info->derived, kinds[kind]) != 0)
        kind++;
    formula->kind = kind;
    if (kind == FORMULA_POSTFIX) {
        bool maybe_truncated = strlen(info->postfix) >= sizeof info->postfix - 1;
        return !maybe_truncated && compile_postfix(formula, info->postfix);
    }
    return kind < COUNT_OF(kinds) && (kind != FORMULA_PER_SECOND || formula->operand_count > 1);
}

static bool compile_from(struct formula *formula, const PAPI_event_info_t *info) {
    const PAPI_hw_info_t *hardware = served.papi.own.get_hardware_info();
    if (!hardware || info->count < 1 || info->count > FORMULA_OPERANDS)
        return false;
    formula->megahertz = hardware->cpu_max_mhz;
    formula->operand_count = info->count;
    for (unsigned i = 0; i < info->count; i++) {
        struct perf_event_attr attribute;
        if (!pfm_encode(&served.papi, info->name[i], &attribute))
            return false;
        struct encoding encoding = encoding_of(&attribute);
        /* By member, so that the padding stays zero for memcmp. */
        formula->operands[i].native_code = info->code[i];
        formula->operands[i].encoding.type = encoding.type;
        formula->operands[i].encoding.config = encoding.config;
        formula->operands[i].encoding.config1 = encoding.config1;
    }
    return compile_kind(formula, info);
}

/* After a second PAPI_library_init, an equal entry is renewed instead of added again. */
static const struct formula *keep(const struct formula *formula) {
    struct hold hold;
    lock_take(&cache.lock, &hold);
    unsigned place = 0;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): its padding is zero
    while (place < cache.count && memcmp(&cache.formulas[place], formula, sizeof *formula) != 0)
        place++;
    if (place < CACHE_CAPACITY) {
        store_relaxed(cache.generations[place], load_relaxed(served.generation));
        if (place == cache.count) {
            memcpy(&cache.formulas[place], formula, sizeof *formula);
            store_release(cache.count, place + 1);
        }
    }
    lock_release(&hold);
    return place < CACHE_CAPACITY ? &cache.formulas[place] : NULL;
}

/* An event that is not understood gets a formula without operands, so that it is tried once. */
static const struct formula *compile(int event_code) {
    struct formula *formula = system_allocate(WORKING_ROOM, PROT_READ | PROT_WRITE);
    if (!formula)
        return NULL;
    int saved_errno = errno;
    PAPI_event_info_t *info = (PAPI_event_info_t *)(formula + 1);
    formula->event_code = event_code;
    if (served.papi.own.get_event_info(event_code, info) != PAPI_OK || !compile_from(formula, info))
        formula->operand_count = 0;
    const struct formula *kept = keep(formula);
    munmap(formula, WORKING_ROOM);
    errno = saved_errno;
    return kept;
}

const struct formula *formula_find(int event_code, bool may_compile) {
    /* A native event has none, and asking about one crashes on a thread that PAPI does not know. */
    if (!(event_code & PAPI_PRESET_MASK))
        return NULL;
    const struct formula *found = NULL;
    unsigned count = load_acquire(cache.count);
    for (unsigned place = 0; place < count && !found; place++)
        if (cache.formulas[place].event_code == event_code &&
            load_relaxed(cache.generations[place]) == load_relaxed(served.generation))
            found = &cache.formulas[place];
    if (!found && may_compile && count < CACHE_CAPACITY) {
        found = compile(event_code);
    }
    return found && found->operand_count ? found : NULL;
}

/* PAPI divides by zero here, which on x86 kills the program. */
int64_t formula_per_second(const struct formula *formula, uint64_t units, int64_t cycles) {
    int64_t scaled = (int64_t)(units * (uint64_t)formula->megahertz * 1000000);
    return cycles > 0 ? scaled / cycles : 0;
}

int64_t formula_evaluate_postfix(const struct formula *formula, const uint8_t *events,
                                 const int64_t *counts) {
    double below[STACK_DEPTH] = {0}, top = 0;
    unsigned depth = 0;
    for (unsigned i = 0; i < formula->step_count; i++) {
        const struct formula_step *step = &formula->steps[i];
        if (step->operation == '+') {
            top = below[--depth] + top;
        } else if (step->operation == '-') {
            top = below[--depth] - top;
        } else if (step->operation == '*') {
            top = below[--depth] * top;
        } else if (step->operation == '/') {
            top = below[--depth] / top;
        } else {
            below[depth++] = top;
            top = step->operation == 'N'   ? (double)counts[events[step->argument]]
                  : step->operation == '#' ? formula->megahertz * 1000000.0
                                           : step->argument;
        }
    }
    return (int64_t)top;
}
