#include "api/timed.h"

#include "api/general.h"
#include "kernel/multiplexed.h"
#include "sets/set.h"

ALWAYS_INLINE uint64_t *baselines(const struct view *view, size_t flip) {
    return view->leased.baselines[flip / FLIP];
}

NOINLINE static int finish_stop(int set, long long *values, struct lease *lease, uint64_t *words) {
    struct view *view = lease->view;
    if (!multiplexed_try_times(&view->group, baselines(view, lease->flip), words))
        return general_stop(set, values);
    group_witness(&view->group);
    for (unsigned word = 0; word < view->group.width; word++)
        store_relaxed(view->leased.stop[word], words[word]);
    lease_commit_stop(lease, view, (uint32_t)set | KEY_UNPAIRED);
    return general_after_stop(set, values);
}

int timed_stop(int set, long long *values, struct lease *lease) {
    const struct view *view = lease->view;
    uint64_t words[view->group.width]; /* No more, as it may lie above PAPI's deepest frame. */
    arch_fence();
    return multiplexed_try_totals(&view->group, baselines(view, lease->flip), words)
               ? finish_stop(set, values, lease, words)
               : general_stop(set, values);
}

int timed_read(int set, long long *values, struct lease *lease) {
    const struct view *view = lease->view;
    const uint64_t *baseline = baselines(view, lease->flip);
    uint64_t counts[view->group.count];
    if (!multiplexed_try_totals(&view->group, baseline, counts) ||
        !multiplexed_try_estimates(&view->group, baseline, counts) || !lease_holds(lease))
        return general_read(set, values);
    plan_give(&lease->set->plan, EFFECT_READ, counts, values);
    return PAPI_OK;
}

int timed_accum(int set, long long *values, struct lease *lease) {
    const struct view *view = lease->view;
    size_t flip = lease->flip;
    const uint64_t *baseline = baselines(view, flip);
    uint64_t counts[view->group.count], *next = baselines(view, flip ^ FLIP);
    arch_fence();
    if (!multiplexed_try_totals(&view->group, baseline, counts))
        return general_accum(set, values);
    for (unsigned event = 0; event < view->group.count; event++)
        next[event] = baseline[event] + counts[event];
    if (!multiplexed_try_estimates(&view->group, baseline, counts))
        return general_accum(set, values);
    lease_commit_reset(lease, flip);
    if (!lease_commit_stands(lease))
        return general_accum(set, values);
    plan_give(&lease->set->plan, EFFECT_ACCUM, counts, values);
    lease_trim(lease, set);
    return PAPI_OK;
}

int timed_reset(int set, struct lease *lease) {
    const struct view *view = lease->view;
    size_t flip = lease->flip;
    arch_fence();
    if (!multiplexed_try_totals(&view->group, NULL, baselines(view, flip ^ FLIP)))
        return general_reset(set);
    lease_commit_reset(lease, flip);
    return lease_holds(lease) ? PAPI_OK : general_late_reset(set);
}
