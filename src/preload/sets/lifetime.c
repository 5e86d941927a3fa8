#include "sets/lifetime.h"

#include "sets/binding.h"
#include "sets/visits.h"
#include "views/life.h"
#include "views/parking.h"

void lifetime_note_edit(struct set *set) {
    if (!set)
        return;
    store_relaxed(set->reopened, false);
    store_relaxed(set->forward_reason, PAPIFAST_REASON_NONE);
}

static void end_attachment(struct set *set) {
    if (load_relaxed(set->attached) && __atomic_exchange_n(&set->attached, false, __ATOMIC_RELAXED))
        visits_prolong(false);
}

static void forget(struct set *set) {
    binding_end(set, true);
    end_attachment(set);
    lifetime_note_edit(set);
    store_relaxed(set->master, NULL);
}

void lifetime_note_created(int number) {
    struct set *set = served.sees_every_call ? set_find_or_make(number) : set_find(number);
    lifetime_note_registered();
    if (set)
        forget(set);
    if (!served.sees_every_call)
        return;
    struct owner *master = life_owner();
    if (set && master) {
        set->master_life = master->life;
        store_relaxed(set->master, master);
    } else {
        visit_all(); /* For good, since calls on this set would make no visit. */
    }
}

/* PAPI destroys any set that is empty. */
void lifetime_note_destroying(struct set *set) {
    if (set && load_relaxed(set->attached) && served.papi.own.num_events(set->number) == 0)
        end_attachment(set);
}

void lifetime_note_attach(struct set *set) {
    if (!set || !load_relaxed(set->master))
        return;
    visits_prolong(true);
    store_relaxed(set->attached, true);
    store_relaxed(set->master, NULL);
}

void lifetime_note_registered(void) {
    thread.known_in = (uint16_t)(load_relaxed(served.generation) + 1);
}

bool lifetime_thread_is_known(void) {
    return thread.known_in == (uint16_t)(load_relaxed(served.generation) + 1);
}

void lifetime_note_unregistered(void) {
    thread.known_in = 0;
    if (!thread.owner)
        return;
    thread.owner->life++;
    for (int number = 0; number < table_end(SETS); number++) {
        struct set *set = set_find(number);
        struct view *view = set_view(set);
        if (view && (view_is_mine(view) || owner_is_self(load_relaxed(set->master))))
            binding_end(set, false);
    }
    parking_yield(thread.owner);
}

void lifetime_forget_all(void) {
    for (int number = 0; number < table_end(SETS); number++)
        if (set_find(number))
            forget(set_find(number));
    __atomic_add_fetch(&served.generation, 1, __ATOMIC_RELAXED);
}
