#include "descriptors/counts.h"

#include "config/settings.h"
#include "descriptors/verify.h"

COLD static bool retry_page_total(control_page *page, uint64_t *total) {
    for (unsigned attempt = 1; attempt < READ_ATTEMPTS && page_offers_counter(page); attempt++) {
        thread.trace |= TRACE_RETRIED;
        if (page_try_total(page, total))
            return true;
    }
    return false;
}

ALWAYS_INLINE bool page_total(control_page *page, uint64_t *total) {
    return likely(page_try_total(page, total)) || retry_page_total(page, total);
}

ALWAYS_INLINE bool page_totals(const struct group *group, uint64_t *totals) {
    unsigned count = group->count;
    for (unsigned lane = 0; lane < count; lane++)
        if (!page_total(group->lanes[lane].page, &totals[lane]))
            return false;
    return true;
}

COLD static bool verified_totals(const struct group *group, uint64_t *totals) {
    uint64_t before[GROUP_CAPACITY], after[GROUP_CAPACITY];
    return counts_kernel_totals(group, before) && page_totals(group, totals) &&
           counts_kernel_totals(group, after) &&
           verify_totals(group->encodings, group->count, before, totals, after);
}

bool counts_page_totals(const struct group *group, uint64_t *totals) {
    return settings.mode == MODE_VERIFY ? verified_totals(group, totals)
                                        : page_totals(group, totals);
}

bool counts_total(const struct group *group, unsigned lane, uint64_t *total) {
    if (group_is_readable(group) && settings.mode != MODE_VERIFY &&
        page_total(group->lanes[lane].page, total))
        return true;
    uint64_t totals[GROUP_CAPACITY];
    if (!counts_kernel_totals(group, totals))
        return false;
    *total = totals[lane];
    return true;
}
