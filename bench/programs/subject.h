/* The calls that are timed or traced, and the state that each needs. */
#pragma once

#include "floor.h"

struct subject {
    long long values[MAX_EVENTS];
    int set;
    int turns[MAX_SETS], turn;
    const struct trial *trial;
    struct floor floor;
    uint32_t counters[2];
};

enum needs {
    NEEDS_NOTHING,
    NEEDS_SET,
    NEEDS_TURNS,
    NEEDS_RUNNING_SET,
    NEEDS_HIGH_LEVEL,
    NEEDS_RATE,
    NEEDS_FLOOR
};

struct call {
    enum needs needs;
    /* Makes the call `count` times in line, and returns the ticks that they took. */
    uint64_t (*time)(struct subject *subject, long count);
};

extern const struct call call_nothing, call_start_stop, call_read, call_read_ts, call_accum,
    call_reset, call_state, call_start_state_stop, call_start_reset_stop, call_turns, call_task,
    call_high_level, call_real_usec, call_ipc, call_epc, call_flops_rate, call_floor,
    call_fenced_floor, call_two_fenced_floors, call_two_counters, call_two_timestamps;

/* Also warms the call up. */
void subject_prepare(struct subject *subject, const struct trial *trial, const struct call *call);
void subject_release(struct subject *subject, const struct call *call);
