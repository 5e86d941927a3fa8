/* A leased set starts and stops without PAPI. The views that PAPI may be behind on form their
 * owner's *backlog*, which is replayed before PAPI is asked anything about them.
 *
 * PAPI believes that the first set of a backlog is running, and that the others are stopped.
 * Callers hold the owner's lock. */
#pragma once

#include "views/view.h"

/* For a view that has just started, and is about to be leased. */
void backlog_add(struct view *view);

/* For one that PAPI itself stops or closes. */
void backlog_remove(struct view *view);

/* Takes the lease back, brings PAPI up to date, and leaves the backlog empty. Keeps errno. */
void backlog_replay(struct owner *owner);
