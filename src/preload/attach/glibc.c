#include "attach/glibc.h"

#include "attach/object.h"

struct glibc glibc;

void glibc_find_calls(void) {
#define FIND_IF_MISSING(name)                                                                      \
    if (!load_relaxed(glibc.name))                                                                 \
        store_relaxed(glibc.name, (__typeof__(glibc.name))object_first_function(#name));
    GLIBC_CALLS(FIND_IF_MISSING)
}
