/* The one copy of PAPI whose set numbers the library knows. Other copies get views alone. */
#pragma once

#include "attach/papi.h"
#include "base/hints.h"
#include "base/lock.h"

#include <papifast/reason.h>

struct served {
    /* Guards this record and writes to other objects. Its holder must not call the loader. */
    struct lock writing;
    struct papi papi;
    struct object library;               /* This one. */
    enum papifast_reason forward_reason; /* Why none of its sets is accelerated, or 0. */
    bool present;
    bool global;          /* Every call that reaches an export is meant for it. */
    bool passes_on;       /* The exports do nothing but pass their calls on. */
    bool redirected;      /* Its own entries lead here. */
    bool sees_every_call; /* No call can go round the library, so PAPI may fall behind. */
    unsigned generation;  /* Changes when event codes may get new meanings. */
};

extern INTERNAL struct served served;

/* A preload that wraps PAPI must see every call. It does, on the way to a redirected entry. */
static inline bool served_may_skip_papi(void) {
    return served.redirected || !served.papi.interposed;
}
