#include "views/owner.h"

#include "base/system.h"

#include <sys/mman.h>

THREAD_LOCAL struct thread thread = {.lease.key = KEY_NONE, .multiplexed_set = -1};
/* It comes last, so that the advice to wipe it splits its mapping only once. */
__attribute__((section(".bss.wiped"))) struct unforked unforked;

static struct owner *owners;

struct owner *owner_first(void) {
    return load_acquire(owners);
}

/* The outer lock only blocks signals once for all. */
void owner_for_each(void (*visit)(struct owner *)) {
    struct hold outer, hold;
    lock_take(&(struct lock){0}, &outer);
    for (struct owner *owner = owner_first(); owner; owner = owner->next) {
        lock_take(&owner->lock, &hold);
        visit(owner);
        lock_release(&hold);
    }
    lock_release(&outer);
}

static struct owner *claim_unused(void) {
    for (struct owner *owner = owner_first(); owner; owner = owner->next) {
        unsigned none = 0;
        if (!load_relaxed(owner->references) &&
            __atomic_compare_exchange_n(&owner->references, &none, 1, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return owner;
    }
    return NULL;
}

struct owner *owner_claim(void) {
    static unsigned records;
    struct owner *owner = claim_unused();
    if (!owner && (owner = system_allocate(sizeof *owner, PROT_READ | PROT_WRITE))) {
        owner->lock.yields = true;
        owner->references = 1;
        owner->number = __atomic_fetch_add(&records, 1, __ATOMIC_RELAXED);
        owner->next = load_relaxed(owners);
        while (!__atomic_compare_exchange_n(&owners, &owner->next, owner, true, __ATOMIC_RELEASE,
                                            __ATOMIC_RELAXED))
            ;
    }
    if (owner) {
        __atomic_add_fetch(&owner->life, 1, __ATOMIC_RELAXED);
        store_relaxed(owner->running_forwarded, 0);
        store_relaxed(owner->mingles, false);
        owner->brief_lives = 0;
    }
    return owner;
}
