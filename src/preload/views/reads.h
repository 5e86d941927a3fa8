/* PAPI's read: a view answers as the kernel would if its resets and stops had been real. */
#pragma once

#include <sys/types.h>

ssize_t hooked_read(int fd, void *buffer, size_t bytes);
