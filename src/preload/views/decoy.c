#include "views/decoy.h"

#include "base/system.h"
#include "kernel/pages.h"
#include "views/descriptors.h"
#include "views/life.h"
#include "views/open.h"
#include "views/parking.h"

#include <sys/mman.h>

static bool user_reads_hidden;

/* It needs no capability bits, because PAPI tests those on an event of its own. */
static struct perf_event_mmap_page decoy;

void decoy_hide_user_reads(void) {
    store_relaxed(user_reads_hidden, true);
}

/* Our own pages may be what exhausted perf_event_mlock_kb. */
static void make_room(void) {
    parking_yield(thread.owner);
    for (int fd = 0; fd < table_end(DESCRIPTORS); fd++) {
        struct hold hold;
        struct view *view = descriptor_view(fd);
        if (!view || !view_is_mine(view) || !(view = descriptor_hold_view(fd, &hold)))
            continue;
        if (view->state == VIEW_STOPPED && !view->cold && !hold_is_nested(&hold))
            pages_unmap(&view->group);
        lock_release(&hold);
    }
}

/* A sample buffer begins with its event's control page, which cannot be mapped a second time. */
static void share_sample_page(int fd, void *mapping) {
    struct hold hold;
    struct view *view = descriptor_hold_view(fd, &hold);
    if (!view)
        return;
    unsigned event = descriptor_find(fd)->event;
    /* PAPI goes on giving an event a buffer after it has stopped sampling it. */
    bool usable = open_may_sample() && view->group.kind == &pinned_kind && !view_has_started(view);
    if (usable) {
        view->group.sampling_events |= UINT64_C(1) << event;
        view->group.pages[event] = mapping;
    }
    lock_release(&hold);
    if (!usable)
        descriptor_forward(fd, "it has a sample buffer");
}

void *hooked_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset) {
    const struct descriptor *entry = descriptor_known(fd);
    if (!entry)
        return mmap(address, bytes, protection, flags, fd, offset);
    life_notice_fork();
    /* PAPI's test for user-space reads is its only read-only mapping. */
    bool hidden =
        protection == PROT_READ && (load_relaxed(user_reads_hidden) || !trust_lets_papi_read());
    if ((entry->wants_decoy || hidden) && !address && !offset && bytes == system_page_size()) {
        if (entry->is_hardware)
            pages_keep_reads_allowed();
        (void)((control_page *)&decoy)->lock; /* Takes the page fault outside any region. */
        return &decoy;
    }
    int saved_errno = errno;
    void *mapped = mmap(address, bytes, protection, flags, fd, offset);
    if (mapped == MAP_FAILED) {
        make_room();
        errno = saved_errno;
        mapped = mmap(address, bytes, protection, flags, fd, offset);
    }
    if (mapped != MAP_FAILED)
        share_sample_page(fd, mapped);
    return mapped;
}

/* PAPI closes a set's events at once after it has unmapped one, so a sample page is not missed. */
int hooked_munmap(void *address, size_t bytes) {
    return address == &decoy ? 0 : munmap(address, bytes);
}
