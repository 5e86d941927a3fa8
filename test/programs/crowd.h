/* Several threads that use PAPI at once. */
#pragma once

#include "harness.h"

#include <pthread.h>

enum { CROWD = 4 };

struct member {
    void (*task)(const void *context, const char *name);
    const void *context;
    char name[8];
    pthread_t thread;
};

static pthread_mutex_t crowd_turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t crowd_barrier;

static inline void *run_member(void *argument) {
    const struct member *member = argument;
    member->task(member->context, member->name);
    pthread_barrier_wait(&crowd_barrier); /* PAPI would take a reused thread ID for the old. */
    return NULL;
}

/* The threads are named hot0, hot1 and so on. */
static inline void in_crowd(void (*task)(const void *context, const char *name),
                            const void *context) {
    struct member members[CROWD];
    pthread_barrier_init(&crowd_barrier, NULL, CROWD);
    for (int i = 0; i < CROWD; i++) {
        members[i] = (struct member){task, context, "hot0", 0};
        members[i].name[3] = (char)('0' + i);
        REQUIRE(pthread_create(&members[i].thread, NULL, run_member, &members[i]) == 0);
    }
    for (int i = 0; i < CROWD; i++)
        pthread_join(members[i].thread, NULL);
}

/* Every thread prints the same, so their order does not show. The second event is derived. */
static inline void measure_in_crowd(const void *route, const char *name) {
    pthread_mutex_lock(&crowd_turn);
    int set = make_pair(route, "PAPI_TOT_INS", "PAPI_BR_TKN");
    pthread_mutex_unlock(&crowd_turn);
    pthread_barrier_wait(&crowd_barrier);
    heat(route, set);
    pthread_mutex_lock(&crowd_turn);
    measure(route, set, name);
    pthread_mutex_unlock(&crowd_turn);
}
