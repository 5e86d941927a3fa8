/* Event sets for any machine. Every event counts the work itself, except the second: the clock. */
#pragma once

#include <stdbool.h>

enum { CLOCK_EVENT = 1, MOST_EVENTS = 40 };

struct set {
    int number, events;
};

/* Instructions and cycles. The first call, which must precede any thread, falls back on software
 * events if it must. */
struct set make_pair(void);
/* A pair that has been restarted, after which papifast keeps its counters while it is stopped. */
struct set make_parked_pair(void);
void park(struct set set);
/* How many events a set can hold here and now. */
int most_events(void);
struct set make_set(int events, bool multiplexed);
/* The instructions on one of libpfm4's PMUs. It has no events if PAPI refuses them. */
struct set make_set_on(const char *pmu);
void discard(struct set set);
