/* The six calls without a lease: under the view's lock, or by PAPI itself. */
#pragma once

#include "sets/backlog.h"

#define CALL(name, NAME, parameters, arguments) int slow_##name parameters;
#include "attach/calls.def"

/* Where PAPI may not fall behind, a leased start and stop still run through it, without its system
 * calls. The start gives SLOW_GO_ON if the lease is to do the rest, and else its result. */
enum { SLOW_GO_ON = 1 };
int slow_tell_start(int set);
int slow_tell_stop(const struct set *set, struct view *view, const uint64_t *counts,
                   long long *values);

/* For a running set without a plan: PAPI turns the counts into values. */
int slow_give(int number, struct view *view, enum effect effect, const uint64_t *counts,
              long long *values);
