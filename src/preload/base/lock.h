/* A lock for short, rare sections. A signal handler that meets its own thread's lock is told so
 * instead of hanging. */
#pragma once

#include <stdbool.h>

struct lock {
    const void *holder;
};

/* False when this thread holds the lock already; only a true result is followed by lock_release. */
bool lock_take(struct lock *lock);
void lock_release(struct lock *lock);

static inline void lock_release_if(struct lock *lock, bool taken) {
    if (taken)
        lock_release(lock);
}
