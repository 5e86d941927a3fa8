/* Where PAPI's own functions lead once they are redirected. */
#pragma once

#include "attach/papi.h"
#include "attach/redirect.h"

/* Whether entries.def has every function of a copy. Others are left alone, since they may be the
 * program's own, with any signature. */
bool thunks_know_all(const struct papi *papi);

/* Redirects a copy that no thread is running, and points papi->own and ->real past the jumps.
 * Returns NULL, or why nothing was changed. */
const char *thunks_redirect(struct papi *papi, bool may_fall_behind,
                            struct trampolines *trampolines);

/* The entry for one of the six calls, by exported name; NULL for other names. */
void *thunks_hot(const char *name);

/* Makes another call on a copy that is not redirected, as its entry would. */
enum { MOST_ARGUMENTS = 8 };
long thunks_call(const char *name, void *function, const long arguments[MOST_ARGUMENTS]);
