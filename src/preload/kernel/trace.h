/* What happened during a call, for the statistics. A call on the hot path leaves no trace. */
#pragma once

#include "base/hints.h"

#include <stdint.h>

enum trace {
    TRACE_PASSED_ON = 1 << 0, /* The call was left to PAPI... */
    TRACE_SERVED = 1 << 1,    /* ...and a view answered PAPI. */
    TRACE_KERNEL = 1 << 2,
    TRACE_RETRIED = 1 << 3,
    TRACE_ARMED = 1 << 4,
};

extern INTERNAL THREAD_LOCAL uint8_t trace;
