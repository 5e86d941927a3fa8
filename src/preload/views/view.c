#include "views/view.h"

#include "base/system.h"
#include "kernel/pages.h"

#include <string.h>
#include <sys/mman.h>

enum { VIEWS_PER_SLAB = 24 };

/* Each owner has its own, so that a late store of a revoked lease can harm no other thread. */
static struct view *take_from_pool(struct owner *owner) {
    struct view *view = owner->free_views;
    if (view) {
        owner->free_views = view->next;
        return view;
    }
    if (owner->fresh_views == owner->fresh_end) {
        view = system_allocate(VIEWS_PER_SLAB * sizeof *view, PROT_READ | PROT_WRITE);
        if (!view)
            return NULL;
        owner->fresh_views = view;
        owner->fresh_end = view + VIEWS_PER_SLAB;
    }
    view = owner->fresh_views++;
    view->owner = owner;
    return view;
}

struct view *view_create(struct owner *owner, const struct group_kind *kind) {
    view_free_retired(owner);
    struct view *view = take_from_pool(owner);
    if (!view)
        return NULL;
    owner_retain(owner);
    group_init(&view->group, kind);
    view->terms = (struct lease_terms){.key = KEY_NO_SET};
    view->inherited = view->restarted = view->needs_room = view->cold = false;
    view->leased.cold_calls = 0;
    view->leased.sequence = 0;
    view->leased.resetting = false;
    view->fitted_among = 0;
    view->next = NULL;
    store_relaxed(view->serial, (uint64_t)owner->number << 40 | ++owner->serials);
    store_relaxed(view->state, VIEW_NEW);
    return view;
}

bool view_grow(struct view *view, int fd, const struct perf_event_attr *attribute) {
    bool is_wide = view->group.width + view->group.kind->words_per_event > INLINE_WIDTH;
    if (is_wide && !view->wide_words)
        view->wide_words = system_allocate(READINGS_IN_VIEW * READING_CAPACITY * sizeof(uint64_t),
                                           PROT_READ | PROT_WRITE);
    if (is_wide && !view->wide_words)
        return false;
    group_add(&view->group, fd, attribute);
    return true;
}

void view_complete(struct view *view) {
    size_t width = view->group.width;
    uint64_t *words = width > INLINE_WIDTH ? view->wide_words : view->inline_words;
    memset(words, 0, READINGS_IN_VIEW * width * sizeof *words);
    view->leased.stop = words;
    view->leased.baselines[0] = words + width;
    view->leased.baselines[1] = words + 2 * width;
    view->stop = words + 3 * width;
    view->baseline = words + 4 * width;
    store_release(view->state, VIEW_STOPPED);
}

void view_unmap(struct view *view) {
    if (thread.lease.view == view)
        store_relaxed(thread.lease.key, KEY_NONE);
    view->terms.may_move_here = false;
    pages_unmap(&view->group);
}

static void push(struct view **list, struct view *view) {
    view->next = *list;
    *list = view;
}

static void note_life(struct owner *owner, const struct view *view) {
    bool brief = !view->restarted && load_relaxed(view->leased.cold_calls) < CALLS_TO_WARM;
    unsigned earlier = owner->brief_list == view->group.list_hash ? owner->brief_lives : 0;
    owner->brief_lives = brief ? earlier + 1 : 0;
    owner->brief_list = view->group.list_hash;
}

/* The owner may be past its look at the key, and about to read a page. It finds one of zeros. */
void view_destroy(struct view *view) {
    struct owner *owner = view->owner;
    bool retires = !owner_is_self(owner) && owner->thread && view_has_started(view);
    if (view_has_started(view))
        note_life(owner, view);
    store_relaxed(view->state, VIEW_FREE);
    store_relaxed(view->serial, 0);
    store_relaxed(view->set, NULL);
    if (retires)
        pages_cover(&view->group);
    else
        view_unmap(view);
    push(retires ? &owner->retired_views : &owner->free_views, view);
    owner_release(owner);
}

void view_free_retired(struct owner *owner) {
    for (struct view *view; (view = owner->retired_views);) {
        owner->retired_views = view->next;
        view_unmap(view);
        push(&owner->free_views, view);
    }
}

/* A signal handler may mark the words meanwhile. */
bool view_counts(const struct view *view, const uint64_t *words, uint64_t *counts) {
    copy_words(counts, words, view->group.width);
    bool zeroed = counts[0] & STOP_IS_ZEROED;
    counts[0] &= ~STOP_IS_ZEROED;
    group_to_counts(&view->group, counts);
    return !zeroed;
}

void view_check(const struct view *view) {
    CHECK(view->state != VIEW_FREE && view->serial);
    CHECK(view_has_started(view) || view->group.mapping == MAPPING_NOT_TRIED || view->inherited);
    CHECK(!view->inherited || !group_is_readable(&view->group));
    CHECK(!view->lease || view->owner->leased);
    CHECK(!view->behind || (view->owner->backlog && view->terms.set));
    group_check(&view->group);
}
