#include "views/backlog.h"

#include "attach/served.h"
#include "views/call.h"
#include "views/lease.h"

static struct view **place_in_backlog(struct view *view) {
    struct view **place = &view->owner->backlog;
    while (*place && *place != view)
        place = &(*place)->next_behind;
    return place;
}

void backlog_add(struct view *view) {
    view->owner->current = view;
    if (view->behind)
        return;
    store_relaxed(view->next_behind, NULL);
    store_relaxed(*place_in_backlog(view), view);
    store_relaxed(view->behind, true);
}

void backlog_remove(struct view *view) {
    if (!view->behind)
        return;
    store_release(*place_in_backlog(view), view->next_behind);
    store_release(view->behind, false);
    if (view->owner->current == view)
        view->owner->current = NULL;
}

enum step { STEP_START = 1, STEP_STOP = 2 };

/* PAPI's own start and stop run with their system calls dropped. So it learns which set runs, each
 * one's last values, and which was touched last. */
static void replay(struct view *view, enum step steps) {
    int number = (int)(uint32_t)view->terms.key;
    uint64_t counts[view->group.width]; /* No more, as it lies above PAPI's deepest frame. */
    bool zeroed = !view_counts(view, view->stop, counts);
    struct call call;
    call_begin_quiet(&call, view, counts);
    if (steps & STEP_START)
        served.papi.own.start(number);
    if (steps & STEP_STOP)
        served.papi.own.stop(number, NULL);
    if (steps & STEP_STOP && zeroed)
        served.papi.own.reset(number);
    call_end(&call);
}

/* The current set goes last, since PAPI reopens any other at its next start. */
void backlog_replay(struct owner *owner) {
    if (!owner->backlog)
        return;
    int saved_errno = errno;
    lease_take_back(owner);
    struct view *first = owner->backlog, *current = owner->current;
    if (first->next_behind || first->state != VIEW_RUNNING)
        replay(first, STEP_STOP);
    for (struct view *view = first->next_behind; view; view = view->next_behind)
        if (view != current)
            replay(view, STEP_START | STEP_STOP);
    if (current && first->next_behind)
        replay(current, STEP_START | (current->state == VIEW_RUNNING ? 0 : STEP_STOP));
    while (owner->backlog)
        backlog_remove(owner->backlog);
    errno = saved_errno;
}
