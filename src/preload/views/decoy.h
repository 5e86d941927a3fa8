/* PAPI's mmap and munmap. In place of a control page it gets the *decoy*, a page of zeros whose
 * index 0 sends it to read(). That costs no system call and no locked memory, and cannot fail. */
#pragma once

#include <sys/types.h>

/* From now on, a PAPI that tests for user-space reads finds none, and so always uses read(). */
void decoy_hide_user_reads(void);

void *hooked_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
int hooked_munmap(void *address, size_t bytes);
