/* The libc calls that PAPI imports, replaced in PAPI alone. To PAPI, a view's descriptors behave as
 * the kernel's would if every start, stop and reset had been real. */
#pragma once

#include "attach/hooked.h"

extern INTERNAL const struct hook hooks[HOOK_ROLES];

/* For the read of a linked-in appio, which would count what we ask of PAPI as the program's I/O. */
extern INTERNAL ssize_t (*hooks_appio_read)(int, void *, size_t);
ssize_t hooks_read_past_appio(int fd, void *buffer, size_t bytes);
