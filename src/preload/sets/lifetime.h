/* What the calls that create, change and free event sets do to our records of them. */
#pragma once

#include "sets/set.h"

void lifetime_note_created(int number);

/* Before the call, which may give the number to another thread. These accept NULL. */
void lifetime_note_edit(struct set *set);
void lifetime_note_destroying(struct set *set);

/* During a visit to all. */
void lifetime_note_attach(struct set *set);

/* PAPI's calls about native events crash on a thread that it does not know. */
void lifetime_note_registered(void);
bool lifetime_thread_is_known(void);

/* PAPI may have freed this thread's sets, without closing their descriptors. */
void lifetime_note_unregistered(void);

/* Set numbers and event codes no longer mean what they did. */
void lifetime_forget_all(void);
