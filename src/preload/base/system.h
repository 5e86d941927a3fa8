/* Facts about the process and the kernel. All keep errno and are safe in signal handlers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

size_t system_page_size(void);
uint64_t system_now_ns(void);
bool system_kernel_at_least(unsigned major, unsigned minor);
bool system_single_threaded(void);

/* Zeroed memory that does not come from the host's allocator; NULL when there is none. */
void *system_allocate(size_t bytes, int protection);

/* The start of a small file as a string; empty when it cannot be read. */
void system_read_file(const char *path, char *text, size_t size);
