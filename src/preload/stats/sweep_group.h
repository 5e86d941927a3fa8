/* The perf events of one batch of a sweep, for C11 and C++: the command tries out what the library
 * will open. They count the calling thread, all at once or not at all. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SWEEP_MOST_EVENTS = 12 };

struct sweep_event {
    uint32_t type;
    uint64_t config, config1, config2;
    bool user, kernel;
};

struct sweep_group {
    unsigned count;
    int fds[SWEEP_MOST_EVENTS];
};

/* `running` falls behind `enabled` while the thread is on a kind of core that lacks an event. */
struct sweep_reading {
    uint64_t count, enabled, running;
    uint64_t totals[SWEEP_MOST_EVENTS];
};

static inline void sweep_group_close(struct sweep_group *group) {
    int saved_errno = errno;
    while (group->count)
        syscall(SYS_close, group->fds[--group->count]);
    errno = saved_errno;
}

/* Sets errno when it fails. */
static inline bool sweep_group_open(struct sweep_group *group, const struct sweep_event *events,
                                    unsigned count) {
    for (group->count = 0; group->count < count; group->count++) {
        const struct sweep_event *event = &events[group->count];
        struct perf_event_attr attribute;
        memset(&attribute, 0, sizeof attribute);
        attribute.size = sizeof attribute;
        attribute.type = event->type;
        attribute.config = event->config;
        attribute.config1 = event->config1;
        attribute.config2 = event->config2;
        attribute.exclude_user = !event->user;
        attribute.exclude_kernel = !event->kernel;
        attribute.exclude_hv = true;
        attribute.disabled = attribute.pinned = group->count == 0;
        attribute.read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        group->fds[group->count] =
            (int)syscall(SYS_perf_event_open, &attribute, 0, -1, group->count ? group->fds[0] : -1,
                         PERF_FLAG_FD_CLOEXEC);
        if (group->fds[group->count] < 0)
            break;
    }
    if (group->count == count && ioctl(group->fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0)
        return true;
    sweep_group_close(group);
    return false;
}

/* Fails for good once the group has found its counters taken. */
static inline bool sweep_group_read(const struct sweep_group *group,
                                    struct sweep_reading *reading) {
    return syscall(SYS_read, group->fds[0], reading, sizeof *reading) > 0;
}
