#include "api/serving.h"

#include "api/thunks.h"
#include "attach/glibc.h"
#include "attach/served.h"
#include "base/glibc_only.h"
#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "sets/backlog.h"
#include "sets/describe.h"
#include "sets/lifetime.h"
#include "stats/stats.h"
#include "views/clocks.h"
#include "views/decoy.h"
#include "views/hooks.h"
#include "views/ioctls.h"
#include "views/life.h"

#include <sys/mman.h>

static struct {
    /* Guards `served` and writes to other objects. Its holder must not call the loader. */
    struct lock lock;
    bool settings_loaded, begun;
    struct trampolines trampolines;
} serving;

void serving_load_settings(void) {
    struct hold hold;
    lock_take(&serving.lock, &hold);
    if (!serving.settings_loaded) {
        message_note_stderr();
        settings_load();
        if (!libc_is_glibc())
            settings.stats = NULL;
    }
    serving.settings_loaded = true;
    lock_release(&hold);
}

bool serving_has_begun(void) {
    return load_acquire(serving.begun);
}

static void begin(void) {
    glibc_find_calls();
    if (serving_has_begun())
        return;
    struct object library;
    object_containing((const void *)begin, &library);
    clocks_find_vdso();
    serving_load_settings();
    struct hold hold;
    lock_take(&serving.lock, &hold);
    if (!serving.begun) {
        served.library = library;
        settings_warn();
        ioctls_observe_starts(describe_unnumbered);
        life_begin();
        backlog_watch_forks();
        store_release(serving.begun, true);
    }
    lock_release(&hold);
}

bool serving_redirect_imports(const struct object *object, import_choice *choose,
                              const void *context) {
    struct hold hold;
    lock_take(&serving.lock, &hold);
    bool done = object_redirect(object, choose, context);
    lock_release(&hold);
    return done;
}

/* Why none of the copy's sets can be accelerated, or NULL. */
static const char *why_forward(const struct papi *papi) {
    if (settings.mode == MODE_OFF)
        return "PAPIFAST_MODE=off";
    if (!libc_is_glibc())
        return "the program does not use glibc";
    if (!papi->complete)
        return "this PAPI is older than 5.1, or parts of it were stripped or left out of the link";
    /* PAPI 5.6 has no way back from its user-space read, so it would take a decoy's zero for a
     * count. Like older versions, it does not tell its own before it is initialised. */
    if (papi->version < 0)
        decoy_hide_user_reads();
    else if (PAPI_VERSION_MAJOR(papi->version) == 5 && PAPI_VERSION_MINOR(papi->version) == 6)
        return "PAPI 5.6 was initialised before papifast found it; preload it too";
    return hooks_cover(&papi->object)
               ? NULL
               : "this PAPI reaches the kernel through imports that are not understood";
}

static const char *why_not_redirect(const struct papi *papi, const char *forward_reason,
                                    bool unused) {
    if (!settings.patch)
        return "PAPIFAST_PATCH=off";
    /* The statistics of PAPIFAST_MODE=off should cover the same calls. */
    if (forward_reason && !(settings.mode == MODE_OFF && settings.stats && papi->complete))
        return forward_reason;
    int (*is_initialized)(void) = papi_function(papi, "PAPI_is_initialized");
    if (!unused || !papi->symbols || !is_initialized || is_initialized() != PAPI_NOT_INITED)
        return "it was in use before papifast found it; link the program with it, or preload it "
               "too";
    return NULL;
}

static const char *name_of(const struct object *object) {
    return object->path[0] ? object->path : "the program";
}

static void say_how_reached(const struct object *object, const char *refusal, bool exported) {
    if (!settings.verbose)
        return;
    if (refusal)
        message("PAPI in %s: %s, as its entries are not redirected: %s", name_of(object),
                exported ? "reached through the exports alone" : "not reached", refusal);
    else
        message("PAPI in %s: reached through its entries; start and stop %s", name_of(object),
                served.sees_every_call ? "skip PAPI" : "run through PAPI");
}

static import_choice *served_hooks(void) {
    return served.shares_imports ? hooks_shared_replacement : hooks_replacement;
}

static void set_gates(void) {
    bool open = served.present && !settings.stats;
    life_set_gate(GATE_ENTRIES, open);
    life_set_gate(GATE_EXPORTS,
                  open && served.global && !(served.redirected && served.papi.interposed));
}

/* The lock is held. */
static void put_into_service(struct papi *papi, bool unused) {
    /* A program's own definitions come before the exports. */
    bool exported = papi_is_copy(&papi->object) && papi->object.path[0];
    bool library = papi_is_library(&papi->object);
    const char *forward_reason = why_forward(papi);
    const char *refusal = why_not_redirect(papi, forward_reason, unused);
    bool may_fall_behind = !refusal && papi_may_fall_behind(papi);
    if (!refusal)
        refusal = thunks_redirect(papi, may_fall_behind, &serving.trampolines);
    if (!refusal || exported) {
        served.papi = *papi;
        served.redirected = !refusal;
        served.shares_imports = !refusal && !library;
        if (!forward_reason && !object_redirect(&papi->object, served_hooks(), NULL))
            forward_reason = "PAPI's imports could not be redirected";
        served.forward_reason = forward_reason;
        served.sees_every_call = !refusal && !forward_reason && may_fall_behind;
        store_release(served.present, true);
        set_gates();
    }
    say_how_reached(&papi->object, refusal, exported);
}

/* A served copy keeps its symbols, for the sake of a libpfm4 that is linked in too. */
static void take(const void *copy, struct papi_symbols *symbols, bool unused) {
    begin();
    struct papi papi;
    papi_load(&papi, copy, symbols);
    if (settings.stats)
        stats_note_papi(papi.version);
    struct hold hold;
    lock_take(&serving.lock, &hold);
    if (!served.present)
        put_into_service(&papi, unused);
    bool kept = served.papi.symbols == symbols;
    lock_release(&hold);
    if (symbols && !kept)
        munmap(symbols, sizeof *symbols);
}

void serving_take(const void *copy, bool unused) {
    struct object object;
    if (load_acquire(served.present) || !object_containing(copy, &object))
        return;
    struct papi_symbols *symbols =
        unused ? system_allocate(sizeof *symbols, PROT_READ | PROT_WRITE) : NULL;
    if (symbols)
        papi_list_symbols(&object, symbols);
    take(copy, symbols, unused);
}

void serving_take_embedded(const struct object *object) {
    struct papi_symbols *symbols = system_allocate(sizeof *symbols, PROT_READ | PROT_WRITE);
    if (!symbols)
        return;
    enum symtab_result result = papi_list_symbols(object, symbols);
    if (result == SYMTAB_FOUND && !load_acquire(served.present)) {
        take((const void *)object->start, symbols, true);
        return;
    }
    munmap(symbols, sizeof *symbols);
    serving_load_settings();
    if (result == SYMTAB_NO_PAPI || !settings.verbose || !symtab_image_mentions_papi(object))
        return;
    say_how_reached(object,
                    result == SYMTAB_FOUND ? "another copy of PAPI came first; link only one"
                    : result == SYMTAB_STRIPPED
                        ? "it is stripped; keep its symbols, or link libpapi.so"
                        : "its file is unreadable, or has been replaced",
                    false);
}

void serving_hook_other(const struct object *copy) {
    struct papi papi;
    begin();
    papi_load(&papi, (const void *)copy->start, NULL);
    if (!why_forward(&papi))
        serving_redirect_imports(copy, hooks_replacement, NULL);
}

bool serving_covers(const void *address) {
    return load_acquire(served.present) && object_contains(&served.papi.object, address);
}

void serving_set_global(bool global) {
    store_release(served.global, global);
    set_gates();
}

/* Another tool may have wrapped some of them since. */
static bool has_any_hook(const struct object *object) {
    struct import import;
    for (size_t cursor = 0; object_next_import(object, &cursor, &import);) {
        void *hook = served_hooks()(&import, NULL);
        if (hook && hook == load_relaxed(*import.slot))
            return true;
    }
    return false;
}

/* A copy that was loaded again at the same address has fresh code and imports. */
static bool is_served(const struct object *object) {
    if (object->symbols != served.papi.object.symbols)
        return false;
    if (served.redirected)
        return redirect_is_in_place(object, &serving.trampolines);
    return served.forward_reason ? papi_is_copy(object) : has_any_hook(object);
}

static void drop(void) {
    store_release(served.present, false);
    serving_set_global(false);
    lifetime_forget_all();
    redirect_release(&serving.trampolines);
    if (served.papi.symbols)
        munmap((void *)served.papi.symbols, sizeof *served.papi.symbols);
    served.papi.symbols = NULL;
    served.redirected = served.sees_every_call = false;
}

/* The loader's list is locked already, and its lock is recursive. */
static bool drop_if_unlisted(const struct object *first, void *unused) {
    (void)first, (void)unused;
    struct hold hold;
    struct object found;
    lock_take(&serving.lock, &hold);
    if (served.present &&
        !(object_containing((const void *)served.papi.object.start, &found) && is_served(&found)))
        drop();
    lock_release(&hold);
    return true;
}

/* Inside a visit, so that no other thread unloads or loads a copy meanwhile. */
void serving_drop_if_unloaded(void) {
    if (load_acquire(served.present))
        object_for_each(drop_if_unlisted, NULL);
}
