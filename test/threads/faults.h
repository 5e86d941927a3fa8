/* Programs that behave under stock PAPI, and that a fast path can easily break. */
#pragma once

#include "../programs/harness.h"

#include <pthread.h>

extern const struct route papi;
extern const char *events[2];

/* Whether the word follows the case's name on the command line. */
bool asked(const char *word);

/* Of the two events; "multiplexed" is heeded. */
int new_set(void);
int hot_set(void);

pthread_t spawn(void *(*function)(void *));
void *join(pthread_t thread);

void race(void);
void contended(void);
void recycled_number(void);
void unknown_thread(void);
void cancellation(void);
void signal_after_visit(void);

void closed_for_pipe(void);
void closed_for_event(void);
void reused_stderr(void);
void bare_child(void);
void long_names(void);
void untested_group(void);
void lost_counters(void);
