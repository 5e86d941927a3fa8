/* One copy of PAPI in the process: a libpapi, or an object that embeds one. */
#pragma once

#include "attach/object.h"

#include <papi.h>

/* The calls that this library exports in PAPI's place. */
#define PAPI_WRAPPED_CALLS(X)                                                                      \
    X(start)                                                                                       \
    X(stop)                                                                                        \
    X(read)                                                                                        \
    X(read_ts) X(accum) X(reset) X(create_eventset) X(overflow) X(unregister_thread) X(shutdown)

/* The calls that it makes for its own ends, which no other preload should see. */
#define PAPI_CONSULTED_CALLS(X)                                                                    \
    X(list_events)                                                                                 \
    X(read)                                                                                        \
    X(state)                                                                                       \
    X(num_events)                                                                                  \
    X(get_opt)                                                                                     \
    X(get_real_cyc)                                                                                \
    X(get_event_info)                                                                              \
    X(event_code_to_name) X(get_hardware_info) X(get_eventset_component) X(get_component_info)

#define PAPI_POINTER(name) __typeof__(PAPI_##name) *name; // NOLINT(bugprone-macro-parentheses)

struct papi {
    struct {
        PAPI_WRAPPED_CALLS(PAPI_POINTER)
    } next; /* Where each call would go without this library; NULL if nowhere. */
    struct {
        PAPI_CONSULTED_CALLS(PAPI_POINTER)
    } own;
    bool complete;   /* All of `own` is there. */
    bool interposed; /* Another preload stands between, and must see every call. */
    int version;     /* Negative while PAPI will not say. */
    struct object object;
};

bool papi_is_copy(const struct object *object);
bool papi_is_caller(const struct object *object);

/* An address in the copy that the global scope offers after this library, or NULL. */
const void *papi_global_copy(void);

/* An address in the copy that a dlopen handle's own dependencies offer, or NULL. */
const void *papi_copy_of_handle(void *handle);

/* `copy` is an address in one. Without one, only other preloads' definitions are found. */
void papi_load(struct papi *papi, const void *copy);

/* papi->next by exported name; NULL for any other name. */
void *papi_next_function(const struct papi *papi, const char *name);
