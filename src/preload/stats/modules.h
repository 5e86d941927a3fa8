/* Turns an address into a module and an address in its file, which the command can name later.
 * The table of modules is private; the log gets only those that a slow call or a region is in. */
#pragma once

#include <papifast/segment.h>
#include <stdint.h>

/* Call after a dlclose: another library may take the addresses of the one that left. */
void stats_note_unload(void);

/* Lists the loaded modules and touches what a slow call will read. The lock is held. */
void modules_prepare(void);
void modules_forget_after_fork(void);
papifast_live_frame modules_frame(uintptr_t address);
