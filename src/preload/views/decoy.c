#include "views/decoy.h"

#include "base/system.h"
#include "views/descriptors.h"
#include "views/life.h"
#include "views/parking.h"

#include <sys/mman.h>

static struct perf_event_mmap_page decoy;

/* Our own pages may be what exhausted perf_event_mlock_kb. */
static void make_room(void) {
    struct hold hold;
    if (!thread.owner)
        return;
    lock_take(&thread.owner->lock, &hold);
    parking_clear(thread.owner);
    for (int fd = 0; fd < table_end(DESCRIPTORS); fd++) {
        struct view *view = descriptor_view(fd);
        if (view && view_is_mine(view) && view->state == VIEW_STOPPED)
            view_unmap(view);
    }
    lock_release(&hold);
}

/* Where PAPI made its test before we found it, it maps each event, for writing, and the decoy's
 * index 0 sends it on to read(). The topdown component maps raw events, for reading. */
void *hooked_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset) {
    const struct descriptor *entry = descriptor_known(fd);
    if (!entry)
        return mmap(address, bytes, protection, flags, fd, offset);
    if (!address && !offset && bytes == system_page_size() &&
        (entry->is_generic || protection & PROT_WRITE))
        return &decoy;

    /* A sample buffer begins with its event's control page, which cannot be mapped twice. */
    life_notice_fork();
    descriptor_forward(fd, PAPIFAST_REASON_SAMPLE_BUFFER);
    int saved_errno = errno;
    void *mapped = mmap(address, bytes, protection, flags, fd, offset);
    if (mapped != MAP_FAILED)
        return mapped;
    make_room();
    errno = saved_errno;
    return mmap(address, bytes, protection, flags, fd, offset);
}

int hooked_munmap(void *address, size_t bytes) {
    return address == &decoy ? 0 : munmap(address, bytes);
}
