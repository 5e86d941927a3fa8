/* A group's totals and counts, from user space where that is possible and else from the kernel.
 * Every way gives the same 64-bit total. All keep errno, take no lock and are signal-safe. */
#pragma once

#include "descriptors/group.h"

/* Of a pinned group. The kernel gives nothing for one that has lost its counters. */
bool counts_user_totals(const struct group *group, uint64_t *totals);
bool counts_kernel_totals(const struct group *group, uint64_t *totals);

/* Of a multiplexed event, from user space alone. */
bool counts_user_timed_total(const struct group *group, unsigned lane, struct timed_total *result);

/* One event's total, for a reset. The kernel's is no cancellation point, as a reset is none. */
bool counts_user_total(const struct group *group, unsigned lane, uint64_t *total);
bool counts_kernel_total(const struct group *group, unsigned lane, uint64_t *total);

/* What PAPI's read() path would work out for each event, and the totals behind it. */
bool counts_read(const struct group *group, int64_t *counts, uint64_t *totals);

/* counts_read's totals, without a cancellation point. */
bool counts_totals(const struct group *group, uint64_t *totals);

/* PAPIFAST_MODE=verify's closing line. */
void counts_report_verification(void);
void counts_restart_verification(void);
