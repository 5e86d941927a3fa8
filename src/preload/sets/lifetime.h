/* What the calls that create, change and free event sets do to our records of them. */
#pragma once

#include "sets/set.h"

void lifetime_note_created(int number);
void lifetime_note_destroyed(int number);

/* Before the call. Accepts NULL. */
void lifetime_note_edit(struct set *set);

/* During a visit to all masters. */
void lifetime_note_attach(int number);

/* PAPI has freed this thread's sets, without closing their descriptors. */
void lifetime_note_unregistered(void);

/* Set numbers and event codes no longer mean what they did. */
void lifetime_forget_all(void);
