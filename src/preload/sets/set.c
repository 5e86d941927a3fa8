#include "sets/set.h"

SPARSE struct table sets;
SPARSE struct set first_sets[];

void set_check(const struct set *set) {
    CHECK(set == set_find(set->number));
    CHECK(!set->stray || !set->master);
    CHECK(!set->behind || (set->master && served.sees_every_call && !set_is_sampled(set)));
    CHECK(!set->behind || set->view->owner == set->behind);
}
