/* A plugin that brings PAPI into a process. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

/* An optimised build jumps to PAPI, so the return address is the host's, which has no PAPI.
 * With KEEP_FRAME the call returns here. */
#ifdef KEEP_FRAME
#define RETURN(call)                                                                               \
    volatile int status = call;                                                                    \
    return status
#else
#define RETURN(call) return call
#endif

static int create(int *set) {
    RETURN(PAPI_create_eventset(set));
}

static int start(int set) {
    RETURN(PAPI_start(set));
}

static int stop(int set, long long *values) {
    RETURN(PAPI_stop(set, values));
}

static int read_values(int set, long long *values) {
    RETURN(PAPI_read(set, values));
}

static int read_stamped(int set, long long *values, long long *stamp) {
    RETURN(PAPI_read_ts(set, values, stamp));
}

static int accum(int set, long long *values) {
    RETURN(PAPI_accum(set, values));
}

static int reset(int set) {
    RETURN(PAPI_reset(set));
}

static void shut_down(void) {
    PAPI_shutdown();
#ifdef KEEP_FRAME
    __asm__ volatile("");
#endif
}

const struct route plugin_route = {
    PAPI_library_init,
    create,
    PAPI_add_named_event,
    start,
    stop,
    read_values,
    read_stamped,
    accum,
    reset,
    PAPI_cleanup_eventset,
    PAPI_destroy_eventset,
    shut_down,
};

/* For a build that exports nothing. */
#ifdef ROUTE_IN_ENVIRONMENT
__attribute__((constructor)) static void announce(void) {
    char address[32];
    snprintf(address, sizeof address, "%p", (const void *)&plugin_route);
    setenv("PLUGIN_ROUTE", address, 1);
}
#endif
