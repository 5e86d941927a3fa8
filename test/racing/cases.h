/* Small programs that stock PAPI serves well, each with one way to break a fast path. */
#pragma once

#include "workload.h"

#include <pthread.h>

/* With the workload's first events. */
int make_set(int event_count);
/* Each must count its unit of work. */
void count_regions(int set, int regions);
pthread_t spawn(void *(*function)(void *), void *argument);

/* lifetimes.c */
void openmp_teams(void);
void unregister_in_destructor(void);
void destroy_and_create(void);
void clone_with_parents_pid(void);

/* meetings.c */
void global_option(void);
void monitor(void);
void handlers(void);
void paused_owner_read(void);
void paused_owner_state(void);
void paused_owner_fork(void);
void paused_owner_init(void);

/* failures.c */
void failed_stop(void);
void jump_from_read(void);

/* Gives PAPI the thread IDs, and chooses the workload. Each case calls it. */
void begin(unsigned long (*thread_id)(void));
