#include "sets/master.h"

#include "views/life.h"

SPARSE struct table masters;
struct master first_masters[];

struct master *master_self(void) {
    struct owner *owner = life_owner();
    struct master *master = master_of(owner);
    if (likely(master) || !owner || !(master = table_find_or_make(MASTERS, (int)owner->number)))
        return master;
    store_relaxed(master->owner, owner);
    store_relaxed(master->visitors, 0);
    store_relaxed(master->keeps_papi_current, false);
    master->interruptions = master->known_in = 0;
    master->multiplexed_set = PAPI_NULL;
    store_release(master->life, owner->life);
    return master;
}

void master_note_known(struct master *master, bool known) {
    if (master)
        master->known_in = known ? load_relaxed(served.generation) + 1 : 0;
}

bool master_is_known(void) {
    const struct master *master = master_of(thread.owner);
    return master && master->known_in == load_relaxed(served.generation) + 1;
}
