/* Lending PAPI the real control pages in place of its decoys, so that it reads the counters itself.
 * A forwarded set gets them. So does a caller that bypasses the wrappers and only reads, for whom
 * the way through the decoy is slower than stock. A loan is right only while every baseline is 0,
 * so a lent group starts and stops for real. The caller holds the group's lock, except as noted. */
#pragma once

#include "descriptors/group.h"

/* Around a real start and stop. */
void loan_before_start(struct group *group);
void loan_after_stop(struct group *group);

/* Counts a read that came through a decoy; true when loan_offer is due. Needs no lock. */
static inline bool loan_is_earned(struct group *group) {
    enum { READS_TO_EARN_LOAN = 256 };
    return ++group->loan.reads >= (unsigned)READS_TO_EARN_LOAN << group->loan.refusals;
}

void loan_offer(struct group *group);

/* Gives PAPI its decoys back. */
void loan_recall(struct group *group);

/* The same for a reader's loan, which is then harder to earn again. Takes the lock. */
void loan_end_for_reader(struct group *group);

/* Before a wrapper leaves a read to PAPI: a thread that the pages do not count must not read them.
 * With `to_lease`, the owner's read must show which set they belong to, unless a lease does. */
void loan_before_wrapped_read(bool to_lease);
