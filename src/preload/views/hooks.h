/* The libc calls that PAPI imports, replaced in PAPI alone. To PAPI, a view's descriptors behave as
 * the kernel's would if every start, stop and reset had been real. */
#pragma once

#include "attach/object.h"

/* What an import becomes, or NULL: in a PAPI that has the imports to itself... */
void *hooks_replacement(const struct import *import, const void *unused);

/* ...and in one that shares them with the program, whose own calls must pass untouched. */
void *hooks_shared_replacement(const struct import *import, const void *unused);

/* Whether every hook would be in place. With some of them only, counts would be wrong. */
bool hooks_cover(const struct object *papi);
