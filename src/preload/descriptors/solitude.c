#include "descriptors/solitude.h"

#include "attach/object.h"
#include "base/named_function.h"
#include "base/system.h"

#include <errno.h>
#include <pthread.h>

static void (*observer)(void);
static __typeof__(pthread_create) *real_pthread_create;
static int (*real_thrd_create)(void *, void *, void *);
static uint64_t seen_version, watched_version;

static int watched_pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                                  void *(*body)(void *), void *argument) {
    observer();
    return real_pthread_create(id, attributes, body, argument);
}

static int watched_thrd_create(void *id, void *body, void *argument) {
    observer();
    return real_thrd_create(id, body, argument);
}

static void *watcher_for(const struct import *import, const void *unused) {
    (void)unused;
    const struct named_function watchers[] = {
        {"pthread_create", real_pthread_create ? (void *)watched_pthread_create : NULL},
        {"thrd_create", real_thrd_create ? (void *)watched_thrd_create : NULL},
        {0},
    };
    return named_function_find(watchers, import->name);
}

/* An object that defines pthread_create is below the watchers, not above them. */
static bool watch_or_fail(const struct object *object, void *failed) {
    if (!object_contains(object, (const void *)watch_or_fail) &&
        !object_function(object, "pthread_create") &&
        (object_needs_prefix(object, "pthread_create") || object_needs_prefix(object, "thrd_")))
        *(bool *)failed = !object_redirect(object, watcher_for, NULL);
    return *(bool *)failed;
}

bool solitude_watch(void (*on_company)(void)) {
    if (!system_single_threaded())
        return false;
    uint64_t version = object_list_version();
    bool settled = version == seen_version;
    seen_version = version;
    if (settled && version != watched_version) {
        int saved_errno = errno;
        bool failed = false;
        observer = on_company;
        real_pthread_create = object_first_function("pthread_create");
        real_thrd_create = object_first_function("thrd_create");
        object_for_each(watch_or_fail, &failed);
        watched_version = failed ? 0 : version;
        errno = saved_errno;
    }
    return version == watched_version;
}
