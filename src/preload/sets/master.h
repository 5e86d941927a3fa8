/* What PAPI calls a set's master: the thread that created it. PAPI remembers for each master which
 * of its sets runs, and which was touched last. */
#pragma once

#include "sets/set.h"

struct master {
    struct set *backlog;
    struct owner *owner; /* The same thread's record, whose lock guards the backlog. */
    unsigned life;
    unsigned visitors;      /* Other threads that are inside PAPI with one of its sets. */
    unsigned interruptions; /* By those, of a backlog. */
    bool keeps_papi_current;

    /* For its own thread. */
    unsigned known_in;   /* The generation of PAPI that knows the thread, plus one. */
    int multiplexed_set; /* The last that it started with software multiplexing, or PAPI_NULL. */
};

extern INTERNAL struct table masters;
extern INTERNAL struct master first_masters[64];
#define MASTERS TABLE_SHAPE(masters, first_masters)

/* NULL when there is no memory. */
struct master *master_self(void);

/* NULL unless that thread has asked for one. */
ALWAYS_INLINE struct master *master_of(const struct owner *owner) {
    struct master *master = owner ? table_find(MASTERS, (int)owner->number) : NULL;
    return master && load_acquire(master->life) == load_relaxed(owner->life) ? master : NULL;
}

/* PAPI's calls about native events crash on a thread that it does not know. The master
 * is the caller's own, or NULL. */
void master_note_known(struct master *master, bool known);
bool master_is_known(void);
