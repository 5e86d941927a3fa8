#include "api/unpaired.h"

#include "api/hot.h"
#include "api/slow.h"

/* Returns from the caller with `call`, in which `count` is a constant for the usual sizes. */
#define RETURN_FOR_COUNT(call)                                                                     \
    switch (thread.lease.count) {                                                                  \
    case 1: {                                                                                      \
        enum { count = 1 };                                                                        \
        return call;                                                                               \
    }                                                                                              \
    case 2: {                                                                                      \
        enum { count = 2 };                                                                        \
        return call;                                                                               \
    }                                                                                              \
    case 3: {                                                                                      \
        enum { count = 3 };                                                                        \
        return call;                                                                               \
    }                                                                                              \
    case 4: {                                                                                      \
        enum { count = 4 };                                                                        \
        return call;                                                                               \
    }                                                                                              \
    default: {                                                                                     \
        unsigned count = thread.lease.count;                                                       \
        return call;                                                                               \
    }                                                                                              \
    }

/* One function for each, so that none pays for another's stack frame. */
#define DEFINE_BY_SHAPE(name, shape, SHAPE)                                                        \
    NOINLINE static int name##_##shape(int set, long long *values) {                               \
        RETURN_FOR_COUNT(counters_##name(&thread.lease, count, SHAPE, set, values))                \
    }
#define counters_stop(lease, count, shape, set, values)                                            \
    counters_stop(lease, count, shape, set, values, (uint32_t)(set) | KEY_UNPAIRED)

DEFINE_BY_SHAPE(stop, counters, SHAPE_COUNTERS)
DEFINE_BY_SHAPE(stop, derived, SHAPE_DERIVED)
DEFINE_BY_SHAPE(read, counters, SHAPE_COUNTERS)
DEFINE_BY_SHAPE(read, derived, SHAPE_DERIVED)
DEFINE_BY_SHAPE(accum, counters, SHAPE_COUNTERS)
DEFINE_BY_SHAPE(accum, derived, SHAPE_DERIVED)

NOINLINE static int reset_counters(int set){
    RETURN_FOR_COUNT(counters_reset(&thread.lease, count, set))}

NOINLINE static int start_counters(int set, uint64_t key){
    RETURN_FOR_COUNT(counters_start(&thread.lease, count, set, key))}

ALWAYS_INLINE bool is_running(int set) {
    return likely(load_relaxed(thread.lease.key) == ((uint32_t)set | KEY_UNPAIRED));
}

ALWAYS_INLINE int start_leased(int set, uint64_t key) {
    return likely(thread.lease.shape <= SHAPE_DERIVED) ? start_counters(set, key)
                                                       : general_start(set, key);
}

NOINLINE static int start_telling_papi(int set, uint64_t key) {
    int status = slow_tell_start(set);
    return likely(status == SLOW_GO_ON) ? start_leased(set, key) : status;
}

/* The lease moves to another of the sets that PAPI is behind on. It moves only to a group that is
 * on its counters, since otherwise the start has to count as PAPI's reopening. */
ALWAYS_INLINE int start_another(int number) {
    const struct set *set = set_find(number);
    if (unlikely(!set || load_relaxed(set->behind) != thread.owner || !set->switchable))
        return slow_start(number);
    const struct group *group = &set->terms.view->group;
    if (unlikely(!load_relaxed(group->enabled) ||
                 (group->pages[0] && !page_is_on_counter(group->pages[0]))))
        return slow_start(number);
    lease_move(&thread.lease, &set->terms);
    store_relaxed(thread.lease.key, set->terms.key | KEY_STOPPED);
    return start_leased(number, set->terms.key);
}

int unpaired_start(int set) {
    uint64_t key = load_relaxed(thread.lease.key);
    if (unlikely(!(key & KEY_STOPPED) || key == KEY_NONE))
        return slow_start(set);
    if ((uint32_t)key != (uint32_t)set)
        return key & KEY_TELL_PAPI ? slow_start(set) : start_another(set);
    uint64_t running_key = key & ~(KEY_STOPPED | KEY_TELL_PAPI);
    return key & KEY_TELL_PAPI ? start_telling_papi(set, running_key)
                               : start_leased(set, running_key);
}

int unpaired_stop(int set, long long *values) {
    if (!is_running(set))
        return general_stop_unleased(set, values);
    enum shape shape = thread.lease.shape;
    return shape == SHAPE_COUNTERS  ? stop_counters(set, values)
           : shape == SHAPE_DERIVED ? stop_derived(set, values)
                                    : general_stop(set, values);
}

int unpaired_read(int set, long long *values) {
    if (!is_running(set) || unlikely(!values))
        return slow_read(set, values);
    enum shape shape = thread.lease.shape;
    return shape == SHAPE_COUNTERS  ? read_counters(set, values)
           : shape == SHAPE_DERIVED ? read_derived(set, values)
           : shape == SHAPE_KERNEL  ? general_read_kernel(set, values)
                                    : general_read(set, values);
}

int unpaired_read_ts(int set, long long *values, long long *cycles) {
    if (!is_running(set) || thread.lease.shape == SHAPE_NO_PLAN)
        return slow_read_ts(set, values, cycles);
    return stamp(unpaired_read(set, values), cycles);
}

int unpaired_accum(int set, long long *values) {
    if (!is_running(set) || unlikely(!values))
        return slow_accum(set, values);
    enum shape shape = thread.lease.shape;
    return shape == SHAPE_COUNTERS  ? accum_counters(set, values)
           : shape == SHAPE_DERIVED ? accum_derived(set, values)
                                    : general_accum(set, values);
}

int unpaired_reset(int set) {
    if (!is_running(set))
        return slow_reset(set);
    return thread.lease.shape <= SHAPE_DERIVED ? reset_counters(set) : general_reset(set);
}
