/* How a program shows `stopwatch --system-calls` where to begin and end counting. */
#pragma once

#include <signal.h>
#include <unistd.h>

/* A tracer sees it, and otherwise it is ignored. */
enum { MARK_SIGNAL = SIGURG };

/* Unlike raise(), this is exactly one system call. */
static inline void mark(pid_t self) {
    kill(self, MARK_SIGNAL);
}
