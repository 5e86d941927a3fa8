/* Whether user-space reads may be made on this machine, and whether they can be believed. */
#pragma once

#include "kernel/encoding.h"

#include <papifast/reason.h>

/* Why no counter may be read in user space at present, or 0. */
enum papifast_reason trust_why_no_user_reads(void);

/* Valid once that has been asked. */
extern INTERNAL struct trust {
    bool cores_differ;
    bool lost; /* A read disagreed with the kernel. */
} trust;

/* A list of events is checked once in a process. */
bool trust_is_earned(uint64_t list_hash);
void trust_note_earned(uint64_t list_hash);

/* True when a user-space total lies between two of the kernel's. */
bool trust_judge(const struct encoding *event, uint64_t before, uint64_t user, uint64_t after);

/* The tally of PAPIFAST_MODE=verify. A count gives true for a disagreement that should be shown. */
bool trust_count(bool agreed);
void trust_report(void);
void trust_after_fork(void);
