#include "api/routing.h"

#include "api/serving.h"
#include "api/thunks.h"
#include "attach/glibc.h"
#include "attach/scope.h"
#include "attach/served.h"
#include "base/named_function.h"
#include "base/system.h"

#include <errno.h>
#include <sys/mman.h>

/* The last caller that had to be resolved to the served PAPI: one that holds a function pointer. */
static THREAD_LOCAL struct {
    uint32_t version, pages;
    uintptr_t start;
} last_caller;
enum { PAGE_BITS = 12 };

long routing_call(struct named_function next, long a, long b, long c, long d, long e) {
    if (served.redirected || served.passes_on)
        return ((long (*)(long, long, long, long, long))next.function)(a, b, c, d, e);
    return thunks_call(next.name, next.function, (const long[MOST_ARGUMENTS]){a, b, c, d, e});
}

#define DEFINE_BOUND(name)                                                                         \
    static long bound_##name(long a, long b, long c, long d, long e) {                             \
        return routing_call(ROUTING_NEXT(name), a, b, c, d, e);                                    \
    }
PAPI_LIFETIME_CALLS(DEFINE_BOUND)

/* What an export is for a caller known to use the served PAPI; NULL for other names. */
static void *bound_entry(const char *name) {
#define LIST_BOUND(name) {"PAPI_" #name, (void *)bound_##name},
    static const struct named_function others[] = {PAPI_LIFETIME_CALLS(LIST_BOUND){0}};
    void *entry = thunks_hot(name);
    entry = entry ? entry : named_function_find(others, name);
    return entry && served.passes_on ? *papi_call_by_name(&served.papi.next, name) : entry;
}

struct binding {
    struct papi_calls *other; /* NULL for the served one. */
    bool exports_come_first;  /* No earlier preload would get a lazy import. */
};

static bool leads_to_export(const struct import *import, const struct binding *binding) {
    void *entry = bound_entry(import->name);
    return entry && *import->slot != entry &&
           (import->unbound ? binding->exports_come_first
                            : object_contains(&served.library, *import->slot));
}

static void *rebound(const struct import *import, const void *context) {
    const struct binding *binding = context;
    if (!leads_to_export(import, binding))
        return NULL;
    return binding->other ? *papi_call_by_name(binding->other, import->name)
                          : bound_entry(import->name);
}

static struct binding binding_to(struct papi_calls *other) {
    return (struct binding){other,
                            object_contains(&served.library, object_first_function("PAPI_start"))};
}

/* A return address misleads after a tail call, so each caller's own imports are pointed at its
 * copy. From then on, a call that reaches an export comes from a newcomer. */
static void settle(const struct pinned *user, const struct scope_users *users) {
    if (papi_is_copy(&user->object) && !serving_covers((const void *)user->object.start))
        serving_hook_other(&user->object);
    const void *copy = scope_copy_for(user, users);
    if (!copy)
        return;
    struct papi papi;
    bool for_served = serving_covers(copy);
    if (!for_served)
        papi_load(&papi, copy, NULL);
    struct binding binding = binding_to(for_served ? NULL : &papi.next);
    serving_redirect_imports(&user->object, rebound, &binding);
}

static void settle_all(const struct scope_users *users) {
    for (unsigned i = 0; i < users->count; i++) {
        struct pinned user;
        if (scope_pin(users->addresses[i], &user)) {
            settle(&user, users);
            scope_unpin(&user);
        }
    }
}

static bool is_newcomer(const struct object *user) {
    struct binding binding = binding_to(NULL);
    struct import import;
    for (size_t cursor = 0; object_next_import(user, &cursor, &import);)
        if (leads_to_export(&import, &binding))
            return true;
    return false;
}

/* The copy of the user at `address`; with `newcomers_only`, of one that is not yet settled. */
static const void *copy_of_user(const void *address, const struct scope_users *users,
                                bool newcomers_only) {
    struct pinned user;
    if (!scope_pin(address, &user))
        return NULL;
    bool counts = papi_is_caller(&user.object) && (!newcomers_only || is_newcomer(&user.object));
    const void *copy = counts ? scope_copy_for(&user, users) : NULL;
    scope_unpin(&user);
    return copy;
}

static const void *copy_for_caller(const void *caller, const struct scope_users *users) {
    const void *copy = copy_of_user(caller, users, false);
    for (unsigned i = users->count; !copy && i-- > 0;)
        copy = copy_of_user(users->addresses[i], users, true);
    if (!copy)
        copy = papi_global_copy();
    if (!copy && load_acquire(served.present))
        copy = (const void *)served.papi.object.start;
    for (unsigned i = users->count; !copy && i-- > 0;)
        copy = copy_of_user(users->addresses[i], users, false);
    return copy;
}

static const void *find_and_settle(const void *caller) {
    struct scope_users *users = system_allocate(sizeof *users, PROT_READ | PROT_WRITE);
    if (!users)
        return NULL;
    glibc_find_calls();
    serving_drop_if_unloaded();
    scope_list_users(users);
    if (users->count && !served.library.end)
        object_containing((const void *)find_and_settle, &served.library);
    const void *copy = users->count ? copy_for_caller(caller, users) : NULL;
    if (copy) {
        serving_take(copy, false);
        settle_all(users);
        serving_set_global(serving_covers(papi_global_copy()));
    }
    munmap(users, sizeof *users);
    return copy;
}

bool routing_resolve(const void *caller, struct papi_calls *other) {
    uint32_t version = (uint32_t)object_list_version();
    if (last_caller.version == version &&
        ((uintptr_t)caller - last_caller.start) >> PAGE_BITS < last_caller.pages)
        return true;

    int saved_errno = errno;
    const void *copy = find_and_settle(caller);
    bool for_served = copy && serving_covers(copy);
    struct papi papi;
    if (!for_served) {
        papi_load(&papi, copy, NULL);
        *other = papi.next;
    } else if (object_containing(caller, &papi.object)) {
        last_caller.version = version;
        last_caller.start = papi.object.start;
        last_caller.pages = (uint32_t)((papi.object.end - papi.object.start) >> PAGE_BITS);
    }
    errno = saved_errno;
    return for_served;
}
