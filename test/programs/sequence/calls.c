/* The six calls, and how many of those on hot sets took the fast path. */
#include "sequence.h"

#include <string.h>

/* Successful calls on hot sets, and those of them that took rdpmc and no system call. */
static struct share { long calls, served; } hot_reads, hot_controls;

static int read_with_stamp(long long *into) {
    long long before = PAPI_get_real_cyc(), stamp = -1;
    int status = papi->read_ts(set, into, &stamp);
    REQUIRE(status == PAPI_OK ? before <= stamp && stamp <= PAPI_get_real_cyc() : stamp == -1);
    return status;
}

static int dispatch(enum call which, long long *into) {
    calls_made++;
    switch (which) {
    case START:
        return papi->start(set);
    case STOP:
        return papi->stop(set, into);
    case READ:
        return papi->read(set, into);
    case READ_TS:
        return read_with_stamp(into);
    case ACCUM:
        return papi->accum(set, into);
    default:
        return papi->reset(set);
    }
}

static int dispatch_hot(enum call which, long long *into) {
    struct simpmu_calls before = simpmu->calls();
    int status = dispatch(which, into);
    struct simpmu_calls after = simpmu->calls();
    struct share *share = which == READ || which == READ_TS ? &hot_reads : &hot_controls;
    if (status == PAPI_OK) {
        share->calls++;
        share->served +=
            after.rdpmcs > before.rdpmcs && system_calls_in(&after) == system_calls_in(&before);
    }
    return status;
}

static bool is_attached_and_running(void) {
    const int both = PAPI_ATTACHED | PAPI_RUNNING;
    int state = 0;
    return slot->ever_attached && PAPI_state(set, &state) == PAPI_OK && (state & both) == both;
}

/* Beside another running set, which may count the same thread, a stop has to free the counters. */
static bool is_hot(void) {
    for (const struct slot *other = slots; other < slots + slot_count; other++)
        if (other != slot && other->running)
            return false;
    return !hindered && !slot->unusual && slot->streak >= STARTS_TO_HEAT;
}

int call(enum call which, long long *into) {
    if (which == START && is_attached_and_running())
        return 1; /* Stock PAPI allows it, and then has the set both running and stopped. */
    bool hot = simpmu && (slot->running || which == START) && is_hot();
    int status = hot ? dispatch_hot(which, into) : dispatch(which, into);
    if (which == START && status == PAPI_ECNFLCT)
        after_edit(status);
    if (which == STOP)
        end_soon_if_stuck(status);
    if (status == PAPI_OK && which == STOP)
        slot->running = false;
    if (status == PAPI_OK && which == START) {
        slot->running = true;
        slot->starts++;
        favourite = slot;
        for (struct slot *other = slots; other < slots + slot_count; other++)
            other->streak = other == slot ? other->streak + 1 : 0;
    }
    return status;
}

int noted_call(enum call which) {
    long long counts[MAX_VALUES];
    memset(counts, 0, slot->member_count * sizeof *counts);
    int status = call(which, counts);
    note(status, counts, which == START || which == RESET ? 0 : slot->member_count);
    return status;
}

void stop_all(void) {
    struct slot *chosen = slot;
    for (struct slot *each = slots; each < slots + slot_count; each++) {
        if (each->running) {
            choose_slot(each);
            noted_call(STOP);
        }
    }
    choose_slot(chosen);
}

void report_hot_calls(void) {
    fact("hot_reads.calls", hot_reads.calls);
    fact("hot_reads.served", hot_reads.served);
    fact("hot_controls.calls", hot_controls.calls);
    fact("hot_controls.served", hot_controls.served);
}

static long long *values_or_null(void) {
    return one_in(25) ? NULL : values;
}

static int do_start(void) {
    return call(START, NULL);
}

static int do_stop(void) {
    return call(STOP, values_or_null());
}

static int do_read(void) {
    return call(READ, values_or_null());
}

static int do_read_ts(void) {
    return call(READ_TS, values_or_null());
}

static int do_accum(void) {
    return call(ACCUM, values_or_null());
}

static int do_reset(void) {
    return call(RESET, NULL);
}

/* Enough calls for papifast to find the set hot, whichever way they come in. */
static int do_many_reads(void) {
    int status = 0;
    for (int i = !comes_by_import() && simpmu && one_in(30) ? 5000 : 40; i > 0; i--)
        status = call(READ, values);
    return status;
}

static int do_many_regions(void) {
    int status = call(STOP, values);
    for (int i = 0; i < 20; i++) {
        call(START, NULL);
        status = call(STOP, values);
    }
    return status;
}

static int do_state(void) {
    int state = 0;
    int status = PAPI_state(set, &state);
    return status < 0 ? status : state;
}

static int do_write(void) {
    return PAPI_write(set, values);
}

static int do_query(void) {
    return PAPI_query_event(any_event());
}

OFFER(OPERATION(start, 36, ' '), OPERATION(stop, 12, ' '), OPERATION(read, 30, ' '),
      OPERATION(read_ts, 8, ' '), OPERATION(accum, 12, ' '), OPERATION(reset, 10, ' '),
      OPERATION(many_reads, 5, ' '), OPERATION(many_regions, 3, ' '), OPERATION(state, 4, ' '),
      OPERATION(write, 1, ' '), OPERATION(query, 2, ' '))
