/* The hot path: the six calls on a leased set whose values are its user-space counters.
 *
 * routes.h has compared the set's number with the lease's key. Each reads every counter once, and
 * subtracts or moves the baselines. An edge of a region first waits for earlier instructions.
 * Whatever is out of the ordinary goes to leased.c before anything has changed. Nothing here makes
 * a system call, takes a lock, allocates, or enters PAPI. views/lease.h says why that is safe among
 * threads. */
#pragma once

#include "api/leased.h"
#include "sets/set.h"

/* The pragma unrolls a constant count early enough to keep the counts in registers. */
#define EACH_EVENT(count) _Pragma("GCC unroll 7") for (unsigned event = 0; event < (count); event++)

/* Each baseline comes before its counter, or a signal handler's reset could make a count negative.
 * A pair's are loaded together. */
ALWAYS_INLINE bool read_counts(struct lease *lease, unsigned count, size_t flip, uint64_t *totals,
                               uint64_t *counts) {
    const uint64_t *baselines = lease_baselines(lease, lease->view, count, flip);
    control_page *const *pages = count <= PAIR ? lease->pages : lease->view->group.pages;
    control_page *pair[PAIR] = {pages[0], pages[1]};
    uint64_t pair_baselines[PAIR] = {baselines[0], baselines[1]};
    EACH_EVENT(count) {
        uint64_t baseline = event < PAIR ? pair_baselines[event] : baselines[event];
        if (unlikely(!page_try_total(event < PAIR ? pair[event] : pages[event], &totals[event]))) {
            trace |= TRACE_RETRIED;
            return false;
        }
        counts[event] = totals[event] - baseline;
    }
    return true;
}

ALWAYS_INLINE bool read_totals(struct lease *lease, unsigned count, uint64_t *totals) {
    uint64_t unused[GROUP_CAPACITY];
    return read_counts(lease, count, 0, totals, unused);
}

ALWAYS_INLINE void store_words(uint64_t *words, unsigned count, const uint64_t *from) {
    EACH_EVENT(count) store_plainly(words[event], from[event]);
}

ALWAYS_INLINE void give(const struct lease *lease, unsigned count, enum shape shape,
                        enum effect effect, const uint64_t *counts, long long *values) {
    if (shape == SHAPE_FORMULAS)
        plan_give(&lease->set->plan, effect, counts, values);
    else if (shape == SHAPE_SUMS)
        plan_give_terms(&lease->set->plan, false, effect, counts, values);
    else
        EACH_EVENT(count) give_value(&values[event], effect, counts[event]);
}

ALWAYS_INLINE int hot_start(struct lease *lease, unsigned count, int set) {
    uint64_t totals[GROUP_CAPACITY];
    uint64_t *baselines = lease_baselines(lease, lease->view, count, lease->flip);
    arch_fence();
    if (!read_totals(lease, count, totals))
        return leased_start(set);
    store_words(baselines, count, totals);
    lease_commit_key(lease, (uint32_t)set);
    return lease_is_undisturbed(lease) ? PAPI_OK : leased_finish_start(set);
}

ALWAYS_INLINE int hot_stop(struct lease *lease, unsigned count, enum shape shape, int set,
                           long long *values) {
    uint64_t totals[GROUP_CAPACITY], counts[GROUP_CAPACITY];
    arch_fence();
    if (!read_counts(lease, count, lease->flip, totals, counts))
        return leased_stop(set, values);
    struct view *view = lease->view;
    uint64_t *stop = count <= INLINE_WIDTH ? view->inline_words : view->leased.stop;
    store_words(stop, count, counts);
    if (unlikely(view->terms.after_stop))
        return leased_commit_stop(set, values);
    lease_commit_key(lease, (uint32_t)set | KEY_STOPPED);
    if (!lease_is_undisturbed(lease))
        return leased_finish_stop(set, values);
    if (likely(values))
        give(lease, count, shape, EFFECT_READ, counts, values);
    return PAPI_OK;
}

ALWAYS_INLINE int hot_read(struct lease *lease, unsigned count, enum shape shape, int set,
                           long long *values) {
    uint64_t totals[GROUP_CAPACITY], counts[GROUP_CAPACITY];
    if (!read_counts(lease, count, lease->flip, totals, counts) || !lease_holds(lease))
        return leased_read(set, values);
    give(lease, count, shape, EFFECT_READ, counts, values);
    return PAPI_OK;
}

ALWAYS_INLINE int hot_accum(struct lease *lease, unsigned count, enum shape shape, int set,
                            long long *values) {
    uint64_t totals[GROUP_CAPACITY], counts[GROUP_CAPACITY];
    size_t flip = lease->flip, next = lease_begin_flip(lease, flip);
    arch_fence();
    uint64_t *baselines = lease_baselines(lease, lease->view, count, next);
    if (!read_counts(lease, count, flip, totals, counts)) {
        forget_origin(set);
        return leased_accum(set, arch_opaque(values));
    }
    store_words(baselines, count, totals);
    lease_commit_flip(lease, next);
    if (!lease_is_undisturbed(lease)) {
        forget_origin(set);
        return leased_finish_accum(set, arch_opaque(values));
    }
    give(lease, count, shape, EFFECT_ACCUM, counts, values);
    return PAPI_OK;
}

ALWAYS_INLINE int hot_reset(struct lease *lease, unsigned count, int set) {
    uint64_t totals[GROUP_CAPACITY];
    size_t next = lease_begin_flip(lease, lease->flip);
    arch_fence();
    uint64_t *baselines = lease_baselines(lease, lease->view, count, next);
    if (!read_totals(lease, count, totals))
        return leased_reset(set);
    store_words(baselines, count, totals);
    lease_commit_flip(lease, next);
    return lease_is_undisturbed(lease) ? PAPI_OK : leased_finish_reset(set);
}
