/* What the library exports. */
#include "api/routes.h"
#include "api/routing.h"
#include "api/serving.h"
#include "api/verified.h"
#include "attach/scope.h"
#include "config/settings.h"
#include "stats/stats.h"

#include <dlfcn.h>

static bool is_for_served(const void *caller, struct papi_calls *other) {
    return load_acquire(served.global) || routing_resolve(caller, other);
}

#define CALL(name, NAME, parameters, arguments)                                                    \
    COLD static int resolved_##name(UNPACK parameters, void *caller) {                             \
        struct papi_calls other;                                                                   \
        if (!is_for_served(caller, &other))                                                        \
            return other.name ? other.name arguments : PAPI_ENOINIT;                               \
        return served.passes_on ? served.papi.next.name arguments                                  \
                                : BEHIND_GATE(name, UNPACK arguments, caller);                     \
    }                                                                                              \
    NOINLINE static int routed_##name(UNPACK parameters, void *caller) {                           \
        return likely(load_acquire(served.global) && !served.passes_on)                            \
                   ? BEHIND_GATE(name, UNPACK arguments, caller)                                   \
                   : resolved_##name(UNPACK arguments, caller);                                    \
    }                                                                                              \
    EXPORTED int PAPI_##name parameters {                                                          \
        ptrdiff_t gate = load_relaxed(unforked.gates[GATE_EXPORTS]);                               \
        return ROUTE(name, lease_behind(gate), arguments,                                          \
                     gate ? OTHERWISE_##name arguments : routed_##name(UNPACK arguments, CALLER)); \
    }
#include "attach/calls.def"

EXPORTED int PAPI_create_eventset(int *set) {
    struct papi_calls other;
    if (is_for_served(CALLER, &other))
        return (int)routing_call(ROUTING_NEXT(create_eventset), (long)set, 0, 0, 0, 0);
    return other.create_eventset ? other.create_eventset(set) : PAPI_ENOINIT;
}

EXPORTED int PAPI_overflow(int set, int code, int threshold, int flags,
                           PAPI_overflow_handler_t handler) {
    struct papi_calls other;
    if (is_for_served(CALLER, &other))
        return (int)routing_call(ROUTING_NEXT(overflow), set, code, threshold, flags,
                                 (long)handler);
    return other.overflow ? other.overflow(set, code, threshold, flags, handler) : PAPI_ENOINIT;
}

EXPORTED int PAPI_unregister_thread(void) {
    struct papi_calls other;
    if (is_for_served(CALLER, &other))
        return (int)routing_call(ROUTING_NEXT(unregister_thread), 0, 0, 0, 0, 0);
    return other.unregister_thread ? other.unregister_thread() : PAPI_ENOINIT;
}

EXPORTED void PAPI_shutdown(void) {
    struct papi_calls other;
    if (is_for_served(CALLER, &other))
        routing_call(ROUTING_NEXT(shutdown), 0, 0, 0, 0, 0);
    else if (other.shutdown)
        other.shutdown();
}

EXPORTED int dlclose(void *handle) {
    int result = scope_real_dlclose(handle);
    if (!serving_has_begun())
        return result;
    int saved_errno = errno;
    serving_drop_if_unloaded();
    if (settings.stats)
        stats_note_unload();
    errno = saved_errno;
    return result;
}

/* AddressSanitizer refuses to start unless it is the first library. ASAN_OPTIONS still wins. */
EXPORTED __attribute__((no_sanitize("address", "thread", "undefined"))) const char *
__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
