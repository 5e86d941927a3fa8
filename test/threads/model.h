/* What PAPI would answer if every call were atomic. */
#pragma once

#include <stdbool.h>

enum action { START, STOP, READ, ACCUM, RESET, STATE, EDIT, WRITE, WORK };

/* The owner creates the first two sets. The other thread creates the rival, but the owner adds its
 * events, so that it counts the owner and can run beside the owner's own. */
enum set_name { FIRST, SECOND, RIVAL, SETS };

enum actor { OWNER, OTHER };

enum { MOST_EVENTS = 4, MOST_STEPS = 48 };

struct step {
    enum action action;
    enum set_name set;
    enum actor actor;
    long
        units; /* Of the owner's work. Each step has a bit of its own, so a count names its work. */
    int status;
    long counts[MOST_EVENTS]; /* In units, or -1 if not whole ones. For STATE, the state. */
};

/* The steps as they were made, beginning with stopped sets. `call` overlaps the steps after it, up
 * to `call_end`. */
struct history {
    struct step steps[MOST_STEPS];
    int length, call, call_end;
    int events;
    enum set_name touched_last;
};

/* Whether some order gives these results. A call reads its events one by one, so each may have an
 * order of its own. */
bool history_is_legal(const struct history *history);

/* Whether each count has the work that all orders put in it, and none that no order does. Stock
 * PAPI promises no more: its stop and its accum read the counters before they change anything. */
bool history_is_plausible(const struct history *history, long disregarded_units);

void history_print(const struct history *history);

extern const char *const action_names[];
