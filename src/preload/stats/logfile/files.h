/* File operations as plain system calls. libc's wrappers are cancellation points, some are newer
 * than glibc 2.17, and I/O profilers in the host would count them as the program's. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What this creates is private to the user. */
static inline int file_open(int directory, const char *path, int flags) {
    return (int)TEMP_FAILURE_RETRY(
        syscall(SYS_openat, directory, path, flags | O_CLOEXEC | O_NOFOLLOW, 0600));
}

static inline int file_close(int descriptor) {
    return (int)syscall(SYS_close, descriptor);
}

static inline bool file_stat(int directory, const char *path, struct stat *status) {
    return syscall(SYS_newfstatat, directory, path, status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) ==
           0;
}

/* Opens a regular file of this user's, or fails. */
static inline int file_open_own(const char *path, int flags, struct stat *status) {
    int descriptor = file_open(AT_FDCWD, path, flags | O_NONBLOCK);
    if (descriptor < 0 || (file_stat(descriptor, "", status) && S_ISREG(status->st_mode) &&
                           status->st_uid == geteuid()))
        return descriptor;
    file_close(descriptor);
    errno = EPERM;
    return -1;
}

/* Reads the start of a small file, and returns its length: 0 on failure. */
static inline size_t file_read_start(const char *path, char *buffer, size_t size) {
    int descriptor = file_open(AT_FDCWD, path, O_RDONLY);
    if (descriptor < 0)
        return 0;
    long length = TEMP_FAILURE_RETRY(syscall(SYS_read, descriptor, buffer, size));
    file_close(descriptor);
    return length > 0 ? (size_t)length : 0;
}

static inline uint64_t file_resident_bytes(const char *statm_path) {
    char text[128] = "";
    file_read_start(statm_path, text, sizeof text - 1);
    uint64_t pages = 0;
    for (const char *at = strchr(text, ' '); at && *++at >= '0';)
        pages = pages * 10 + (uint64_t)(*at - '0');
    return pages * (uint64_t)getpagesize();
}

/* Equal for processes that mean the same by a pid. */
static inline uint64_t file_pid_namespace(void) {
    struct stat status;
    return syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0) == 0 ? status.st_ino
                                                                                   : 0;
}

/* Growing a file past `ulimit -f` raises SIGXFSZ, which kills. */
static inline bool file_size_is_allowed(uint64_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

/* Zeroed memory that costs nothing until it is touched, or NULL. */
static inline void *reserve_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}
