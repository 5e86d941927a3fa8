#pragma once

#include "arch/control_page.h"
#include "base/hints.h"
#include "base/system.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ARCH_THREAD_POINTER_IS_DATA = true, ARCH_READS_NEED_A_MAPPING = false };
enum { ARCH_LARGEST_PAGE = 65536 };

/* A counter has 32 bits unless its event asks for more. */
enum { ARCH_HOT_SPARE_BITS = 32 };

#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"
#define ARCH_USER_ACCESS_SWITCH "/proc/sys/kernel/perf_user_access"
#define ARCH_USER_ACCESS_ADVICE "they need Linux 5.17 and a 1 in " ARCH_USER_ACCESS_SWITCH

/* See readers.S. */
#ifdef __ARM_FEATURE_BTI_DEFAULT
typedef const char arch_reader[16];
#else
typedef const char arch_reader[8];
#endif

/* A tail call goes through x16. Left alone, GCC loads another register and copies it. */
#define arch_tail_callee(function)                                                                 \
    ({                                                                                             \
        register __auto_type callee __asm__("x16") = (function);                                   \
        forget_origin(callee);                                                                     \
        callee;                                                                                    \
    })

/* Saves GCC an instruction on this CPU, wherever it is used. */
ALWAYS_INLINE void *arch_opaque(void *address) {
    forget_origin(address);
    return address;
}

/* The library is far smaller than the reach of adr. */
ALWAYS_INLINE arch_reader *arch_readers(void) {
    arch_reader *readers;
    __asm__("adr %0, arch_counter_readers" : "=r"(readers));
    return readers;
}

ALWAYS_INLINE uint64_t arch_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

ALWAYS_INLINE void arch_fence(void) {
    __asm__ volatile("isb" ::: "memory");
}

_Static_assert(offsetof(control_page, lock) == 8 && offsetof(control_page, index) == 12,
               "arch_page_head loads these as a pair");

/* Compilers do not pair volatile loads. */
ALWAYS_INLINE struct page_head arch_page_head(control_page *page) {
    struct page_head head;
    __asm__ volatile("ldp %w0, %w1, [%2, #8]"
                     : "=r"(head.sequence), "=r"(head.index)
                     : "r"(page)
                     : "memory");
    head.is_off = !head.index;
    return head;
}

ALWAYS_INLINE int64_t arch_read_counter(uint32_t index, uint64_t spare_bits) {
    register uint64_t value __asm__("x17");
    __asm__ volatile("blr %1" : "=r"(value) : "r"(arch_readers()[index]) : "x30");
    return (int64_t)(value << spare_bits) >> spare_bits;
}

static inline uint64_t arch_user_access_bits(void) {
    return 2;
}

static inline bool arch_event_is_topdown(uint64_t raw_config) {
    (void)raw_config;
    return false;
}

static inline bool arch_user_access_is_off(void) {
    char value[4];
    system_read_file(ARCH_USER_ACCESS_SWITCH, value, sizeof value);
    return value[0] == '0';
}

static inline uint64_t arch_user_access_period(void) {
    enum { PERIODS_A_SECOND = 50 };
    uint64_t ticks, frequency;
    __asm__ volatile("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(frequency));
    return ticks / (frequency / PERIODS_A_SECOND + 1);
}

/* Each kind of core has a PMU of its own. */
static inline bool arch_cores_differ(void) {
    static const char *const core_pmus[] = {"armv8_", "armv9_", "apple_", NULL};
    return system_count_names("/sys/bus/event_source/devices", core_pmus) > 1;
}

/* The other kind of core has none of the thread's events, so it allows no read at all. */
ALWAYS_INLINE bool arch_counter_on_every_core(uint32_t index) {
    (void)index;
    return false;
}

static inline bool arch_imports_function(uint32_t relocation_type) {
    return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
}

ALWAYS_INLINE char *arch_thread_pointer(void) {
    return __builtin_thread_pointer();
}
