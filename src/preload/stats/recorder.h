/* What the cold parts of the recorder share. */
#pragma once

#include "base/lock.h"
#include "stats/logfile/logfile.h"
#include "stats/stats.h"

struct recorder {
    struct lock lock;           /* Guards all that threads share. */
    struct papifast_head *head; /* NULL before the set-up, and after one that failed. */
    /* In the child of a process with threads, one of them may have left the loader's list locked.
     */
    bool loader_may_be_stuck;
    unsigned block_count;
    struct papifast_block *blocks[PAPIFAST_MAX_BLOCKS];
};
extern struct recorder recorder;

enum { SMALLEST_PAGE = 4096 };

/* process.c */

/* Sets the process up if this is its first call. The lock is held. */
bool recorder_start(void);
/* Appending to the head's notes, under the lock. Nothing of a sink that overflowed is kept. */
struct log_sink notes_open(size_t limit);
bool notes_commit(const struct log_sink *sink);

/* segment.c: the lock is held. Where tmpfs has no room, these fall back on private memory. */

struct papifast_head *segment_create(uint64_t id);
struct papifast_block *segment_add_block(void);
const char *segment_path(void); /* NULL if there is no file. */
void segment_forget(void);

/* thread.c */

void recorder_find_rseq(void);
void recorder_forget_thread(void);
/* Sets the thread up if this is its first call, and returns whether it records. */
bool recorder_thread_ready(void);
/* Whether the thread has recorded no call of this function yet. */
bool recorder_is_first_call(enum papifast_call call);

/* sets.c */

/* Moves the open regions' values to the totals, before another thread takes the block. */
void sets_close_regions(struct papifast_block *block);

/* clock.c */

struct clock_reading {
    uint64_t tick;
    uint64_t raw_ns;
};
uint64_t clock_ns(int clock);
struct clock_reading clock_read(void);
/* Measures the rate from `since` to now, first waiting if that is too short. */
uint64_t clock_ticks_per_second(struct clock_reading since);
uint64_t clock_timer_ticks(void);

/* identity.c */

/* Fills in who the process is, and where its log belongs. Fails if that path is too long. */
bool identity_describe(struct papifast_head *head, const char *start_directory);

/* modules.c */

/* Lists the loaded modules and touches what a slow call will read. The lock is held. */
void modules_prepare(void);
void modules_forget_after_fork(void);
struct papifast_frame modules_frame(uintptr_t address);

/* unwind.c */

void unwind_load(void);
/* Stores `caller` and, with PAPIFAST_STACKS, its callers. Returns how many. */
unsigned unwind_stack(void *caller, void *frames[PAPIFAST_MAX_FRAMES]);
