/* The calls that missed the exports' one comparison: sent to their caller's PAPI, and recorded if
 * statistics are on. */
#pragma once

int routed_start(int set, void *caller);
int routed_stop(int set, long long *values, void *caller);
int routed_read(int set, long long *values, void *caller);
int routed_read_ts(int set, long long *values, long long *cycles, void *caller);
int routed_accum(int set, long long *values, void *caller);
int routed_reset(int set, void *caller);

/* The entry for a caller known to use the served PAPI, by exported name; NULL for other names. */
void *routed_bound_entry(const char *name);
