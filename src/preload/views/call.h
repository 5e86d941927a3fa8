/* What a call into PAPI tells the hooks below it, and learns from them. */
#pragma once

#include "attach/hooked.h"
#include "base/undo.h"
#include "views/view.h"

enum call_kind {
    CALL_PLAIN,
    CALL_RATE,  /* Plain, from one of the rate calls. */
    CALL_ADD,   /* Plain, and adds an event to a set. */
    CALL_START, /* PAPI's last ENABLE is left to the caller, to keep PAPI out of the region. */
    /* The caller does the work on `view`. PAPI's ioctls on it are dropped, and its reads are
     * answered with `counts`. If PAPI closes the events, this turns into a CALL_START... */
    CALL_QUIET,
    CALL_REPLAY, /* ...or it is given the same ones again. */
};

struct call {
    enum call_kind kind;
    struct view *view; /* Unless it is given: the one that PAPI last used, or wants enabled. */
    union {
        int old_events; /* Of a CALL_ADD: see retests.h. */
        struct {
            int forwarded_fd; /* To be enabled, or -1. */
            bool reopened;
            unsigned leaders_opened;
        } start;
        struct {
            const uint64_t *counts;
            bool was_read;
            unsigned opens;
        } quiet;
    };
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
    call->outer = thread.call;
    thread.edge = (struct edge){0};
    undo_push(&call->undo, call_abandon, call);
    compiler_barrier();
    thread.call = call;
}

ALWAYS_INLINE void call_begin_quiet(struct call *call, enum call_kind kind, struct view *view,
                                    const uint64_t *counts) {
    call->quiet.counts = counts;
    call->quiet.was_read = false;
    call->quiet.opens = 0;
    call_begin(call, kind, view);
}

ALWAYS_INLINE void call_become_start(struct call *call, bool reopened) {
    if (call->kind != CALL_START)
        call->start.leaders_opened = 0;
    call->kind = CALL_START;
    call->view = NULL;
    call->start.forwarded_fd = -1;
    call->start.reopened = reopened;
}

ALWAYS_INLINE void call_end(struct call *call) {
    thread.call = call->outer;
    compiler_barrier();
    undo_pop(&call->undo);
}

ALWAYS_INLINE bool call_is(const struct call *call, enum call_kind kind) {
    return call && call->kind == kind;
}

ALWAYS_INLINE void call_note_view(struct call *call, struct view *view) {
    if (call && call->kind < CALL_START)
        call->view = view;
}

/* Whether PAPI's requests on this view are to be dropped. */
ALWAYS_INLINE bool call_is_quiet_on(const struct call *call, const struct view *view) {
    return call && call->kind >= CALL_QUIET && call->view == view;
}
