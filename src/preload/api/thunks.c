#include "api/thunks.h"

#include "api/entries.h"
#include "api/routes.h"
#include "api/verified.h"
#include "base/named_function.h"
#include "views/hooks.h"

#include <stdlib.h>

#define CALL(name, NAME, parameters, arguments)                                                    \
    static int entry_##name parameters {                                                           \
        ptrdiff_t gate = load_relaxed(unforked.gates[GATE_ENTRIES]);                               \
        return ROUTE(name, lease_behind(gate), arguments,                                          \
                     gate ? OTHERWISE_##name arguments                                             \
                          : BEHIND_GATE(name, UNPACK arguments, CALLER));                          \
    }
#include "attach/calls.def"

void *thunks_hot(const char *name) {
    static const struct named_function entries[] = {
#define CALL(name, NAME, parameters, arguments) {"PAPI_" #name, (void *)entry_##name},
#include "attach/calls.def"
        {0}};
    return named_function_find(entries, name);
}

static const struct entry entries[] = {
#define ENTRY(name, class, set_position) {#name, class, set_position},
#include "api/entries.def"
};

static int compare_name(const void *name, const void *entry) {
    const char *left = name, *right = ((const struct entry *)entry)->name;
    return left[0] != right[0] ? left[0] - right[0] : strcmp(left, right);
}

static const struct entry *entry_named(const char *name) {
    return bsearch(name + strlen("PAPI_"), entries, COUNT_OF(entries), sizeof *entries,
                   compare_name);
}

/* PAPI 6 dropped two calls and gained others. Programs define those that their PAPI lacks. */
static const struct entry *entry_in(const struct papi *papi, const char *name) {
    bool is_old = strcmp(name, "PAPI_flips") == 0 || strcmp(name, "PAPI_flops") == 0;
    bool is_new = strstr(name, "_hl_") || strstr(name, "_rate");
    bool lacks =
        (is_old || is_new) && is_old == (papi->version >= PAPI_VERSION_NUMBER(6, 0, 0, 0) ||
                                         papi_symbol(papi, "PAPI_rate_stop"));
    return name[0] == 'P' && !lacks ? entry_named(name) : NULL;
}

bool thunks_know_all(const struct papi *papi) {
    const struct papi_symbol *symbol = papi->symbols->items, *end = symbol + papi->symbols->count;
    while (symbol < end && (symbol->name[0] != 'P' || entry_in(papi, symbol->name)))
        symbol++;
    return symbol == end;
}

long thunks_call(const char *name, void *function, const long arguments[MOST_ARGUMENTS]) {
    return entries_enter(entry_named(name), (any_function *)function, arguments);
}

/* A jump carries no argument, so each redirected function has a thunk that knows its slot. */
enum { SLOTS = 48 };
static struct slot {
    const struct entry *entry;
    void *original;
} slots[SLOTS];

#define EIGHT_SLOTS(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_SLOT(X)                                                                               \
    EIGHT_SLOTS(X, 00)                                                                             \
    EIGHT_SLOTS(X, 01) EIGHT_SLOTS(X, 02) EIGHT_SLOTS(X, 03) EIGHT_SLOTS(X, 04) EIGHT_SLOTS(X, 05)
#define DEFINE_THUNK(octal)                                                                        \
    static long thunk_##octal(PARAMETERS) {                                                        \
        return entries_enter(slots[octal].entry, (any_function *)slots[octal].original,            \
                             (const long[]){a, b, c, d, e, f, g, h});                              \
    }
#define LIST_THUNK(octal) thunk_##octal,
EACH_SLOT(DEFINE_THUNK)
static any_function *const thunks[SLOTS] = {EACH_SLOT(LIST_THUNK)};

static bool is_left_alone(enum entry_class class, const struct papi *papi, bool may_fall_behind) {
    return class == FREE || (class == CLOCK && papi_is_library(&papi->object)) ||
           (class == STATE && !may_fall_behind);
}

static const char *list_redirections(const struct papi *papi, bool may_fall_behind,
                                     struct redirection *list, size_t *count) {
    const struct papi_symbols *symbols = papi->symbols;
    for (unsigned i = 0; i < symbols->count; i++) {
        const struct papi_symbol *symbol = &symbols->items[i];
        const struct entry *entry = entry_in(papi, symbol->name);
        if (!entry || is_left_alone(entry->class, papi, may_fall_behind))
            continue;
        if (*count == SLOTS || symbols->overflowed)
            return "it has too many functions named as PAPI's are; rename the program's own";
        if (papi_function(papi, symbol->name) != symbol->address)
            return "the program has a function with the name of one of PAPI's; rename it";
        void *replacement = entry->class == HOT     ? thunks_hot(symbol->name)
                            : entry->class == STATE ? (void *)entries_state
                                                    : (void *)thunks[*count];
        slots[*count].entry = entry;
        list[*count] = (struct redirection){symbol->address, symbol->size, replacement,
                                            &slots[*count].original};
        ++*count;
    }
    const struct papi_symbol *read = papi_symbol(papi, "read");
    for (unsigned i = 0; read && i < symbols->count; i++)
        if (&symbols->items[i] != read && strcmp(symbols->items[i].name, "read") == 0)
            read = NULL; /* One of them is the program's. */
    if (read && object_imports(&papi->object, "__read"))
        list[(*count)++] = (struct redirection){read->address, read->size, hooks_read_past_appio,
                                                (void **)&hooks_appio_read};
    return NULL;
}

const char *thunks_redirect(struct papi *papi, bool may_fall_behind,
                            struct trampolines *trampolines) {
    static struct redirection list[SLOTS + 1];
    size_t count = 0;
    const char *refusal = list_redirections(papi, may_fall_behind, list, &count);
    if (refusal || (refusal = redirect_entries(&papi->object, list, count, trampolines)))
        return refusal;
    for (size_t i = 0; i < count; i++)
        papi_repoint(&papi->own, list[i].function, *list[i].original);
    papi->real = papi->own;
    return NULL;
}
