/* The kernel's page about an event, and the part of it that says where its counter is. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

typedef const volatile struct perf_event_mmap_page control_page;

struct page_head {
    uint32_t sequence;
    uint32_t index; /* 0 unless the event is on a counter that this thread may read. */
};
