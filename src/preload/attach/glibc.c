#include "attach/glibc.h"

#include "attach/object.h"
#include "base/glibc_only.h"
#include "base/undo.h"

struct glibc glibc;

/* A host's wrapper of dlsym would take RTLD_NEXT to mean the object after its own, which is us. */
static bool is_part_of_libc(const struct object *object) {
    const char *name = object->soname ? object->soname : "";
    return !libc_is_glibc() || strcmp(name, "libc.so.6") == 0 || strcmp(name, "libdl.so.2") == 0 ||
           strcmp(name, "libpthread.so.0") == 0;
}

#define FIND(pointer, name)                                                                        \
    if (!load_relaxed(pointer))                                                                    \
        store_release(pointer, (__typeof__(pointer))object_function(object, name));
#define FIND_CALL(name) FIND(glibc.name, #name)

static bool find_calls_in(const struct object *object, void *unused) {
    (void)unused;
    if (is_part_of_libc(object) && !object_contains(object, (const void *)find_calls_in)) {
        GLIBC_CALLS(FIND_CALL)
        FIND(undo_calls.pop, "_pthread_cleanup_pop")
        FIND(undo_calls.push, "_pthread_cleanup_push")
    }
    return false;
}

void glibc_find_calls(void) {
#define IS_KNOWN(name) load_relaxed(glibc.name) &&
    if (!(GLIBC_CALLS(IS_KNOWN) load_relaxed(undo_calls.push)))
        object_for_each(find_calls_in, NULL);
}
