#include "sets/set.h"

struct table sets;

struct set *set_find_or_make(int number) {
    struct set *set = table_find_or_make(&sets, SETS, number);
    if (set && set->number != number)
        set->number = number;
    return set;
}

void set_check(const struct set *set) {
    CHECK(set == set_find(set->number));
    CHECK(!set->stray || !set->master);
    CHECK(!set->behind || (set->master && served.sees_every_call && !set->sampled));
    CHECK(!set->behind || set->view->owner == set->behind);
}
