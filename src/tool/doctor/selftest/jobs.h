/* papifast-selftest JOB MILLISECONDS [LIBRARY...]: all that `papifast doctor` and `papifast
 * qualify` must not risk in their own process. It prints facts, as "NAME VALUE" lines. A scenario
 * is an ordinary use of PAPI on work with known counts, repeated for the time given. */
#pragma once

#include "sets.h"

int run_job(int argc, char **argv);

/* probe.c */
void probe_kernel(void);
void probe_libpfm(void *library);
void probe_papi(void);
/* The core PMUs that libpfm4 detects. Their names are borrowed from it. */
struct core_pmu {
    const char *name, *description;
};
enum { MOST_PMUS = 8 };
/* Returns their number, or -1 without a libpfm4. */
int list_core_pmus(void *library, struct core_pmu pmus[MOST_PMUS]);

/* costs.c */
void time_calls(void);

/* counting.c */
void repeat_each_call(struct set set);
void each_call(void);
void full_set(void);
void sets_in_turn(void);
void multiplexed_set(void);
void sampling_set(void);

/* scheduling.c */
void sleeps(void);
void preemption(void);
void every_core(void);
void threads_at_once(void);
void forks(void);

/* sharing.c */
void other_user(void);
