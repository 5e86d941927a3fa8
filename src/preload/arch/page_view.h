/* The part of a control page that says where its counter is. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

typedef const volatile struct perf_event_mmap_page control_page;

struct page_view {
    uint32_t sequence, index;
    uint64_t capabilities;
    uint64_t width; /* Only its low six bits count. */
};
