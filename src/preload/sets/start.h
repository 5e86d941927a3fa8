/* Starting a set that has no lease to start it. All return what PAPI_start does. */
#pragma once

#include "sets/set.h"
#include "views/call.h"

/* `set` is its record, or NULL. */
int start_set(int number, struct set *set);

/* After PAPI's part of a CALL_START, which returned `status`. */
int start_finish(int number, const struct call *call, int status);

/* The last step for a view that is armed. */
int start_enable(int number, struct group *group);

/* For a set that PAPI has running, whose lease failed to start it. */
int start_view(struct set *set);
