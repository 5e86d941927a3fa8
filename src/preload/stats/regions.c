#include "stats/regions.h"

#include <errno.h>

unsigned regions_reserve(struct papifast_block *block, size_t words, size_t limit) {
    unsigned place = 1 + block->region_words_used;
    if (place + words > limit)
        return 0;
    block->region_words_used += (uint32_t)words;
    return place;
}

COLD static struct papifast_live_sum *add_at(unsigned word, const struct papifast_live_set *set,
                                             uint64_t end_site, uint16_t *chain) {
    struct papifast_live_region *region = (void *)&stats_thread.counts->region_words[word];
    *region = (struct papifast_live_region){
        .begin_site = set->site, .end_site = end_site, .set = set->word, .next = *chain};
    /* The epoch is 0 in a child that a signal handler forked in the middle of this call. */
    if (stats_thread.counts == stats_thread.block && stats_epoch() != 0) {
        int saved_errno = errno;
        region->begin = modules_frame(region->begin_site >> PAPIFAST_SITE_CALL_BITS);
        region->end = modules_frame(region->end_site >> PAPIFAST_SITE_CALL_BITS);
        errno = saved_errno;
    }
    store_release(*chain, (uint16_t)word);
    return &region->sum;
}

struct papifast_live_sum *regions_add(struct papifast_live_set *set, uint64_t end_site,
                                      uint16_t *chain) {
    size_t words = sizeof(struct papifast_live_region) / sizeof(int64_t) + set->events;
    unsigned word = regions_reserve(stats_thread.counts, words, PAPIFAST_REGION_WORDS);
    return word ? add_at(word, set, end_site, chain) : &set->other;
}
