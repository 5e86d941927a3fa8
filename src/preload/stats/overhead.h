/* What the measuring itself adds to a region. At a distinct set's first start in a thread, and so
 * before the program's counts begin, some empty regions are measured on that very set. */
#pragma once

#include "attach/papi.h"
#include "base/hints.h"

#include <papifast/segment.h>
#include <stdbool.h>

/* `caller` has just started `number`, and `way` leads to the recorder as the program's calls do.
 * Returns whether the set is now stopped, and must be started again. */
COLD bool overhead_calibrate(struct papifast_live_set *set, int number,
                             const struct papi_calls *way, const void *caller);
