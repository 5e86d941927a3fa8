/* After each open PAPI tests that the events get counters. A test is skipped where another one in
 * the same call covers it:
 *
 * - To add an event, PAPI closes the set's events and opens them again with the new one. The last
 *   test covers those of the old events. After a failure PAPI goes back to the old events, and then
 *   each test is made.
 * - A start that reopens a set does so again for each overflow threshold, unless the first time
 *   failed. */
#pragma once

#include "views/call.h"
#include "views/descriptors.h"

enum { REOPENING_NOT_BEGUN = -1 };

/* For a call in which PAPI reopens the set only if it has more events then. */
ALWAYS_INLINE void retests_begin_add(struct call *call) {
    call->old_events = REOPENING_NOT_BEGUN;
    call->kind = CALL_ADD;
}

/* `view` is NULL for a forwarded event. */
ALWAYS_INLINE void retests_note_close(struct call *call, const struct view *view) {
    if (call_is(call, CALL_ADD) && call->old_events == REOPENING_NOT_BEGUN)
        call->old_events = view ? (int)view->group.count : 0;
}

ALWAYS_INLINE void retests_note_leader(struct call *call) {
    if (call_is(call, CALL_START))
        call->start.leaders_opened++;
}

ALWAYS_INLINE bool retests_are_skipped(const struct call *call) {
    return call_is(call, CALL_ADD) ? call->old_events > 0
                                   : call_is(call, CALL_START) && call->start.leaders_opened > 1;
}

ALWAYS_INLINE bool retests_skip(struct call *call, const struct view *view) {
    if (call_is(call, CALL_ADD) && (int)view->group.count > call->old_events)
        call->old_events = 0;
    return retests_are_skipped(call);
}

/* If a skipped test would have failed, PAPI would not have got as far as a failing open. */
ALWAYS_INLINE void retests_note_open(struct call *call, long fd, int leader_fd, int errno_before) {
    if (!call_is(call, CALL_ADD) || (fd >= 0 && call->old_events != REOPENING_NOT_BEGUN))
        return;
    struct view *view = call->old_events > 0 ? descriptor_view(leader_fd) : NULL;
    if (view && !group_gets_counters(&view->group))
        errno = errno_before;
    call->old_events = 0;
}
