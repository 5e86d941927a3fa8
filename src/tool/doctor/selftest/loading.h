/* PAPI is loaded at run time, so that the command needs none and can try any. */
#pragma once

#include <papi.h>
#include <stdbool.h>

#define PAPI_FUNCTIONS(X)                                                                          \
    X(library_init)                                                                                \
    X(get_opt)                                                                                     \
    X(get_component_info)                                                                          \
    X(strerror)                                                                                    \
    X(thread_init)                                                                                 \
    X(unregister_thread)                                                                           \
    X(create_eventset)                                                                             \
    X(assign_eventset_component)                                                                   \
    X(add_named_event)                                                                             \
    X(list_events)                                                                                 \
    X(cleanup_eventset)                                                                            \
    X(multiplex_init)                                                                              \
    X(set_multiplex) X(overflow) X(start) X(stop) X(read) X(read_ts) X(accum) X(reset)

#define PAPI_MEMBER(name) __typeof__(&PAPI_##name) name; // NOLINT(bugprone-macro-parentheses)
extern struct papi_functions { PAPI_FUNCTIONS(PAPI_MEMBER) } papi;
extern void *papi_library;

/* Loads the libraries in order. PAPI is in the last, where "" is this process's own program;
 * without any, it is the one on the loader's path. SELFTEST_FUNCTIONS has " NAME=ADDRESS" for each
 * function of a PAPI that is not exported. Prints the fact `no_papi` if it fails. */
bool load_papi(char **libraries);
void start_papi(void);

_Noreturn void give_up(const char *what, const char *why);
void check(int status, const char *what);
#define MUST(name, ...) check(papi.name(__VA_ARGS__), "PAPI_" #name)
