/* The process's address space. Nothing here keeps errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, writable pages, no further than `reach` from any address in [start, end), and out of the
 * heap's way. `hint` is tried first. NULL when there is no room. */
void *maps_allocate_near(uintptr_t start, uintptr_t end, size_t reach, uintptr_t hint,
                         size_t bytes);

/* Cuts a range down to the mapping that holds `address`. */
void maps_narrow(uintptr_t address, uintptr_t *start, uintptr_t *end);

/* Opens the path that the file mapped at `address` has now. Negative on failure. */
int maps_open_file(uintptr_t address, int flags);
