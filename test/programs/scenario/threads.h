/* What the scenarios with several threads share. */
#pragma once

#include "scenario.h"

extern int shared_set;
extern int codes[2]; /* Of `events`, after use_threads. */

void use_threads(void);
unsigned long kernel_thread_id(void);

/* Starts `shared_set`, as a thread's function. */
void *start_set(void *unused);
