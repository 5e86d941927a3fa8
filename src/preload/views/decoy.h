/* PAPI's mmap and munmap. In place of a control page it gets the *decoy*, a page of zeros. Its test
 * for user-space reads then fails, so it maps no more of them, and always uses read(). Its own
 * user-space read would miss our baselines, and is wrong on another thread and after a reset. */
#pragma once

#include <sys/types.h>

void *hooked_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
int hooked_munmap(void *address, size_t bytes);
