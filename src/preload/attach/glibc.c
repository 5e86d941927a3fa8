#include "attach/glibc.h"

#include "attach/object.h"
#include "base/undo.h"

struct glibc glibc;

void glibc_find_calls(void) {
#define IS_KNOWN(name) load_relaxed(glibc.name) &&
    if (GLIBC_CALLS(IS_KNOWN) load_relaxed(undo_calls.push))
        return;
#define WANT(name) {#name, (void *)load_relaxed(glibc.name)},
    struct named_function wanted[] = {
        GLIBC_CALLS(WANT){"_pthread_cleanup_pop", (void *)load_relaxed(undo_calls.pop)},
        {"_pthread_cleanup_push", (void *)load_relaxed(undo_calls.push)},
        {0}};
    object_first_functions(wanted);

    const struct named_function *found = wanted;
#define KEEP(name) store_relaxed(glibc.name, (__typeof__(glibc.name))found++->function);
    GLIBC_CALLS(KEEP)
    store_relaxed(undo_calls.pop, found[0].function);
    if (found[0].function)
        store_release(undo_calls.push, found[1].function);
}
