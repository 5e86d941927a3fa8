/* Whether user-space reads may be made on this machine, and whether they can be believed. */
#pragma once

#include "kernel/encoding.h"

/* Why no counter may be read in user space at present, or NULL. */
const char *trust_why_no_user_reads(void);

/* PAPI's own user-space read can fault after a move to another kind of core. */
bool trust_lets_papi_read(void);

/* Valid once either has been asked. */
extern INTERNAL struct trust {
    bool cores_differ;
    bool lost; /* A read disagreed with the kernel. */
} trust;

/* A list of events is checked once in a process, and under PAPIFAST_MODE=verify at every read. */
bool trust_is_earned(uint64_t list_hash);
void trust_note_earned(uint64_t list_hash);

/* True when the user-space totals of `count` events lie between the kernel's. */
bool trust_judge(const struct encoding *events, unsigned count, const uint64_t *before,
                 const uint64_t *user, const uint64_t *after);

/* The tally of PAPIFAST_MODE=verify. */
void trust_report(void);
void trust_after_fork(void);
