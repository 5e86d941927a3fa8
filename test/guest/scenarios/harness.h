/* Scenarios are ordinary PAPI programs that check their own counts: `scenarios NAME TIER`.
 * They hold on stock PAPI too, and what they print must be the same there. */
#pragma once

#include <papi.h>
#include <stdbool.h>
#include <stddef.h>

/* What the caller expects of the library. */
enum tier { TIER_STOCK, TIER_USER, TIER_SYSCALL, TIER_ANY };
extern enum tier tier;

#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        add_scenario(#name, name);                                                                 \
    }                                                                                              \
    static void name(void)
void add_scenario(const char *name, void (*run)(void));
_Noreturn void exec_scenario(const char *name);

#define EXPECT_WITHIN(value, least, most)                                                          \
    expect_within(value, least, most, #value, __FILE__, __LINE__)
#define EXPECT_EQ(value, expected)                                                                 \
    expect_within(value, expected, expected, #value, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT_EQ(call, PAPI_OK)
/* A count of so many units of work, and of the few calls around them. */
#define EXPECT_UNITS(value, units) EXPECT_WITHIN(value, UNIT *(units), UNIT *(units) + UNIT / 50)
void expect_within(long long value, long long least, long long most, const char *what,
                   const char *file, int line);
void expect_child_passed(int child);

enum { LOOP_LENGTH = 256, MAX_EVENTS = 12 };
#define UNIT (1LL << 24)
/* Exactly LOOP_LENGTH instructions a turn. Being no-ops, they are cheap to emulate. */
void loop(long long turns);
void work(long long units);

/* How many of make_set's events fill the PMU. */
int counters(void);
/* The CPU's own event for instructions, with those modifiers. The next call overwrites it. */
const char *instruction_event(const char *modifiers);
/* Events that the emulator never counts, from 0 to MAX_EVENTS - 4. The same goes for these. */
const char *idle_event(int number);

/* Instructions, cycles, and then events that the emulator never counts. */
int make_set(int events);
int make_named_set(const char *const names[]);
/* A parked set: one that has been restarted, and stopped. */
int make_armed_set(int events);
void destroy_set(int set);
long long read_first(int set);
long long stop_first(int set);
/* Starts, works, stops and checks the instruction count. */
void expect_counts(int set);
/* Fails unless a start, read, reset, accum and stop cost what the expected tier promises. */
void expect_accelerated(int set);
/* A start and a stop that PAPI must see take the lock, and so block and unblock signals. */
enum { CALLS_THROUGH_PAPI = 4 };
void expect_accelerated_but_for(int set, int system_calls_a_round);

/* How many system calls this thread has made since its first call of this. */
long system_calls(void);
/* PAPI's own function, past the exports. */
void *bypass(const char *name);
/* Opens a pinned instruction counter without PAPI, and returns its descriptor. */
int open_pinned(int pid, int cpu);
/* One of perf's generic events, as perf stat opens it: it counts only on a leftover counter. */
int open_flexible(int event);
/* What such an event, or a multiplexed one of PAPI's, reads. */
struct reading {
    long long count, enabled, running;
};
struct reading ask_kernel(int descriptor);
/* CPU-wide pinned events, which outrank a thread's. Only root may open them. */
void take_counters(int count);
void release_counters(void);
void write_setting(const char *pattern, int value);
void move_to(int cpu);
void in_thread(void *(*function)(void *), void *argument);
void reschedule(void);
