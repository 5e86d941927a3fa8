/* faults [-e EVENT -e EVENT] CASE [WORD...] */
#define _GNU_SOURCE
#include "faults.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS_TO_HANG = 60 };

const struct route papi = IMPORTED_ROUTE;
const char *events[2] = {"UOPS_ISSUED:ANY", "L1D:REPLACEMENT"};
static char **words;

bool asked(const char *word) {
    for (char **given = words; *given; given++)
        if (strcmp(*given, word) == 0)
            return true;
    return false;
}

int new_set(void) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_assign_eventset_component(set, 0));
    if (asked("multiplexed"))
        MUST(PAPI_set_multiplex(set));
    for (int i = 0; i < LENGTH(events); i++)
        MUST(PAPI_add_named_event(set, events[i]));
    return set;
}

int hot_set(void) {
    int set = new_set();
    heat(&papi, set);
    return set;
}

pthread_t spawn(void *(*function)(void *)) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

void *join(pthread_t thread) {
    void *result;
    REQUIRE(pthread_join(thread, &result) == 0);
    return result;
}

int main(int argc, char **argv) {
#define CASE(name)                                                                                 \
    { #name, name }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(race),
        CASE(contended),
        CASE(recycled_number),
        CASE(unknown_thread),
        CASE(cancellation),
        CASE(closed_for_pipe),
        CASE(closed_for_event),
        CASE(reused_stderr),
        CASE(bare_child),
        CASE(long_names),
        CASE(untested_group),
        CASE(signal_after_visit),
        CASE(lost_counters),
    };
    for (int given = 0; getopt(argc, argv, "e:") == 'e'; given++)
        events[given % 2] = optarg;
    int chosen = 0;
    while (optind < argc && chosen < LENGTH(cases) && strcmp(cases[chosen].name, argv[optind]) != 0)
        chosen++;
    REQUIRE(optind < argc && chosen < LENGTH(cases));
    words = argv + optind + 1;
    setvbuf(stdout, NULL, _IOLBF, 0); /* Some cases fork. */
    alarm(SECONDS_TO_HANG);
    initialise(PAPI_library_init);
    MUST(PAPI_thread_init(pthread_self));
    MUST(PAPI_multiplex_init());
    cases[chosen].run();
    puts("end");
    return 0;
}
