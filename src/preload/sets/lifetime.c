#include "sets/lifetime.h"

#include "sets/backlog.h"
#include "sets/binding.h"
#include "views/parking.h"

static void lose_master(struct set *set) {
    struct master *master = set->master;
    store_relaxed(set->master, NULL);
    if (master)
        owner_release(master->owner);
}

static void forget(struct set *set) {
    binding_end(set, true);
    lose_master(set);
    if (set->stray)
        backlog_count_stray(false);
    set->stray = set->examined = set->settled = false;
    store_relaxed(set->options, 0);
    set->reopens = 0;
    set_end_forwarding(set);
}

void lifetime_note_created(int number) {
    struct master *master = master_self();
    master_note_known(master, true);
    struct set *set = served.sees_every_call ? set_find_or_make(number) : set_find(number);
    if (set)
        forget(set);
    if (!served.sees_every_call)
        return;
    if (set && master) {
        owner_retain(master->owner);
        store_relaxed(set->master, master);
    } else {
        backlog_visit_all(); /* For good, since calls on this set would make no visit. */
    }
}

void lifetime_note_destroyed(int number) {
    struct set *set = set_find(number);
    if (set)
        forget(set);
}

void lifetime_note_edit(struct set *set) {
    if (!set)
        return;
    binding_end(set, false);
    set->examined = set->settled = false;
    set->reopens = 0;
    set_end_forwarding(set);
}

void lifetime_note_attach(int number) {
    struct set *set = set_find(number);
    if (!set || !set->master)
        return;
    backlog_count_stray(true);
    lose_master(set);
    set->stray = true;
}

static void forget_running_sets(void) {
    struct hold hold;
    if (!thread.owner)
        return;
    lock_take(&thread.owner->lock, &hold);
    lease_take_back(thread.owner);
    parking_forget_running(thread.owner);
    lock_release(&hold);
}

static void for_each_set_of(const struct master *master, void (*visit)(struct set *)) {
    for (int number = 0; number < table_end(SETS); number++) {
        struct set *set = set_find(number);
        if (set && (!master || load_relaxed(set->master) == master))
            visit(set);
    }
}

void lifetime_note_unregistered(void) {
    struct master *master = master_of(thread.owner);
    if (master) {
        backlog_discard(master);
        for_each_set_of(master, forget);
        master_note_known(master, false);
    }
    /* Without masters on record, the lease's set is the one that is sure to be asked about. */
    if (!served.sees_every_call && thread.lease.set)
        binding_end(thread.lease.set, true);
    parking_yield(thread.owner);
}

void lifetime_forget_all(void) {
    for (struct owner *owner = owner_first(); owner; owner = owner->next) {
        struct master *master = master_of(owner);
        if (master)
            backlog_discard(master);
    }
    for_each_set_of(NULL, forget);
    forget_running_sets();
    __atomic_add_fetch(&served.generation, 1, __ATOMIC_RELAXED);
}
