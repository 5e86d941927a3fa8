#include "descriptors/hooks.h"

#include "base/named_function.h"
#include "base/system.h"
#include "descriptors/control.h"
#include "descriptors/counts.h"
#include "descriptors/multiplex.h"
#include "descriptors/open.h"
#include "descriptors/pages.h"
#include "descriptors/rivals.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t __read_chk(int fd, void *buffer, size_t bytes, size_t capacity);

static start_observer *before_start;

void hooks_init(start_observer *observer) {
    before_start = observer;
    thread_init_process();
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
            rivals_note_enabled(fd, false);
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
        rivals_note_enabled(fd, request == PERF_EVENT_IOC_ENABLE);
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

/* A pinned group's leader reads as the number of events, then each one's count. */
ALWAYS_INLINE ssize_t answer_with(uint64_t *words, const uint64_t *counts, unsigned count) {
    words[0] = count;
    for (unsigned lane = 0; lane < count; lane++)
        words[1 + lane] = counts[lane];
    return (ssize_t)((1 + count) * sizeof *words);
}

NOINLINE static ssize_t read_leader(struct group *group, uint64_t *words, size_t bytes) {
    unsigned count = group->count;
    if (thread.probe)
        return answer_with(words, thread.probe, count);
    if (group->phase == PHASE_PARKED)
        return answer_with(words, group->frozen, count);

    /* Baselines first: a reset in between must not make a count negative. */
    uint64_t baselines[GROUP_CAPACITY];
    for (unsigned lane = 0; lane < count; lane++)
        baselines[lane] = load_relaxed(group->lanes[lane].baseline);
    ssize_t length = (ssize_t)((1 + count) * sizeof *words);
    if (group->phase == PHASE_COUNTING && counts_user_totals(group, words + 1)) {
        words[0] = count;
    } else {
        thread.trace |= TRACE_KERNEL;
        length = read(group->fds[0], words, bytes);
    }
    for (unsigned lane = 0; lane < count && length > 0; lane++)
        words[1 + lane] -= baselines[lane];
    return length;
}

/* Equal times make PAPI take a count as it is. */
NOINLINE static ssize_t read_multiplexed(struct group *group, unsigned lane,
                                         struct timed_total *answer) {
    if (thread.probe || group->phase == PHASE_PARKED) {
        *answer =
            (struct timed_total){thread.probe ? thread.probe[lane] : group->frozen[lane], 1, 1};
        return sizeof *answer;
    }
    if (group->phase == PHASE_COUNTING && multiplex_user_read(group, lane, answer))
        return sizeof *answer;
    thread.trace |= TRACE_KERNEL;
    ssize_t length = read(group->fds[lane], answer, sizeof *answer);
    if (length == sizeof *answer)
        multiplex_adjust(group, lane, answer);
    return length;
}

/* PAPI reads the members one by one only if it was told to inherit after it opened them. */
static ssize_t read_member(struct group *group, unsigned lane, uint64_t *count) {
    if (thread.probe || group->phase == PHASE_PARKED) {
        *count = thread.probe ? thread.probe[lane] : group->frozen[lane];
        return sizeof *count;
    }
    ssize_t length = read(group->fds[lane], count, sizeof *count);
    if (length > 0)
        *count -= load_relaxed(group->lanes[lane].baseline);
    return length;
}

static bool kernel_has_the_answer(const struct group *group) {
    if (thread.probe || group->phase == PHASE_PARKED || group->facts.multiplexed ||
        (group->phase == PHASE_COUNTING && group_is_readable(group)))
        return false;
    for (unsigned lane = 0; lane < group->count; lane++)
        if (load_relaxed(group->lanes[lane].baseline))
            return false;
    return true;
}

NOINLINE static ssize_t read_in_full(int fd, void *buffer, size_t bytes) {
    struct descriptor *entry = table_find(fd);
    struct group *group = entry ? entry->group : NULL;
    if (!group || (group->facts.forwarded && !group->facts.multiplexed))
        return read(fd, buffer, bytes);
    size_t words = group->facts.multiplexed ? 3 : entry->lane == 0 ? 1 + group->count : 1;
    if (bytes < words * sizeof(uint64_t))
        return read(fd, buffer, bytes);

    thread.trace |= TRACE_SERVED;
    thread.last_read = group;
    if (entry->lane == 0 && group->phase == PHASE_COUNTING)
        control_note_read(group);
    else if (group->pending_resets && group->facts.first_start_ns && !thread.probe)
        control_flush_resets(group);
    if (kernel_has_the_answer(group)) {
        thread.trace |= TRACE_KERNEL;
        return read(fd, buffer, bytes);
    }
    if (group->facts.multiplexed)
        return read_multiplexed(group, entry->lane, buffer);
    return entry->lane == 0 ? read_leader(group, buffer, bytes)
                            : read_member(group, entry->lane, buffer);
}

/* In a leased PAPI_stop, the wrapper has taken the counts already. */
static ssize_t hooked_read(int fd, void *buffer, size_t bytes) {
    if (likely(fd == thread.leader_fd && thread.quiet_fds && thread.count == 2))
        return answer_with(buffer, thread.group->frozen, 2);
    return read_in_full(fd, buffer, bytes);
}

static ssize_t hooked_read_chk(int fd, void *buffer, size_t bytes, size_t capacity) {
    return bytes <= capacity ? hooked_read(fd, buffer, bytes)
                             : __read_chk(fd, buffer, bytes, capacity);
}

/* PAPI finds index 0 on the decoy, and so reads the descriptor. */
static void *hooked_mmap(void *address, size_t bytes, int protection, int flags, int fd,
                         off_t offset) {
    struct descriptor *entry = table_find(fd);
    if (entry && entry->wants_decoy && !address && !offset && bytes == system_page_size()) {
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
        {"read", (void *)hooked_read},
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
    void *missing[] = {(void *)hooked_syscall, (void *)hooked_ioctl,  (void *)hooked_read,
                       (void *)hooked_mmap,    (void *)hooked_munmap, (void *)hooked_close};
    size_t left = COUNT_OF(missing);
    struct import import;
    for (size_t cursor = 0; left && object_next_import(papi, &cursor, &import);) {
        void *hook = hooks_replacement(import.name);
        hook = hook == (void *)hooked_read_chk ? (void *)hooked_read : hook;
        for (size_t i = 0; hook && i < left; i++)
            if (missing[i] == hook)
                missing[i] = missing[--left];
    }
    return left == 0;
}
