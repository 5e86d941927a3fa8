/* The calls for the served PAPI in every case: any tier, any plan, with a lease or without. */
#pragma once

#include "descriptors/group.h"

int general_start(int set);
int general_stop(int set, long long *values);
int general_read(int set, long long *values);
int general_read_ts(int set, long long *values, long long *cycles);
int general_accum(int set, long long *values);
int general_reset(int set);

/* Where a start that began on the hot path goes on. */
int general_start_unleased(int set);
int general_finish_start(int status);
int general_resume(uint64_t lease);

/* The layer below calls this just before any set starts counting. */
void general_before_start(struct group *group, const char *forward_reason);
