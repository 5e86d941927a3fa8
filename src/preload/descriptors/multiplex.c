#include "descriptors/multiplex.h"

#include "config/settings.h"
#include "descriptors/counts.h"
#include "descriptors/verify.h"

bool multiplex_is_visibly_enabled(const struct group *group) {
    for (unsigned lane = 0; group_is_readable(group) && lane < group->count; lane++) {
        control_page *page = group->lanes[lane].page;
        if (page && page_offers_counter(page))
            return true;
    }
    return false;
}

/* Index 0 also shows when user access is off, or the events are disabled behind PAPI's back.
 * Neither holds while a sibling is on a counter. */
static enum page_trust trust_in(const struct group *group) {
    return group->facts.offsets_trusted && multiplex_is_visibly_enabled(group) ? TRUST_INDEX_ZERO
                                                                               : 0;
}

ALWAYS_INLINE bool page_timed_total(control_page *page, enum page_trust trust,
                                    struct timed_total *result) {
    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++)
        if (likely(page_try_timed_total(page, trust, result)))
            return true;
    return false;
}

COLD static bool kernel_timed_total(const struct group *group, unsigned lane,
                                    struct timed_total *result) {
    int state = counts_forbid_cancellation();
    bool whole = counts_read_exactly(group->fds[lane], result, sizeof *result);
    pthread_setcancelstate(state, NULL);
    return whole;
}

COLD static bool verified_timed_total(const struct group *group, unsigned lane,
                                      enum page_trust trust, struct timed_total *result) {
    struct timed_total before, after;
    return kernel_timed_total(group, lane, &before) &&
           page_timed_total(group->lanes[lane].page, trust, result) &&
           kernel_timed_total(group, lane, &after) &&
           verify_totals(&group->encodings[lane], 1, &before.total, &result->total, &after.total);
}

ALWAYS_INLINE bool user_timed_total(const struct group *group, unsigned lane, enum page_trust trust,
                                    struct timed_total *result) {
    control_page *page = group->lanes[lane].page;
    if (!page || !group_is_readable(group))
        return false;
    return settings.mode == MODE_VERIFY ? verified_timed_total(group, lane, trust, result)
                                        : page_timed_total(page, trust, result);
}

ALWAYS_INLINE bool timed_total(const struct group *group, unsigned lane, enum page_trust trust,
                               struct timed_total *result) {
    return user_timed_total(group, lane, trust, result) || kernel_timed_total(group, lane, result);
}

ALWAYS_INLINE void leave_out_parked_time(const struct group *group, unsigned lane,
                                         struct timed_total *timed) {
    timed->enabled_ns -= group->times[lane].enabled_ns;
    timed->running_ns -= group->times[lane].running_ns;
}

void multiplex_adjust(const struct group *group, unsigned lane, struct timed_total *result) {
    result->total -= load_relaxed(group->lanes[lane].baseline);
    leave_out_parked_time(group, lane, result);
}

bool multiplex_user_read(const struct group *group, unsigned lane, struct timed_total *result) {
    uint64_t baseline = load_relaxed(group->lanes[lane].baseline);
    if (!user_timed_total(group, lane, trust_in(group) | TRUST_EQUAL_TIMES, result))
        return false;
    result->total -= baseline;
    leave_out_parked_time(group, lane, result);
    return true;
}

/* PAPI's estimator, to the rounding: the count since the reset, scaled in hundredths by the times
 * since the open. */
ALWAYS_INLINE int64_t estimate(uint64_t count, const struct timed_total *times) {
    int64_t enabled = (int64_t)times->enabled_ns, running = (int64_t)times->running_ns;
    if (enabled == running || enabled <= 0 || running <= 0)
        return (int64_t)count;
    int64_t hundredths = (int64_t)(times->enabled_ns * 100) / running;
    return (int64_t)((uint64_t)hundredths * count) / 100;
}

bool multiplex_read(const struct group *group, int64_t *estimates, uint64_t *totals) {
    enum page_trust trust = trust_in(group) | TRUST_EQUAL_TIMES;
    for (unsigned lane = 0; lane < group->count; lane++) {
        uint64_t baseline = load_relaxed(group->lanes[lane].baseline);
        struct timed_total timed;
        if (!timed_total(group, lane, trust, &timed))
            return false;
        totals[lane] = timed.total;
        leave_out_parked_time(group, lane, &timed);
        estimates[lane] = estimate(timed.total - baseline, &timed);
    }
    return true;
}

bool multiplex_totals(const struct group *group, uint64_t *totals) {
    int64_t unused[GROUP_CAPACITY];
    return multiplex_read(group, unused, totals);
}

bool multiplex_total(const struct group *group, unsigned lane, uint64_t *total) {
    struct timed_total timed;
    if (!timed_total(group, lane, trust_in(group) | TRUST_EQUAL_TIMES, &timed))
        return false;
    *total = timed.total;
    return true;
}

NOINLINE static bool exact_timed_totals(const struct group *group, struct timed_total *timed) {
    enum page_trust trust = trust_in(group);
    for (unsigned lane = 0; lane < group->count; lane++)
        if (!timed_total(group, lane, trust, &timed[lane]))
            return false;
    return true;
}

/* The kernel's times are those that PAPI sees plus those left out, so one subtraction turns either
 * into the other. */
static void swap_times(struct group *group, const struct timed_total *timed) {
    for (unsigned lane = 0; lane < group->count; lane++) {
        group->times[lane].enabled_ns = timed[lane].enabled_ns - group->times[lane].enabled_ns;
        group->times[lane].running_ns = timed[lane].running_ns - group->times[lane].running_ns;
    }
    group->times_frozen = !group->times_frozen;
}

bool multiplex_freeze(struct group *group) {
    struct timed_total timed[GROUP_CAPACITY];
    if (!exact_timed_totals(group, timed))
        return false;
    for (unsigned lane = 0; lane < group->count; lane++) {
        struct timed_total seen = timed[lane];
        multiplex_adjust(group, lane, &seen);
        group->frozen[lane] = (uint64_t)estimate(seen.total, &seen);
    }
    group_park(group);
    swap_times(group, timed);
    return true;
}

bool multiplex_thaw_times(struct group *group, uint64_t *totals) {
    struct timed_total timed[GROUP_CAPACITY];
    if (!exact_timed_totals(group, timed))
        return false;
    for (unsigned lane = 0; lane < group->count; lane++)
        totals[lane] = timed[lane].total;
    swap_times(group, timed);
    return true;
}
