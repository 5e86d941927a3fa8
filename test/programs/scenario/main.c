/* scenario [-n REPEATS] NAME [EVENT [EVENT]] */
#define _GNU_SOURCE
#include "scenario.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct route papi = IMPORTED_ROUTE;
const char *events[2] = {"PAPI_TOT_INS", "PAPI_TOT_CYC"};
long repeats = 100;

int new_set(void) {
    return make_pair(&papi, events[0], events[1]);
}

int hot_set(void) {
    int set = new_set();
    heat(&papi, set);
    return set;
}

int wide_set(int count, bool multiplexed) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_assign_eventset_component(set, 0));
    if (multiplexed) {
        MUST(PAPI_multiplex_init());
        MUST(PAPI_set_multiplex(set));
    }
    for (int i = 0; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, "UOPS_ISSUED:ANY:c=%d", i + 1);
        MUST(PAPI_add_named_event(set, name));
    }
    return set;
}

void show_read(const char *label, int set) {
    long long values[64];
    int count = PAPI_num_events(set);
    show(label, PAPI_read(set, values), values, count);
}

void show_stop(const char *label, int set) {
    long long values[64];
    int count = PAPI_num_events(set);
    show(label, PAPI_stop(set, values), values, count);
}

void on_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

/* Counts the lines of a file that hold a word, and adds up the numbers that follow it. */
static long scan(const char *path, const char *word, long *sum) {
    FILE *file = fopen(path, "r");
    REQUIRE(file != NULL);
    long count = 0;
    for (char line[4096]; fgets(line, sizeof line, file);) {
        const char *found = strstr(line, word);
        count += found != NULL;
        if (found && sum)
            *sum += strtol(found + strlen(word), NULL, 10);
    }
    fclose(file);
    return count;
}

long anonymous_kib(void) {
    long total = 0;
    REQUIRE(scan("/proc/self/smaps", "Anonymous:", &total) > 0);
    return total;
}

long mappings(const char *name) {
    return scan("/proc/self/maps", name, NULL);
}

long open_descriptors(const char *kind) {
    DIR *directory = opendir("/proc/self/fd");
    REQUIRE(directory != NULL);
    long count = 0;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char target[256] = {0};
        count += readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, kind);
    }
    closedir(directory);
    return count;
}

static const struct scenario *find_scenario(const char *name) {
    const struct scenario *const lists[] = {counting_scenarios,
                                            cost_scenarios,
                                            thread_scenarios,
                                            crowding_scenarios,
                                            process_scenarios,
                                            forwarding_scenarios,
                                            NULL};
    for (int i = 0; lists[i]; i++)
        for (const struct scenario *scenario = lists[i]; scenario->name; scenario++)
            if (strcmp(scenario->name, name) == 0)
                return scenario;
    return NULL;
}

int main(int argc, char **argv) {
    while (getopt(argc, argv, "n:") == 'n')
        repeats = strtol(optarg, NULL, 0);
    const struct scenario *scenario = optind < argc ? find_scenario(argv[optind]) : NULL;
    if (!scenario) {
        fputs("usage: scenario [-n REPEATS] NAME [EVENT [EVENT]]\n", stderr);
        return 2;
    }
    if (optind + 1 < argc) {
        events[0] = argv[optind + 1];
        events[1] = argv[optind + 2];
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* Scenarios fork. */
    initialise(PAPI_library_init);
    scenario->run();
    if (simpmu) {
        struct simpmu_calls calls = simpmu->calls();
        fact("remaps", calls.remaps);
        fact("software_maps", calls.software_maps);
    }
    puts("end");
    return 0;
}
