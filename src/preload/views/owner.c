#include "views/owner.h"

#include "base/system.h"

#include <sys/mman.h>

THREAD_LOCAL struct thread thread = {.lease.key = KEY_NONE};
/* It comes last, so that the advice to wipe it splits its mapping only once. */
__attribute__((section(".bss.wiped"))) struct unforked unforked;

static struct owner *owners;

struct owner *owner_first(void) {
    return load_acquire(owners);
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
        owner->references = 1;
        owner->number = __atomic_fetch_add(&records, 1, __ATOMIC_RELAXED);
        owner->next = load_relaxed(owners);
        while (!__atomic_compare_exchange_n(&owners, &owner->next, owner, true, __ATOMIC_RELEASE,
                                            __ATOMIC_RELAXED))
            ;
    }
    if (!owner)
        return NULL;
    struct hold hold;
    lock_take(&owner->lock, &hold);
    store_relaxed(owner->life, owner->life + 1);
    owner->taken = (struct lease_mark){thread.lease.flip, thread.lease.running};
    owner->unrest = owner->running_forwarded = 0;
    owner->last_open.attribute = 0;
    owner->cpu_clock = (struct cpu_clock){0};
    lock_release(&hold);
    return owner;
}
