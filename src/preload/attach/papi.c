#include "attach/papi.h"

#include "arch/decode.h"
#include "attach/glibc.h"

#include <stddef.h>
#include <string.h>

/* In every PAPI, and of no interest to other preloads. */
#define MARKER "PAPI_list_events"

bool papi_is_copy(const struct object *object) {
    return object_function(object, MARKER) != NULL;
}

static bool is_papis(const char *name, void *unused) {
    (void)unused;
    return strncmp(name, "PAPI_", strlen("PAPI_")) == 0;
}

bool papi_is_caller(const struct object *object) {
    return papi_is_copy(object) || object_any_need(object, is_papis, NULL);
}

/* A failure of ours must not show in the host's dlerror. */
static void *look_up(void *handle, const char *name) {
    void *function = glibc.dlsym(handle, name);
    if (!function)
        glibc.dlerror();
    return function;
}

/* Without libdl nothing was loaded at run time, so load order is the global scope. */
static void *next_global(struct named_function loaded) {
    return loaded.function && glibc.dlsym ? look_up(RTLD_NEXT, loaded.name) : loaded.function;
}

const void *papi_global_copy(void) {
    return next_global((struct named_function){MARKER, object_next_function(MARKER)});
}

const void *papi_copy_of_handle(void *handle) {
    return look_up(handle, MARKER);
}

bool papi_is_library(const struct object *object) {
    return object->soname && strncmp(object->soname, "libpapi.so", strlen("libpapi.so")) == 0;
}

/* A name with a dot is a compiler's fragment of a function. */
static void list_symbol(const char *name, void *address, size_t size, void *context) {
    struct papi_symbols *symbols = context;
    if (strchr(name, '.'))
        return;
    if (symbols->count == COUNT_OF(symbols->items)) {
        symbols->overflowed = true;
        return;
    }
    struct papi_symbol *symbol = &symbols->items[symbols->count++];
    *symbol = (struct papi_symbol){.address = address, .size = size};
    memcpy(symbol->name, name, strnlen(name, sizeof symbol->name - 1));
}

enum symtab_result papi_list_symbols(const struct object *object, struct papi_symbols *symbols) {
    /* An object that embeds PAPI may export only part of it, or none of its libpfm4. */
    enum symtab_result result = papi_is_library(object) && papi_is_copy(object)
                                    ? SYMTAB_STRIPPED
                                    : symtab_visit_papi(object, list_symbol, symbols);
    if (result == SYMTAB_FOUND || !papi_is_copy(object))
        return result;
    object_for_each_function(object, "PAPI_", list_symbol, symbols);
    if (!object_imports(object, "read"))
        object_for_each_function(object, "read", list_symbol, symbols);
    return SYMTAB_FOUND;
}

const struct papi_symbol *papi_symbol(const struct papi *papi, const char *name) {
    for (unsigned i = 0; papi->symbols && i < papi->symbols->count; i++)
        if (strcmp(papi->symbols->items[i].name, name) == 0)
            return &papi->symbols->items[i];
    return NULL;
}

void *papi_function(const struct papi *papi, const char *name) {
    void *function = papi->object.end ? object_function(&papi->object, name) : NULL;
    const struct papi_symbol *symbol = function ? NULL : papi_symbol(papi, name);
    return symbol ? symbol->address : function;
}

/* An optimiser that could carry one of PAPI's functions into its caller would first have carried
 * the tiny lookup, which is in another file, into that function. */
static bool is_compiled_apart(const struct papi *papi) {
    static const char *const names[] = {
#define CALL(name, NAME, parameters, arguments) "PAPI_" #name,
#include "attach/calls.def"
        "PAPI_state"};
    const struct papi_symbol *lookup = papi_symbol(papi, SYMTAB_LOOKUP);
    for (size_t i = 0; lookup && i < COUNT_OF(names); i++) {
        const struct papi_symbol *caller = papi_symbol(papi, names[i]);
        if (!caller ||
            !instruction_calls(caller->address, caller->size, (uintptr_t)lookup->address))
            return false;
    }
    return lookup != NULL;
}

/* A library has no symbol for that lookup. But an optimiser that may inline its exported functions
 * leaves no call of this tiny one, by its import or from its Fortran wrapper. */
static bool keeps_calling_its_exports(const struct object *library) {
    enum { WRAPPER_BYTES = 48 };
    const void *wrapper = object_function(library, "papif_get_real_usec");
    uintptr_t tiny = (uintptr_t)object_function(library, "PAPI_get_real_usec");
    return object_imports(library, "PAPI_get_real_usec") ||
           (wrapper && instruction_calls(wrapper, WRAPPER_BYTES, tiny));
}

bool papi_may_fall_behind(const struct papi *papi) {
    return papi_is_library(&papi->object)
               ? object_has_thread_storage(&papi->object) &&
                     keeps_calling_its_exports(&papi->object)
               : papi_symbol(papi, SYMTAB_MASTER) && is_compiled_apart(papi);
}

static void *next_function(struct papi *papi, struct named_function loaded, void *own) {
    void *global = next_global(loaded);
    struct object definer;
    if (!global || global == own || !object_containing(global, &definer) || papi_is_copy(&definer))
        return own;
    papi->interposed = true;
    return global;
}

static const struct member {
    const char *name;
    size_t offset;
} members[] = {
#define MEMBER(name) {"PAPI_" #name, offsetof(struct papi_calls, name)},
#define CALL(name, NAME, parameters, arguments) MEMBER(name)
#include "attach/calls.def"
    PAPI_LIFETIME_CALLS(MEMBER) PAPI_CONSULTED_CALLS(MEMBER)};

/* The consulted calls come last. */
enum { EXPORTED_MEMBERS = offsetof(struct papi_calls, list_events) / sizeof(void *) };

static void **place_of(struct papi_calls *calls, const struct member *member) {
    return (void **)((char *)calls + member->offset);
}

void **papi_call_by_name(struct papi_calls *calls, const char *name) {
    for (const struct member *member = members; member < members + COUNT_OF(members); member++)
        if (strcmp(member->name, name) == 0)
            return place_of(calls, member);
    return NULL;
}

void papi_repoint(struct papi_calls *calls, const void *from, void *to) {
    for (const struct member *member = members; member < members + COUNT_OF(members); member++)
        if (*place_of(calls, member) == from)
            *place_of(calls, member) = to;
}

void papi_load(struct papi *papi, const void *copy, const struct papi_symbols *symbols) {
    *papi = (struct papi){.symbols = symbols};
    papi->complete = copy && object_containing(copy, &papi->object);
    struct named_function loaded[EXPORTED_MEMBERS + 1] = {0};
    for (size_t i = 0; i < EXPORTED_MEMBERS; i++)
        loaded[i].name = members[i].name;
    object_next_functions(loaded);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        void *own = papi_function(papi, members[i].name);
        *place_of(&papi->own, &members[i]) = own;
        if (i < EXPORTED_MEMBERS)
            *place_of(&papi->next, &members[i]) = next_function(papi, loaded[i], own);
        papi->complete &= own != NULL;
    }
    papi->real = papi->next;
    if (papi->complete)
        papi->version = papi->own.get_opt(PAPI_LIB_VERSION, NULL);
}
