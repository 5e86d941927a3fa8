/* What a call into PAPI tells the hooks below it, and learns from them. */
#pragma once

#include "attach/hooked.h"
#include "base/undo.h"
#include "views/view.h"

enum call_kind {
    CALL_ORDINARY,
    CALL_START, /* The caller goes on to lease the view that PAPI starts. */
    /* The caller has the lock of `view`. PAPI's ioctls on it are dropped, its reads are answered
     * with `counts`, and if it reopens the set, it is given the same events again. */
    CALL_QUIET,
};

struct call {
    enum call_kind kind;
    struct view *view;                   /* Unless it is quiet: the one that PAPI has started... */
    enum papifast_reason forward_reason; /* ...or why there was none. */
    bool reopened, was_read;
    uint8_t opens;
    const uint64_t *counts;
    struct call *outer;
    struct undo undo;
};

static inline void call_abandon(void *call) {
    thread.call = ((struct call *)call)->outer;
}

ALWAYS_INLINE void call_begin(struct call *call, enum call_kind kind, struct view *view) {
    hooks_keep();
    call->kind = kind;
    call->view = view;
    call->forward_reason = PAPIFAST_REASON_NONE;
    call->reopened = call->was_read = false;
    call->opens = 0;
    call->outer = thread.call;
    undo_push(&call->undo, call_abandon, call);
    compiler_barrier();
    thread.call = call;
}

ALWAYS_INLINE void call_begin_quiet(struct call *call, struct view *view, const uint64_t *counts) {
    call->counts = counts;
    call_begin(call, CALL_QUIET, view);
}

ALWAYS_INLINE void call_end(struct call *call) {
    thread.call = call->outer;
    compiler_barrier();
    undo_pop(&call->undo);
}

ALWAYS_INLINE bool call_is(const struct call *call, enum call_kind kind) {
    return call && call->kind == kind;
}

ALWAYS_INLINE bool call_is_quiet_on(const struct call *call, const struct view *view) {
    return call_is(call, CALL_QUIET) && call->view == view;
}
