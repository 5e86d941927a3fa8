/* Chooses the route for each of the six calls on anything but the leased pair. The lease is this
 * thread's, from behind an open gate. */
#pragma once

#include "api/leased.h"
#include "api/locked.h"

/* The calls for each value of a lease's `steps`. */
extern INTERNAL const struct steps {
    int (*start[STEPS_LEASED + 1])(int set, uint64_t running_key, struct lease *);
    int (*stop[STEPS_LEASED + 1])(int set, long long *values, struct lease *);
    int (*read[STEPS_LEASED + 1])(int set, long long *values, struct lease *);
    int (*accum[STEPS_LEASED + 1])(int set, long long *values, struct lease *);
    int (*reset[STEPS_LEASED + 1])(int set, struct lease *);
} steps;

ALWAYS_INLINE bool is_leased(const struct lease *lease, int set, uint64_t state) {
    return likely(load_relaxed(lease->key) == ((uint32_t)set | KEY_UNPAIRED | state));
}

int routes_start_another(int set, struct lease *lease);
int routes_read_ts(struct lease *lease, int set, long long *values, long long *cycles);

ALWAYS_INLINE int routes_start(struct lease *lease, int set) {
    return is_leased(lease, set, KEY_STOPPED)
               ? steps.start[lease->manner.steps](set, (uint32_t)set | KEY_UNPAIRED, lease)
               : routes_start_another(set, lease);
}

ALWAYS_INLINE int routes_stop(struct lease *lease, int set, long long *values) {
    return is_leased(lease, set, 0) ? steps.stop[lease->manner.steps](set, values, lease)
                                    : locked_stop(set, values);
}

ALWAYS_INLINE int routes_read(struct lease *lease, int set, long long *values) {
    return both(is_leased(lease, set, 0), values)
               ? steps.read[lease->manner.steps](set, values, lease)
               : leased_read_stopped(set, values);
}

ALWAYS_INLINE int routes_accum(struct lease *lease, int set, long long *values) {
    return both(is_leased(lease, set, 0), values)
               ? steps.accum[lease->manner.steps](set, values, lease)
               : locked_accum(set, values);
}

ALWAYS_INLINE int routes_reset(struct lease *lease, int set) {
    return is_leased(lease, set, 0) ? steps.reset[lease->manner.steps](set, lease)
                                    : leased_reset_stopped(set);
}
