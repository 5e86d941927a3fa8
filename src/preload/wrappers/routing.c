#include "wrappers/routing.h"

#include "attach/glibc.h"
#include "attach/scope.h"
#include "config/settings.h"
#include "descriptors/control.h"
#include "descriptors/hooks.h"
#include "descriptors/verify.h"
#include "eventset/formula.h"
#include "eventset/served.h"
#include "stats/stats.h"
#include "wrappers/general.h"
#include "wrappers/lifecycle.h"
#include "wrappers/routed.h"

#include <errno.h>

static struct {
    struct lock lock; /* Guards `served` and writes to import tables. Never held in the loader. */
    bool settings_loaded, papi_found, forked, code_touched;
    uint64_t seen_version;
    struct object self;
} routing;

/* The last caller that had to be resolved to the served PAPI: one that holds a function pointer. */
static THREAD_LOCAL struct {
    uint64_t version;
    uintptr_t start, end;
} last_caller;

static void in_forked_child(void) {
    routing.lock = (struct lock){0};
    routing.forked = true;
    routing.code_touched = false;
    formula_after_fork();
    verify_restart();
}

/* Another library's constructor may call PAPI before ours has run. */
static void meet_papi(void) {
    if (load_acquire(routing.papi_found))
        return;
    struct object self;
    object_containing((const void *)meet_papi, &self);
    bool locked = lock_take(&routing.lock);
    if (!routing.papi_found) {
        routing.self = self;
        if (!routing.settings_loaded)
            settings_load();
        routing.settings_loaded = true;
        settings_warn();
        hooks_init(general_before_start);
        pthread_atfork(NULL, NULL, in_forked_child);
        store_release(routing.papi_found, true);
    }
    lock_release_if(&routing.lock, locked);
}

static void *hook_for(const struct import *import, const void *unused) {
    (void)unused;
    return hooks_replacement(import->name);
}

/* Returns why the copy's sets cannot be accelerated, or NULL. The caller has pinned it. */
static const char *put_hooks_under(const struct papi *papi) {
    if (settings.mode == MODE_OFF)
        return "PAPIFAST_MODE=off";
    if (!papi->complete)
        return "this PAPI is older than 5.1";
    /* PAPI 5.6 has no way back from its user-space read, so it would take a decoy's zero for a
     * count. Like older versions, it does not tell its own before it is initialised. */
    if (papi->version < 0)
        hooks_hide_user_reads();
    else if (PAPI_VERSION_MAJOR(papi->version) == 5 && PAPI_VERSION_MINOR(papi->version) == 6)
        return "PAPI 5.6 is accelerated only if the program is linked with it; preload it too";
    if (!hooks_cover(&papi->object))
        return "this PAPI reaches the kernel through imports that are not understood";
    bool locked = lock_take(&routing.lock);
    bool done = object_redirect(&papi->object, hook_for, NULL);
    lock_release_if(&routing.lock, locked);
    return done ? NULL : "PAPI's imports could not be redirected";
}

static bool is_served(const void *copy) {
    return load_acquire(served.present) && object_contains(&served.papi.object, copy);
}

static void serve_if_first(const void *copy) {
    if (load_acquire(served.present))
        return;
    struct papi papi;
    papi_load(&papi, copy);
    const char *forward_reason = put_hooks_under(&papi);
    if (settings.stats)
        stats_note_papi(papi.version);
    bool locked = lock_take(&routing.lock);
    if (!served.present) {
        served.papi = papi;
        served.forward_reason = forward_reason;
        store_release(served.present, true);
    }
    lock_release_if(&routing.lock, locked);
}

static void *bound_entry(const char *name) {
    void *entry = routed_bound_entry(name);
    return entry ? entry : lifecycle_bound_entry(name);
}

struct binding {
    const struct papi *other; /* NULL for the served one. */
    bool exports_come_first;  /* No earlier preload would get a lazy import. */
};

static bool leads_to_export(const struct import *import, const struct binding *binding) {
    void *entry = bound_entry(import->name);
    return entry && *import->slot != entry &&
           (import->unbound ? binding->exports_come_first
                            : object_contains(&routing.self, *import->slot));
}

static void *rebound(const struct import *import, const void *context) {
    const struct binding *binding = context;
    if (!leads_to_export(import, binding))
        return NULL;
    return binding->other ? papi_next_function(binding->other, import->name)
                          : bound_entry(import->name);
}

static struct binding binding_to(const struct papi *other) {
    return (struct binding){other,
                            object_contains(&routing.self, object_first_function("PAPI_start"))};
}

/* A return address misleads after a tail call, so each caller's own imports are pointed at its
 * copy. From then on, a call that reaches an export comes from a newcomer. */
static void settle(const struct pinned *user, const struct scope_users *users, bool rebind) {
    struct papi papi;
    if (papi_is_copy(&user->object) && !is_served((const void *)user->object.start)) {
        papi_load(&papi, (const void *)user->object.start);
        put_hooks_under(&papi);
    }
    const void *copy = rebind ? scope_copy_for(user, users) : NULL;
    if (!copy)
        return;
    bool for_served = is_served(copy);
    if (!for_served)
        papi_load(&papi, copy);
    struct binding binding = binding_to(for_served ? NULL : &papi);
    bool locked = lock_take(&routing.lock);
    object_redirect(&user->object, rebound, &binding);
    lock_release_if(&routing.lock, locked);
}

static void settle_all(const struct scope_users *users, bool rebind) {
    for (unsigned i = 0; i < users->count; i++) {
        struct pinned user;
        if ((rebind || !is_served(users->addresses[i])) && scope_pin(users->addresses[i], &user)) {
            settle(&user, users, rebind);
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

void routing_forget_sets(void) {
    control_revoke_all();
    __atomic_add_fetch(&served.generation, 1, __ATOMIC_RELAXED);
}

/* A copy that was loaded again at the same address has fresh imports. */
static void drop_served_if_unloaded(void) {
    struct object found;
    if (!load_acquire(served.present) ||
        (object_containing((const void *)served.papi.object.start, &found) &&
         found.symbols == served.papi.object.symbols && papi_is_copy(&found) &&
         (served.forward_reason || !object_would_change(&found, hook_for, NULL))))
        return;
    store_release(served.global, false);
    store_release(served.present, false);
    routing_forget_sets();
}

bool routing_resolve(const void *caller, struct papi *other) {
    uint64_t version = object_list_version();
    if (last_caller.version == version && (uintptr_t)caller >= last_caller.start &&
        (uintptr_t)caller < last_caller.end)
        return true;

    int saved_errno = errno;
    glibc_find_calls();
    drop_served_if_unloaded();
    struct scope_users users;
    scope_list_users(&users);
    const void *copy = NULL;
    if (users.count) {
        meet_papi();
        copy = copy_for_caller(caller, &users);
    }
    if (copy) {
        serve_if_first(copy);
        settle_all(&users, true);
        store_relaxed(routing.seen_version, version);
        store_release(served.global, is_served(papi_global_copy()));
    }

    bool for_served = copy && is_served(copy);
    struct object object;
    if (!for_served) {
        papi_load(other, copy);
    } else if (object_containing(caller, &object)) {
        last_caller.version = version;
        last_caller.start = object.start;
        last_caller.end = object.end;
    }
    errno = saved_errno;
    return for_served;
}

/* In a forked child, the loader's list may be locked by a thread that is no longer there. */
void routing_refresh(void) {
    /* Once in each process, since a fork does not copy these page tables. */
    if (!__atomic_exchange_n(&routing.code_touched, true, __ATOMIC_RELAXED))
        object_touch_code(&routing.self);
    if (settings.stats && served.papi.version < 0)
        stats_note_papi(served.papi.own.get_opt(PAPI_LIB_VERSION, NULL));
    uint64_t version = routing.forked ? 0 : object_list_version();
    if (!version || version == load_relaxed(routing.seen_version))
        return;
    int saved_errno = errno;
    struct scope_users users;
    scope_list_users(&users);
    settle_all(&users, !load_acquire(served.global));
    store_relaxed(routing.seen_version, version);
    errno = saved_errno;
}

void routing_after_unload(void) {
    if (!load_acquire(routing.papi_found))
        return;
    int saved_errno = errno;
    drop_served_if_unloaded();
    if (settings.stats)
        stats_note_unload();
    errno = saved_errno;
}

static bool count_copy(const struct object *object, void *copies) {
    *(unsigned *)copies += object->path[0] && papi_is_copy(object);
    return false;
}

/* The usual case is settled before main, so that even calls which bypass the wrappers gain. */
__attribute__((constructor)) static void at_load(void) {
    int saved_errno = errno;
    bool locked = lock_take(&routing.lock);
    if (!routing.settings_loaded)
        settings_load();
    routing.settings_loaded = true;
    lock_release_if(&routing.lock, locked);

    uint64_t version = object_list_version();
    unsigned copies = 0;
    object_for_each(count_copy, &copies);
    if (copies)
        glibc_find_calls();
    const void *copy = copies == 1 && !load_acquire(served.present) ? papi_global_copy() : NULL;
    if (copy) {
        meet_papi();
        serve_if_first(copy);
        store_relaxed(routing.seen_version, version);
        store_release(served.global, true);
    }
    errno = saved_errno;
}

__attribute__((destructor)) static void at_exit(void) {
    if (load_acquire(routing.papi_found) && settings.mode == MODE_VERIFY)
        verify_report();
}
