#include "api/by_kernel.h"

#include "api/general.h"
#include "sets/plan.h"

/* The number of events and their totals. A failure leaves an errno that PAPI's own attempt will set
 * again. */
ALWAYS_INLINE bool read_group(struct group *group, unsigned count, uint64_t *reply) {
    size_t bytes = (1 + count) * sizeof *reply;
    if (unlikely(load_relaxed(group->suspect)))
        return false;
    trace |= TRACE_KERNEL;
    if (likely(read(group->fds[0], reply, bytes) == (ssize_t)bytes && reply[0] == count))
        return true;
    store_relaxed(group->suspect, true);
    return false;
}

/* False if a signal handler's reset or accum has spoilt the counts, whose bits are in `signs`. */
ALWAYS_INLINE bool settle(struct lease *lease, const struct group *group, enum effect effect,
                          uint64_t signs, unsigned resets, size_t flip) {
    if (unlikely((int64_t)signs < 0 || load_afresh(group->resets) != resets))
        return false;
    if (effect == EFFECT_READ)
        return true;
    lease_commit_reset(lease, flip);
    lease_heed_resets(lease, group, resets);
    return lease_commit_stands(lease);
}

/* Leaves the counts at the start of `words`. */
ALWAYS_INLINE bool count_by_kernel(struct lease *lease, enum effect effect, uint64_t *words) {
    struct group *group = &lease->view->group;
    unsigned count = group->count, resets = load_afresh(group->resets);
    size_t flip = load_afresh(lease->flip), event = 0;
    if (!read_group(group, count, words))
        return false;
    const uint64_t *baselines = lease_baselines(lease, count, flip);
    uint64_t *next = lease_baselines(lease, count, flip ^ FLIP), signs = 0;
    do {
        uint64_t total = words[1 + event];
        signs |= words[event] = total - baselines[event];
        if (effect == EFFECT_ACCUM)
            next[event] = total;
    } while (++event < count);
    return settle(lease, group, effect, signs, resets, flip);
}

ALWAYS_INLINE int give(const struct lease *lease, enum effect effect, const uint64_t *counts,
                       long long *values) {
    const long long *end = values + lease->view->group.count;
    do {
        give_value(values, effect, *counts++);
    } while (++values < end);
    return PAPI_OK;
}

/* Its frame is gone before PAPI is told of the stop. */
NOINLINE static bool stop_counting(int set, struct lease *lease) {
    struct view *view = lease->view;
    uint64_t counts[1 + GROUP_CAPACITY];
    group_witness(&view->group);
    if (!count_by_kernel(lease, EFFECT_READ, counts))
        return false;
    for (unsigned event = 0; event < view->group.count; event++)
        store_relaxed(view->leased.stop[event], counts[event]);
    lease_commit_stop(lease, view, (uint32_t)set | KEY_UNPAIRED);
    return true;
}

int by_kernel_stop(int set, long long *values, struct lease *lease) {
    return likely(stop_counting(set, lease)) ? general_after_stop(set, values)
                                             : general_stop(set, values);
}

int by_kernel_read(int set, long long *values, struct lease *lease) {
    uint64_t counts[1 + GROUP_CAPACITY];
    if (!count_by_kernel(lease, EFFECT_READ, counts) || !lease_holds(lease))
        return general_read(set, values);
    return likely(lease->manner.plan == PLAN_IDENTITY)
               ? give(lease, EFFECT_READ, counts, values)
               : general_give(set, EFFECT_READ, counts, values);
}

NOINLINE static int accum_and_reset(int set, long long *values, struct lease *lease) {
    uint64_t counts[1 + GROUP_CAPACITY];
    enum effect made = general_first_step_of_accum(lease);
    return count_by_kernel(lease, made, counts) && (made == EFFECT_ACCUM || lease_holds(lease))
               ? general_finish_accum(set, made, counts, values)
               : general_accum(set, values);
}

/* Where a few counts are the values, it is short enough to stay in the region, and needs no reset.
 */
ALWAYS_INLINE int accum(struct lease *lease, unsigned count, int set, long long *values) {
    if (count == 0 || unlikely(lease->manner.plan != PLAN_IDENTITY))
        return accum_and_reset(set, values, lease);
    struct group *group = &lease->view->group;
    uint64_t reply[1 + MOST_UNROLLED], totals[MOST_UNROLLED], counts[MOST_UNROLLED], signs = 0;
    unsigned resets = load_afresh(group->resets);
    size_t flip = load_afresh(lease->flip);
    if (!read_group(group, count, reply))
        return general_accum(set, values);
    const uint64_t *baselines = lease_baselines(lease, count, flip);
    uint64_t *next = lease_baselines(lease, count, flip ^ FLIP);
    EACH_EVENT(count) {
        totals[event] = reply[1 + event];
        signs |= counts[event] = totals[event] - baselines[event];
    }
    EACH_EVENT(count) next[event] = totals[event];
    if (!settle(lease, group, EFFECT_ACCUM, signs, resets, flip))
        return general_accum(set, values);
    EACH_EVENT(count) give_value(&values[event], EFFECT_ACCUM, counts[event]);
    return PAPI_OK;
}

#define DEFINE_ACCUM(n, unused)                                                                    \
    int by_kernel_accum_##n(int set, long long *values, struct lease *lease) {                     \
        return accum(lease, n, set, values);                                                       \
    }
EACH_COUNT(DEFINE_ACCUM, )
