#include "api/serving.h"

#include "api/thunks.h"
#include "attach/glibc.h"
#include "attach/served.h"
#include "base/glibc_only.h"
#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "sets/describe.h"
#include "sets/lifetime.h"
#include "sets/visits.h"
#include "stats/stats.h"
#include "views/clocks.h"
#include "views/hooks.h"
#include "views/ioctls.h"
#include "views/life.h"

#include <sys/mman.h>

static struct {
    bool settings_loaded, begun;
    struct trampolines trampolines;
} serving;

/* The first call comes from the loader, before any other thread can get here. */
void serving_load_settings(void) {
    if (load_acquire(serving.settings_loaded))
        return;
    message_note_stderr();
    settings_load();
    if (!libc_is_glibc())
        settings.stats = settings.sweep = NULL;
    store_release(serving.settings_loaded, true);
}

bool serving_stands_aside(void) {
    return settings.mode == MODE_OFF && !settings.stats && !settings.verbose;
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
    lock_take(&served.writing, &hold);
    served.library = library;
    settings_warn();
    if (!serving.begun && !serving_stands_aside()) {
        ioctls_observe_starts(describe_unseen_start);
        life_begin();
        visits_watch_forks();
    }
    store_release(serving.begun, true);
    lock_release(&hold);
}

bool serving_redirect_imports(const struct object *object, import_choice *choose,
                              const void *context) {
    struct hold hold;
    lock_take(&served.writing, &hold);
    bool done = object_redirect(object, choose, context);
    lock_release(&hold);
    return done;
}

/* Why none of the copy's sets can be accelerated, or 0. */
static enum papifast_reason why_forward(const struct papi *papi) {
    if (settings.mode == MODE_OFF)
        return PAPIFAST_REASON_MODE_OFF;
    if (!libc_is_glibc())
        return PAPIFAST_REASON_NOT_GLIBC;
    if (!papi->complete)
        return PAPIFAST_REASON_PAPI_INCOMPLETE;
    /* PAPI 5.6 has no way back from its user-space read, so it would take a decoy's zero for a
     * count. Like older versions, it does not tell its own before it is initialised. */
    if (papi->version >= 0 && PAPI_VERSION_MAJOR(papi->version) == 5 &&
        PAPI_VERSION_MINOR(papi->version) == 6)
        return PAPIFAST_REASON_PAPI_5_6;
    return hooked_would_cover(&papi->object) ? PAPIFAST_REASON_NONE
                                             : PAPIFAST_REASON_UNKNOWN_IMPORTS;
}

static const char *why_not_redirect(const struct papi *papi, enum papifast_reason forward_reason,
                                    bool unused) {
    if (!settings.patch)
        return "PAPIFAST_PATCH=off";
    /* The statistics of PAPIFAST_MODE=off should cover the same calls. */
    if (forward_reason && !(settings.mode == MODE_OFF && settings.stats && papi->complete))
        return papifast_reason_text(forward_reason);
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

static void set_gates(void) {
    if (serving_stands_aside())
        return;
    bool open = served.present && !settings.stats && settings.mode != MODE_VERIFY;
    life_set_gate(GATE_ENTRIES, open);
    life_set_gate(GATE_EXPORTS, open && served.global && !served.passes_on);
}

/* The lock is held. */
static void put_into_service(struct papi *papi, bool unused) {
    /* A program's own definitions come before the exports. */
    bool exported = papi_is_copy(&papi->object) && papi->object.path[0];
    enum hooked_copy kind = papi_is_library(&papi->object) ? HOOKED_LIBRARY : HOOKED_EMBEDDED;
    enum papifast_reason forward_reason = why_forward(papi);
    const char *refusal = why_not_redirect(papi, forward_reason, unused);
    bool may_fall_behind = !refusal && papi_may_fall_behind(papi) && thunks_know_all(papi);
    if (!refusal)
        refusal = thunks_redirect(papi, may_fall_behind, &serving.trampolines);
    if (!refusal || exported) {
        served.papi = *papi;
        served.redirected = !refusal;
        served.passes_on = (!refusal && papi->interposed) || serving_stands_aside();
        if (!forward_reason &&
            !hooked_install(&papi->object, hooks, refusal ? HOOKED_LIBRARY : kind))
            forward_reason = PAPIFAST_REASON_IMPORTS_NOT_REDIRECTED;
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
    lock_take(&served.writing, &hold);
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
    struct hold hold;
    lock_take(&served.writing, &hold);
    if (!why_forward(&papi))
        hooked_install(copy, hooks, HOOKED_OTHER);
    lock_release(&hold);
}

bool serving_covers(const void *address) {
    return load_acquire(served.present) && object_contains(&served.papi.object, address);
}

void serving_set_global(bool global) {
    store_release(served.global, global);
    set_gates();
}

/* A copy that was loaded again at the same address has fresh code and imports. */
static bool is_served(const struct object *object) {
    if (object->symbols != served.papi.object.symbols)
        return false;
    if (served.redirected)
        return redirect_is_in_place(object, &serving.trampolines);
    return served.forward_reason ? papi_is_copy(object) : hooked_is_in_place();
}

static void drop(void) {
    store_release(served.present, false);
    serving_set_global(false);
    lifetime_forget_all();
    hooked_forget();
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
    lock_take(&served.writing, &hold);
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
