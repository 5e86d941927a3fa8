/* Where in the program a call came from. PAPI's high-level calls and its Fortran bindings make the
 * six calls themselves, and those belong to their callers.
 *
 * Unwinding takes thousands of instructions, so it is done once for each path through PAPI. Those
 * frames have fixed sizes, and later calls find each return address where it lay then. */
#pragma once

#include "attach/served.h"
#include "stats/thread.h"

/* It holds all of PAPI's code, and until the first call every address. */
extern INTERNAL struct papi_span { uintptr_t start, size; } papi_span;

enum { SITE_STEPS = 512, SITE_PROBES = 8, SITE_NOWHERE = 1 << 16 };

/* A depth is a number of words from the wrapper's caller's stack pointer, counted from 1. */
struct site_step {
    uintptr_t address; /* A return address. Written last. */
    uint32_t depth;    /* Where it lies. */
    uint32_t next;     /* The depth of the next one, or SITE_NOWHERE; 0 in a free step. */
};
extern INTERNAL struct site_step site_steps[SITE_STEPS + SITE_PROBES]; /* The last stays free. */

/* Call when a PAPI is found. */
void sites_forget(void);

/* Goes on from an address that has no step yet. */
COLD uintptr_t sites_unwind(uintptr_t caller, uintptr_t address, uint32_t depth,
                            const uintptr_t *stack);

ALWAYS_INLINE struct site_step *site_first_step(uintptr_t address) {
    return &site_steps[address / sizeof *site_steps % SITE_STEPS];
}

ALWAYS_INLINE bool site_is_step(const struct site_step *step, uintptr_t address, uint32_t depth) {
    return likely(load_acquire(step->address) == address) && likely(step->depth == depth);
}

/* Such frames lie between a PAPI function and its caller. */
ALWAYS_INLINE bool site_is_ours(uintptr_t address) {
    return address >= served.library.start && address < served.library.end;
}

/* For a wrapper that is not inlined. */
ALWAYS_INLINE uintptr_t site_in_program(void *caller) {
    if (likely((uintptr_t)caller - papi_span.start >= papi_span.size))
        return (uintptr_t)caller;
    const uintptr_t *stack = __builtin_dwarf_cfa();
    uintptr_t address = (uintptr_t)CALLER;
    size_t depth = 0;
    do {
        const struct site_step *step = site_first_step(address);
        for (; !site_is_step(step, address, (uint32_t)depth); step++)
            if (load_relaxed(step->next) == 0)
                return sites_unwind((uintptr_t)caller, address, (uint32_t)depth, stack);
        depth = step->next;
        if (depth == SITE_NOWHERE)
            break;
        address = (stack - 1)[depth] & PAPIFAST_ADDRESS_MASK; /* arm64 may have signed it. */
        /* A calibration stands for the program, and must cost the same. */
    } while (address - papi_span.start < papi_span.size ||
             (site_is_ours(address) && stats_thread.counts == stats_thread.block));
    return address;
}
