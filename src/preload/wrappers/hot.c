/* The hot path: the calls on a leased set whose values are its user-space counters.
 *
 * Each call compares the set's number with the thread's lease, reads every counter once, and
 * subtracts or moves the baselines. Whatever is out of the ordinary goes to general.c, before
 * anything has been changed. Nothing here makes a system call, takes a lock or allocates. */
#include "wrappers/hot.h"

#include "eventset/plan.h"
#include "wrappers/general.h"
#include "wrappers/quiet.h"
#include "wrappers/routed.h"

/* Each step is compiled with a constant count for the usual pair of events, and again for others.
 * The pragmas below unroll the constant ones early enough to keep their counts in registers. */
enum { PAIR = 2 };

/* What becomes of the counts. */
enum effect { GIVE = 1, ADD = 2, REBASE = 4, FREEZE = 8 };

ALWAYS_INLINE struct lane *lanes_of(unsigned count) {
    return count <= THREAD_LANES ? thread.lanes : thread.group->own_lanes;
}

ALWAYS_INLINE bool take_counts(unsigned count, enum effect effect, long long *values) {
    struct lane *lanes = lanes_of(count);
    uint64_t counts[GROUP_CAPACITY], totals[GROUP_CAPACITY];
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < count; lane++) {
        /* The baseline first: a handler's reset in between must not make the count negative. */
        struct lane event = lanes[lane];
        if (unlikely(!page_try_total(event.page, &totals[lane])))
            return false;
        counts[lane] = totals[lane] - event.baseline;
    }
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < count; lane++) {
        if (effect & ADD)
            counts[lane] += (uint64_t)values[lane];
        if (effect & (GIVE | ADD))
            values[lane] = (long long)counts[lane];
        if (effect & FREEZE)
            thread.group->frozen[lane] = counts[lane];
        if (effect & REBASE)
            store_relaxed(lanes[lane].baseline, totals[lane]);
    }
    return true;
}

ALWAYS_INLINE bool take_any_counts(enum effect effect, long long *values) {
    switch (thread.count) {
    case 1:
        return take_counts(1, effect, values);
    case 3:
        return take_counts(3, effect, values);
    case 4:
        return take_counts(4, effect, values);
    default:
        return take_counts(thread.count, effect, values);
    }
}

NOINLINE static int read_any(int set, long long *values) {
    return take_any_counts(GIVE, values) ? PAPI_OK : general_read(set, values);
}

NOINLINE static int accum_any(int set, long long *values) {
    return take_any_counts(ADD | REBASE, values) ? PAPI_OK : general_accum(set, values);
}

NOINLINE static int reset_any(int set) {
    return take_any_counts(REBASE, NULL) ? PAPI_OK : general_reset(set);
}

ALWAYS_INLINE int read_leased(int set, long long *values) {
    if (unlikely(thread.count != PAIR))
        return read_any(set, values);
    return likely(take_counts(PAIR, GIVE, values)) ? PAPI_OK : general_read(set, values);
}

ALWAYS_INLINE int accum_leased(int set, long long *values) {
    if (unlikely(thread.count != PAIR))
        return accum_any(set, values);
    return likely(take_counts(PAIR, ADD | REBASE, values)) ? PAPI_OK : general_accum(set, values);
}

ALWAYS_INLINE int reset_leased(int set) {
    if (unlikely(thread.count != PAIR))
        return reset_any(set);
    return likely(take_counts(PAIR, REBASE, NULL)) ? PAPI_OK : general_reset(set);
}

/* The last step of a start, and the first of a stop, are functions of their own: all that they do
 * after or before reading the counters is measured, saving and restoring registers included. */

ALWAYS_INLINE int resume_if(bool rebased, struct group *group, uint64_t lease) {
    if (unlikely(!rebased))
        return general_resume(lease);
    begin_running(group, lease);
    return PAPI_OK;
}

NOINLINE static int resume_pair(uint64_t lease, struct group *group) {
    return resume_if(take_counts(PAIR, REBASE, NULL), group, lease);
}

NOINLINE static int resume_any(uint64_t lease, struct group *group) {
    return resume_if(take_any_counts(REBASE, NULL), group, lease);
}

ALWAYS_INLINE int start_with(unsigned count, int set) {
    if (unlikely(!plan_lists_events_of(set)))
        return general_start_unleased(set);
    int status = start_quietly(count, set);
    if (unlikely(status != PAPI_OK || thread.start.active))
        return general_finish_start(status);
    uint64_t lease = take_parked_lease();
    return count == PAIR ? resume_pair(lease, thread.group) : resume_any(lease, thread.group);
}

NOINLINE static int start_pair(int set) {
    return start_with(PAIR, set);
}

NOINLINE static int start_any(int set) {
    return start_with(thread.count, set);
}

ALWAYS_INLINE int start_leased(int set) {
    return likely(thread.count == PAIR) ? start_pair(set) : start_any(set);
}

NOINLINE static int finish_stop(int set, long long *values) {
    group_park(thread.group);
    return stop_quietly(set, values);
}

ALWAYS_INLINE int stop_if(bool frozen, int set, long long *values) {
    if (unlikely(!frozen))
        return general_stop(set, values);
    return finish_stop(set, values);
}

NOINLINE static int stop_any(int set, long long *values) {
    return stop_if(take_any_counts(FREEZE, NULL), set, values);
}

ALWAYS_INLINE int stop_leased(int set, long long *values) {
    if (unlikely(thread.count != PAIR))
        return stop_any(set, values);
    return stop_if(take_counts(PAIR, FREEZE, NULL), set, values);
}

/* The exports. A lease without LEASE_ROUTED shows that no routing or recording is due. */

EXPORTED int PAPI_start(int set) {
    if (likely(lease_is_direct(thread.parked, set)))
        return start_leased(set);
    return routed_start(set, CALLER);
}

EXPORTED int PAPI_stop(int set, long long *values) {
    if (likely(lease_is_direct(thread.running, set)))
        return stop_leased(set, values);
    return routed_stop(set, values, CALLER);
}

EXPORTED int PAPI_read(int set, long long *values) {
    if (likely(lease_is_direct(thread.running, set)) && likely(values))
        return read_leased(set, values);
    return routed_read(set, values, CALLER);
}

EXPORTED int PAPI_read_ts(int set, long long *values, long long *cycles) {
    if (likely(lease_is_direct(thread.running, set)))
        return serve_read_ts(set, values, cycles);
    return routed_read_ts(set, values, cycles, CALLER);
}

EXPORTED int PAPI_accum(int set, long long *values) {
    if (likely(lease_is_direct(thread.running, set)) && likely(values))
        return accum_leased(set, values);
    return routed_accum(set, values, CALLER);
}

EXPORTED int PAPI_reset(int set) {
    if (likely(lease_is_direct(thread.running, set)))
        return reset_leased(set);
    return routed_reset(set, CALLER);
}

/* The same calls, once routed. */

int serve_start(int set) {
    return lease_is_plain(thread.parked, set) ? start_leased(set) : general_start(set);
}

int serve_stop(int set, long long *values) {
    return lease_is_plain(thread.running, set) ? stop_leased(set, values)
                                               : general_stop(set, values);
}

int serve_read(int set, long long *values) {
    return lease_is_plain(thread.running, set) && values ? read_leased(set, values)
                                                         : general_read(set, values);
}

int serve_read_ts(int set, long long *values, long long *cycles) {
    if (!lease_covers(thread.running, set) || !plan.usable)
        return general_read_ts(set, values, cycles);
    int status = serve_read(set, values);
    if (status == PAPI_OK)
        *cycles = served.papi.own.get_real_cyc();
    return status;
}

int serve_accum(int set, long long *values) {
    return lease_is_plain(thread.running, set) && values ? accum_leased(set, values)
                                                         : general_accum(set, values);
}

int serve_reset(int set) {
    return lease_is_plain(thread.running, set) ? reset_leased(set) : general_reset(set);
}
