/* SIMPMU_PATCH: an rdpmc that has faulted once becomes a jump, which is many times cheaper. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Fails unless it knows the instructions that follow. Execution may resume at the
 * rdpmc, but not just after it, so no other thread may be running there. */
bool patch_rdpmc(unsigned char *site);

/* What a patched site calls, in instructions.c. */
uint64_t patched_rdpmc(int counter);
