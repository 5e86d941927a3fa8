/* The leased route: the owner's calls on a leased set of any kind, and on one whose hot call met
 * something out of the ordinary. What it cannot do goes on to the locked route. */
#pragma once

int leased_start(int set);
int leased_stop(int set, long long *values);
int leased_read(int set, long long *values);
int leased_accum(int set, long long *values);
int leased_reset(int set);

/* For a set that the lease does not show running. It may cover it all the same. */
int leased_read_stopped(int set, long long *values);
int leased_reset_stopped(int set);
int leased_state(int set, int *state);

/* For a hot stop that has taken its counts, and has more to do than a store. */
int leased_commit_stop(int set, long long *values);

/* For a hot call that has committed, and then found the alarm. */
int leased_finish_start(int set);
int leased_finish_stop(int set, long long *values);
int leased_finish_accum(int set, long long *values);
int leased_finish_reset(int set);
