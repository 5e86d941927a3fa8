/* What a program can learn of the simulated machine without opening an event. */
#define _GNU_SOURCE
#include "intercept.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

EXPORT int uname(struct utsname *name) {
    int result = NEXT(uname)(name);
    if (result == 0)
        snprintf(name->release, sizeof name->release, "%s-simpmu",
                 setting("SIMPMU_STALE_PAGES", 0) ? "5.14.0" : "6.12.0");
    return result;
}

EXPORT int access(const char *path, int mode) {
    if (strcmp(path, "/sys/bus/event_source/devices/cpu_atom") != 0 &&
        strcmp(path, "/sys/bus/event_source/devices/cpu_core") != 0)
        return NEXT(access)(path, mode);
    if (setting("SIMPMU_HYBRID", 0))
        return 0;
    errno = ENOENT;
    return -1;
}
