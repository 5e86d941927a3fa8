#include "kernel/pages.h"

#include "base/system.h"
#include "config/settings.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static bool reads_allowed;

static control_page *map_page(int fd) {
    control_page *page = mmap(NULL, system_page_size(), PROT_READ, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    (void)page->lock; /* Takes the page fault here, outside any region. */
    return page;
}

static bool is_sampling(const struct group *group, unsigned event) {
    return group->sampling_events >> event & 1;
}

static void unmap_except(struct group *group, control_page *kept) {
    for (unsigned event = 0; event < group->count; event++) {
        control_page *page = group->pages[event];
        if (!page || page == kept)
            continue;
        group->pages[event] = NULL;
        if (!is_sampling(group, event))
            munmap((void *)page, system_page_size());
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

static enum mapping map_hardware_events(struct group *group) {
    /* One software event sends a whole pinned group to read(). */
    bool readable =
        !(group->has_software && !group->kind->each_event_leads) && !trust_why_no_user_reads();
    bool needs_witness =
        group_can_lose_counters(group) && settings.stop == STOP_LAZY && !group->sampling_events;
    if (!group->has_hardware || (!readable && !needs_witness))
        return MAPPING_WITNESS;
    group->one_width = true;
    for (unsigned event = 0; event < group->count; event++) {
        if (encoding_is_software(&group->encodings[event]))
            continue;
        if (!is_sampling(group, event))
            group->pages[event] = map_page(group->fds[event]);
        control_page *page = group->pages[event];
        if (!page)
            return MAPPING_REFUSED;
        if (!group->witness) {
            group->witness = page;
            group->spare_bits = page_spare_bits(page);
        }
        if (!readable || !(page->capabilities & PAGE_CAP_RDPMC))
            return MAPPING_WITNESS;
        group->one_width &= page_spare_bits(page) == group->spare_bits;
    }
    return MAPPING_COUNTERS;
}

void pages_map(struct group *group) {
    if (group->mapping != MAPPING_NOT_TRIED)
        return;
    int saved_errno = errno;
    /* The first mapping of a running event publishes a wrong offset if it has been read(). */
    bool pause = group->enabled && group->has_hardware &&
                 (group->kind->each_event_leads || !group->has_software) &&
                 !trust_why_no_user_reads();
    if (pause)
        group_control(group, PERF_EVENT_IOC_DISABLE, 0);
    enum mapping result = map_hardware_events(group);
    if (pause)
        group_control(group, PERF_EVENT_IOC_ENABLE, 0);

    if (result == MAPPING_REFUSED)
        group->witness = NULL;
    if (result == MAPPING_COUNTERS)
        group->offsets_current = offsets_stay_current(group);
    else if (result == MAPPING_REFUSED || group->witness)
        unmap_except(group, group->witness);
    compiler_barrier();
    group->mapping = result;
    store_relaxed(group->checked,
                  settings.mode != MODE_VERIFY && trust_is_earned(group->list_hash));
    errno = saved_errno;
}

void pages_unmap(struct group *group) {
    bool has_none = group->mapping == MAPPING_NOT_TRIED && !group->sampling_events;
    group->mapping = MAPPING_REFUSED;
    group->witness = NULL;
    compiler_barrier();
    if (!has_none)
        unmap_except(group, NULL);
}

void pages_cover(struct group *group) {
    int saved_errno = errno;
    for (unsigned event = 0; event < group->count; event++)
        if (group->pages[event] && !is_sampling(group, event))
            (void)mmap((void *)group->pages[event], system_page_size(), PROT_READ,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
}

void pages_drop_witness(struct group *group) {
    store_relaxed(group->witness, NULL);
    pages_cover(group);
}

void pages_forget(struct group *group) {
    group->mapping = MAPPING_REFUSED;
    group->witness = NULL;
    for (unsigned event = 0; event < group->count; event++)
        group->pages[event] = NULL;
}

/* The event is never enabled, and its mapping outlives its descriptor. */
void pages_keep_reads_allowed(void) {
    if (!ARCH_READS_NEED_A_MAPPING || load_relaxed(reads_allowed))
        return;
    int saved_errno = errno;
    struct perf_event_attr attribute = {.type = PERF_TYPE_HARDWARE,
                                        .size = PERF_ATTR_SIZE_VER0,
                                        .config = PERF_COUNT_HW_INSTRUCTIONS,
                                        .disabled = 1,
                                        .exclude_kernel = 1,
                                        .exclude_hv = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attribute, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0) {
        store_relaxed(reads_allowed, map_page(fd) != NULL);
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        close(fd);
        pthread_setcancelstate(cancel_state, NULL);
    }
    errno = saved_errno;
}

void pages_after_fork(void) {
    reads_allowed = false;
}
