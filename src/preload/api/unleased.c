#include "api/unleased.h"

#include "api/general.h"
#include "api/slow.h"
#include "sets/binding.h"
#include "views/forwarded.h"

/* NULL unless the set has a chain, and is running. It then needs no visit. */
ALWAYS_INLINE struct descriptor *running_chain(const struct set *set) {
    struct descriptor *first = likely(set) ? load_relaxed(set->chain) : NULL;
    return likely(first && load_relaxed(first->chain.started_by) == set) ? first : NULL;
}

ALWAYS_INLINE void set_edge(struct lease *lease, const struct descriptor *muted,
                            const void *replies) {
    compiler_barrier();
    ((struct thread *)lease)->edge = (struct edge){muted, replies};
    compiler_barrier();
}

ALWAYS_INLINE int leave_edge(struct lease *lease, int status) {
    set_edge(lease, NULL, NULL);
    return status;
}

ALWAYS_INLINE void read_ahead(struct lease *lease, const struct descriptor *first,
                              uint64_t *replies) {
    forwarded_read(first, (struct reply *)replies);
    set_edge(lease, NULL, replies);
}

ALWAYS_INLINE bool passes_on_unchained(const struct set *set, struct lease *lease) {
    set_edge(lease, NULL, NULL);
    return unleased_passes_on(set, lease);
}

/* Wherever a request fails, PAPI is left to make it too, and to report that. */

#define DEFINE_READ(name, parameters, arguments)                                                   \
    NOINLINE static int unchained_##name(UNPACK parameters, struct lease *lease,                   \
                                         const struct set *set) {                                  \
        return passes_on_unchained(set, lease) ? served.papi.real.name arguments                   \
                                               : slow_##name arguments;                            \
    }                                                                                              \
    int unleased_##name(UNPACK parameters, struct lease *lease) {                                  \
        const struct set *set = set_find(number);                                                  \
        const struct descriptor *first = running_chain(set);                                       \
        if (!first || !values)                                                                     \
            return unchained_##name(UNPACK arguments, lease, set);                                 \
        uint64_t replies[CHAIN_REPLY_WORDS];                                                       \
        read_ahead(lease, first, replies);                                                         \
        return leave_edge(lease, served.papi.real.name arguments);                                 \
    }
DEFINE_READ(read, (int number, long long *values), (number, values))
DEFINE_READ(read_ts, (int number, long long *values, long long *cycles), (number, values, cycles))
DEFINE_READ(accum, (int number, long long *values), (number, values))

/* A disabled event is cheaper to read, but the kernel's way to a DISABLE is the longer one. */
NOINLINE static int stop_chain(int number, long long *values, struct lease *lease,
                               struct descriptor *first) {
    uint64_t replies[CHAIN_REPLY_WORDS];
    if (!first->chain.counts_kernel && forwarded_control(first, PERF_EVENT_IOC_DISABLE) == 0) {
        descriptor_note_stopped(first);
        set_edge(lease, first, NULL);
    } else {
        read_ahead(lease, first, replies);
    }
    return leave_edge(lease, served.papi.real.stop(number, values));
}

NOINLINE static int renew_and_stop(int number, long long *values, struct set *set) {
    return binding_renew(set) ? general_stop(number, values) : slow_stop(number, values);
}

int unleased_stop(int number, long long *values, struct lease *lease) {
    struct set *set = set_find(number);
    struct descriptor *first = running_chain(set);
    if (first)
        return stop_chain(number, values, lease, first);
    return passes_on_unchained(set, lease) ? served.papi.real.stop(number, values)
                                           : renew_and_stop(number, values, set);
}

NOINLINE static int unchained_reset(int number, struct lease *lease, const struct set *set) {
    return passes_on_unchained(set, lease) ? served.papi.real.reset(number) : slow_reset(number);
}

int unleased_reset(int number, struct lease *lease) {
    const struct set *set = set_find(number);
    const struct descriptor *first = running_chain(set);
    if (!first)
        return unchained_reset(number, lease, set);
    set_edge(lease, first, NULL);
    int status = leave_edge(lease, served.papi.real.reset(number));
    return status != PAPI_OK || likely(forwarded_control(first, PERF_EVENT_IOC_RESET) == 0)
               ? status
               : slow_reset(number);
}
