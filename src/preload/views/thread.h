/* Thread-local storage: the lease, which is all that a hot call needs, and a few pointers. */
#pragma once

#include "arch/arch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct call;
struct descriptor;
struct owner;
struct reply;
struct set;
struct view;

/* A lease's key is its set's number plus these bits, so that one comparison with the number rules
 * out every special case. */
#define KEY_STOPPED (UINT64_C(1) << 60)
#define KEY_UNPAIRED (UINT64_C(1) << 61)  /* Anything but two counters that are its two values. */
#define KEY_TELL_PAPI (UINT64_C(1) << 62) /* With KEY_STOPPED: a start must run through PAPI... */
#define KEY_DISABLED (UINT64_C(1) << 59)  /* ...and must enable the group. */
#define KEY_NONE UINT64_MAX

enum shape {
    SHAPE_COUNTERS, /* Value i is user-space counter i. */
    SHAPE_SUMS,     /* The values are user-space counters, or sums or differences of two. */
    SHAPE_FORMULAS, /* They follow from user-space counters by any plan. */
    SHAPE_TIMED,    /* They follow from a plain multiplexed group by any plan. */
    SHAPE_KERNEL,   /* A pinned group that only the kernel can read, with any plan or none. */
    SHAPE_ANY,
    SHAPES,
};

/* The hot path is compiled for each count up to this one, and once more for any. */
enum { MOST_UNROLLED = 7, VARIANTS = SHAPES * (MOST_UNROLLED + 1) };
#define VARIANT(shape, count)                                                                      \
    ((shape) * (MOST_UNROLLED + 1) + ((count) > MOST_UNROLLED ? 0 : (count)))

/* How a set's values follow from its counts. */
enum plan_kind {
    PLAN_NONE,     /* Only PAPI can tell. */
    PLAN_IDENTITY, /* Value i is count i. */
    PLAN_TERMS,
};

enum after_stop {
    AFTER_STOP_DISABLE = 1,
    AFTER_STOP_STAY = 2, /* The lease outlasts that DISABLE. */
    AFTER_STOP_TELL_PAPI = 4,
};

enum { PAIR = 2, FLIP = PAIR * sizeof(uint64_t) };

/* Only its thread writes a lease, except that another thread may set `revoked` and clear `key`.
 * A call writes what nobody reads yet, commits with one store to `running` or `flip`, and then
 * looks at `revoked`. lease.h has the protocol. */
struct lease {
    /* A read, accum or reset of one or two counters needs nothing beyond this cache line. */
    uint64_t key;
    uint8_t flip; /* 0 or FLIP: which of two copies of the baselines is current. */
    uint8_t running;
    uint8_t revoked;
    uint8_t spare_bits;
    struct lease_manner {
        uint8_t variant;    /* Its shape and its number of events, as VARIANT gives them. */
        uint8_t after_stop; /* enum after_stop */
        uint16_t plan;      /* enum plan_kind */
    } manner;
    control_page *pages[PAIR];
    uint64_t baselines[2][PAIR];

    struct view *view;
    struct set *set;
    struct view *left; /* The view that it last moved from. */
};

ALWAYS_INLINE enum shape lease_shape(const struct lease *lease) {
    return lease->manner.variant / (MOST_UNROLLED + 1);
}

ALWAYS_INLINE bool lease_is_in_user_space(const struct lease *lease) {
    return lease_shape(lease) <= SHAPE_TIMED;
}

struct thread {
    struct lease lease;  /* First, so that a pointer to it leads to the rest. */
    struct owner *owner; /* NULL before the first open, and after the thread's exit began. */
    struct call *call;   /* The innermost call into PAPI. */
    struct edge {        /* See forwarded.h. */
        const struct descriptor *muted;
        const struct reply *reply; /* The next. */
    } edge;
    pid_t tid; /* 0 until it is needed. */
    bool exiting;
} __attribute__((aligned(64)));

extern INTERNAL THREAD_LOCAL struct thread thread;

/* The ways in that may use a lease at once. */
enum gate { GATE_EXPORTS, GATE_ENTRIES, GATES };

/* The kernel zeroes this in every kind of forked child, where no control page is mapped. */
extern INTERNAL struct unforked {
    ptrdiff_t gates[GATES]; /* From the thread pointer to `thread`, or 0 when closed. */
    bool ready;
    bool code_touched; /* A fork does not copy those page tables. */
} __attribute__((aligned(ARCH_LARGEST_PAGE))) unforked;

/* Behind a closed gate lies the thread's control block. Its first word is a pointer, which matches
 * no key: so the hot path notices a fork, and the statistics, without a test of its own. */
ALWAYS_INLINE struct lease *lease_behind(ptrdiff_t gate) {
    static const struct lease none = {.key = KEY_NONE};
    if (!ARCH_THREAD_POINTER_IS_DATA)
        return gate ? &thread.lease : (struct lease *)&none;
    return (struct lease *)(arch_thread_pointer() + gate);
}
