/* The kernel's page about an event: struct perf_event_mmap_page, of which old headers lack half. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

typedef const volatile struct control_fields {
    uint32_t version, compat_version, lock, index;
    int64_t offset;
    uint64_t time_enabled, time_running, capabilities;
    uint16_t pmc_width, time_shift;
    uint32_t time_mult;
    uint64_t time_offset, time_zero, size, time_cycles, time_mask;
} control_page;

/* The part that says where its counter is. */
struct page_head {
    uint32_t sequence;
    uint32_t index;
    bool is_off; /* The index is 0: the event is on no counter that this thread may read. */
};
