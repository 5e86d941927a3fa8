#include "kernel/probes.h"

#include "base/system.h"
#include "kernel/group.h"

#include <pthread.h>
#include <sys/mman.h>

static bool reads_allowed;

/* It counts cycles, as the NMI watchdog does. */
static int open_probe(bool enabled) {
    struct perf_event_attr attribute = {.type = PERF_TYPE_HARDWARE,
                                        .size = PERF_ATTR_SIZE_VER0,
                                        .config = PERF_COUNT_HW_CPU_CYCLES,
                                        .disabled = !enabled,
                                        .pinned = 1,
                                        .exclude_kernel = 1,
                                        .exclude_hv = 1};
    return (int)syscall(SYS_perf_event_open, &attribute, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_probe(int fd, int saved_errno) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

/* A pinned event that gets no counter reads as empty. As the youngest, it displaces no other. */
bool probe_finds_free_counter(void) {
    int saved_errno = errno, fd = open_probe(true);
    uint64_t total;
    bool found = fd >= 0 && read_unasked(fd, &total, sizeof total) > 0;
    close_probe(fd, saved_errno);
    return found;
}

/* The event is never enabled, and its mapping outlives its descriptor. */
void probe_keep_reads_allowed(void) {
    if (!ARCH_READS_NEED_A_MAPPING || load_relaxed(reads_allowed) ||
        __atomic_exchange_n(&reads_allowed, true, __ATOMIC_RELAXED))
        return;
    int saved_errno = errno, fd = open_probe(false);
    if (fd < 0 || mmap(NULL, system_page_size(), PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED)
        store_relaxed(reads_allowed, false);
    close_probe(fd, saved_errno);
}

void probe_after_fork(void) {
    reads_allowed = false;
}
