/* mmap and munmap of control pages. */
#define _GNU_SOURCE
#include "entry.h"

#include <errno.h>
#include <sys/mman.h>

static void drop_mappings(const char *start, size_t length) {
    for (int i = process->mapping_count - 1; i >= 0; i--) {
        struct mapping mapping = process->mappings[i];
        if (mapping.address < start || mapping.address >= start + length)
            continue;
        COUNT(unmaps);
        process->mappings[i] = process->mappings[--process->mapping_count];
        process->rdpmc_mappings -= mapping.event->user_access;
        if (mapping.event->opener == process->id) {
            process->mapped_events -= --mapping.event->mappings == 0;
            pmu_release(mapping.event);
        }
    }
}

/* An old size of 0 makes a second view of a shared page, which faults at its first touch. */
static char *view_page(const struct event *event, void *address, size_t length, int protection,
                       int flags) {
    char *view = NULL;
    if (length > PAGE_BYTES || (flags & MAP_FIXED))
        view = real_mmap(address, length, protection,
                         (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (view != MAP_FAILED)
        view = mremap(pmu_page(event), 0, PAGE_BYTES, MREMAP_MAYMOVE | (view ? MREMAP_FIXED : 0),
                      view);
    if (view == MAP_FAILED)
        return MAP_FAILED;
    if (!(protection & PROT_WRITE))
        mprotect(view, PAGE_BYTES, protection);
    madvise(view, length, MADV_DONTFORK);
    return view;
}

static void *map_event(struct event *event, void *address, size_t length, int protection,
                       int flags) {
    COUNT(maps);
    if (event->attr.inherit || !(flags & MAP_SHARED)) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    if ((!event->mappings && process->mapped_events >= machine->page_limit) ||
        process->mapping_count == MAX_EVENTS) {
        errno = EPERM;
        return MAP_FAILED;
    }
    char *view = view_page(event, address, length, protection, flags);
    if (view == MAP_FAILED)
        return MAP_FAILED;
    drop_mappings(view, length);

    if (event->was_mapped && !event->mappings)
        COUNT(remaps);
    if (!pmu_is_hardware(event))
        COUNT(software_maps);
    if (!event->mappings) /* Further mappings share the page as it is. */
        pmu_publish(event);
    process->rdpmc_mappings += event->user_access;
    if (event->opener == process->id) {
        process->mapped_events += event->mappings++ == 0;
        event->references++;
    }
    event->was_mapped = true;
    process->mappings[process->mapping_count++] = (struct mapping){view, event};
    return view;
}

static void unmap_events(void *address, size_t length) {
    if (!process || process->mapping_count == 0)
        return;
    enter_kernel();
    drop_mappings(address, length);
    leave_kernel();
}

void *simulate_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    if ((flags & MAP_ANONYMOUS) || !event_of(fd)) {
        if (flags & MAP_FIXED)
            unmap_events(address, length);
        return real_mmap(address, length, protection, flags, fd, offset);
    }
    enter_kernel();
    void *view = map_event(event_of(fd), address, length, protection, flags);
    leave_kernel();
    return view;
}

EXPORT int munmap(void *address, size_t length) {
    unmap_events(address, length);
    return NEXT(munmap)(address, length);
}
