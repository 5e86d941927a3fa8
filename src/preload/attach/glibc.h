/* Calls that were in libdl and libpthread before glibc 2.34. We may not depend on those, and an old
 * loader refuses even a weak import that libc lacks, so they are looked up by hand. Each is
 * glibc's own, past any wrapper, and NULL unless the host has it. */
#pragma once

#include "base/hints.h"

#include <dlfcn.h>
#include <pthread.h>

#define GLIBC_CALLS(X)                                                                             \
    X(dlopen) X(dlclose) X(dlsym) X(dlerror) X(pthread_key_create) X(pthread_setspecific)
#define GLIBC_POINTER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)

extern INTERNAL struct glibc { GLIBC_CALLS(GLIBC_POINTER) } glibc;

void glibc_find_calls(void);
