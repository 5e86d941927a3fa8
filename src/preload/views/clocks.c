#include "views/clocks.h"

#include "arch/arch.h"
#include "attach/object.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Not libc's, which another preload may replace, as it cannot replace PAPI's system call. */
static int (*vdso_clock_gettime)(clockid_t, struct timespec *);

void clocks_find_vdso(void) {
    vdso_clock_gettime = object_first_function(ARCH_VDSO_CLOCK);
}

long clocks_get_time(clockid_t clock, struct timespec *time) {
    if (likely(vdso_clock_gettime && time) &&
        likely(clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
        likely(vdso_clock_gettime(clock, time) == 0))
        return 0;
    return syscall(SYS_clock_gettime, clock, time);
}
