/* A group's control pages: our own mappings, and their loan to PAPI in place of its decoys.
 * The caller holds the group's lock. */
#pragma once

#include "descriptors/group.h"

/* Maps and pretouches the pages of a group that is disabled in the kernel, once. */
void pages_map(struct group *group);
void pages_unmap(struct group *group);

/* For a forked child, where they are not mapped. */
void pages_forget(struct group *group);

/* Lets PAPI read the counters itself. That is right only while every baseline is 0, so the loan is
 * refused otherwise. */
bool pages_lend(struct group *group);
void pages_recall(struct group *group);

/* The group on loan to a caller that bypasses the wrappers, if any. No lock is needed. */
struct group *pages_borrower(void);

/* Frees the pages of this thread's stopped groups, for a mapping that PAPI itself needs. */
void pages_make_room(void);
