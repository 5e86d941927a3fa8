#include "api/routes.h"

#include "api/hot.h"

#define EACH_COUNT(X, shape)                                                                       \
    X(shape, 0) X(shape, 1) X(shape, 2) X(shape, 3) X(shape, 4) X(shape, 5) X(shape, 6) X(shape, 7)
_Static_assert(MOST_UNROLLED == 7, "EACH_COUNT lists them");
#define EACH_HOT(X) EACH_COUNT(X, SHAPE_COUNTS) EACH_COUNT(X, SHAPE_SUMS) X(SHAPE_FORMULAS, 0)
#define COUNT(n) ((n) ? (n) : lease->view->group.count)

ALWAYS_INLINE int stamp(int status, long long *cycles) {
    if (likely(status == PAPI_OK))
        *cycles = served.papi.own.get_real_cyc();
    return status;
}

#define DEFINE_EDGES(unused, n)                                                                    \
    static int start_##n(int set, struct lease *lease) {                                           \
        return hot_start(lease, COUNT(n), set);                                                    \
    }                                                                                              \
    static int reset_##n(int set, struct lease *lease) {                                           \
        return hot_reset(lease, COUNT(n), set);                                                    \
    }
#define DEFINE_READS(shape, n)                                                                     \
    static int stop_##shape##_##n(int set, long long *values, struct lease *lease) {               \
        return hot_stop(lease, COUNT(n), shape, set, values);                                      \
    }                                                                                              \
    static int read_##shape##_##n(int set, long long *values, struct lease *lease) {               \
        return hot_read(lease, COUNT(n), shape, set, values);                                      \
    }                                                                                              \
    static int read_ts_##shape##_##n(int set, long long *values, long long *cycles,                \
                                     struct lease *lease) {                                        \
        return stamp(hot_read(lease, COUNT(n), shape, set, values), cycles);                       \
    }                                                                                              \
    static int accum_##shape##_##n(int set, long long *values, struct lease *lease) {              \
        return hot_accum(lease, COUNT(n), shape, set, values);                                     \
    }
EACH_COUNT(DEFINE_EDGES, )
EACH_HOT(DEFINE_READS)

#define DEFINE_LEASED(name, parameters, arguments)                                                 \
    static int name##_leased(UNPACK parameters, struct lease *lease) {                             \
        (void)lease;                                                                               \
        return leased_##name arguments;                                                            \
    }
DEFINE_LEASED(start, (int set), (set))
DEFINE_LEASED(stop, (int set, long long *values), (set, values))
DEFINE_LEASED(read, (int set, long long *values), (set, values))
DEFINE_LEASED(accum, (int set, long long *values), (set, values))
DEFINE_LEASED(reset, (int set), (set))

static int read_ts_leased(int set, long long *values, long long *cycles, struct lease *lease) {
    return stamp(read_leased(set, values, lease), cycles);
}

#define STEPS(edges, reads)                                                                        \
    { start_##edges, stop_##reads, read_##reads, read_ts_##reads, accum_##reads, reset_##edges }
#define LIST_HOT(shape, n) [shape][n] = STEPS(n, shape##_##n),
const struct steps hot_steps[][MOST_UNROLLED + 1] = {EACH_HOT(LIST_HOT)};
const struct steps leased_steps = STEPS(leased, leased);

/* A stopped lease moves to another of the views that it covers. */
int routes_start_another(int number) {
    struct lease *lease = &thread.lease;
    uint64_t key = load_relaxed(lease->key);
    struct view *view = set_view(set_find(number));
    if (unlikely(!(key & KEY_STOPPED) || !view || load_relaxed(view->lease) != lease ||
                 !view->terms.may_move_here))
        return locked_start(number);
    store_relaxed(lease->key, key | KEY_MOVING);
    store_relaxed(lease->resets, lease->resets + 1);
    thread_fence(__ATOMIC_RELEASE);
    lease_turn_to(lease, view);
    return steps_entry(&view->steps, start)(number, lease);
}
