/* The one copy of PAPI whose set numbers the wrappers know. Other copies get the virtual
 * descriptors alone. */
#pragma once

#include "attach/papi.h"
#include "base/hints.h"

struct served {
    struct papi papi;
    const char *forward_reason; /* Why none of its sets is accelerated, or NULL. */
    bool present;
    bool global;         /* Every call that reaches an export is meant for it. */
    unsigned generation; /* Changes when event codes may get new meanings. */
};

extern INTERNAL struct served served;
