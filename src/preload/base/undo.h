/* Actions that run if a siglongjmp or a cancellation abandons their frame. glibc keeps a list of
 * them for each thread, and walks it in both cases; unlike blocking signals, it costs no system
 * call. */
#pragma once

#include "base/hints.h"

#include <pthread.h>
#include <stdbool.h>

/* NULL where glibc keeps them in a libpthread that is not loaded: there is then one thread. */
extern INTERNAL struct undo_calls {
    void (*push)(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
    void (*pop)(struct _pthread_cleanup_buffer *, int);
} undo_calls;

struct undo {
    struct _pthread_cleanup_buffer buffer;
    void (*pushed_by)(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
};

ALWAYS_INLINE void undo_push(struct undo *undo, void (*action)(void *), void *argument) {
    undo->pushed_by = load_acquire(undo_calls.push);
    if (likely(undo->pushed_by))
        undo->pushed_by(&undo->buffer, action, argument);
}

/* Drops the action without running it. */
ALWAYS_INLINE void undo_pop(struct undo *undo) {
    if (likely(undo->pushed_by))
        undo_calls.pop(&undo->buffer, 0);
}
