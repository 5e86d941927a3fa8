#include "api/routes.h"

#include "api/hot.h"

#define EACH_COUNT(X, shape)                                                                       \
    X(shape, 0) X(shape, 1) X(shape, 2) X(shape, 3) X(shape, 4) X(shape, 5) X(shape, 6) X(shape, 7)
_Static_assert(MOST_UNROLLED == 7, "EACH_COUNT lists them");
#define EACH_HOT(X) EACH_COUNT(X, SHAPE_COUNTS) EACH_COUNT(X, SHAPE_SUMS) X(SHAPE_FORMULAS, 0)
#define COUNT(n) ((n) ? (n) : lease->view->group.count)

#define DEFINE_EDGES(unused, n)                                                                    \
    static int start_##n(int set, uint64_t running_key, struct lease *lease) {                     \
        return counters_start(lease, COUNT(n), set, running_key);                                  \
    }                                                                                              \
    static int reset_##n(int set, struct lease *lease) {                                           \
        return counters_reset(lease, COUNT(n), set);                                               \
    }
#define DEFINE_READS(shape, n)                                                                     \
    static int stop_##shape##_##n(int set, long long *values, struct lease *lease) {               \
        return counters_stop(lease, COUNT(n), shape, set, values, (uint32_t)set | KEY_UNPAIRED);   \
    }                                                                                              \
    static int read_##shape##_##n(int set, long long *values, struct lease *lease) {               \
        return counters_read(lease, COUNT(n), shape, set, values);                                 \
    }                                                                                              \
    static int accum_##shape##_##n(int set, long long *values, struct lease *lease) {              \
        return counters_accum(lease, COUNT(n), shape, set, values);                                \
    }
EACH_COUNT(DEFINE_EDGES, )
EACH_HOT(DEFINE_READS)

#define DEFINE_LEASED(name, parameters, arguments)                                                 \
    static int name##_leased(UNPACK parameters, struct lease *lease) {                             \
        (void)lease;                                                                               \
        return leased_##name arguments;                                                            \
    }
DEFINE_LEASED(start, (int set, uint64_t running_key), (set, running_key))
DEFINE_LEASED(stop, (int set, long long *values), (set, values))
DEFINE_LEASED(read, (int set, long long *values), (set, values))
DEFINE_LEASED(accum, (int set, long long *values), (set, values))
DEFINE_LEASED(reset, (int set), (set))

#define LIST(shape, n)                                                                             \
    .start[STEPS_FOR(shape, n)] = start_##n, .reset[STEPS_FOR(shape, n)] = reset_##n,              \
                            .stop[STEPS_FOR(shape, n)] = stop_##shape##_##n,                       \
                            .read[STEPS_FOR(shape, n)] = read_##shape##_##n,                       \
                            .accum[STEPS_FOR(shape, n)] = accum_##shape##_##n,
const struct steps steps = {.start[STEPS_LEASED] = start_leased,
                            .stop[STEPS_LEASED] = stop_leased,
                            .read[STEPS_LEASED] = read_leased,
                            .accum[STEPS_LEASED] = accum_leased,
                            .reset[STEPS_LEASED] = reset_leased,
                            EACH_HOT(LIST)};

/* A stopped lease moves to another of the views that it covers. */
int routes_start_another(int number, struct lease *lease) {
    uint64_t key = load_relaxed(lease->key);
    struct view *view = set_view(set_find(number));
    if (unlikely(!(key & KEY_STOPPED) || !view || load_relaxed(view->lease) != lease ||
                 !view->terms.may_move_here))
        return locked_start(number);
    store_relaxed(lease->key, key | KEY_MOVING);
    store_relaxed(lease->resets, lease->resets + 1);
    thread_fence(__ATOMIC_RELEASE);
    lease_turn_to(lease, view);
    return steps.start[view->terms.manner.steps](number, view->terms.key, lease);
}

int routes_read_ts(struct lease *lease, int set, long long *values, long long *cycles) {
    return is_leased(lease, set, 0) ? stamp(routes_read(lease, set, values), cycles)
                                    : locked_read_ts(set, values, cycles);
}
