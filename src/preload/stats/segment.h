/* The segment's file. No descriptor stays open: the file is opened again for each new block. */
#pragma once

#include <papifast/segment.h>

/* The recorder's lock is held. Where tmpfs has no room, these fall back on private memory. */

struct papifast_head *segment_create(uint64_t id);
struct papifast_block *segment_add_block(void);
const char *segment_path(void); /* NULL if there is no file. */
void segment_forget(void);
