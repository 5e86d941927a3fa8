/* What the operations of `sequence` share. One thread runs at a time, so all of it is global. */
#pragma once

#include "../harness.h"

enum { MAX_SETS = 8, MAX_VALUES = 64 };
/* By so many starts papifast has had every reason to make a set fast. */
enum { STARTS_TO_HEAT = 16 };

/* What the program knows of a set. To ask PAPI would let papifast catch up before every call. */
struct slot {
    int set;
    int members[MAX_VALUES], member_count;
    bool running, destroyed, ever_attached, ever_profiled;
    int maker;    /* The thread. */
    bool unusual; /* Used by another thread, or given an option that may cost it the fast path. */
    int starts;   /* Since its last edit. */
    int streak;   /* The last so many of them had no other set's in between. */
};

struct operation {
    const char *name;
    int (*perform)(void);
    unsigned weight; /* Up to 50. */
    char feature;    /* A space is always on. */
};
#define OPERATION(name, weight, feature)                                                           \
    { #name, do_##name, weight, feature }

/* Each file offers its own, so that a build can leave out those that its rig cannot run. */
void offer_operations(const struct operation *table, int count);
void offer_route(const char *name, char feature, const struct route *route);
#define OFFER(...)                                                                                 \
    __attribute__((constructor)) static void offer(void) {                                         \
        static const struct operation table[] = {__VA_ARGS__};                                     \
        offer_operations(table, LENGTH(table));                                                    \
    }

extern struct slot slots[MAX_SETS];
extern int slot_count;
extern struct slot *favourite; /* Most steps fall on it. */
extern long calls_made;
extern _Thread_local int thread; /* 0 or 1. */
extern bool near_end;
extern bool hindered; /* The machine is such that no set can be fast. */

/* The arguments and results of the current step. The set is not always the slot's, or valid. */
extern const struct route *papi;
extern struct slot *slot;
extern int set;
extern long long values[MAX_VALUES];

unsigned below(unsigned limit);
bool one_in(unsigned odds);
bool enabled(char feature);
bool comes_by_import(void);
int any_event(void);
/* False if the set has none that stock PAPI can safely remove. */
bool pick_member(int *code);

void choose_slot(struct slot *chosen);
/* Makes the next step likely to fall on the slot, and to be a rare one or the other thread's. */
void follow_up(struct slot *chosen);
void perform_step(const char *who, const struct operation *operation);
void on_other_thread(void (*errand)(void));
void end_soon_if_stuck(int stop_status);

enum call { START, STOP, READ, READ_TS, ACCUM, RESET };
/* On the current set, by the current route. */
int call(enum call which, long long *into);
/* The same, with the results added to the step's digest. */
int noted_call(enum call which);
void note(int status, const long long *counts, int count);
void report_hot_calls(void);

void some_work(void);
void stop_all(void);
int after_edit(int status);
/* Puts a new, empty set in the slot. */
int renew(void);
int replace(unsigned most_events, bool multiplexed);
int replace_at_random(void);
/* For a call that may create sets of its own, which would take those slots' numbers. */
void forget_destroyed_sets(void);
