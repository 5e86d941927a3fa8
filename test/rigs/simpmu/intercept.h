/* What the scripted and the timing simulator share: the calls and the instruction they take over.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <ucontext.h>

#define EXPORT __attribute__((visibility("default")))

/* The definition of a libc function that follows ours. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *cached;                                                                       \
        (__typeof__(&(name)))next_definition(&cached, #name);                                      \
    })
void *next_definition(void **cache, const char *name);

enum { PAGE_BYTES = 4096, MAX_DESCRIPTORS = 1 << 16, RDTSCP_BYTES = 3 };

long setting(const char *name, long otherwise);

/* Opens a real software event that counts nothing, with the given grouping and read format. */
int open_dummy(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
               unsigned long flags);

/* Installs the handler that brings faulting instructions here, once. */
void catch_faults(void);

/* Each simulator defines these. */
int simulate_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
                  unsigned long flags);
void *simulate_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
/* `real_read` is libc's, or the bare system call, which is no cancellation point. */
ssize_t simulate_read(int fd, void *buffer, size_t size, ssize_t (*real_read)(int, void *, size_t));
/* Notices of what happens to any descriptor, simulated or not. */
void simulate_close(int fd);
void simulate_dup(int fd, int copy);
/* These return false to let the instruction fault. */
bool simulate_rdpmc(greg_t *registers);
bool simulate_rdtsc(greg_t *registers, int length);

void *real_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
