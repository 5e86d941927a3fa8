/* PAPIFAST_MODE=verify: the judgement on each user-space read, and the tally of them. */
#pragma once

#include "descriptors/group.h"

/* True when the user-space totals of `count` events lie between the kernel's. */
bool verify_totals(const struct encoding *events, unsigned count, const uint64_t *before,
                   const uint64_t *user, const uint64_t *after);

void verify_report(void);
void verify_restart(void);
