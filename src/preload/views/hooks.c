#include "views/hooks.h"

#include "base/glibc_only.h"
#include "views/call.h"
#include "views/clocks.h"
#include "views/decoy.h"
#include "views/descriptors.h"
#include "views/ioctls.h"
#include "views/life.h"
#include "views/open.h"
#include "views/parking.h"
#include "views/reads.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Both CPUs pass variadic integers as they do fixed ones. */
#define SYSCALL_PARAMETERS long number, long a, long b, long c, long d, long e, long f
#define SYSCALL_ARGUMENTS number, a, b, c, d, e, f

static long hooked_gettid(void) {
    life_notice_fork();
    return life_tid();
}

static long hooked_syscall(SYSCALL_PARAMETERS) {
    if (number == SYS_clock_gettime)
        return clocks_get_time((clockid_t)a, (struct timespec *)b);
    if (number == SYS_gettid)
        return hooked_gettid();
    if (number != SYS_perf_event_open || !a)
        return syscall(SYSCALL_ARGUMENTS);
    return hooked_open(
        &(struct open_request){(struct perf_event_attr *)a, (pid_t)b, (int)c, (int)d, (unsigned)e});
}

static ssize_t hooked_read_chk(int fd, void *buffer, size_t bytes, size_t capacity) {
    return bytes <= capacity ? hooked_read(fd, buffer, bytes)
                             : __read_chk(fd, buffer, bytes, capacity);
}

/* Inside a call into PAPI, a request is PAPI's. Outside, it is the program's, unless link-time
 * optimisation has moved PAPI's code there: so a descriptor that still is PAPI's keeps its view. */
static bool is_for_papi(int fd) {
    if (thread.call)
        return true;
    if (!descriptor_view(fd))
        return false;
    int saved_errno = errno;
    bool is_event = is_perf_event(fd);
    if (!is_event && !life_is_borrowed())
        descriptor_note_reused(fd);
    errno = saved_errno;
    return is_event;
}

static int shared_close(int fd) {
    return thread.call || (descriptor_known(fd) && !life_is_borrowed()) ? hooked_close(fd)
                                                                        : close(fd);
}

static long shared_syscall(SYSCALL_PARAMETERS) {
    if (thread.call)
        return hooked_syscall(SYSCALL_ARGUMENTS);
    if (number != SYS_perf_event_open)
        return syscall(SYSCALL_ARGUMENTS);
    life_notice_fork();
    parking_yield(thread.owner);
    long fd = syscall(SYSCALL_ARGUMENTS);
    descriptor_note_reused((int)fd);
    return fd;
}

static int shared_ioctl(int fd, unsigned long request, unsigned long argument) {
    const struct descriptor *entry = descriptor_find(fd);
    bool is_awaited = entry && entry->counted_as_running && request == PERF_EVENT_IOC_DISABLE;
    return is_awaited || is_for_papi(fd) ? hooked_ioctl(fd, request, argument)
                                         : ioctl(fd, request, argument);
}

static ssize_t shared_read(int fd, void *buffer, size_t bytes) {
    return is_for_papi(fd) ? hooked_read(fd, buffer, bytes) : read(fd, buffer, bytes);
}

static ssize_t shared_read_chk(int fd, void *buffer, size_t bytes, size_t capacity) {
    return bytes <= capacity ? shared_read(fd, buffer, bytes)
                             : __read_chk(fd, buffer, bytes, capacity);
}

static void *shared_mmap(void *address, size_t bytes, int protection, int flags, int fd,
                         off_t offset) {
    return is_for_papi(fd) ? hooked_mmap(address, bytes, protection, flags, fd, offset)
                           : mmap(address, bytes, protection, flags, fd, offset);
}

static long shared_gettid(void) {
    return thread.call ? hooked_gettid() : syscall(SYS_gettid);
}

const struct hook hooks[HOOK_ROLES] = {
    [HOOK_SYSCALL] = {(void *)hooked_syscall, (void *)shared_syscall},
    [HOOK_IOCTL] = {(void *)hooked_ioctl, (void *)shared_ioctl},
    [HOOK_READ] = {(void *)hooked_read, (void *)shared_read},
    [HOOK_MMAP] = {(void *)hooked_mmap, (void *)shared_mmap},
    [HOOK_MUNMAP] = {(void *)hooked_munmap, (void *)hooked_munmap},
    [HOOK_CLOSE] = {(void *)hooked_close, (void *)shared_close},
    [HOOK_READ_CHK] = {(void *)hooked_read_chk, (void *)shared_read_chk},
    [HOOK_GETTID] = {(void *)hooked_gettid, (void *)shared_gettid},
};

ssize_t (*hooks_appio_read)(int, void *, size_t);

ssize_t hooks_read_past_appio(int fd, void *buffer, size_t bytes) {
    const struct view *view = thread.call ? descriptor_view(fd) : NULL;
    return (view && view_has_started(view) ? hooked_read : hooks_appio_read)(fd, buffer, bytes);
}
