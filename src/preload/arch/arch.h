/* What differs between CPUs. Each arch.h gives:
 *   arch_ticks()                the clock that control pages convert to time
 *   arch_page_view()            a page's sequence number, and then what it says of the counter
 *   arch_read_counter()         that counter, sign-extended from its width
 *   arch_user_access_bits()     config1 bits with which a core event asks for user-space reads
 *   arch_event_is_topdown()     events whose user-space value is not their count
 *   arch_user_access_is_off()   a denial that control pages do not show
 *   ARCH_RELOCATION_*           the relocations through which an object imports a function */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/arch.h"
#elif defined(__aarch64__)
#include "arch/aarch64/arch.h"
#else
#error "papifast supports x86-64 and arm64"
#endif
