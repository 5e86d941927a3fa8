/* PAPI's read(): a virtual descriptor answers as the kernel would if its resets had been real. */
#pragma once

#include <sys/types.h>

ssize_t read_for_papi(int fd, void *buffer, size_t bytes);
