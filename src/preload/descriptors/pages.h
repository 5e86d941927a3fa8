/* A group's control pages. The caller holds the group's lock. */
#pragma once

#include "descriptors/group.h"

/* Maps and pretouches one page; NULL on failure. Keeps errno. */
void *pages_map_one(void *address, int flags, int fd);

/* Maps and pretouches the pages of a group that is disabled in the kernel, once. */
void pages_map(struct group *group);
void pages_unmap(struct group *group);

/* For a forked child, where they are not mapped. */
void pages_forget(struct group *group);

/* Frees the pages of this thread's stopped groups, for a mapping that PAPI itself needs. */
void pages_make_room(void);
