#include "api/unpaired.h"

#include "api/by_kernel.h"
#include "api/hot.h"
#include "api/timed.h"
#include "sets/start.h"

#define COUNT(n) ((n) ? (n) : lease->view->group.count)

#define DEFINE_EDGES(n, unused)                                                                    \
    static int start_##n(int set, uint64_t running_key, struct lease *lease) {                     \
        return counters_start(lease, COUNT(n), set, running_key);                                  \
    }                                                                                              \
    static int reset_##n(int set, struct lease *lease) {                                           \
        return counters_reset(lease, COUNT(n), set);                                               \
    }
#define DEFINE_READS(n, shape)                                                                     \
    static int stop_##shape##_##n(int set, long long *values, struct lease *lease) {               \
        return counters_stop(lease, COUNT(n), SHAPE_##shape, set, values,                          \
                             (uint32_t)set | KEY_UNPAIRED);                                        \
    }                                                                                              \
    static int read_##shape##_##n(int set, long long *values, struct lease *lease) {               \
        return counters_read(lease, COUNT(n), SHAPE_##shape, set, values);                         \
    }                                                                                              \
    static int accum_##shape##_##n(int set, long long *values, struct lease *lease) {              \
        return counters_accum(lease, COUNT(n), SHAPE_##shape, set, values);                        \
    }

EACH_COUNT(DEFINE_EDGES, )
EACH_COUNT(DEFINE_READS, COUNTERS)
EACH_COUNT(DEFINE_READS, SUMS)
DEFINE_READS(0, FORMULAS)

static int start_any(int set, uint64_t running_key, struct lease *lease) {
    (void)lease;
    return general_start(set, running_key);
}

/* A row of the table, in the order of enum shape. */
#define BY_COUNT(n, name) name##_##n,
#define SAME(n, name) name,
#define EDGE_ROW(call, timed, any)                                                                 \
    {                                                                                              \
        EACH_COUNT(BY_COUNT, call)                                                                 \
        EACH_COUNT(BY_COUNT, call)                                                                 \
        EACH_COUNT(BY_COUNT, call)                                                                 \
        EACH_COUNT(SAME, timed) EACH_COUNT(SAME, any) EACH_COUNT(SAME, any)                        \
    }
#define READ_ROW(call, in_kernel)                                                                  \
    {                                                                                              \
        EACH_COUNT(BY_COUNT, call##_COUNTERS)                                                      \
        EACH_COUNT(BY_COUNT, call##_SUMS)                                                          \
        EACH_COUNT(SAME, call##_FORMULAS_0)                                                        \
        EACH_COUNT(SAME, timed_##call)                                                             \
        EACH_COUNT(in_kernel, by_kernel_##call) EACH_COUNT(SAME, general_##call##_any)             \
    }

const struct variants variants = {
    .start = EDGE_ROW(start, start_any, start_any),
    .stop = READ_ROW(stop, SAME),
    .read = READ_ROW(read, SAME),
    .accum = READ_ROW(accum, BY_COUNT),
    .reset = EDGE_ROW(reset, timed_reset, general_reset_any),
};

NOINLINE static int start_telling_papi(int set, uint64_t running_key, struct lease *lease,
                                       uint64_t more) {
    int status = slow_tell_start(set);
    if (unlikely(status != SLOW_GO_ON))
        return status;
    return more & KEY_DISABLED ? general_start_disabled(set, running_key, lease)
                               : variants.start[lease->manner.variant](set, running_key, lease);
}

/* The lease moves to another of the sets that PAPI is behind on. */
int unpaired_start_otherwise(int number, struct lease *lease) {
    uint64_t key = load_relaxed(lease->key), more = key & (KEY_TELL_PAPI | KEY_DISABLED);
    uint64_t running_key = key & ~(KEY_STOPPED | KEY_TELL_PAPI | KEY_DISABLED);
    if (unlikely(more) && (running_key & ~KEY_UNPAIRED) == (uint32_t)number)
        return more == KEY_DISABLED ? general_start_disabled(number, running_key, lease)
                                    : start_telling_papi(number, running_key, lease, more);
    struct set *set = set_find(number);
    if (unlikely(more || !(key & KEY_STOPPED) || !set ||
                 load_relaxed(set->behind) != lease->view->owner || !set->switchable ||
                 !load_relaxed(set->terms.view->group.enabled)))
        return start_set(number, set);
    lease_move(lease, &set->terms);
    return variants.start[set->terms.manner.variant](number, set->terms.key, lease);
}

int unpaired_read_ts(struct lease *lease, int set, long long *values, long long *cycles) {
    if (!is_leased(lease, set, 0))
        return unleased_read_ts(set, values, cycles, lease);
    return stamp(unpaired_read(lease, set, values), cycles);
}
