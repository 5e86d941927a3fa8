#include "views/view.h"

#include "base/system.h"
#include "kernel/pages.h"

#include <string.h>
#include <sys/mman.h>

enum {
    VIEWS_PER_SLAB = 24,
    SHORT_LIVES_TO_COOL = 2,
    SHORT_LIFE_NS = 2000000,
};

/* Each owner has its own, so that a late store of a revoked lease can harm no other thread. */
static struct view *take_from_pool(struct owner *owner) {
    struct view *view = owner->free_views;
    if (view) {
        owner->free_views = view->next;
        return view;
    }
    if (!owner->fresh_views || owner->fresh_views == owner->fresh_end) {
        view = system_allocate(VIEWS_PER_SLAB * sizeof *view, PROT_READ | PROT_WRITE);
        if (!view)
            return NULL;
        owner->fresh_views = NULL;
        compiler_barrier();
        owner->fresh_end = view + VIEWS_PER_SLAB;
        compiler_barrier();
        owner->fresh_views = view;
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
    store_relaxed(view->leased.news, 0);
    view->inherited = view->restarted = view->needs_room = view->cold = false;
    view->cold_uses = view->tested_count = 0;
    view->first_start_ns = 0;
    view->next = NULL;
    view_renew_epoch(view);
    store_relaxed(view->serial, view->epoch);
    store_relaxed(view->state, VIEW_NEW);
    return view;
}

static uint8_t *short_lives_of(const struct view *view) {
    struct owner *owner = view->owner;
    return &owner->short_lives[(view->group.list_hash >> 32) % COUNT_OF(owner->short_lives)];
}

/* They go where view_complete will put the baseline. */
void view_note_tested(struct view *view, const uint64_t *reply, ssize_t length) {
    unsigned count = view->group.count;
    bool whole = view->group.kind == &pinned_kind && count <= INLINE_WIDTH &&
                 length == (ssize_t)((1 + count) * sizeof *reply);
    view->tested_count = whole ? count : 0;
    for (unsigned event = 0; event < view->tested_count; event++)
        view->inline_words[(READINGS_IN_VIEW - 1) * count + event] = reply[1 + event];
}

bool view_complete(struct view *view) {
    unsigned width = view->group.width;
    if (width > INLINE_WIDTH && !view->wide_words)
        view->wide_words = system_allocate(READINGS_IN_VIEW * READING_CAPACITY * sizeof(uint64_t),
                                           PROT_READ | PROT_WRITE);
    uint64_t *words = width > INLINE_WIDTH ? view->wide_words : view->inline_words;
    if (!words)
        return false;
    memset(words, 0, (READINGS_IN_VIEW - 1) * width * sizeof *words);
    view->leased.stop = words;
    view->leased.baselines[0] = words + width;
    view->leased.baselines[1] = words + 2 * width;
    view->latest = words + 3 * width;
    view->baseline = words + 4 * width;
    bool may_cool = !view->group.sampling_events;
    view->cold = may_cool && *short_lives_of(view) >= SHORT_LIVES_TO_COOL;
    view->first_start_ns = may_cool && !view->cold ? system_now_ns() : 0;
    compiler_barrier();
    store_relaxed(view->state, VIEW_STOPPED);
    return true;
}

bool view_warms(struct view *view) {
    if (!view->cold || !view_is_mine(view) || ++view->cold_uses < USES_TO_WARM)
        return false;
    view->cold = false;
    *short_lives_of(view) = 0;
    return true;
}

/* The hot path counts nothing, so a life is judged by its length: beside a long one, the cost of
 * mapping is lost anyway. */
static void note_life(const struct view *view) {
    uint8_t *short_lives = short_lives_of(view);
    if (system_now_ns() - view->first_start_ns > SHORT_LIFE_NS || view->stops > USES_TO_WARM)
        *short_lives = 0;
    else if (*short_lives < SHORT_LIVES_TO_COOL)
        ++*short_lives;
}

static void push(struct view **list, struct view *view) {
    view->next = *list;
    compiler_barrier();
    *list = view;
}

/* The owner may be past its look at the key, and about to read a page. It finds one of zeros. */
void view_destroy(struct view *view) {
    struct owner *owner = view->owner;
    bool retires = !owner_is_self(owner) && owner->thread && view_has_started(view);
    if (view->first_start_ns)
        note_life(view);
    store_relaxed(view->state, VIEW_FREE);
    view->stops = 0;
    store_relaxed(view->serial, 0);
    store_relaxed(view->epoch, 0);
    if (owner->current == view)
        owner->current = NULL;
    if (retires)
        pages_cover(&view->group);
    else
        pages_unmap(&view->group);
    push(retires ? &owner->retired_views : &owner->free_views, view);
    owner_release(owner);
}

void view_free_retired(struct owner *owner) {
    for (struct view *view; (view = owner->retired_views);) {
        owner->retired_views = view->next;
        pages_unmap(&view->group);
        push(&owner->free_views, view);
    }
}

void view_check(const struct view *view) {
    CHECK(view->state != VIEW_FREE && view->serial && view->epoch >= view->serial);
    CHECK(view_has_started(view) || view->group.mapping == MAPPING_NOT_TRIED || view->inherited);
    CHECK(!view_has_started(view) || (view->baseline && view->latest));
    CHECK(!view->cold || view->group.mapping == MAPPING_NOT_TRIED || view->inherited);
    CHECK(!view->inherited || !group_is_readable(&view->group));
    group_check(&view->group);
}
