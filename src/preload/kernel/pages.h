/* Mapping a group's control pages. All of these keep errno. */
#pragma once

#include "kernel/group.h"

/* Maps and pretouches the pages, once. An enabled group is paused meanwhile. */
void pages_map(struct group *group);
void pages_unmap(struct group *group);

/* Puts pages of zeros in their place, which ends the events' lives but leaves a reader unharmed. */
void pages_cover(struct group *group);

/* For a forked child, where they are not mapped. */
void pages_forget(struct group *group);

/* Keeps one event mapped for the life of the process. Where PAPI would have mapped some, the
 * program may use rdpmc itself, and the kernel allows that only while one is. */
void pages_keep_reads_allowed(void);
void pages_after_fork(void);
