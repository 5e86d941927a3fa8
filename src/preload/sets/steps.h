/* Chooses the steps for a kind of set. api/routes.c has them. */
#pragma once

#include "sets/plan.h"
#include "views/lease.h"

/* The hot path, by shape and number of counters, with 0 for any number. */
enum { MOST_UNROLLED = 7 };
extern INTERNAL const struct steps hot_steps[SHAPE_FORMULAS + 1][MOST_UNROLLED + 1];

static inline const struct steps *steps_for(const struct plan *plan, const struct group *group) {
    bool unrolled = plan->shape != SHAPE_FORMULAS && group->count <= MOST_UNROLLED;
    bool is_hot = group->kind == &pinned_kind && group_has_plain_pages(group);
    return is_hot ? &hot_steps[plan->shape][unrolled ? group->count : 0] : &leased_steps;
}
