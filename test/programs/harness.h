/* What the test programs share. They print to stdout what must not depend on papifast, and to
 * stderr, as facts, what does. */
#pragma once

#include "../rigs/simpmu/simpmu.h"

#include <papi.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the program if the condition is false, or the PAPI call fails. */
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
#define MUST(call) must(call, #call, __FILE__, __LINE__)
_Noreturn void give_up(const char *text, const char *file, int line);
void must(int status, const char *text, const char *file, int line);

/* NULL unless the simulated PMU is preloaded. */
extern const struct simpmu_controls *simpmu;

/* Offers each PAPI version in turn, so that one binary runs with any libpapi. */
void initialise(int (*library_init)(int));

/* Causes so many page faults. */
void touch_pages(long count);

/* Prints "fact NAME VALUE". */
void fact(const char *name, long value);

/* Prints as facts what the simulator saw between the two calls, on this thread:
 * NAME.kernel (system calls on events), NAME.rdpmcs, NAME.maps and others. */
void watch_calls(void);
void report_calls(const char *name);
long system_calls_in(const struct simpmu_calls *calls);

/* The ways to a PAPI function: through the program's imports, or straight into a library. */
struct route {
    int (*library_init)(int);
    int (*create_eventset)(int *);
    int (*add_named_event)(int, const char *);
    int (*start)(int);
    int (*stop)(int, long long *);
    int (*read)(int, long long *);
    int (*read_ts)(int, long long *, long long *);
    int (*accum)(int, long long *);
    int (*reset)(int);
    int (*cleanup_eventset)(int);
    int (*destroy_eventset)(int *);
    void (*shutdown)(void);
};

#define IMPORTED_ROUTE                                                                             \
    {                                                                                              \
        PAPI_library_init, PAPI_create_eventset, PAPI_add_named_event, PAPI_start, PAPI_stop,      \
            PAPI_read, PAPI_read_ts, PAPI_accum, PAPI_reset, PAPI_cleanup_eventset,                \
            PAPI_destroy_eventset, PAPI_shutdown                                                   \
    }

struct route route_by_handle(void *handle);
/* A handle on the loaded library that holds the function. */
void *handle_of(int (*function)(int));

/* Moves the counters: the simulator's, or else the page faults, which show() prints in units. */
void work(long units);
void show(const char *label, int status, const long long *values, int count);
/* Uses a stopped set until papifast has every reason to make it fast. */
void heat(const struct route *papi, int set);
/* Makes each call on a stopped set of two events, prints the results and reports the calls. */
void measure(const struct route *papi, int set, const char *name);
int make_pair(const struct route *papi, const char *first, const char *second);
void discard(const struct route *papi, int set);
