/* Finding each PAPI as it is loaded, before any thread can run it. */
#include "api/serving.h"
#include "attach/glibc.h"
#include "attach/served.h"
#include "attach/unwrapped.h"
#include "config/settings.h"
#include "kernel/trust.h"

#include <errno.h>
#include <unistd.h>

/* Of several copies, the global one is served: it is the one that the program itself calls. A copy
 * that the program exports comes before even that. */
static void meet_copy(const struct object *copy) {
    glibc_find_calls();
    serving_drop_if_unloaded();
    const void *start = (const void *)copy->start, *global = papi_global_copy();
    struct object program;
    bool shadowed = object_of_program(&program) && papi_is_copy(&program);
    if (!shadowed && (!global || object_contains(copy, global)))
        serving_take(start, true);
    if (!serving_covers(start))
        serving_hook_other(copy);
    else if (object_contains(copy, global))
        serving_set_global(true);
}

static void meet(const struct object *object) {
    if (papi_is_copy(object) && object->path[0]) {
        meet_copy(object);
    } else if (symtab_may_hold_papi(object)) {
        serving_drop_if_unloaded();
        if (!serving_covers((const void *)object->start))
            serving_take_embedded(object);
    }
}

/* The settings must wait for libc's own constructor. */
static bool is_wanted(void) {
    if (environ)
        serving_load_settings();
    return !serving_stands_aside();
}

/* The program's own turn comes when every library has been constructed. */
NOINLINE static void meet_object_at(const void *address) {
    static bool constructed;
    int saved_errno = errno;
    struct object object;
    if (object_containing(address, &object) && object.path[0]) {
        if (!constructed)
            unwrapped_begin();
        if (is_wanted())
            meet(&object);
        unwrapped_end();
    } else {
        constructed = true;
    }
    errno = saved_errno;
}

/* A library built with a sanitizer may get here before its runtime has started. */
#if defined(__SANITIZE_THREAD__)
void __tsan_init(void);
#define start_sanitizer __tsan_init
#elif defined(__SANITIZE_ADDRESS__)
void __asan_init(void);
#define start_sanitizer __asan_init
#else
#define start_sanitizer() ((void)0)
#endif

/* The _init of every object calls this weak function if anybody defines it, after the object's
 * relocation and before its constructors. Unlike a wrapper of dlopen, it changes no search path. */
EXPORTED __attribute__((no_sanitize("address", "thread", "undefined"))) void __gmon_start__(void) {
    start_sanitizer();
    meet_object_at(CALLER);
}

static bool note_copy(const struct object *object, void *found) {
    return *(bool *)found = papi_is_copy(object);
}

/* A program built for gprof has a __gmon_start__ of its own. */
static void meet_loaded(void) {
    struct object object;
    if (object_of_program(&object))
        meet(&object);

    bool found = false;
    if (!load_acquire(served.present))
        object_for_each(note_copy, &found);
    if (found)
        glibc_find_calls();
    if (found && object_containing(papi_global_copy(), &object))
        meet_copy(&object);
}

/* Any other constructor of ours takes a priority between these two. */
__attribute__((constructor(101))) static void at_load(void) {
    int saved_errno = errno;
    unwrapped_begin();
    if (is_wanted())
        meet_loaded();
    errno = saved_errno;
}

__attribute__((constructor)) static void after_load(void) {
    int saved_errno = errno;
    unwrapped_end();
    errno = saved_errno;
}

__attribute__((destructor)) static void at_exit(void) {
    if (serving_has_begun() && settings.mode == MODE_VERIFY)
        trust_report();
}
