#include "attach/papi.h"

#include "attach/glibc.h"
#include "base/named_function.h"

/* In every PAPI, and of no interest to other preloads. */
#define MARKER "PAPI_list_events"

bool papi_is_copy(const struct object *object) {
    return object_function(object, MARKER) != NULL;
}

bool papi_is_caller(const struct object *object) {
    return papi_is_copy(object) || object_needs_prefix(object, "PAPI_");
}

/* A failure of ours must not show in the host's dlerror. */
static void *look_up(void *handle, const char *name) {
    void *function = glibc.dlsym(handle, name);
    if (!function)
        glibc.dlerror();
    return function;
}

/* Without libdl nothing was loaded at run time, so load order is the global scope. */
static void *next_global(const char *name) {
    void *loaded = object_next_function(name);
    return loaded && glibc.dlsym ? look_up(RTLD_NEXT, name) : loaded;
}

const void *papi_global_copy(void) {
    return next_global(MARKER);
}

const void *papi_copy_of_handle(void *handle) {
    return look_up(handle, MARKER);
}

static void *own_function(const struct papi *papi, const char *name) {
    return papi->object.end ? object_function(&papi->object, name) : NULL;
}

static void *next_function(struct papi *papi, const char *name) {
    void *global = next_global(name);
    struct object definer;
    if (!global || !object_containing(global, &definer) || papi_is_copy(&definer))
        return own_function(papi, name);
    papi->interposed = true;
    return global;
}

void papi_load(struct papi *papi, const void *copy) {
    *papi = (struct papi){0};
    papi->complete = copy && object_containing(copy, &papi->object);

#define LOAD_NEXT(name) papi->next.name = next_function(papi, "PAPI_" #name);
    PAPI_WRAPPED_CALLS(LOAD_NEXT)
#define LOAD_OWN(name)                                                                             \
    papi->own.name = own_function(papi, "PAPI_" #name);                                            \
    papi->complete &= papi->own.name != NULL;
    PAPI_CONSULTED_CALLS(LOAD_OWN)

    if (papi->complete)
        papi->version = papi->own.get_opt(PAPI_LIB_VERSION, NULL);
}

void *papi_next_function(const struct papi *papi, const char *name) {
#define LIST_NEXT(call) {"PAPI_" #call, (void *)papi->next.call},
    const struct named_function functions[] = {PAPI_WRAPPED_CALLS(LIST_NEXT){0}};
    return named_function_find(functions, name);
}
