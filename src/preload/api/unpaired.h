/* The six calls on anything but the leased pair. They choose the steps for the lease's shape and
 * number of events, or else unleased.c. The lease is this thread's, from behind an open gate. */
#pragma once

#include "api/general.h"
#include "api/slow.h"
#include "api/unleased.h"

/* The steps for each variant of a lease. */
extern INTERNAL const struct variants {
    int (*start[VARIANTS])(int set, uint64_t running_key, struct lease *);
    int (*stop[VARIANTS])(int set, long long *values, struct lease *);
    int (*read[VARIANTS])(int set, long long *values, struct lease *);
    int (*accum[VARIANTS])(int set, long long *values, struct lease *);
    int (*reset[VARIANTS])(int set, struct lease *);
} variants;

ALWAYS_INLINE bool is_leased(const struct lease *lease, int set, uint64_t state) {
    return likely(load_relaxed(lease->key) == ((uint32_t)set | KEY_UNPAIRED | state));
}

int unpaired_start_otherwise(int set, struct lease *lease);
int unpaired_read_ts(struct lease *lease, int set, long long *values, long long *cycles);

ALWAYS_INLINE int unpaired_start(struct lease *lease, int set) {
    return is_leased(lease, set, KEY_STOPPED)
               ? variants.start[lease->manner.variant](set, (uint32_t)set | KEY_UNPAIRED, lease)
               : unpaired_start_otherwise(set, lease);
}

ALWAYS_INLINE int unpaired_stop(struct lease *lease, int set, long long *values) {
    return is_leased(lease, set, 0) ? variants.stop[lease->manner.variant](set, values, lease)
                                    : unleased_stop(set, values, lease);
}

ALWAYS_INLINE int unpaired_read(struct lease *lease, int set, long long *values) {
    return both(is_leased(lease, set, 0), values)
               ? variants.read[lease->manner.variant](set, values, lease)
               : unleased_read(set, values, lease);
}

ALWAYS_INLINE int unpaired_accum(struct lease *lease, int set, long long *values) {
    return both(is_leased(lease, set, 0), values)
               ? variants.accum[lease->manner.variant](set, values, lease)
               : unleased_accum(set, values, lease);
}

ALWAYS_INLINE int unpaired_reset(struct lease *lease, int set) {
    return is_leased(lease, set, 0) ? variants.reset[lease->manner.variant](set, lease)
                                    : unleased_reset(set, lease);
}
