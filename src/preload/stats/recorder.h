/* What the cold parts of the recorder share. */
#pragma once

#include "base/lock.h"
#include "stats/logfile/logfile.h"

struct recorder {
    struct lock lock;           /* Guards all that threads share. */
    struct papifast_head *head; /* NULL before the set-up, and after one that failed. */
    /* In the child of a process with threads, one of them may have left the loader's list
     * locked. */
    bool loader_may_be_stuck;
    unsigned block_count;
    struct papifast_block *blocks[PAPIFAST_MAX_BLOCKS];
};
extern struct recorder recorder;

enum { SMALLEST_PAGE = 4096 };

/* Appending to the head's notes, under the lock. Nothing of a sink that overflowed is kept. */
struct log_sink notes_open(size_t limit);
bool notes_commit(const struct log_sink *sink);
