/* What a set counted, from the values that the program is given. Where every call is timed, each
 * count goes to a region: the stretch between two consecutive calls on the running set. What a
 * reset discards was never given, so no region ends at one. */
#pragma once

#include "stats/stats.h"

/* A successful call on a set that runs, or that it started or stopped. */
struct stats_edge {
    enum papifast_call call;
    const long long *values; /* Since the counts were 0. A start and a reset have none. */
    uintptr_t caller;        /* These three only matter to regions. */
    uint64_t called, returned;
};

/* The place of new words in the block's `region_words`, or 0 if they would reach past `limit`. */
unsigned regions_reserve(struct papifast_block *block, size_t words, size_t limit);

/* A new region's sum, or else the set's `other`. */
struct papifast_live_sum *regions_add(struct papifast_live_set *set, uint64_t end_site,
                                      uint16_t *chain);

ALWAYS_INLINE struct papifast_live_sum *regions_find(struct papifast_live_set *set,
                                                     uint64_t end_site) {
    struct papifast_block *block = stats_thread.counts;
    uint32_t hash = (uint32_t)(set->site * 3 + end_site + set->word) * 0x9e3779b1U;
    uint16_t *chain = &block->chains[hash >> (32 - PAPIFAST_REGION_CHAIN_BITS)];
    for (unsigned word = *chain; likely(word != 0);) {
        struct papifast_live_region *region = (void *)&block->region_words[word];
        if (likely(region->end_site == end_site && region->begin_site == set->site &&
                   region->set == set->word))
            return &region->sum;
        word = region->next;
    }
    return regions_add(set, end_site, chain);
}

ALWAYS_INLINE bool call_gives_values(enum papifast_call call) {
    return call != PAPIFAST_CALL_START && call != PAPIFAST_CALL_RESET;
}

ALWAYS_INLINE bool call_keeps_counts(enum papifast_call call) {
    return call == PAPIFAST_CALL_READ || call == PAPIFAST_CALL_READ_TS;
}

ALWAYS_INLINE void note_region(struct papifast_live_set *set, size_t events,
                               struct stats_edge edge) {
    uint64_t site = edge.caller << PAPIFAST_SITE_CALL_BITS | edge.call;
    uint64_t *last = sum_totals(&set->other) + events;
    if (call_gives_values(edge.call)) {
        struct papifast_live_sum *sum = regions_find(set, site);
        sum->count++;
        sum->ticks += edge.called - set->tick;
        for (size_t i = 0; i < events; i++) {
            uint64_t value = (uint64_t)edge.values[i];
            sum_totals(sum)[i] += value - last[i];
            last[i] = call_keeps_counts(edge.call) ? value : 0;
        }
    } else {
        for (size_t i = 0; i < events; i++)
            last[i] = 0;
    }
    set->site = site;
    set->tick = edge.returned;
}

ALWAYS_INLINE void note_totals(struct papifast_live_set *set, size_t events,
                               struct stats_edge edge) {
    uint64_t *closed = sum_totals(&set->other), *last = closed + events;
    if (edge.call == PAPIFAST_CALL_START && likely(!set->open)) {
        set->open = true;
        return;
    }
    if (edge.call == PAPIFAST_CALL_STOP)
        set->open = false;
    for (size_t i = 0; i < events; i++) {
        uint64_t value = call_gives_values(edge.call) ? (uint64_t)edge.values[i] : last[i];
        if (!call_keeps_counts(edge.call))
            closed[i] += value;
        last[i] = call_keeps_counts(edge.call) ? value : 0;
    }
}

/* `events` is the set's. */
ALWAYS_INLINE void stats_note_edge(enum stats_mode mode, struct papifast_live_set *set,
                                   size_t events, struct stats_edge edge) {
    if (mode == STATS_EVERY_CALL)
        note_region(set, events, edge);
    else
        note_totals(set, events, edge);
}
