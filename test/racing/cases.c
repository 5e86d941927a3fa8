/* cases NAME WORK EVENT...    Exit status 77: this kernel does not allow the case. */
#include "cases.h"

#include <stdio.h>
#include <string.h>

static char **words;
static int word_count;

void begin(unsigned long (*thread_id)(void)) {
    initialise(PAPI_library_init);
    MUST(PAPI_thread_init(thread_id));
    workload_choose(words, word_count);
}

int make_set(int event_count) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_events(set, workload.codes, event_count));
    return set;
}

void count_regions(int set, int regions) {
    for (int i = 0; i < regions; i++) {
        long long values[MAX_EVENTS];
        MUST(PAPI_start(set));
        workload_do(1);
        MUST(PAPI_stop(set, values));
        REQUIRE(values[0] >= workload.unit * workload.rates[0]);
    }
}

pthread_t spawn(void *(*function)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
#define CASE(name) {#name, name}
        CASE(openmp_teams),       CASE(unregister_in_destructor),
        CASE(destroy_and_create), CASE(clone_with_parents_pid),
        CASE(global_option),      CASE(monitor),
        CASE(handlers),           CASE(paused_owner_read),
        CASE(paused_owner_state), CASE(paused_owner_fork),
        CASE(paused_owner_init),  CASE(failed_stop),
        CASE(jump_from_read),
#undef CASE
    };
    REQUIRE(argc > 2);
    words = argv + 2;
    word_count = argc - 2;
    for (int i = 0; i < LENGTH(cases); i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        cases[i].run();
        puts("end");
        return 0;
    }
    fprintf(stderr, "no case is named %s\n", argv[1]);
    return 2;
}
