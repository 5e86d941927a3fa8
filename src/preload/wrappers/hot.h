/* The six calls for the served PAPI, and their exported forms. */
#pragma once

int serve_start(int set);
int serve_stop(int set, long long *values);
int serve_read(int set, long long *values);
int serve_read_ts(int set, long long *values, long long *cycles);
int serve_accum(int set, long long *values);
int serve_reset(int set);
