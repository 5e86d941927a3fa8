#include "descriptors/pages.h"

#include "base/system.h"
#include "descriptors/control.h"
#include "descriptors/loan.h"
#include "descriptors/table.h"

#include <errno.h>
#include <sys/mman.h>

void *pages_map_one(void *address, int flags, int fd) {
    int saved_errno = errno;
    void *page = mmap(address, system_page_size(), PROT_READ, flags, fd, 0);
    errno = saved_errno;
    if (page == MAP_FAILED)
        return NULL;
    (void)((control_page *)page)->lock; /* Takes the page fault here, outside any region. */
    return page;
}

static void unmap_own(struct group *group, enum mapping state) {
    group->facts.mapping = state;
    for (unsigned lane = 0; lane < group->count; lane++) {
        control_page *page = group->lanes[lane].page;
        group->lanes[lane].page = NULL;
        if (page)
            munmap((void *)page, system_page_size());
    }
}

/* Generic events name their PMU in the upper half of the configuration. */
static uint64_t pmu_of(const struct encoding *encoding) {
    if (encoding->type != PERF_TYPE_HARDWARE && encoding->type != PERF_TYPE_HW_CACHE)
        return encoding->type;
    return encoding->config >> 32 ? encoding->config >> 32 : PERF_TYPE_RAW;
}

/* The times of a rotated-out event are refreshed at a context switch only since Linux 5.15, and
 * only on its own kind of core. */
static bool offsets_can_be_trusted(const struct group *group) {
    const struct encoding *first = NULL;
    for (unsigned lane = 0; lane < group->count; lane++) {
        if (!group->lanes[lane].page)
            continue;
        first = first ? first : &group->encodings[lane];
        if (pmu_of(first) != pmu_of(&group->encodings[lane]))
            return false;
    }
    return system_kernel_at_least(5, 15);
}

static enum mapping map_hardware_events(struct group *group) {
    enum mapping result = MAPPING_USELESS;
    for (unsigned lane = 0; lane < group->count; lane++) {
        if (encoding_is_software(&group->encodings[lane]))
            continue;
        control_page *page = pages_map_one(NULL, MAP_SHARED, group->fds[lane]);
        group->lanes[lane].page = page;
        if (!page)
            return MAPPING_REFUSED;
        if (!(page->capabilities & PAGE_CAP_RDPMC))
            return MAPPING_USELESS;
        result = MAPPING_DONE;
    }
    return result;
}

void pages_map(struct group *group) {
    struct group_facts *facts = &group->facts;
    if (facts->mapping != MAPPING_NOT_TRIED)
        return;
    /* One software event sends a whole pinned group to read(). PAPI, too, distrusts user-space
     * reads before Linux 4.13. */
    bool useless = (facts->has_software && !facts->multiplexed) || !system_kernel_at_least(4, 13);
    enum mapping result = useless ? MAPPING_USELESS : map_hardware_events(group);
    if (result != MAPPING_DONE)
        unmap_own(group, result);
    facts->offsets_trusted = facts->multiplexed && offsets_can_be_trusted(group);
    facts->mapping = result;
}

void pages_unmap(struct group *group) {
    loan_recall(group);
    unmap_own(group, MAPPING_REFUSED);
}

void pages_forget(struct group *group) {
    loan_recall(group);
    group->facts.mapping = MAPPING_REFUSED;
    for (unsigned lane = 0; lane < group->count; lane++)
        group->lanes[lane].page = NULL;
}

static void unmap_if_stopped(struct group *group, const void *unused) {
    (void)unused;
    if (!lock_take(&group->lock))
        return;
    if (group_is_readable(group) && group->phase == PHASE_OFF && !group->loan.active) {
        control_detach(group);
        pages_unmap(group);
    }
    lock_release(&group->lock);
}

void pages_make_room(void) {
    control_release_parked();
    table_for_each_group(unmap_if_stopped, NULL);
}
