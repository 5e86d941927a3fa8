/* One copy of PAPI in the process: a libpapi, or an object that embeds one. */
#pragma once

#include "attach/object.h"
#include "attach/symtab.h"

#include <papi.h>

/* The calls that are exported beside the six, because the descriptors do not show what they did. */
#define PAPI_LIFETIME_CALLS(X) X(create_eventset) X(overflow) X(unregister_thread) X(shutdown)

/* The calls that the library makes for its own ends, which no other preload should see. */
#define PAPI_CONSULTED_CALLS(X)                                                                    \
    X(list_events)                                                                                 \
    X(state)                                                                                       \
    X(num_events)                                                                                  \
    X(get_opt)                                                                                     \
    X(get_real_cyc)                                                                                \
    X(get_event_info)                                                                              \
    X(event_code_to_name) X(get_hardware_info) X(get_eventset_component) X(get_component_info)

#define PAPI_POINTER(name) __typeof__(PAPI_##name) *name; // NOLINT(bugprone-macro-parentheses)

struct papi_calls {
#define CALL(name, NAME, parameters, arguments) PAPI_POINTER(name)
#include "attach/calls.def"
    PAPI_LIFETIME_CALLS(PAPI_POINTER)
    PAPI_CONSULTED_CALLS(PAPI_POINTER)
};

/* The functions of a copy, by name. */
struct papi_symbols {
    unsigned count;
    bool overflowed;
    struct papi_symbol {
        char name[48];
        void *address;
        size_t size;
    } items[1024];
};

struct papi {
    struct papi_calls next; /* Where each exported call would go without this library, or NULL. */
    struct papi_calls own;  /* PAPI's own code, past any redirection. */
    struct papi_calls real; /* Where a call that PAPI has to make goes: one of those two. */
    bool complete;          /* All of `own` is there. */
    bool interposed;        /* Another preload stands between. */
    int version;            /* Negative while PAPI will not say. */
    struct object object;
    const struct papi_symbols *symbols; /* If the object does not export them. */
};

/* Whether the object exports a PAPI. */
bool papi_is_copy(const struct object *object);
bool papi_is_caller(const struct object *object);

/* Whether it holds PAPI and nothing else. */
bool papi_is_library(const struct object *object);

/* An address in the copy that the global scope offers after this library, or NULL. */
const void *papi_global_copy(void);

/* An address in the copy that a dlopen handle's own dependencies offer, or NULL. */
const void *papi_copy_of_handle(void *handle);

/* Lists an object's PAPI functions, from its file or else its exports. */
enum symtab_result papi_list_symbols(const struct object *object, struct papi_symbols *symbols);

/* `copy` is an address in one. Without one, only other preloads' definitions are found.
 * `symbols` may be NULL for a copy that is exported. */
void papi_load(struct papi *papi, const void *copy, const struct papi_symbols *symbols);

/* A function of the copy's own object, or NULL. */
const struct papi_symbol *papi_symbol(const struct papi *papi, const char *name);
void *papi_function(const struct papi *papi, const char *name);

/* Whether its entries are the only way to its sets, and its masters are the threads. Ask before
 * redirecting them. */
bool papi_may_fall_behind(const struct papi *papi);

/* The member for a call, by exported name; NULL for any other name. */
void **papi_call_by_name(struct papi_calls *calls, const char *name);

/* Changes the members that hold one function to another. */
void papi_repoint(struct papi_calls *calls, const void *from, void *to);
