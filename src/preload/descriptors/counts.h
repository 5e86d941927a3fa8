/* A pinned group's totals, from user space where that is possible and else from the kernel, which
 * gives nothing for a group that has lost its counters. Both ways give the same 64-bit total.
 * All keep errno, take no lock and are signal-safe.
 *
 * Those that reach the kernel are inline: after a system call, returns and branches are slow. */
#pragma once

#include "descriptors/group.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { READ_ATTEMPTS = 4 };

bool counts_page_totals(const struct group *group, uint64_t *totals);

ALWAYS_INLINE bool counts_user_totals(const struct group *group, uint64_t *totals) {
    return group_is_readable(group) && counts_page_totals(group, totals);
}

ALWAYS_INLINE bool counts_read_exactly(int fd, void *buffer, size_t bytes) {
    int *error = &errno;
    int saved_errno = *error;
    thread.trace |= TRACE_KERNEL;
    bool whole = read(fd, buffer, bytes) == (ssize_t)bytes;
    *error = saved_errno;
    return whole;
}

struct kernel_reply {
    uint64_t count, totals[GROUP_CAPACITY];
};

/* A cancellation point, as PAPI's own read is. */
ALWAYS_INLINE bool counts_ask_kernel(const struct group *group, unsigned count,
                                     struct kernel_reply *reply) {
    return likely(counts_read_exactly(group->fds[0], reply, (1 + count) * sizeof(uint64_t))) &&
           likely(reply->count == count);
}

ALWAYS_INLINE bool counts_read_kernel(const struct group *group, uint64_t *totals) {
    struct kernel_reply reply;
    unsigned count = group->count;
    if (!counts_ask_kernel(group, count, &reply))
        return false;
    for (unsigned lane = 0; lane < count; lane++)
        totals[lane] = reply.totals[lane];
    return true;
}

/* A start or a reset is no cancellation point. Returns the state to put back. */
ALWAYS_INLINE int counts_forbid_cancellation(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

ALWAYS_INLINE bool counts_kernel_totals(const struct group *group, uint64_t *totals) {
    int state = counts_forbid_cancellation();
    bool whole = counts_read_kernel(group, totals);
    pthread_setcancelstate(state, NULL);
    return whole;
}

/* For new baselines: of all the events, or of one. */
ALWAYS_INLINE bool counts_totals(const struct group *group, uint64_t *totals) {
    return counts_user_totals(group, totals) || counts_kernel_totals(group, totals);
}

bool counts_total(const struct group *group, unsigned lane, uint64_t *total);

/* Each event's count since its baseline, and the totals behind them. */
ALWAYS_INLINE bool counts_read(const struct group *group, int64_t *counts, uint64_t *totals) {
    /* Baselines first: a reset in between must not make a count negative. */
    unsigned count = group->count;
    for (unsigned lane = 0; lane < count; lane++)
        counts[lane] = (int64_t)load_relaxed(group->lanes[lane].baseline);
    compiler_barrier();
    if (!counts_user_totals(group, totals) && !counts_read_kernel(group, totals))
        return false;
    for (unsigned lane = 0; lane < count; lane++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `count` is constant
        counts[lane] = (int64_t)(totals[lane] - (uint64_t)counts[lane]);
    return true;
}

/* The counts alone, from the kernel alone, with one loop after the system call. A failure leaves
 * `values` as they were. */
ALWAYS_INLINE bool counts_read_kernel_values(const struct group *group, long long *values) {
    struct kernel_reply reply;
    uint64_t baselines[GROUP_CAPACITY];
    unsigned count = group->count;
    for (unsigned lane = 0; lane < count; lane++)
        baselines[lane] = load_relaxed(group->lanes[lane].baseline);
    compiler_barrier();
    if (!counts_ask_kernel(group, count, &reply))
        return false;
    for (unsigned lane = 0; lane < count; lane++)
        values[lane] = (long long)(reply.totals[lane] - baselines[lane]);
    return true;
}
