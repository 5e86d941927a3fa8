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

enum { PAGE_BYTES = 4096, MAX_DESCRIPTORS = 1 << 16 };

long setting(const char *name, long otherwise);

/* Opens a real software event that counts nothing, with the given grouping and read format. */
int open_dummy(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
               unsigned long flags);

/* Each simulator defines these three. */
int simulate_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
                  unsigned long flags);
void *simulate_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
/* Returns false to let the instruction fault. */
bool simulate_rdpmc(greg_t *registers);

void *real_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
