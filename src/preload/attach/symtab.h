/* Finds a libpapi.a that was linked into an object. Its functions are named only in the file's
 * .symtab, which is not loaded. All keep errno. */
#pragma once

#include "attach/object.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether the object imports what every PAPI needs from libc. It makes no system call, so it can be
 * asked of every object. A shared libpapi passes too. */
bool symtab_may_hold_papi(const struct object *object);

typedef void symbol_visitor(const char *name, void *address, size_t size, void *context);

enum symtab_result {
    SYMTAB_FOUND,
    SYMTAB_NO_PAPI,
    SYMTAB_STRIPPED,
    SYMTAB_UNREADABLE, /* Missing, truncated, malformed, or not the file that was loaded. */
};

/* PAPI's private function that finds a set by its number, and its thread-local master. */
#define SYMTAB_LOOKUP "_papi_hwi_lookup_EventSet"
#define SYMTAB_MASTER "_papi_hwi_my_thread"

/* Visits the defined functions, local and hidden ones too, whose names start with "PAPI_", provided
 * that PAPI_library_init is among them. That includes the compiler's fragments, such as
 * PAPI_read.cold. So are the few others that symtab.c names, and SYMTAB_MASTER with a size of 0.
 * `name` lasts only for the visit. Nothing is visited unless the result is SYMTAB_FOUND.
 *
 * Call it before redirecting: a file without a build ID is recognised by these functions' code. */
enum symtab_result symtab_visit_papi(const struct object *object, symbol_visitor *visit,
                                     void *context);

/* Whether the loaded image holds a string that every PAPI has. It reads all the read-only segments,
 * so it is for PAPIFAST_VERBOSE only. */
bool symtab_image_mentions_papi(const struct object *object);
