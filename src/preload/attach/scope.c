#include "attach/scope.h"

#include "attach/glibc.h"
#include "attach/papi.h"
#include "base/hints.h"
#include "base/system.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

static bool list_if_user(const struct object *object, void *context) {
    struct scope_users *users = context;
    if (object->path[0] && !object_contains(object, (const void *)list_if_user) &&
        papi_is_caller(object))
        users->addresses[users->count++] = (const void *)object->start;
    return users->count == SCOPE_CAPACITY;
}

void scope_list_users(struct scope_users *users) {
    users->count = 0;
    object_for_each(list_if_user, users);
}

struct path_search {
    const void *address;
    char path[PATH_MAX];
};

/* The loader frees the path with the object, so it is copied while the list is locked. */
static bool copy_path_if_containing(const struct object *object, void *context) {
    struct path_search *search = context;
    bool found = object_contains(object, search->address);
    if (found && strlen(object->path) < sizeof search->path)
        memcpy(search->path, object->path, strlen(object->path) + 1);
    return found;
}

/* An object is listed before it is relocated; dlopen waits for the thread that is loading it. */
bool scope_pin(const void *address, struct pinned *pinned) {
    pinned->handle = NULL;
    if (glibc.dlopen) {
        struct path_search *search = system_allocate(sizeof *search, PROT_READ | PROT_WRITE);
        if (!search)
            return false;
        search->address = address;
        object_for_each(copy_path_if_containing, search);
        if (search->path[0] &&
            !(pinned->handle = glibc.dlopen(search->path, RTLD_LAZY | RTLD_NOLOAD)))
            glibc.dlerror();
        munmap(search, sizeof *search);
        if (!pinned->handle)
            return false;
    }
    if (object_containing(address, &pinned->object))
        return true;
    scope_unpin(pinned);
    return false;
}

void scope_unpin(struct pinned *pinned) {
    if (pinned->handle)
        glibc.dlclose(pinned->handle);
}

static bool loaded_before(const struct object *user, const void *copy,
                          const struct scope_users *users) {
    struct object other;
    if (!object_containing(copy, &other))
        return false;
    for (unsigned i = 0; i < users->count && !object_contains(&other, users->addresses[i]); i++)
        if (object_contains(user, users->addresses[i]))
            return true;
    return false;
}

/* The global scope comes first, if its copy was there when the user was bound. */
const void *scope_copy_for(const struct pinned *user, const struct scope_users *users) {
    const void *global = papi_global_copy();
    const void *own = user->handle ? papi_copy_of_handle(user->handle) : NULL;
    return own && (!global || loaded_before(&user->object, global, users)) ? own : global;
}

int scope_real_dlclose(void *handle) {
    static int (*known)(void *);
    int (*real)(void *) = load_relaxed(known);
    if (!real) {
        real = object_next_function("dlclose");
        store_relaxed(known, real);
    }
    return real ? real(handle) : -1;
}
