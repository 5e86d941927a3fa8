/* Any other 64-bit CPU: no counter is read in user space, so sets are in the syscall tier. */
#pragma once

#include "arch/control_page.h"
#include "base/hints.h"
#include "base/system.h"

#include <stdbool.h>
#include <stdint.h>

enum { ARCH_THREAD_POINTER_IS_DATA = false, ARCH_READS_NEED_A_MAPPING = false };
enum { ARCH_LARGEST_PAGE = 262144 };

enum { ARCH_HOT_SPARE_BITS = 0 };

#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"
#define ARCH_USER_ACCESS_ADVICE "papifast makes them only on x86-64 and arm64"

#define arch_tail_callee(function) (function)

ALWAYS_INLINE void *arch_opaque(void *address) {
    return address;
}

ALWAYS_INLINE uint64_t arch_ticks(void) {
    return system_now_ns();
}

ALWAYS_INLINE void arch_fence(void) {
    compiler_barrier();
}

ALWAYS_INLINE struct page_head arch_page_head(control_page *page) {
    return (struct page_head){page->lock, 0, true};
}

ALWAYS_INLINE int64_t arch_read_counter(uint32_t index, uint64_t spare_bits) {
    (void)index, (void)spare_bits;
    __builtin_unreachable(); /* No page offers an index. */
}

static inline uint64_t arch_user_access_bits(void) {
    return 0;
}

static inline bool arch_event_is_topdown(uint64_t raw_config) {
    (void)raw_config;
    return false;
}

static inline bool arch_user_access_is_off(void) {
    return true;
}

static inline uint64_t arch_user_access_period(void) {
    return 0;
}

static inline bool arch_cores_differ(void) {
    return false;
}

ALWAYS_INLINE bool arch_counter_on_every_core(uint32_t index) {
    (void)index;
    return false;
}

/* Whatever its type, a relocation that names a function without an addend stores its address. */
static inline bool arch_imports_function(uint32_t relocation_type) {
    return relocation_type != 0;
}

ALWAYS_INLINE char *arch_thread_pointer(void) {
    return NULL;
}
