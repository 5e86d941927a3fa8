/* The rate of the tick counter, measured against the kernel's clock. */
#pragma once

#include <stdint.h>

struct clock_reading {
    uint64_t tick;
    uint64_t raw_ns;
};
uint64_t clock_ns(int clock);
struct clock_reading clock_read(void);
/* Measures the rate from `since` to now, first waiting if that is too short. */
uint64_t clock_ticks_per_second(struct clock_reading since);
uint64_t clock_timer_ticks(void);
