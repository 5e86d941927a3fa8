/* Threads that come and go, and forks. */
#pragma once

#include "views/owner.h"

/* Called once, when the first PAPI is found. */
void life_begin(void);

void life_set_gate(enum gate gate, bool open);

COLD void life_recover_from_fork(void);

/* Every way into the library but the hot path starts here. */
ALWAYS_INLINE void life_notice_fork(void) {
    if (unlikely(!load_acquire(unforked.ready)))
        life_recover_from_fork();
}

/* Whether this is a child of vfork, which has its parent's memory but descriptors of its own. */
bool life_is_borrowed(void);

COLD struct owner *life_make_owner(void);

/* This thread's record; NULL when there is no memory. */
ALWAYS_INLINE struct owner *life_owner(void) {
    return likely(thread.owner) ? thread.owner : life_make_owner();
}

/* NULL unless that thread has a record. */
struct owner *life_owner_of(pid_t tid);

pid_t life_tid(void);
