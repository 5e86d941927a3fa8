/* A preload that clears cap_user_time in the timing simulator's pages, as many hypervisors' guests
 * have it. The kernel's own pages cannot be written to, so it is for simulated events alone. */
#undef _FILE_OFFSET_BITS /* It would rename mmap to mmap64, and we define both. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    __typeof__(mmap64) *next = (__typeof__(mmap64) *)dlsym(RTLD_NEXT, "mmap64");
    struct perf_event_mmap_page *page = next(address, length, protection, flags, fd, offset);
    uint64_t id;
    if (page != MAP_FAILED && fd >= 0 && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 &&
        page->cap_user_rdpmc)
        page->cap_user_time = 0;
    return page;
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    return mmap64(address, length, protection, flags, fd, offset);
}
