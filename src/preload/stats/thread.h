/* Gives each thread a block at its first call, and takes it back when the thread exits. */
#pragma once

#include "base/hints.h"

#include <papifast/segment.h>
#include <stdbool.h>

struct stats_thread {
    /* 0 when the thread is ready and between calls, so that one test covers every rare case. In a
     * call it is the wrapper's frame; before the set-up, STATS_NOT_READY. */
    uintptr_t frame;
    struct papifast_block *block;
    struct papifast_block *counts; /* For calls and regions: `block`, unless it is calibrating. */
    uint32_t countdown;            /* Calls until the next timed one. */
    uint32_t stride_range;         /* 2 * PAPIFAST_SAMPLE - 1 */
    uint64_t random;               /* State of the generator of strides. */
    uint64_t slow_ticks;           /* At most PAPIFAST_TICKS_LIMIT. */
    const volatile int32_t *cpu;   /* Kept current by the kernel, or a constant -1. */
    unsigned epoch;
};
#define STATS_NOT_READY UINTPTR_MAX

extern INTERNAL THREAD_LOCAL struct stats_thread stats_thread;

/* Uniform from 1 to 2N - 1: the mean is N, and no loop of calls can fall into step with it. */
ALWAYS_INLINE uint32_t stats_next_stride(struct stats_thread *thread) {
    thread->random = thread->random * 6364136223846793005U + 1442695040888963407U;
    return 1 + (uint32_t)((thread->random >> 32) * thread->stride_range >> 32);
}

/* The cold half of stats_enter. */
COLD bool stats_admit(uintptr_t frame);

/* If it is set, each thread calls it as it gives up its block. */
extern INTERNAL void (*recorder_at_thread_exit)(void);

void recorder_find_rseq(void);
void recorder_forget_thread(void);
/* Sets the thread up if this is its first call, and returns whether it records. */
bool recorder_thread_ready(void);
/* Whether the thread has recorded no call of this function yet. */
bool recorder_is_first_call(enum papifast_call call);
