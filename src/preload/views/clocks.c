#include "views/clocks.h"

#include "attach/object.h"
#include "views/call.h"
#include "views/life.h"

#include <sys/syscall.h>

/* Interrupts and a hypervisor take time from a thread without a trace on its page. */
enum { LONGEST_EXTRAPOLATION_NS = 1000000, NS_PER_SECOND = 1000000000 };

/* Not libc's, which another preload may replace, as it cannot replace PAPI's system call. */
static int (*vdso_clock_gettime)(clockid_t, struct timespec *);

void clocks_find_vdso(void) {
    vdso_clock_gettime = object_first_function(ARCH_VDSO_CLOCK);
}

static uint64_t to_ns(const struct timespec *time) {
    return (uint64_t)time->tv_sec * NS_PER_SECOND + (uint64_t)time->tv_nsec;
}

/* While its page's sequence number stands, a thread has not left its CPU, so its own clock has
 * kept pace with the wall's. */
static bool extrapolate_cpu_time(struct timespec *time) {
    const struct lease *lease = &thread.lease;
    struct timespec wall;
    if (load_relaxed(lease->key) == KEY_NONE || !group_is_readable(&lease->view->group))
        return false;
    control_page *page = lease->view->group.witness;
    struct cpu_clock *clock = &thread.owner->cpu_clock;
    if (!page_is_on_counter(page) || vdso_clock_gettime(CLOCK_MONOTONIC, &wall) != 0)
        return false;

    uint64_t elapsed = to_ns(&wall) - clock->wall_ns;
    if (clock->view != lease->view || clock->sequence != page->lock ||
        elapsed > LONGEST_EXTRAPOLATION_NS) {
        if (syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, time) != 0)
            return false;
        /* Time off the CPU before this point is in neither clock. */
        uint32_t sequence = page->lock;
        if (vdso_clock_gettime(CLOCK_MONOTONIC, &wall) != 0)
            return false;
        *clock = (struct cpu_clock){lease->view, sequence, to_ns(&wall), to_ns(time),
                                    clock->last_given_ns};
        elapsed = 0;
    }
    if (clock->cpu_ns + elapsed > clock->last_given_ns)
        clock->last_given_ns = clock->cpu_ns + elapsed;
    *time = (struct timespec){(time_t)(clock->last_given_ns / NS_PER_SECOND),
                              (long)(clock->last_given_ns % NS_PER_SECOND)};
    return true;
}

long clocks_get_time(clockid_t clock, struct timespec *time) {
    if (likely(vdso_clock_gettime && time)) {
        if (likely(clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
            likely(vdso_clock_gettime(clock, time) == 0))
            return 0;
        life_notice_fork();
        if (clock == CLOCK_THREAD_CPUTIME_ID && call_is(thread.call, CALL_RATE) &&
            extrapolate_cpu_time(time))
            return 0;
    }
    return syscall(SYS_clock_gettime, clock, time);
}
