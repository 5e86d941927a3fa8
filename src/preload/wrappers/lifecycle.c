#include "wrappers/lifecycle.h"

#include "attach/scope.h"
#include "base/named_function.h"
#include "descriptors/control.h"
#include "descriptors/rivals.h"
#include "eventset/served.h"
#include "wrappers/routing.h"

#include <dlfcn.h>

/* Every set begins here, so a PAPI that was loaded at run time is found before it opens any. */
static int bound_create_eventset(int *set) {
    routing_refresh();
    return served.papi.next.create_eventset(set);
}

/* Overflow by timer reopens nothing. Without its lease, the set is looked at anew. */
static int bound_overflow(int set, int code, int threshold, int flags,
                          PAPI_overflow_handler_t handler) {
    control_release_parked();
    return served.papi.next.overflow(set, code, threshold, flags, handler);
}

/* These two free sets without closing their descriptors. */
static int bound_unregister_thread(void) {
    rivals_forget();
    control_release_parked();
    return served.papi.next.unregister_thread();
}

static void bound_shutdown(void) {
    served.papi.next.shutdown();
    routing_forget_sets();
}

static bool is_for_served(void *caller, struct papi *other) {
    return load_acquire(served.global) || routing_resolve(caller, other);
}

EXPORTED int PAPI_create_eventset(int *set) {
    struct papi other;
    if (is_for_served(CALLER, &other))
        return bound_create_eventset(set);
    return other.next.create_eventset ? other.next.create_eventset(set) : PAPI_ENOINIT;
}

EXPORTED int PAPI_overflow(int set, int code, int threshold, int flags,
                           PAPI_overflow_handler_t handler) {
    struct papi other;
    if (is_for_served(CALLER, &other))
        return bound_overflow(set, code, threshold, flags, handler);
    return other.next.overflow ? other.next.overflow(set, code, threshold, flags, handler)
                               : PAPI_ENOINIT;
}

EXPORTED int PAPI_unregister_thread(void) {
    struct papi other;
    if (is_for_served(CALLER, &other))
        return bound_unregister_thread();
    return other.next.unregister_thread ? other.next.unregister_thread() : PAPI_ENOINIT;
}

EXPORTED void PAPI_shutdown(void) {
    struct papi other;
    if (is_for_served(CALLER, &other))
        bound_shutdown();
    else if (other.next.shutdown)
        other.next.shutdown();
}

EXPORTED int dlclose(void *handle) {
    int result = scope_real_dlclose(handle);
    routing_after_unload();
    return result;
}

void *lifecycle_bound_entry(const char *name) {
    static const struct named_function entries[] = {
        {"PAPI_create_eventset", (void *)bound_create_eventset},
        {"PAPI_overflow", (void *)bound_overflow},
        {"PAPI_unregister_thread", (void *)bound_unregister_thread},
        {"PAPI_shutdown", (void *)bound_shutdown},
        {0},
    };
    return named_function_find(entries, name);
}
