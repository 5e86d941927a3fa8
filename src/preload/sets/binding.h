/* A set is *bound* to its view from a start that we saw on the view's own thread, if that found a
 * plan. Calls on a bound set need not ask PAPI. Each of these takes the view's lock. */
#pragma once

#include "sets/set.h"

/* For a view that PAPI has just started: binds and leases the set, if it can. */
void binding_begin(struct set *set, struct view *view);

/* Starts a bound set without PAPI, if PAPI would allow it and change nothing. NULL if not. */
struct view *binding_start(struct set *set);

/* A read, accum or reset without PAPI, from any thread. False if PAPI has to make it. */
bool binding_count(struct set *set, enum effect effect, long long *values);

/* The same for PAPI_state. */
bool binding_state(struct set *set, int *state);

/* After a failed stop. If parked groups may have crowded the set out, it stops after all. */
void binding_recover(struct set *set);

/* For a set that PAPI may have freed. If it `is_gone` for sure, its view ends too. */
void binding_end(struct set *set, bool is_gone);
