#include "base/lock.h"

#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { YIELDS_BEFORE_SLEEP = 64, GENERATION_SHIFT = 56 };

/* A holder is a thread's address, with the number of forks behind this process in the top byte. */
static THREAD_LOCAL char identity;
static uint64_t generation;

static uint64_t own_name(void) {
    return ((uint64_t)(uintptr_t)&identity << 8 >> 8) | load_relaxed(generation);
}

/* Yielding alone would starve a holder of lower real-time priority. libc's sleep would be a
 * cancellation point. */
COLD static void wait_for(struct lock *lock, uint64_t name) {
    int saved_errno = errno;
    for (unsigned attempts = 0;; attempts++) {
        uint64_t holder = load_relaxed(lock->holder);
        bool vacant = !holder || (holder ^ name) >> GENERATION_SHIFT;
        if (vacant && __atomic_compare_exchange_n(&lock->holder, &holder, name, false,
                                                  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            break;
        if (attempts < YIELDS_BEFORE_SLEEP)
            sched_yield();
        else
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
    }
    errno = saved_errno;
}

static void release_if_held(void *argument) {
    struct lock *lock = argument;
    if (load_relaxed(lock->holder) == own_name())
        store_release(lock->holder, 0);
}

bool lock_take(struct lock *lock, struct hold *hold) {
    uint64_t name = own_name(), nobody = 0;
    if (unlikely(load_relaxed(lock->holder) == name)) {
        hold->lock = NULL;
        return false;
    }
    hold->lock = lock;
    undo_push(&hold->undo, release_if_held, lock);
    if (unlikely(!__atomic_compare_exchange_n(&lock->holder, &nobody, name, false, __ATOMIC_ACQUIRE,
                                              __ATOMIC_RELAXED)))
        wait_for(lock, name);
    return true;
}

void lock_release(struct hold *hold) {
    if (unlikely(!hold->lock))
        return;
    store_release(hold->lock->holder, 0);
    undo_pop(&hold->undo);
}

void lock_after_fork(void) {
    store_relaxed(generation, load_relaxed(generation) + (UINT64_C(1) << GENERATION_SHIFT));
}
