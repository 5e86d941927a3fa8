/* The calls under a lease of any shape: multiplexed, through the kernel, checked, or after the hot
 * path's one attempt has failed. They take no lock, and leave what they cannot do to slow.c. */
#pragma once

#include "views/lease.h"

int general_start(int set, uint64_t running_key);
int general_stop(int set, long long *values);
int general_read(int set, long long *values);
int general_accum(int set, long long *values);
int general_reset(int set);

/* For a lease that has outlasted a real stop. */
int general_start_disabled(int set, uint64_t running_key, struct lease *lease);

/* For a set that is known to be leased and running. */
int general_stop_any(int set, long long *values, struct lease *lease);
int general_read_any(int set, long long *values, struct lease *lease);
int general_accum_any(int set, long long *values, struct lease *lease);
int general_reset_any(int set, struct lease *lease);

/* After the edge of a read or an accum: turns its counts into values, with a plan or without. */
int general_give(int set, enum effect effect, const uint64_t *counts, long long *values);

/* Without a plan, an accum is a read and then a reset, as in PAPI: another call may replace the
 * counts that PAPI is given, and that is harmless only before the reset. */
ALWAYS_INLINE enum effect general_first_step_of_accum(const struct lease *lease) {
    return likely(lease->manner.plan != PLAN_NONE) ? EFFECT_ACCUM : EFFECT_READ;
}

/* Gives the values, and then moves the baselines up to the end of the call. */
int general_finish_accum(int set, enum effect made, const uint64_t *counts, long long *values);

/* Where a hot call goes on if its commit came late, or its stop leaves more to do. */
int general_late_start(int set);
int general_late_accum(int set, long long *values);
int general_late_reset(int set);
int general_after_stop(int set, long long *values);
