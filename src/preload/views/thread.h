/* Thread-local storage: the lease, which is all that a hot call needs, and what else only its own
 * thread touches. */
#pragma once

#include "arch/arch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct call;
struct owner;
struct set;
struct steps;
struct view;

/* A lease's key is its set's number plus these bits, so that one comparison with the number rules
 * out every special case. */
#define KEY_STOPPED (UINT64_C(1) << 60)
#define KEY_MOVING (UINT64_C(1) << 62) /* With KEY_STOPPED: another set is about to start. */
#define KEY_NO_SET (UINT64_C(1) << 59 | UINT32_MAX) /* Only the hooks use this lease. */
#define KEY_NONE UINT64_MAX

enum alarm {
    ALARM_REVOKED = 1,
    ALARM_UNFENCED = 2, /* Whoever revokes it cannot make its thread pass a barrier. */
};

enum { PAIR = 2, FLIP = PAIR * sizeof(uint64_t) };

/* Only its thread writes a lease, except for `alarm`. lease.h has the protocol. */
struct lease {
    uint64_t key;
    uint32_t flip;     /* 0 or FLIP: which of two copies of the baselines is current. */
    uint8_t next_flip; /* Differs from it while a call is taking new ones. */
    uint8_t alarm;     /* enum alarm. The lock's holder writes it. */
    uint16_t resets;   /* Real ones, grants and moves: each parts a baseline from its reading. */
    const struct steps *steps; /* Its view's. */

    /* A read, accum or reset of one or two counters needs nothing of the view. */
    control_page *pages[PAIR];
    uint64_t baselines[2][PAIR];

    struct view *view;
    struct set *set;
};

struct thread {
    struct lease lease;
    struct owner *owner;      /* NULL before the first open, and after the thread's exit began. */
    struct call *call;        /* The innermost call into PAPI. */
    uintptr_t last_attribute; /* Where PAPI keeps its last event's, if that was multiplexed... */
    int last_fd;              /* ...for the next may join it. */
    int multiplexed_set;      /* The last that it started with software multiplexing, or -1. */
    pid_t tid;                /* 0 until it is needed. */
    uint16_t known_in;        /* The generation of PAPI that knows the thread, plus one. */
    bool exiting;
} __attribute__((aligned(64)));

extern INTERNAL THREAD_LOCAL struct thread thread;

/* The ways in that may use a lease at once. */
enum gate { GATE_EXPORTS, GATE_ENTRIES, GATES };

/* The kernel zeroes this in every kind of forked child, where no control page is mapped. */
extern INTERNAL struct unforked {
    ptrdiff_t gates[GATES]; /* From the thread pointer to `thread`, or 0 when closed. */
    bool ready;
    bool claimed;      /* Some thread is making it ready, or has. */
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
