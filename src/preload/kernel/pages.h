/* Mapping a group's control pages. All of these keep errno. */
#pragma once

#include "kernel/group.h"

/* Maps and pretouches the pages, once. An enabled group is paused meanwhile. */
void pages_map(struct group *group);
void pages_unmap(struct group *group);

/* Puts pages of zeros in their place, which ends the events' lives but leaves a reader unharmed. */
void pages_cover(struct group *group);

/* The kernel rewrites a mapped page at each reset, which a lone event cannot make up for by saving
 * system calls. So a reset costs it its witness. */
COLD void pages_drop_witness(struct group *group);

ALWAYS_INLINE void pages_before_reset(struct group *group) {
    if (unlikely(group->witness && group->count == 1 && group->mapping == MAPPING_WITNESS))
        pages_drop_witness(group);
}

/* For a forked child, where they are not mapped. */
void pages_forget(struct group *group);

/* Keeps one event mapped for the life of the process. Where PAPI would have mapped some, the
 * program may use rdpmc itself, and the kernel allows that only while one is. */
void pages_keep_reads_allowed(void);
void pages_after_fork(void);
