/* The libc calls that PAPI imports, replaced in PAPI alone. */
#pragma once

#include "attach/object.h"
#include "descriptors/group.h"

/* Called just before a set starts counting, with its group or the reason that it has none. */
typedef void start_observer(struct group *group, const char *forward_reason);

void hooks_init(start_observer *observer);

/* From now on, a PAPI that tests for user-space reads finds none, and so always uses read(). */
void hooks_hide_user_reads(void);

/* NULL for an import that is left alone. */
void *hooks_replacement(const char *import_name);

/* Whether every hook would be in place. With some of them only, counts would be wrong. */
bool hooks_cover(const struct object *papi);
