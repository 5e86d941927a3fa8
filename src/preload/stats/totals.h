/* A block's totals: for each set a record, the closed regions' sums, and the open region's. */
#pragma once

#include <papifast/segment.h>
#include <stddef.h>

static inline struct papifast_live_set *record_at(struct papifast_block *block, size_t word) {
    return (struct papifast_live_set *)&block->totals[word];
}

static inline size_t record_words(unsigned events) {
    return 1 + 2 * (size_t)events;
}

/* Moves the open regions' values to the totals, before another thread takes the block. */
static inline void totals_close_regions(struct papifast_block *block) {
    for (size_t word = 0; word < block->totals_words;) {
        unsigned events = record_at(block, word)->events;
        uint64_t *closed = (uint64_t *)&block->totals[word + 1];
        for (unsigned event = 0; event < events; event++) {
            closed[event] += closed[events + event];
            closed[events + event] = 0;
        }
        word += record_words(events);
    }
}
