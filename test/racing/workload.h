/* Work whose count is known, and a tally of it that owes nothing to PAPI. */
#pragma once

#include "../programs/harness.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { MAX_EVENTS = 4 };

struct workload {
    bool is_hardware;
    bool has_real_counters; /* Or a guest's: reading one takes no trap. */
    int event_count;
    int codes[MAX_EVENTS];
    long long rates[MAX_EVENTS]; /* What each event counts while the tally rises by one. */
    long long unit;              /* The least by which a unit of work raises the tally. */
};
extern struct workload workload;

/* The words are a kind of work, "faults", "instructions" or "simulated", and then the events, whose
 * counts must be multiples of that. The first one counts the work itself. */
void workload_choose(char **words, int count);
void workload_do(long units);

/* One thread's work, which any thread or signal handler may ask for. On a real kernel it is an
 * event of our own, so it includes the faults and instructions that nobody planned. */
struct tally {
    int fd;
    _Atomic long long planned;
};
void tally_open(struct tally *tally);
void tally_close(struct tally *tally);
void tally_work(struct tally *tally, long units);
/* For its own thread. */
long long tally_read(const struct tally *tally);
/* For any: never too low. */
long long tally_at_most(const struct tally *tally);

/* How often the calling thread has called read(2). */
long kernel_reads(void);
