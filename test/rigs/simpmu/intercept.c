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

/* Without a PMU, rdpmc raises a general protection fault. */
static void on_fault(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    /* 0f 31 is an rdpmc that another thread has just rewritten to rdtsc. */
    bool is_rdpmc =
        info->si_code == SI_KERNEL && code[0] == 0x0f && (code[1] == 0x33 || code[1] == 0x31);
    if (!is_rdpmc || !simulate_rdpmc(registers)) {
        sigaction(number, &displaced_handler, NULL);
        if (info->si_code <= 0) /* Sent, so it does not come again by itself. */
            raise(number);
    }
    errno = saved_errno;
}

/* Installed at the first open, after runtimes such as Fortran's have installed theirs. */
static void catch_faults(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(SIGSEGV, &action, &displaced_handler);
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

EXPORT long syscall(long number, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);

    if (number != SYS_perf_event_open)
        return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    pthread_once(&once, catch_faults);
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
