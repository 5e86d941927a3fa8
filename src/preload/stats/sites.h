/* Where in the program a call came from. PAPI's high-level calls and its Fortran bindings make the
 * six calls themselves, and those belong to their callers. */
#pragma once

#include "base/hints.h"

#include <stdint.h>

/* It holds all of PAPI's code, and until the first call every address. */
extern INTERNAL struct papi_span { uintptr_t start, size; } papi_span;

/* Call when a PAPI is found. */
void sites_forget(void);

/* `address` is the wrapper's own return address, and `stack` is its caller's stack pointer. */
uintptr_t sites_leave_papi(uintptr_t caller, uintptr_t address, const uintptr_t *stack);

/* For a wrapper that is not inlined. */
ALWAYS_INLINE uintptr_t site_in_program(void *caller) {
    return likely((uintptr_t)caller - papi_span.start >= papi_span.size)
               ? (uintptr_t)caller
               : sites_leave_papi((uintptr_t)caller, (uintptr_t)CALLER, __builtin_dwarf_cfa());
}
