/* Knowing that the process has one thread, and hearing before it gets a second. */
#pragma once

#include <stdbool.h>

/* True if so; `on_company` is then called before any object loaded by now creates a thread. The
 * first call after an object was loaded or unloaded fails, since it may not be relocated yet. */
bool solitude_watch(void (*on_company)(void));
