/* Mapping a group's control pages. All of these keep errno. */
#pragma once

#include "kernel/group.h"

/* Maps and pretouches a group's pages, once, and may clear `enabled`. A group that only the kernel
 * can read gets one page, for group_may_be_off, and only if it `will_park`. */
void pages_map(struct group *group, bool will_park);
void pages_unmap(struct group *group);

/* Puts pages of zeros in their place, which ends the events' lives but leaves a reader unharmed. */
void pages_cover(struct group *group);

/* For a forked child, where they are not mapped. */
void pages_forget(struct group *group);
