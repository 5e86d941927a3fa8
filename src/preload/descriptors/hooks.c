#include "descriptors/hooks.h"

#include "base/named_function.h"
#include "base/system.h"
#include "descriptors/control.h"
#include "descriptors/open.h"
#include "descriptors/pages.h"
#include "descriptors/read.h"
#include "descriptors/rivals.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t __read_chk(int fd, void *buffer, size_t bytes, size_t capacity);

static start_observer *before_start;
static bool user_reads_hidden;

void hooks_init(start_observer *observer) {
    before_start = observer;
    thread_init_process();
}

void hooks_hide_user_reads(void) {
    store_relaxed(user_reads_hidden, true);
}

/* PAPI reopens a set inside PAPI_start if another was touched last. The wrapper then has an
 * ordinary first start on its hands. */
static void before_open_or_close(void) {
    if (thread.quiet_fds) {
        thread.quiet_fds = 0;
        thread.start = (struct wrapped_start){.active = true, .set = (int)(uint32_t)thread.parked};
    }
    thread.testing_schedule = false;
    control_release_parked();
}

/* Both CPUs pass variadic integers as they do fixed ones. */
static long hooked_syscall(long number, long first, long second, long third, long fourth,
                           long fifth, long sixth) {
    if (number != SYS_perf_event_open || !first)
        return syscall(number, first, second, third, fourth, fifth, sixth);
    before_open_or_close();
    struct open_request request = {(struct perf_event_attr *)first, (pid_t)second, (int)third,
                                   (int)fourth, (unsigned)fifth};
    return open_event(&request);
}

static int hooked_close(int fd) {
    struct descriptor *entry = table_find(fd);
    if (entry && (entry->group || entry->forward_reason)) {
        before_open_or_close();
        thread.last_open.attribute = 0;
        if (entry->group)
            group_dissolve(entry->group, "it is being closed");
        if (entry->counted_thread)
            rivals_note_enabled(entry, false);
        entry->counted_thread = 0;
        table_forward(fd, NULL);
        entry->has_decoy = false;
    }
    return close(fd);
}

/* The wrapper enables the group itself, once PAPI's bookkeeping is over. */
static int enable_virtual(struct group *group) {
    struct wrapped_start *start = &thread.start;
    control_prepare_start(group,
                          start->active ? start->forward_reason != NULL : group->facts.forwarded);
    before_start(group, NULL);
    if (!start->active)
        return control_enable(group);
    start->group = group;
    return 0;
}

static int reset_virtual(struct group *group, unsigned lane, unsigned long flags) {
    if (!(flags & PERF_IOC_FLAG_GROUP) || group->facts.multiplexed)
        return control_reset(group, lane);
    int result = 0;
    for (lane = 0; lane < group->count && result == 0; lane++)
        result = control_reset(group, lane);
    return result;
}

NOINLINE static int ioctl_in_full(int fd, unsigned long request, unsigned long argument) {
    struct descriptor *entry = table_find(fd);
    struct group *group = entry ? entry->group : NULL;
    bool switches = request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE;
    if (switches && entry && entry->counted_thread && !thread.testing_schedule)
        rivals_note_enabled(entry, request == PERF_EVENT_IOC_ENABLE);
    if (switches && thread.testing_schedule) {
        thread.testing_schedule = request == PERF_EVENT_IOC_ENABLE;
    } else if (group) {
        thread.trace |= group->facts.forwarded ? 0 : TRACE_SERVED;
        if (request == PERF_EVENT_IOC_RESET)
            return reset_virtual(group, entry->lane, argument);
        if (switches && entry->lane == 0)
            return request == PERF_EVENT_IOC_ENABLE ? enable_virtual(group)
                                                    : control_disable(group);
        if (switches && group->facts.multiplexed)
            return 0; /* The first event's request was carried out for all. */
    } else if (request == PERF_EVENT_IOC_ENABLE) {
        control_release_parked();
        before_start(NULL, entry && entry->forward_reason
                               ? entry->forward_reason
                               : "it was opened before papifast found this PAPI");
    }
    return ioctl(fd, request, argument);
}

static int hooked_ioctl(int fd, unsigned long request, unsigned long argument) {
    if (likely((unsigned)(fd - thread.leader_fd) < thread.quiet_fds))
        return 0;
    return ioctl_in_full(fd, request, argument);
}

static ssize_t hooked_read_chk(int fd, void *buffer, size_t bytes, size_t capacity) {
    return bytes <= capacity ? read_for_papi(fd, buffer, bytes)
                             : __read_chk(fd, buffer, bytes, capacity);
}

/* PAPI finds index 0 on the decoy, and so reads the descriptor. */
static void *hooked_mmap(void *address, size_t bytes, int protection, int flags, int fd,
                         off_t offset) {
    struct descriptor *entry = table_find(fd);
    /* PAPI's test for user-space reads is its only read-only mapping. */
    bool hidden = entry && entry->forward_reason && protection == PROT_READ &&
                  load_relaxed(user_reads_hidden);
    if (entry && (entry->wants_decoy || hidden) && !address && !offset &&
        bytes == system_page_size()) {
        control_page *decoy = table_decoy(fd);
        (void)decoy->lock; /* Takes the page fault here, outside any region. */
        entry->has_decoy = true;
        return (void *)decoy;
    }
    if (entry && entry->group)
        group_dissolve(entry->group, "it has a sample buffer");

    int saved_errno = errno;
    void *mapped = mmap(address, bytes, protection, flags, fd, offset);
    if (mapped != MAP_FAILED || !entry || !entry->forward_reason)
        return mapped;
    /* Our own pages may be what exhausted perf_event_mlock_kb. */
    pages_make_room();
    errno = saved_errno;
    return mmap(address, bytes, protection, flags, fd, offset);
}

/* A loan ends with the close that follows. */
static int hooked_munmap(void *address, size_t bytes) {
    return table_fd_of_decoy(address) >= 0 ? 0 : munmap(address, bytes);
}

void *hooks_replacement(const char *import_name) {
    static const struct named_function hooks[] = {
        {"syscall", (void *)hooked_syscall},
        {"ioctl", (void *)hooked_ioctl},
        {"read", (void *)read_for_papi},
        {"__read_chk", (void *)hooked_read_chk},
        {"mmap", (void *)hooked_mmap},
        {"mmap64", (void *)hooked_mmap},
        {"munmap", (void *)hooked_munmap},
        {"close", (void *)hooked_close},
        {0},
    };
    return named_function_find(hooks, import_name);
}

bool hooks_cover(const struct object *papi) {
    void *missing[] = {(void *)hooked_syscall, (void *)hooked_ioctl,  (void *)read_for_papi,
                       (void *)hooked_mmap,    (void *)hooked_munmap, (void *)hooked_close};
    size_t left = COUNT_OF(missing);
    struct import import;
    for (size_t cursor = 0; left && object_next_import(papi, &cursor, &import);) {
        void *hook = hooks_replacement(import.name);
        hook = hook == (void *)hooked_read_chk ? (void *)read_for_papi : hook;
        for (size_t i = 0; hook && i < left; i++)
            if (missing[i] == hook)
                missing[i] = missing[--left];
    }
    return left == 0;
}
