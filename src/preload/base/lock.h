/* A lock that is only ever held with signals blocked, so that nobody waits for a thread that a
 * signal has interrupted. No cancellation or fork leaves it held. */
#pragma once

#include "base/undo.h"

#include <stdbool.h>
#include <stdint.h>

struct lock {
    uint64_t holder;
    bool yields; /* Its holder gives it up for as long as it has another, and so cannot deadlock. */
};

struct hold {
    struct lock *lock, *outer;
    uint64_t signals; /* That were blocked before, if there is no outer lock. */
    struct undo undo;
};

/* Every take is followed by a release. Only a thread's outermost lock costs system calls. False
 * for one that has this lock already, which does not wait. */
bool lock_take(struct lock *lock, struct hold *hold);
void lock_release(struct hold *hold);

/* Frees every lock, in a child whose parent's threads held them. */
void lock_after_fork(void);
