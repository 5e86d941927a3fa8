#include "descriptors/counts.h"

#include "base/message.h"
#include "config/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { READ_ATTEMPTS = 4, DISAGREEMENTS_SHOWN = 10 };

static struct { uint64_t reads, disagreements; } verified;

static bool read_exactly(int fd, void *buffer, size_t bytes) {
    int *error = &errno;
    int saved_errno = *error;
    thread.trace |= TRACE_KERNEL;
    bool whole = read(fd, buffer, bytes) == (ssize_t)bytes;
    *error = saved_errno;
    return whole;
}

ALWAYS_INLINE bool kernel_totals(const struct group *group, uint64_t *totals) {
    uint64_t words[1 + GROUP_CAPACITY];
    unsigned count = group->count;
    if (!read_exactly(group->fds[0], words, (1 + count) * sizeof *words) || words[0] != count)
        return false;
    for (unsigned lane = 0; lane < count; lane++)
        totals[lane] = words[1 + lane];
    return true;
}

static bool kernel_timed_total(const struct group *group, unsigned lane,
                               struct timed_total *result) {
    return read_exactly(group->fds[lane], result, sizeof *result);
}

static int forbid_cancellation(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

bool counts_kernel_totals(const struct group *group, uint64_t *totals) {
    int state = forbid_cancellation();
    bool whole = kernel_totals(group, totals);
    pthread_setcancelstate(state, NULL);
    return whole;
}

bool counts_kernel_total(const struct group *group, unsigned lane, uint64_t *total) {
    uint64_t totals[GROUP_CAPACITY];
    struct timed_total timed;
    int state = forbid_cancellation();
    bool whole = group->facts.multiplexed ? kernel_timed_total(group, lane, &timed)
                                          : kernel_totals(group, totals);
    pthread_setcancelstate(state, NULL);
    if (whole)
        *total = group->facts.multiplexed ? timed.total : totals[lane];
    return whole;
}

/* True when the user-space totals lie between the kernel's. */
COLD static bool verify(const struct group *group, unsigned first_lane, unsigned count,
                        const uint64_t *before, const uint64_t *user, const uint64_t *after) {
    __atomic_add_fetch(&verified.reads, 1, __ATOMIC_RELAXED);
    for (unsigned i = 0; i < count; i++) {
        if (user[i] - before[i] <= after[i] - before[i])
            continue;
        const struct encoding *event = &group->encodings[first_lane + i];
        if (__atomic_add_fetch(&verified.disagreements, 1, __ATOMIC_RELAXED) <= DISAGREEMENTS_SHOWN)
            message("verify: event type %u config %#" PRIx64 " read %" PRIu64
                    " in user space, between the kernel's %" PRIu64 " and %" PRIu64
                    "; set PAPIFAST_MODE=off on this machine",
                    event->type, event->config, user[i], before[i], after[i]);
        return false;
    }
    return true;
}

void counts_report_verification(void) {
    message("verify: %" PRIu64 " reads checked, %" PRIu64 " disagreements",
            load_relaxed(verified.reads), load_relaxed(verified.disagreements));
}

void counts_restart_verification(void) {
    verified.reads = verified.disagreements = 0;
}

ALWAYS_INLINE bool page_total(control_page *page, uint64_t *total) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (likely(page_try_total(page, total)))
            return true;
        if (!page_offers_counter(page))
            break;
        thread.trace |= TRACE_RETRIED;
    }
    return false;
}

ALWAYS_INLINE bool page_totals(const struct group *group, uint64_t *totals) {
    unsigned count = group->count;
    for (unsigned lane = 0; lane < count; lane++)
        if (!page_total(group->lanes[lane].page, &totals[lane]))
            return false;
    return true;
}

COLD static bool verified_totals(const struct group *group, uint64_t *totals) {
    uint64_t before[GROUP_CAPACITY], after[GROUP_CAPACITY];
    return counts_kernel_totals(group, before) && page_totals(group, totals) &&
           counts_kernel_totals(group, after) &&
           verify(group, 0, group->count, before, totals, after);
}

ALWAYS_INLINE bool user_totals(const struct group *group, uint64_t *totals) {
    if (!group_is_readable(group))
        return false;
    return settings.mode == MODE_VERIFY ? verified_totals(group, totals)
                                        : page_totals(group, totals);
}

bool counts_user_totals(const struct group *group, uint64_t *totals) {
    return user_totals(group, totals);
}

/* Index 0 also shows when user access is off, or the events are disabled behind PAPI's back.
 * Neither holds while a sibling is on a counter. */
static bool index_zero_means_rotated_out(const struct group *group) {
    if (!group->facts.offsets_trusted)
        return false;
    for (unsigned lane = 0; lane < group->count; lane++) {
        control_page *page = group->lanes[lane].page;
        if (page && page_offers_counter(page))
            return true;
    }
    return false;
}

ALWAYS_INLINE bool page_timed_total(control_page *page, bool trust_index_zero,
                                    struct timed_total *result) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++)
        if (likely(page_try_timed_total(page, trust_index_zero, result)))
            return true;
    return false;
}

COLD static bool verified_timed_total(const struct group *group, unsigned lane,
                                      bool trust_index_zero, struct timed_total *result) {
    uint64_t before, after;
    return counts_kernel_total(group, lane, &before) &&
           page_timed_total(group->lanes[lane].page, trust_index_zero, result) &&
           counts_kernel_total(group, lane, &after) &&
           verify(group, lane, 1, &before, &result->total, &after);
}

ALWAYS_INLINE bool user_timed_total(const struct group *group, unsigned lane, bool trust_index_zero,
                                    struct timed_total *result) {
    control_page *page = group->lanes[lane].page;
    if (!page)
        return false;
    return settings.mode == MODE_VERIFY
               ? verified_timed_total(group, lane, trust_index_zero, result)
               : page_timed_total(page, trust_index_zero, result);
}

bool counts_user_timed_total(const struct group *group, unsigned lane, struct timed_total *result) {
    return group_is_readable(group) &&
           user_timed_total(group, lane, index_zero_means_rotated_out(group), result);
}

bool counts_user_total(const struct group *group, unsigned lane, uint64_t *total) {
    if (!group->facts.multiplexed)
        return group_is_readable(group) && settings.mode != MODE_VERIFY &&
               page_total(group->lanes[lane].page, total);
    struct timed_total timed;
    if (!counts_user_timed_total(group, lane, &timed))
        return false;
    *total = timed.total;
    return true;
}

/* PAPI's estimator, to the rounding: the count since the reset, scaled in hundredths by the times
 * since the open. */
static int64_t estimate(uint64_t count, const struct timed_total *times) {
    if (times->enabled_ns == times->running_ns || !times->enabled_ns || !times->running_ns)
        return (int64_t)count;
    int64_t hundredths = (int64_t)(times->enabled_ns * 100) / (int64_t)times->running_ns;
    return (int64_t)((uint64_t)hundredths * count) / 100;
}

NOINLINE static bool read_multiplexed(const struct group *group, int64_t *counts,
                                      uint64_t *totals) {
    bool readable = group_is_readable(group);
    bool trust_index_zero = readable && index_zero_means_rotated_out(group);
    for (unsigned lane = 0; lane < group->count; lane++) {
        uint64_t baseline = load_relaxed(group->lanes[lane].baseline);
        struct timed_total timed;
        if (!(readable && user_timed_total(group, lane, trust_index_zero, &timed)) &&
            !kernel_timed_total(group, lane, &timed))
            return false;
        totals[lane] = timed.total;
        counts[lane] = estimate(timed.total - baseline, &timed);
    }
    return true;
}

bool counts_read(const struct group *group, int64_t *counts, uint64_t *totals) {
    if (group->facts.multiplexed)
        return read_multiplexed(group, counts, totals);
    /* Baselines first: a reset in between must not make a count negative. */
    unsigned count = group->count;
    for (unsigned lane = 0; lane < count; lane++)
        counts[lane] = (int64_t)load_relaxed(group->lanes[lane].baseline);
    compiler_barrier();
    if (!user_totals(group, totals) && !kernel_totals(group, totals))
        return false;
    for (unsigned lane = 0; lane < count; lane++)
        counts[lane] = (int64_t)(totals[lane] - (uint64_t)counts[lane]);
    return true;
}

bool counts_totals(const struct group *group, uint64_t *totals) {
    if (!group->facts.multiplexed)
        return user_totals(group, totals) || counts_kernel_totals(group, totals);
    for (unsigned lane = 0; lane < group->count; lane++)
        if (!counts_user_total(group, lane, &totals[lane]) &&
            !counts_kernel_total(group, lane, &totals[lane]))
            return false;
    return true;
}
