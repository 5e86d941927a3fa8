/* The calls on a leased, pinned group that only the kernel can read. PAPI makes the same system
 * call, so only a shorter way to it and back keeps a region level with PAPI's. */
#pragma once

#include "api/unrolled.h"

int by_kernel_stop(int set, long long *values, struct lease *lease);
int by_kernel_read(int set, long long *values, struct lease *lease);

#define DECLARE_ACCUM(n, unused)                                                                   \
    int by_kernel_accum_##n(int set, long long *values, struct lease *lease);
EACH_COUNT(DECLARE_ACCUM, )
