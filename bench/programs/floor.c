#include "floor.h"

#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__aarch64__)
enum { ASK_FOR_USER_ACCESS = 2 };
#else
enum { ASK_FOR_USER_ACCESS = 0 };
#endif

/* PAPI only supplies the name, so that the floor counts the same events as the others. */
static int open_event(int code, int leader) {
    const char *name = native_name(code);
    struct perf_event_attr attribute = {.size = sizeof attribute};
    pfm_perf_encode_arg_t encoding = {.attr = &attribute, .size = sizeof encoding};
    int status = pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (status != PFM_SUCCESS)
        die("libpfm4 cannot encode %s: %s", name, pfm_strerror(status));
    attribute.disabled = leader < 0;
    attribute.exclude_guest = 0;
    attribute.read_format = PERF_FORMAT_GROUP;
    if (attribute.type != PERF_TYPE_SOFTWARE)
        attribute.config1 |= ASK_FOR_USER_ACCESS;
    int descriptor = perf_event_open(&attribute, 0, -1, leader, 0);
    if (descriptor < 0)
        die("perf_event_open of %s: %s", name, strerror(errno));
    return descriptor;
}

void floor_open(struct floor *floor, const struct trial *trial) {
    if (pfm_initialize() != PFM_SUCCESS)
        die("libpfm4 does not know this machine");
    *floor = (struct floor){.count = (int)trial->events};
    for (int i = 0; i < floor->count; i++) {
        floor->descriptors[i] = open_event(trial->codes[i], i == 0 ? -1 : floor->descriptors[0]);
        floor->pages[i] =
            mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, floor->descriptors[i], 0);
        if (floor->pages[i] == MAP_FAILED)
            die("mmap of a control page: %s", strerror(errno));
        if (trial->pretouch)
            (void)floor->pages[i]->lock;
    }
    if (ioctl(floor->descriptors[0], PERF_EVENT_IOC_ENABLE, 0) != 0)
        die("cannot enable the events: %s", strerror(errno));
}

void floor_close(struct floor *floor) {
    for (int i = floor->count; i-- > 0;) {
        munmap((void *)floor->pages[i], (size_t)getpagesize());
        close(floor->descriptors[i]);
    }
}

int floor_read_by_kernel(const struct floor *floor, long long *values) {
    long long group[1 + MAX_EVENTS];
    if (read(floor->descriptors[0], group, sizeof group) <= 0)
        return PAPI_ESYS;
    for (int i = 0; i < floor->count; i++)
        values[i] = group[1 + i];
    return PAPI_OK;
}
