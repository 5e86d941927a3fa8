/* Call stacks, from a libunwind that is loaded privately and kept away from the host's files. */
#pragma once

#include <papifast/segment.h>

void unwind_load(void);
/* Stores `caller` and, with PAPIFAST_STACKS, its callers. Returns how many. */
unsigned unwind_stack(void *caller, void *frames[PAPIFAST_MAX_FRAMES]);
