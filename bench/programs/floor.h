/* The floor: events opened through libpfm4, and read under the sequence lock with nothing else. */
#pragma once

#include <perfmon/perf_event.h>

#include "harness.h"

typedef const volatile struct perf_event_mmap_page control_page;

struct floor {
    int count;
    control_page *pages[MAX_EVENTS];
    int descriptors[MAX_EVENTS];
    uint64_t retries;
};

void floor_open(struct floor *floor, const struct trial *trial);
void floor_close(struct floor *floor);
/* One read() of the group: the floor for events that have no counter. */
int floor_read_by_kernel(const struct floor *floor, long long *values);

#if defined(__x86_64__)

ALWAYS_INLINE uint64_t read_counter(uint32_t counter) {
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(counter));
    return (uint64_t)high << 32 | low;
}

#else

/* The register is part of the instruction, so this jumps into a table of (mrs, b) pairs. */
ALWAYS_INLINE uint64_t read_counter(uint32_t counter) {
    uint64_t value;
    __asm__ volatile("adr %0, 1f\n"
                     "add %0, %0, %w1, uxtw #3\n"
                     "br %0\n"
                     "1:\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,"
                     "26,27,28,29,30\n"
                     "mrs %0, pmevcntr\\n\\()_el0\n"
                     "b 2f\n"
                     ".endr\n"
                     "mrs %0, pmccntr_el0\n"
                     "2:"
                     : "=&r"(value)
                     : "r"(counter));
    return value;
}

#endif

ALWAYS_INLINE int floor_read(struct floor *floor, long long *values) {
    for (int i = 0; i < floor->count; i++) {
        control_page *page = floor->pages[i];
        for (;;) {
            uint32_t sequence = page->lock;
            uint32_t index = page->index;
            if (__builtin_expect(!page->cap_usr_rdpmc || index == 0, 0))
                return floor_read_by_kernel(floor, values);
            int unused_bits = 64 - page->pmc_width;
            int64_t offset = page->offset;
            values[i] = offset + ((int64_t)(read_counter(index - 1) << unused_bits) >> unused_bits);
            if (__builtin_expect(page->lock == sequence, 1))
                break;
            floor->retries++;
        }
    }
    return PAPI_OK;
}
