#include "base/system.h"

#include "base/hints.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Old headers lack it. */
#if !defined(SYS_membarrier) && defined(__x86_64__)
#define SYS_membarrier 324
#endif

size_t system_page_size(void) {
    return (size_t)getpagesize();
}

uint64_t system_now_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static unsigned take_number(const char **text) {
    unsigned number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (unsigned)(**text - '0');
    if (**text)
        ++*text;
    return number;
}

bool system_kernel_at_least(unsigned major, unsigned minor) {
    static unsigned known;
    unsigned version = load_relaxed(known);
    struct utsname name;
    if (!version && uname(&name) == 0) {
        const char *release = name.release;
        version = take_number(&release) << 16;
        version |= take_number(&release);
        store_relaxed(known, version);
    }
    return version >= (major << 16 | minor);
}

bool system_single_threaded(void) {
    enum { FIELDS_FROM_NAME_TO_THREADS = 18 };
    char stat[512];
    system_read_file("/proc/self/stat", stat, sizeof stat);
    const char *field = strrchr(stat, ')');
    for (int skipped = 0; field && skipped < FIELDS_FROM_NAME_TO_THREADS; skipped++)
        field = strchr(field + 1, ' ');
    return field && strncmp(field, " 1 ", 3) == 0;
}

void system_block_signals(sigset_t *before) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t asynchronous;
    sigfillset(&asynchronous);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&asynchronous, faults[i]);
    sigprocmask(SIG_BLOCK, &asynchronous, before);
}

enum { MEMBARRIER_EXPEDITED = 1 << 3, MEMBARRIER_REGISTER = 1 << 4 };
static bool fence_works;

void system_prepare_fence(void) {
    int saved_errno = errno;
    store_relaxed(fence_works, syscall(SYS_membarrier, MEMBARRIER_REGISTER, 0, 0) == 0);
    errno = saved_errno;
}

bool system_fence_is_quick(void) {
    return load_relaxed(fence_works);
}

/* If membarrier has been denied since, time has to do: no store stays in a CPU's buffer for a
 * scheduler tick. */
void system_fence_all_threads(void) {
    enum { TICK_NS = 10000000 };
    int saved_errno = errno;
    if (syscall(SYS_membarrier, MEMBARRIER_EXPEDITED, 0, 0) != 0) {
        store_relaxed(fence_works, false);
        __sync_synchronize();
        struct timespec left = {.tv_nsec = TICK_NS};
        while (syscall(SYS_nanosleep, &left, &left) != 0 && errno == EINTR)
            ;
    }
    errno = saved_errno;
}

unsigned system_count_names(const char *directory, const char *const *prefixes) {
    int saved_errno = errno;
    unsigned count = 0;
    _Alignas(struct dirent64) char buffer[512];
    long fd = syscall(SYS_openat, AT_FDCWD, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long length; fd >= 0 && (length = syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0;)
        for (long at = 0; at < length; at += ((struct dirent64 *)(buffer + at))->d_reclen)
            for (const char *const *prefix = prefixes; *prefix; prefix++)
                count += strncmp(buffer + at + offsetof(struct dirent64, d_name), *prefix,
                                 strlen(*prefix)) == 0;
    if (fd >= 0)
        syscall(SYS_close, fd);
    errno = saved_errno;
    return count;
}

void *system_allocate(size_t bytes, int protection) {
    int saved_errno = errno;
    void *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    return memory == MAP_FAILED ? NULL : memory;
}

/* Raw calls, because the libc ones are cancellation points. */
void system_read_file(const char *path, char *text, size_t size) {
    int saved_errno = errno;
    long length = 0;
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = syscall(SYS_read, fd, text, size - 1);
        syscall(SYS_close, fd);
    }
    text[length > 0 ? length : 0] = '\0';
    errno = saved_errno;
}
