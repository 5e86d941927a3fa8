/* Where a scenario runs. On a hybrid CPU an event counts on one kind of core only, and PAPI's
 * default is the kind of the first CPU. */
#pragma once

#include <sched.h>

enum placement { ONE_CPU, ONE_KIND };

/* The CPUs that this job was given, and those of them that are of the same kind as the first. */
extern cpu_set_t allowed_cpus, home_cpus;

/* Fills those in, and confines the calling thread. */
void take_place(enum placement placement);
void move_to(int cpu);
