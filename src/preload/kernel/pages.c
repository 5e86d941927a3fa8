#include "kernel/pages.h"

#include "base/system.h"

#include <sys/mman.h>

static control_page *map_page(int fd) {
    control_page *page = mmap(NULL, system_page_size(), PROT_READ, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    (void)page->lock; /* Takes the page fault here, outside any region. */
    return page;
}

static void unmap_except(struct group *group, control_page *kept) {
    group->first_page = kept;
    for (unsigned event = 0; event < group->count; event++) {
        control_page *page = group->pages[event];
        if (page && page != kept) {
            group->pages[event] = NULL;
            munmap((void *)page, system_page_size());
        }
    }
}

/* The times of a rotated-out event are refreshed at a context switch only since Linux 5.15, and
 * only on its own kind of core. */
static bool offsets_stay_current(const struct group *group) {
    const struct encoding *first = NULL;
    for (unsigned event = 0; event < group->count; event++) {
        if (!group->pages[event])
            continue;
        first = first ? first : &group->encodings[event];
        if (encoding_pmu(first) != encoding_pmu(&group->encodings[event]))
            return false;
    }
    return system_kernel_at_least(5, 15);
}

static enum mapping map_hardware_events(struct group *group, bool readable) {
    for (unsigned event = 0; event < group->count; event++) {
        if (encoding_is_software(&group->encodings[event]))
            continue;
        control_page *page = group->pages[event] = map_page(group->fds[event]);
        if (!page)
            return MAPPING_REFUSED;
        if (!group->first_page)
            group->first_page = page;
        if (!readable || !(page->capabilities & PAGE_CAP_RDPMC))
            return MAPPING_ONE_PAGE;
        group->odd_width |= page_spare_bits(page) != ARCH_HOT_SPARE_BITS;
    }
    return MAPPING_COUNTERS;
}

void pages_map(struct group *group, bool will_park) {
    if (group->mapping != MAPPING_NOT_TRIED || !group->has_hardware)
        return;
    /* One software event sends a whole pinned group to read(). */
    bool readable =
        (!group->has_software || group->kind->each_event_leads) && !trust_why_no_user_reads();
    if (!readable && !(will_park && group_can_lose_counters(group)))
        return;
    int saved_errno = errno;
    group->mapping = map_hardware_events(group, readable);
    if (group->mapping == MAPPING_COUNTERS)
        group->offsets_current = offsets_stay_current(group);
    else
        unmap_except(group, group->mapping == MAPPING_REFUSED ? NULL : group->first_page);
    /* The first mapping of an event that is on a counter publishes a wrong offset if it has been
     * read(). Any other is left alone: a forked child or prctl may have disabled it. */
    if (group_is_visibly_on(group))
        group->enabled = group_control(group, PERF_EVENT_IOC_DISABLE) != 0;
    errno = saved_errno;
}

void pages_unmap(struct group *group) {
    group->mapping = MAPPING_REFUSED;
    unmap_except(group, NULL);
}

void pages_cover(struct group *group) {
    int saved_errno = errno;
    for (unsigned event = 0; event < group->count; event++)
        if (group->pages[event])
            (void)mmap((void *)group->pages[event], system_page_size(), PROT_READ,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
}

void pages_forget(struct group *group) {
    for (unsigned event = 0; event < group->count; event++)
        group->pages[event] = NULL;
    pages_unmap(group);
}
