#include "attach/glibc.h"

#include "attach/object.h"
#include "base/undo.h"

struct glibc glibc;

void glibc_find_calls(void) {
#define FIND_IF_MISSING(name)                                                                      \
    if (!load_relaxed(glibc.name))                                                                 \
        store_relaxed(glibc.name, (__typeof__(glibc.name))object_first_function(#name));
    GLIBC_CALLS(FIND_IF_MISSING)
    if (load_relaxed(undo_calls.push))
        return;
    store_relaxed(undo_calls.pop, object_first_function("_pthread_cleanup_pop"));
    if (undo_calls.pop)
        store_release(undo_calls.push, object_first_function("_pthread_cleanup_push"));
}
