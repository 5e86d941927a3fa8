/* Sets that count the same thread at the same time: PAPI allows it for attached sets, sets made by
 * other threads, and other copies of itself. A group must not park beside one, since the rival
 * should get its counters. */
#pragma once

#include "descriptors/open.h"
#include "descriptors/table.h"

/* For the first event of a set, virtual or not. */
void rivals_note_open(struct descriptor *entry, const struct open_request *request);
void rivals_note_enabled(struct descriptor *entry, bool enabled);

/* The sets that this thread left running can no longer be read, or count the parent of a fork. */
void rivals_forget(void);

bool rivals_exist(const struct group *group);
