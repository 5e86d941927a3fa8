/* The calls under a lease of any shape: multiplexed, through the kernel, checked, or after the hot
 * path's one attempt has failed. They take no lock, and leave what they cannot do to slow.c. */
#pragma once

#include "views/thread.h"

int general_start(int set, uint64_t running_key);
int general_stop(int set, long long *values);
int general_read(int set, long long *values);
int general_accum(int set, long long *values);
int general_reset(int set);

/* The same, by the shortest way for a pinned group that only the kernel can read. */
int general_read_kernel(int set, long long *values, struct lease *lease);
int general_accum_kernel(int set, long long *values, struct lease *lease);
int general_reset_kernel(int set, struct lease *lease);
int general_stop_kernel(int set, long long *values, struct lease *lease);

int general_stop_unleased(int set, long long *values, const struct lease *lease);

/* Where a hot call goes on if its commit came late, or its stop leaves more to do. */
int general_late_start(int set);
int general_late_accum(int set, long long *values);
int general_late_reset(int set);
int general_after_stop(int set, long long *values);
