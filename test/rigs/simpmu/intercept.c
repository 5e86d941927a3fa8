#undef _FILE_OFFSET_BITS /* It would rename mmap to mmap64, and we define both. */
#define _GNU_SOURCE
#include "intercept.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sigaction displaced_handler;

void *next_definition(void **cache, const char *name) {
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!function) {
        function = dlsym(RTLD_NEXT, name);
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    return function;
}

long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text && *text ? strtol(text, NULL, 0) : otherwise;
}

/* Without a PMU, rdpmc raises a general protection fault, as rdtsc does once it is forbidden. */
static bool simulate_instruction(greg_t *registers) {
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (code[0] != 0x0f)
        return false;
    if (code[1] == 0x33)
        return simulate_rdpmc(registers);
    if (code[1] == 0x31)
        return simulate_rdtsc(registers, 2);
    return code[1] == 0x01 && code[2] == 0xf9 && simulate_rdtsc(registers, RDTSCP_BYTES);
}

static void on_fault(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    if (info->si_code != SI_KERNEL ||
        !simulate_instruction(((ucontext_t *)context)->uc_mcontext.gregs)) {
        sigaction(number, &displaced_handler, NULL);
        /* One that was sent does not come again by itself, nor need an rdpmc on another core. */
        if (info->si_code <= 0 || info->si_code == SI_KERNEL)
            raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(SIGSEGV, &action, &displaced_handler);
}

/* Not before the first open, so that runtimes such as Fortran's have installed their handlers. */
void catch_faults(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
}

int open_dummy(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
               unsigned long flags) {
    struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof dummy,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = attr->read_format,
        .disabled = attr->disabled,
        .pinned = attr->pinned,
        .inherit = attr->inherit,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int fd = (int)NEXT(syscall)(SYS_perf_event_open, &dummy, pid, cpu, group, flags);
    if (fd < MAX_DESCRIPTORS)
        return fd;
    NEXT(close)(fd);
    errno = EMFILE;
    return -1;
}

EXPORT int close(int fd) {
    simulate_close(fd);
    return NEXT(close)(fd);
}

EXPORT int close_range(unsigned first, unsigned last, int flags) {
    enum { ONLY_AT_EXEC = 1 << 2 };
    int result = (int)NEXT(syscall)(SYS_close_range, first, last, flags);
    if (result == 0 && !(flags & ONLY_AT_EXEC))
        for (unsigned fd = first; fd <= last && fd < MAX_DESCRIPTORS; fd++)
            simulate_close((int)fd);
    return result;
}

EXPORT void closefrom(int first) {
    if (close_range(first, ~0U, 0) != 0)
        for (int fd = first; fd < MAX_DESCRIPTORS; fd++)
            close(fd);
}

static int duplicated(int fd, int copy) {
    if (copy >= 0 && copy < MAX_DESCRIPTORS && copy != fd) {
        simulate_close(copy);
        simulate_dup(fd, copy);
    }
    return copy;
}

EXPORT int dup(int fd) {
    return duplicated(fd, NEXT(dup)(fd));
}

EXPORT int dup2(int fd, int copy) {
    return duplicated(fd, NEXT(dup2)(fd, copy));
}

EXPORT int dup3(int fd, int copy, int flags) {
    return duplicated(fd, NEXT(dup3)(fd, copy, flags));
}

EXPORT ssize_t read(int fd, void *buffer, size_t size) {
    return simulate_read(fd, buffer, size, NEXT(read));
}

/* PAPI's appio component defines read and close itself, and passes them on to these. */
EXPORT ssize_t __read(int fd, void *buffer, size_t size) {
    return simulate_read(fd, buffer, size, NEXT(__read));
}

EXPORT int __close(int fd) {
    simulate_close(fd);
    return NEXT(__close)(fd);
}

static ssize_t bare_read(int fd, void *buffer, size_t size) {
    return NEXT(syscall)(SYS_read, fd, buffer, size);
}

EXPORT long syscall(long number, ...) {
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);

    if (number == SYS_read)
        return simulate_read((int)a[0], (void *)a[1], (size_t)a[2], bare_read);
    if (number == SYS_close_range)
        return close_range((unsigned)a[0], (unsigned)a[1], (int)a[2]);
    if (number == SYS_close)
        simulate_close((int)a[0]);
    if (number != SYS_perf_event_open)
        return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    catch_faults();
    return simulate_open((const struct perf_event_attr *)a[0], (pid_t)a[1], (int)a[2], (int)a[3],
                         (unsigned long)a[4]);
}

void *real_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    return NEXT(mmap)(address, length, protection, flags, fd, offset);
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    return simulate_mmap(address, length, protection, flags, fd, offset);
}

EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd,
                    off64_t offset) {
    return simulate_mmap(address, length, protection, flags, fd, offset);
}
