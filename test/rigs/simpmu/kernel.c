/* The system calls on the descriptors of simulated events. */
#undef _FORTIFY_SOURCE /* It would define read. */
#define _GNU_SOURCE
#include "entry.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct event *descriptors[MAX_DESCRIPTORS];

struct event *event_of(int fd) {
    return fd >= 0 && fd < MAX_DESCRIPTORS ? descriptors[fd] : NULL;
}

static int fail(int error) {
    errno = error;
    return -1;
}

static int open_descriptor(pid_t pid, unsigned long flags) {
    if (hurried)
        return eventfd(0, flags & PERF_FLAG_FD_CLOEXEC ? EFD_CLOEXEC : 0);
    return open_dummy(&(struct perf_event_attr){.disabled = 1}, pid < 0 ? 0 : pid, -1, -1, flags);
}

int simulate_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
                  unsigned long flags) {
    if (group != -1 && !event_of(group))
        return fail(EBADF);
    if (pid == -1 && cpu == -1)
        return fail(EINVAL);
    int fd = open_descriptor(pid, flags);
    if (fd < 0 || fd >= MAX_DESCRIPTORS)
        return fd;
    /* The caller's structure may be an older, shorter one. */
    struct perf_event_attr copy = {0};
    memcpy(&copy, attr, PERF_ATTR_SIZE_VER0);

    enter_kernel();
    COUNT(opens);
    descriptors[fd] = pmu_add(&copy, process->id, pid == 0 ? caller.id : pid, event_of(group));
    leave_kernel();
    if (descriptors[fd])
        return fd;
    int error = errno;
    NEXT(close)(fd);
    return fail(error);
}

void simulate_close(int fd) {
    if (!event_of(fd))
        return;
    enter_kernel();
    COUNT(closes);
    if (descriptors[fd]->opener == process->id)
        pmu_release(descriptors[fd]);
    descriptors[fd] = NULL;
    leave_kernel();
}

void simulate_dup(int fd, int copy) {
    if (!event_of(fd))
        return;
    enter_kernel();
    descriptors[copy] = descriptors[fd];
    descriptors[fd]->references += descriptors[fd]->opener == process->id;
    leave_kernel();
}

static int control_event(struct event *event, unsigned long request) {
    switch (request) {
    case PERF_EVENT_IOC_RESET:
        pmu_collect(event);
        event->total = 0;
        pmu_publish(event);
        return 0;
    case PERF_EVENT_IOC_ENABLE:
    case PERF_EVENT_IOC_REFRESH:
        if (event->state != EVENT_ON) {
            event->state = EVENT_ON;
            pmu_schedule(event->thread);
        }
        return 0;
    case PERF_EVENT_IOC_DISABLE:
        if (event->state == EVENT_ON) { /* Only ENABLE clears an error. */
            event->state = EVENT_OFF;
            pmu_schedule(event->thread);
        }
        return 0;
    default:
        return fail(ENOTTY);
    }
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    unsigned long argument = va_arg(arguments, unsigned long);
    va_end(arguments);
    struct event *target = event_of(fd);
    if (!target)
        return NEXT(ioctl)(fd, request, argument);

    enter_kernel();
    if (request == PERF_EVENT_IOC_ID) {
        COUNT(ids);
        *(uint64_t *)argument = target->id;
        leave_kernel();
        return 0;
    }
    COUNT(ioctls);
    int result = 0;
    if (request != PERF_EVENT_IOC_REFRESH && (argument & PERF_IOC_FLAG_GROUP)) {
        FOR_EACH_EVENT(event) {
            if (event->leader == target->leader)
                result = control_event(event, request);
        }
    } else {
        result = control_event(target, request);
    }
    leave_kernel();
    return result;
}

static ssize_t read_event(struct event *target, void *buffer, size_t size) {
    if (target->state == EVENT_ERROR)
        return 0;
    uint64_t format = target->attr.read_format;
    uint64_t words[512];
    words[0] = target->total;
    pmu_collect(target);
    size_t count = 1;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[count++] = target->enabled;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[count++] = target->running;
    if (format & PERF_FORMAT_GROUP) {
        words[0] = 0;
        FOR_EACH_EVENT(event) {
            if (event->leader != target->leader || count + 2 > sizeof words / sizeof *words)
                continue;
            pmu_collect(event);
            words[0]++;
            words[count++] = event->total;
            if (format & PERF_FORMAT_ID)
                words[count++] = event->id;
        }
    } else if (format & PERF_FORMAT_ID) {
        words[count++] = target->id;
    }
    if (size < count * sizeof *words)
        return fail(ENOSPC);
    memcpy(buffer, words, count * sizeof *words);
    return (ssize_t)(count * sizeof *words);
}

ssize_t simulate_read(int fd, void *buffer, size_t size,
                      ssize_t (*real_read)(int, void *, size_t)) {
    if (!event_of(fd))
        return real_read(fd, buffer, size);
    enter_kernel();
    COUNT(reads);
    if (machine->tick)
        pmu_run(caller.id, machine->tick, machine->tick);
    ssize_t result = read_event(descriptors[fd], buffer, size);
    leave_kernel();
    return result;
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t size, size_t capacity) {
    return size <= capacity ? read(fd, buffer, size) : fail(EFAULT);
}
