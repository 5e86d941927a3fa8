#include "stats/clock.h"

#include "arch/arch.h"

#include <time.h>

/* Two readings are each good to some 20 ns, so this gives the rate to 0.02%. */
enum { SHORTEST_CALIBRATION_NS = 200000, READING_ATTEMPTS = 8, TIMER_SAMPLES = 31 };

uint64_t clock_ns(int clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

struct clock_reading clock_read(void) {
    struct clock_reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
        uint64_t before = arch_ticks();
        uint64_t raw_ns = clock_ns(CLOCK_MONOTONIC_RAW);
        uint64_t width = arch_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_reading){before + width / 2, raw_ns};
        }
    }
    return best;
}

uint64_t clock_ticks_per_second(struct clock_reading since) {
    struct clock_reading now = clock_read();
    /* The bound is for a clock that stands still, as under libfaketime. */
    for (int round = 0; now.raw_ns - since.raw_ns < SHORTEST_CALIBRATION_NS &&
                        round < SHORTEST_CALIBRATION_NS / READING_ATTEMPTS;
         round++)
        now = clock_read();
    if (now.raw_ns <= since.raw_ns || now.tick <= since.tick)
        return 1000000000;
    return 1 +
           (uint64_t)((double)(now.tick - since.tick) * 1e9 / (double)(now.raw_ns - since.raw_ns));
}

uint64_t clock_timer_ticks(void) {
    uint64_t sorted[TIMER_SAMPLES];
    for (int count = 0; count < TIMER_SAMPLES; count++) {
        uint64_t start = arch_ticks();
        uint64_t ticks = arch_ticks() - start;
        int place = count;
        for (; place > 0 && sorted[place - 1] > ticks; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = ticks;
    }
    return sorted[TIMER_SAMPLES / 2];
}
