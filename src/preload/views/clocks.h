/* The clocks that PAPI reads by system call, served from user space. */
#pragma once

#include <time.h>

void clocks_find_vdso(void);

/* What syscall(SYS_clock_gettime) would do. */
long clocks_get_time(clockid_t clock, struct timespec *time);
