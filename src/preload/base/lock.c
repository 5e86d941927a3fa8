#include "base/lock.h"

#include "base/hints.h"

#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { YIELDS_BEFORE_SLEEP = 64 };

static THREAD_LOCAL char identity;

/* Yielding alone would starve a holder of lower real-time priority. libc's sleep would be a
 * cancellation point. */
COLD static void wait_turn(unsigned attempts) {
    int saved_errno = errno;
    if (attempts < YIELDS_BEFORE_SLEEP)
        sched_yield();
    else
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
    errno = saved_errno;
}

bool lock_take(struct lock *lock) {
    for (unsigned attempts = 0;; attempts++) {
        const void *holder = NULL;
        if (__atomic_compare_exchange_n(&lock->holder, &holder, &identity, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
        if (holder == &identity)
            return false;
        wait_turn(attempts);
    }
}

void lock_release(struct lock *lock) {
    store_release(lock->holder, NULL);
}
