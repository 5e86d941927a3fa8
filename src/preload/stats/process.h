/* The recorder's life in a process: set-up at the first call, fork, and the log at exit. */
#pragma once

#include <stdbool.h>

/* Sets the process up if this is its first call. The lock is held. */
bool recorder_start(void);
void recorder_note_papi_version(int version);
/* In a child: its next call sets it up as a process of its own. */
void recorder_forget_process(void);
