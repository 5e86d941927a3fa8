/* Chooses the route for each of the six calls. */
#pragma once

#include "api/leased.h"
#include "api/locked.h"
#include "sets/steps.h"

/* For the body of a call. The lease may be from behind a closed gate, and then matches no set. */
#define ROUTE(name, lease, arguments, otherwise)                                                   \
    (IS_LEASED_##name(lease) ? steps_entry((lease)->steps, name)(UNPACK arguments, lease)          \
                             : (otherwise))

#define IS_LEASED_start(lease) likely(load_relaxed((lease)->key) == ((uint32_t)set | KEY_STOPPED))
#define IS_LEASED_stop(lease) lease_runs(lease, set)
#define IS_LEASED_read(lease) (lease_runs(lease, set) && likely(values))
#define IS_LEASED_read_ts IS_LEASED_read
#define IS_LEASED_accum IS_LEASED_read
#define IS_LEASED_reset IS_LEASED_stop

/* Where a call goes for any other set, behind an open gate. */
#define OTHERWISE_start routes_start_another
#define OTHERWISE_stop locked_stop
#define OTHERWISE_read leased_read_stopped
#define OTHERWISE_read_ts locked_read_ts
#define OTHERWISE_accum locked_accum
#define OTHERWISE_reset leased_reset_stopped

int routes_start_another(int set);
