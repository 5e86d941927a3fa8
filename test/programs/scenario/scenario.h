/* Each scenario is an ordinary use of PAPI that once was, or could be, a trap for papifast. */
#pragma once

#include "../harness.h"

struct scenario {
    const char *name;
    void (*run)(void);
};
#define SCENARIO(function)                                                                         \
    { #function, function }

/* Each ends with an empty entry. */
extern const struct scenario counting_scenarios[], cost_scenarios[], thread_scenarios[],
    crowding_scenarios[], process_scenarios[], forwarding_scenarios[];

extern const struct route papi;
extern const char *events[2]; /* From the command line; the second may be NULL. */
extern long repeats;

int new_set(void);
int hot_set(void);
/* A set of so many plain events of the simulator, which has six counters. */
int wide_set(int count, bool multiplexed);
void show_read(const char *label, int set);
void show_stop(const char *label, int set);
void on_thread(void *(*function)(void *), void *argument);

long anonymous_kib(void);
long open_descriptors(const char *kind);
long mappings(const char *name);
