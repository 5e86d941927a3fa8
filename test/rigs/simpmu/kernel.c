/* libsimpmu.so: the perf_event system calls on top of the simulated machine, and its controls. */
#undef _FORTIFY_SOURCE /* It would define read. */
#define _GNU_SOURCE
#include "pmu.h"
#include "simpmu.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define COUNT(call) (thread_calls.call++, process_calls.call++)

struct mapping {
    char *address;
    struct event *event;
};

static struct event *descriptors[MAX_DESCRIPTORS];
static struct mapping mappings[MAX_EVENTS];
static int mapping_count, mapped_event_count;
static long page_limit, tick, lie;
static struct simpmu_calls process_calls;

static THREAD_LOCAL struct simpmu_calls thread_calls;
static THREAD_LOCAL struct simpmu_interruption interruption;
static THREAD_LOCAL uint64_t late_units;
static THREAD_LOCAL sigset_t user_signals;

static void share_events_with_child(void);

/* Control pages are not copied by fork. */
static void forget_mappings(void) {
    mapping_count = mapped_event_count = 0;
}

static void boot(void) {
    pmu_create();
    page_limit = setting("SIMPMU_PAGES", MAX_EVENTS);
    tick = setting("SIMPMU_TICK", 0);
    lie = setting("SIMPMU_LIE", 0);
    pthread_atfork(share_events_with_child, NULL, forget_mappings);
}

/* As in a real kernel, no signal handler runs between entry and exit. */
static void enter_kernel(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &user_signals);
    pthread_once(&once, boot);
    if (pthread_mutex_lock(&machine->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&machine->lock);
    if (late_units)
        pmu_run(gettid(), late_units, 0);
    late_units = 0;
}

static void leave_kernel(void) {
    pthread_mutex_unlock(&machine->lock);
    pthread_sigmask(SIG_SETMASK, &user_signals, NULL);
}

static void share_events_with_child(void) {
    enter_kernel();
    FOR_EACH_EVENT(event) {
        event->inherited = true;
    }
    leave_kernel();
}

static struct event *event_of(int fd) {
    return fd >= 0 && fd < MAX_DESCRIPTORS ? descriptors[fd] : NULL;
}

static int fail(int error) {
    errno = error;
    return -1;
}

int simulate_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
                  unsigned long flags) {
    if (group != -1 && !event_of(group))
        return fail(EBADF);
    if (pid == -1 && cpu == -1)
        return fail(EINVAL);
    int fd = open_dummy(&(struct perf_event_attr){.disabled = 1}, pid < 0 ? 0 : pid, -1, -1, flags);
    if (fd < 0)
        return -1;
    /* The caller's structure may be an older, shorter one. */
    struct perf_event_attr copy = {0};
    memcpy(&copy, attr, PERF_ATTR_SIZE_VER0);

    enter_kernel();
    COUNT(opens);
    descriptors[fd] = pmu_add(&copy, pid == 0 ? gettid() : pid, event_of(group));
    leave_kernel();
    if (descriptors[fd])
        return fd;
    int error = errno;
    NEXT(close)(fd);
    return fail(error);
}

EXPORT int close(int fd) {
    if (event_of(fd)) {
        enter_kernel();
        COUNT(closes);
        pmu_release(descriptors[fd]);
        descriptors[fd] = NULL;
        leave_kernel();
    }
    return NEXT(close)(fd);
}

static int control_event(struct event *event, unsigned long request) {
    switch (request) {
    case PERF_EVENT_IOC_RESET:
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

static ssize_t read_event(const struct event *target, void *buffer, size_t size) {
    if (target->state == EVENT_ERROR)
        return 0;
    uint64_t format = target->attr.read_format;
    uint64_t words[512] = {target->total};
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
            words[0]++;
            words[count++] = event->total;
            if (format & PERF_FORMAT_ID)
                words[count++] = event - machine->events;
        }
    } else if (format & PERF_FORMAT_ID) {
        words[count++] = target - machine->events;
    }
    if (size < count * sizeof *words)
        return fail(ENOSPC);
    memcpy(buffer, words, count * sizeof *words);
    return (ssize_t)(count * sizeof *words);
}

EXPORT ssize_t read(int fd, void *buffer, size_t size) {
    if (!event_of(fd))
        return NEXT(read)(fd, buffer, size);
    enter_kernel();
    COUNT(reads);
    pmu_run(gettid(), tick, tick);
    ssize_t result = read_event(descriptors[fd], buffer, size);
    leave_kernel();
    return result;
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t size, size_t capacity) {
    return size <= capacity ? read(fd, buffer, size) : fail(EFAULT);
}

static void drop_mappings(const char *start, size_t length) {
    for (int i = mapping_count - 1; i >= 0; i--) {
        struct mapping mapping = mappings[i];
        if (mapping.address < start || mapping.address >= start + length)
            continue;
        COUNT(unmaps);
        mappings[i] = mappings[--mapping_count];
        if (mapping.event->opener == getpid())
            mapped_event_count -= --mapping.event->mappings == 0;
        pmu_release(mapping.event);
    }
}

static void *map_event(struct event *event, void *address, size_t length, int protection,
                       int flags) {
    COUNT(maps);
    if (event->attr.inherit || !(flags & MAP_SHARED)) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    if ((!event->mappings && mapped_event_count >= page_limit) || mapping_count == MAX_EVENTS) {
        errno = EPERM;
        return MAP_FAILED;
    }
    char *view = real_mmap(address, length, protection,
                           (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (view == MAP_FAILED)
        return MAP_FAILED;
    drop_mappings(view, length);
    /* An old size of 0 makes a second view of a shared page, which faults at its first touch. */
    if (mremap(pmu_page(event), 0, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, view) == MAP_FAILED)
        return MAP_FAILED;
    mprotect(view, PAGE_BYTES, protection);
    madvise(view, length, MADV_DONTFORK);

    if (event->was_mapped && !event->mappings)
        COUNT(remaps);
    if (!pmu_is_hardware(event))
        COUNT(software_maps);
    if (event->opener == getpid()) {
        mapped_event_count += event->mappings++ == 0;
        event->references++;
    }
    event->was_mapped = true;
    mappings[mapping_count++] = (struct mapping){view, event};
    pmu_publish(event);
    return view;
}

static void unmap_events(void *address, size_t length) {
    if (mapping_count == 0)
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
    void *view = map_event(descriptors[fd], address, length, protection, flags);
    leave_kernel();
    return view;
}

EXPORT int munmap(void *address, size_t length) {
    unmap_events(address, length);
    return NEXT(munmap)(address, length);
}

static void interrupt_reader(void) {
    if (interruption.after > 0) {
        interruption.after--;
        return;
    }
    if (interruption.reschedules > 0) {
        interruption.reschedules--;
        pmu_schedule(gettid());
    }
    if (interruption.signal)
        raise(interruption.signal);
    interruption.signal = 0;
}

bool simulate_rdpmc(greg_t *registers) {
    enter_kernel();
    /* Linux allows the instruction only while the process has an event mapped. */
    bool allowed = machine->rdpmc_allowed && mapping_count > 0;
    if (allowed) {
        COUNT(rdpmcs);
        interrupt_reader();
        pmu_run(gettid(), tick, tick);
        uint64_t value;
        if (!pmu_read_counter(gettid(), (int)registers[REG_RCX], &value))
            COUNT(foreign_rdpmcs);
        value += lie;
        registers[REG_RAX] = (uint32_t)value;
        registers[REG_RDX] = (greg_t)(value >> 32);
        registers[REG_RIP] += 2;
    }
    leave_kernel();
    return allowed;
}

static void work(uint64_t units) {
    enter_kernel();
    pmu_run(gettid(), units, units);
    leave_kernel();
}

static void work_late(uint64_t units) {
    late_units += units;
}

static void interrupt(struct simpmu_interruption next) {
    interruption = next;
}

static void reschedule_and_leave(void) {
    FOR_EACH_EVENT(event) {
        if (event->leader == event)
            pmu_schedule(event->thread);
    }
    leave_kernel();
}

static void reschedule(void) {
    enter_kernel();
    reschedule_and_leave();
}

static void rotate(void) {
    enter_kernel();
    machine->rotation++;
    reschedule_and_leave();
}

static void steal(int counters) {
    enter_kernel();
    machine->stolen = counters;
    reschedule_and_leave();
}

static void visit_other_core(bool there) {
    enter_kernel();
    machine->on_other_core = there;
    reschedule_and_leave();
}

static void allow_rdpmc(bool allowed) {
    enter_kernel();
    machine->rdpmc_allowed = allowed;
    reschedule_and_leave();
}

static int busy_counters(void) {
    int busy = 0;
    enter_kernel();
    FOR_EACH_EVENT(event) {
        busy += event->counter != NO_COUNTER;
    }
    leave_kernel();
    return busy;
}

static int mapped_events(void) {
    return mapped_event_count;
}

static struct simpmu_calls calls(void) {
    return thread_calls;
}

EXPORT const struct simpmu_controls simpmu_controls = {
    work,        work_late,     interrupt,     reschedule, rotate, steal, visit_other_core,
    allow_rdpmc, busy_counters, mapped_events, calls,
};

__attribute__((destructor)) static void report(void) {
    const struct simpmu_calls *seen = &process_calls;
    if (setting("SIMPMU_REPORT", 0))
        fprintf(stderr, "simpmu: opens %ld ioctls %ld reads %ld maps %ld rdpmcs %ld\n", seen->opens,
                seen->ioctls, seen->reads, seen->maps, seen->rdpmcs);
}
