/* What differs between CPUs. Each arch.h gives:
 *   arch_ticks()                  the clock that control pages convert to time
 *   arch_fence()                  waits for all earlier instructions, which a counter read does not
 *   arch_page_head()              a page's sequence number, and then its index
 *   arch_read_counter()           that counter, sign-extended over its spare bits
 *   arch_user_access_bits()       config1 bits with which a core event asks for user-space reads
 *   arch_event_is_topdown()       events whose user-space value is not their count
 *   arch_user_access_is_off()     a denial that control pages do not show
 *   arch_user_access_period()     a number that changes when that is worth asking again
 *   arch_cores_differ()           whether the machine has several kinds of core
 *   arch_counter_on_every_core()  whether reading this index is safe there, after a migration
 *   arch_imports_function()       the relocations through which an object imports a function
 *   arch_opaque()                 a pointer, hidden from the optimiser where that is shorter
 *   arch_tail_callee()            a function's address, in the register that a tail call wants
 *   arch_thread_pointer()         the base of thread-local storage
 *   ARCH_HOT_SPARE_BITS           those of the counters that the hot path is compiled for
 *   ARCH_THREAD_POINTER_IS_DATA   the word at that address is readable, and holds a pointer
 *   ARCH_READS_NEED_A_MAPPING     the read instruction faults unless some event is mapped
 *   ARCH_LARGEST_PAGE, ARCH_VDSO_CLOCK, ARCH_USER_ACCESS_ADVICE */
#pragma once

#if defined(__x86_64__) && !defined(PAPIFAST_GENERIC)
#include "arch/x86_64/arch.h"
#elif defined(__aarch64__) && !defined(PAPIFAST_GENERIC)
#include "arch/aarch64/arch.h"
#else
#include "arch/generic/arch.h"
#endif
