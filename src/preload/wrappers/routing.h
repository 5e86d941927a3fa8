/* Finds the copies of PAPI, chooses the one to serve, and sends each caller to its own. */
#pragma once

#include "attach/papi.h"

/* For a call that reached an export while the served PAPI is not known to be everybody's. True
 * when it is meant for that one; otherwise `other` is where it goes. */
bool routing_resolve(const void *caller, struct papi *other);

/* Before a set is created: looks for copies that were loaded since the last look. */
void routing_refresh(void);

void routing_after_unload(void);

/* The served PAPI's set numbers and event codes no longer mean what they did. */
void routing_forget_sets(void);
