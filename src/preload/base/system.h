/* Facts about the process and the kernel. All keep errno and are safe in signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

size_t system_page_size(void);
uint64_t system_now_ns(void);
bool system_kernel_at_least(unsigned major, unsigned minor);
bool system_single_threaded(void);

/* Blocks all but the signals of faults, which would kill if they were blocked. */
void system_block_signals(sigset_t *before);

/* Makes every thread of the process pass a full memory barrier. Preparing for that takes
 * milliseconds once the process has threads, so it is done early. */
void system_prepare_fence(void);
bool system_fence_is_quick(void);
void system_fence_all_threads(void);

/* How many names in a small directory start with one of the prefixes, which end with NULL. */
unsigned system_count_names(const char *directory, const char *const *prefixes);

/* Zeroed memory that does not come from the host's allocator; NULL when there is none. */
void *system_allocate(size_t bytes, int protection);

/* The start of a small file as a string; empty when it cannot be read. */
void system_read_file(const char *path, char *text, size_t size);
