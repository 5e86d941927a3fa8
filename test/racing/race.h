/* Threads that use PAPI at the same time, each holding every answer to the bounds that the work
 * allows. Stock PAPI passes, because the race keeps out of what it leaves undefined:
 *
 * - It closes a set's descriptors when the set is edited, and when its thread starts it after
 *   another. So a thread shuts its *door* for these, and waits until its *visitors* have left.
 * - All callers of a set share one buffer. So a call that overlaps a visit is *disturbed*: it may
 *   give any value that the set has had since that visit began.
 * - It moves its table of sets without a lock. So the table is grown before the race. */
#pragma once

#include "workload.h"

#include <stdint.h>
#include <time.h>

enum { MAX_RACERS = 16, SETS = 3 };

/* What a set must answer. Positions are readings of its owner's tally. */
struct set {
    int number; /* PAPI_NULL in an empty place. */
    int count;
    int events[MAX_EVENTS]; /* Indexes into the workload's. */
    bool running, multiplexed;
    bool samples;               /* It does not count while its overflow handler runs. */
    long long earliest, latest; /* Its counts were last zeroed between these. */
    long long horizon;          /* No call, however disturbed, counts from before this. */
    long long last[MAX_EVENTS]; /* Its values while it is stopped. */
};

enum door { SHUT, OWN_HANDLERS, ANYONE };
enum pause { GOING, PAUSED, ATTENDED };

struct racer {
    int index;
    uint64_t random;
    const char *_Atomic step; /* For the report of a failure. */
    _Atomic long calls;

    struct tally tally;
    _Atomic long long known; /* The tally when its present call began, or earlier. */
    _Atomic long version;    /* Odd while a call changes a set. */
    struct set sets[SETS];
    struct set *current; /* The only one that may run. */

    _Atomic enum door door;
    _Atomic long entered, left; /* Visits. */

    timer_t timer;
    _Atomic bool pausable; /* In stock PAPI, it holds no lock. */
    _Atomic enum pause pause;
    _Atomic long overflows;
};

/* What a run has covered. */
#define FACTS(X)                                                                                   \
    X(calm_values)                                                                                 \
    X(disturbed_values)                                                                            \
    X(visits)                                                                                      \
    X(handler_reads)                                                                               \
    X(pauses)                                                                                      \
    X(forks)                                                                                       \
    X(options)                                                                                     \
    X(sets)                                                                                        \
    X(lives)                                                                                       \
    X(unregistrations)                                                                             \
    X(abandoned)                                                                                   \
    X(overflows)                                                                                   \
    X(watched_bursts)                                                                              \
    X(quiet_bursts)

struct race {
    int racer_count;
    struct racer racers[MAX_RACERS];
    bool is_stock; /* Its failed user-space read leaves -1 in the shared buffer. */
#define DECLARE(name) atomic_long(name);
    FACTS(DECLARE)
#undef DECLARE
};
extern struct race race;
extern _Thread_local struct racer *self;

/* From 0 to limit - 1. */
int draw(uint64_t *random, int limit);

/* Ends the program unless each value is its event's count of some work between the two. */
void judge(const char *what, const struct set *set, const long long *values, long long least,
           long long most);
void judge_disturbed(const char *what, const struct set *set, const long long *values,
                     long long most);
void judge_stopped(const char *what, const struct set *set, const long long *values);

/* owning.c: a thread's steps on its own sets. */
void own_call(void);
void own_regions(void);
void own_turns(void);
void own_switch(void);
void own_edit(void);
void own_tasks(void);
void own_overflows(void);
void own_stop(void);
void own_discard(struct set *set);

/* visiting.c: its steps that meet other threads. */
void set_door(enum door door);
bool visit(struct racer *owner, uint64_t *random);
void visit_another(void);
void attend_the_paused(void);
void fork_and_read(void);
void set_an_option(void);
void catch_alarms(void);
void set_alarm(void);
