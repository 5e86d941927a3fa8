/* The library's own events, none of which keeps a descriptor. Both calls keep errno. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#ifndef PERF_FLAG_FD_CLOEXEC
#define PERF_FLAG_FD_CLOEXEC (1UL << 3) /* Old headers lack it. */
#endif

/* Whether one more event would get a counter on this thread. */
bool probe_finds_free_counter(void);

/* Keeps one event mapped for the life of the process. A program may use rdpmc itself on the
 * strength of PAPI's mappings, and x86 allows that only while there is one. */
void probe_keep_reads_allowed(void);
void probe_after_fork(void);
