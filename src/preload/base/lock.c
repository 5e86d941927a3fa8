#include "base/lock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { YIELDS_BEFORE_SLEEP = 64, GENERATION_SHIFT = 56 };

/* The signal of a fault would kill if it were blocked, and glibc needs 32 and 33. */
#define BIT(signal) (UINT64_C(1) << ((signal)-1))
static const uint64_t asynchronous = ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) |
                                       BIT(SIGTRAP) | BIT(SIGSYS) | BIT(32) | BIT(33));

static THREAD_LOCAL struct lock *innermost;
static uint64_t generation;

/* A thread's address, with the number of forks behind this process in the top byte. */
static uint64_t own_name(void) {
    return ((uint64_t)(uintptr_t)&innermost << 8 >> 8) | load_relaxed(generation);
}

/* Yielding alone would starve a holder of lower real-time priority. libc's sleep would be a
 * cancellation point. */
COLD static void wait_a_little(unsigned attempts) {
    int saved_errno = errno;
    if (attempts < YIELDS_BEFORE_SLEEP)
        sched_yield();
    else
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
    errno = saved_errno;
}

static void acquire(struct lock *lock) {
    uint64_t name = own_name();
    for (unsigned attempts = 0;; wait_a_little(attempts++)) {
        uint64_t holder = load_relaxed(lock->holder);
        bool vacant = !holder || (holder ^ name) >> GENERATION_SHIFT;
        if (likely(vacant && __atomic_compare_exchange_n(&lock->holder, &holder, name, false,
                                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
            return;
    }
}

static void change(struct lock *from, struct lock *to, bool release, bool take) {
    if (from != to && release)
        store_release(from->holder, 0);
    if (from != to && take)
        acquire(to);
    innermost = to;
}

static void give_back(void *argument) {
    struct hold *hold = argument;
    change(hold->lock, hold->outer, true, hold->outer && hold->outer->yields);
    if (!hold->outer)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &hold->signals, NULL, sizeof hold->signals);
}

bool lock_take(struct lock *lock, struct hold *hold) {
    hold->lock = lock;
    hold->outer = innermost;
    if (!hold->outer)
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &asynchronous, &hold->signals, sizeof asynchronous);
    change(hold->outer, lock, hold->outer && hold->outer->yields, true);
    undo_push(&hold->undo, give_back, hold);
    return hold->outer != lock;
}

void lock_release(struct hold *hold) {
    undo_pop(&hold->undo);
    give_back(hold);
}

void lock_after_fork(void) {
    store_relaxed(generation, load_relaxed(generation) + (UINT64_C(1) << GENERATION_SHIFT));
}
