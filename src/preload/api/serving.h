/* Taking a copy of PAPI into service: its imports, its entries, and the gates. */
#pragma once

#include "attach/opening.h"
#include "attach/papi.h"

/* Reads the settings, once. Another library's constructor may call PAPI before ours has run. */
void serving_load_settings(void);

/* PAPIFAST_MODE=off with nothing to report: no PAPI is sought, and none is changed. */
bool serving_stands_aside(void);

/* Serves the copy at an address, if none is served yet. Its entries are redirected only if it is
 * `unused`: no thread has run it. */
void serving_take(const void *copy, bool unused);

/* The same for an unused object that exports no PAPI, if its file shows one. */
void serving_take_embedded(const struct object *object);

/* Gives views to a copy that is not served. The caller has pinned it. */
void serving_hook_other(const struct object *copy);

bool serving_covers(const void *address);
void serving_set_global(bool global);
void serving_drop_if_unloaded(void);

/* Whether any PAPI has been met. */
bool serving_has_begun(void);

/* Changes an object's imports, one thread at a time. */
bool serving_redirect_imports(const struct object *object, import_choice *choose,
                              const void *context);
