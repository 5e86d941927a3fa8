#include "arch/jump.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Older headers lack these. */
#define SEGMENT_PROPERTIES 0x6474e553U /* PT_GNU_PROPERTY */
#define PROPERTY_FEATURES 0xc0000000U  /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
enum { FEATURE_BTI = 1, CPU_CAPABILITIES_2 = 26, CPU_HAS_BTI = 1 << 17, PROTECT_BTI = 0x10 };

static bool asks_for_bti(const uint8_t *note, size_t size) {
    struct {
        uint32_t type, size, value;
    } property;
    for (size_t at = sizeof(ElfW(Nhdr)) + sizeof "GNU"; at + sizeof property <= size;
         at += 8 + ((size_t)property.size + 7) / 8 * 8) {
        memcpy(&property, note + at, sizeof property);
        if (property.type == PROPERTY_FEATURES)
            return property.value & FEATURE_BTI;
    }
    return false;
}

/* The loader's own rule. The kernel would tell only through /proc/self/smaps, which is slow. */
int code_protection(uintptr_t base, const ElfW(Phdr) * headers, size_t count) {
    if (getauxval(CPU_CAPABILITIES_2) & CPU_HAS_BTI)
        for (size_t i = 0; i < count; i++)
            if (headers[i].p_type == SEGMENT_PROPERTIES &&
                asks_for_bti((const uint8_t *)(base + headers[i].p_vaddr), headers[i].p_memsz))
                return PROT_READ | PROT_EXEC | PROTECT_BTI;
    return PROT_READ | PROT_EXEC;
}

/* By hand, because __builtin___clear_cache calls into the compiler's library. */
void code_changed(const void *start, size_t bytes) {
    static uint64_t cache_type; /* Reading it traps on CPUs with certain errata. */
    uint64_t type = __atomic_load_n(&cache_type, __ATOMIC_RELAXED);
    if (!type) {
        __asm__ volatile("mrs %0, ctr_el0" : "=r"(type));
        __atomic_store_n(&cache_type, type, __ATOMIC_RELAXED);
    }
    uintptr_t data_line = (uintptr_t)4 << (type >> 16 & 15);
    uintptr_t code_line = (uintptr_t)4 << (type & 15);
    uintptr_t end = (uintptr_t)start + bytes;

    for (uintptr_t line = (uintptr_t)start & -data_line; line < end; line += data_line)
        __asm__ volatile("dc cvau, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb ish" ::: "memory");
    for (uintptr_t line = (uintptr_t)start & -code_line; line < end; line += code_line)
        __asm__ volatile("ic ivau, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb ish; isb" ::: "memory");
}
