/* Sends each caller of an export to the copy of PAPI that it would have got. */
#pragma once

#include "attach/served.h"

/* For a call that reached an export while the served PAPI is not known to be everybody's. True
 * when it is meant for that one; otherwise `other` is where it goes. */
bool routing_resolve(const void *caller, struct papi_calls *other);

/* One of the exports beside the six, for the served PAPI. */
#define ROUTING_NEXT(name) ((struct named_function){"PAPI_" #name, (void *)served.papi.next.name})
long routing_call(struct named_function next, long a, long b, long c, long d, long e);
