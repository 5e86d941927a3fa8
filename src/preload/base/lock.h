/* A lock for short sections, which no siglongjmp, cancellation or fork leaves held. */
#pragma once

#include "base/undo.h"

#include <stdbool.h>
#include <stdint.h>

struct lock {
    uint64_t holder;
};

struct hold {
    struct lock *lock; /* NULL when nested. */
    struct undo undo;
};

/* Every take is followed by a release. False for a signal handler whose own thread has the lock:
 * it does not wait, and finds the section half done. */
bool lock_take(struct lock *lock, struct hold *hold);
void lock_release(struct hold *hold);

static inline bool hold_is_nested(const struct hold *hold) {
    return !hold->lock;
}

/* Frees every lock, in a child whose parent's threads held them. */
void lock_after_fork(void);
