/* Work with a known count, and the judging of what PAPI says of it. */
#pragma once

#include "sets.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A unit of work is so many instructions, about a millisecond's worth; or else so many page faults.
 */
enum { UNIT_INSTRUCTIONS = 1 << 22, UNIT_FAULTS = 1000 };

/* Real counters add an instruction for each interrupt, and a region includes the calls at its
 * edges. This is a share of the work, and of one unit for less than that. */
#define TOLERANCE 0.02

void work_in_page_faults(void);
void work(int units);

/* Notes a count, and prints the first wrong one. `what` names its source. Not for signal handlers.
 */
void expect_count(const char *what, long long counted, long long expected, double tolerance);
void expect_units(const char *what, struct set set, const long long values[], int units);
void expect_read(struct set set, int units);
void expect_stop(struct set set, int units);
/* Work before a start, which must not count, and then a region of one unit. */
void expect_region(struct set set);
void report_counts(void);

double now_ns(void);
void allow_time(long milliseconds);
/* For the head of a loop: whether to run this round, counted from 0, of at least `least`. */
bool has_round(int round, int least);
