#include "attach/hooked.h"

#include "attach/opening.h"
#include "attach/served.h"
#include "attach/unwrapped.h"

#include <errno.h>

static void *nothing;
#define FOUR &nothing, &nothing, &nothing, &nothing
struct hooked hooked = {.slots = {FOUR, FOUR}};
static void *served_hooks[HOOKS_WATCHED];

static const struct hook_name {
    const char *name;
    enum hook_role role;
    const char *unless; /* It stands in for this one, if that is not imported. */
} names[] = {
    {"syscall", HOOK_SYSCALL, NULL},
    {"ioctl", HOOK_IOCTL, NULL},
    {"read", HOOK_READ, NULL},
    {"mmap", HOOK_MMAP, NULL},
    {"mmap64", HOOK_MMAP, NULL},
    {"munmap", HOOK_MUNMAP, NULL},
    {"close", HOOK_CLOSE, NULL},
    {"__read_chk", HOOK_READ_CHK, NULL},
    {"gettid", HOOK_GETTID, NULL},
    /* PAPI's appio component defines read and close, perhaps for the whole process. */
    {"__read", HOOK_READ, "read"},
    {"__close", HOOK_CLOSE, "close"},
};

/* An object's imports that have a role. The last of each role is the one that calls go through. */
struct found {
    unsigned count;
    struct role_import {
        struct import import;
        const struct hook_name *name;
    } all[2 * COUNT_OF(names)], *last[HOOK_ROLES];
};

static void find_roles(const struct object *object, struct found *found) {
    *found = (struct found){0};
    struct import import;
    for (size_t cursor = 0; object_next_import(object, &cursor, &import);)
        for (const struct hook_name *name = names; name < names + COUNT_OF(names); name++)
            if (import.name[0] == name->name[0] && strcmp(import.name, name->name) == 0 &&
                !(name->unless && object_imports(object, name->unless)) &&
                found->count < COUNT_OF(found->all)) {
                found->last[name->role] = &found->all[found->count];
                found->all[found->count++] = (struct role_import){import, name};
            }
}

bool hooked_would_cover(const struct object *papi) {
    struct found found;
    find_roles(papi, &found);
    unsigned role = 0;
    while (role < HOOKS_NEEDED && found.last[role])
        role++;
    return role == HOOKS_NEEDED;
}

static struct found ours;

/* A relocation without a symbol is of no interest to a tool. */
static void point_relocation(struct opening *opening, const struct object *object,
                             const struct import *import, void **slot) {
    ElfW(Rela) *relocation = (ElfW(Rela) *)import->relocation;
    if (slot && opening_add(opening, object, &relocation->r_offset))
        relocation->r_offset = (uintptr_t)slot - object->base;
    else if (opening_add(opening, object, &relocation->r_info))
        relocation->r_info = 0;
}

/* Our own slots change hands: a tool must not meet one twice, and must be able to write it. */
static void lend_own_slots(struct opening *opening) {
    for (const struct role_import *own = ours.all; own < ours.all + ours.count; own++) {
        struct opening for_good = {0};
        if (opening_add(&for_good, &served.library, own->import.slot) &&
            own->import.relocation->r_info)
            point_relocation(opening, &served.library, &own->import, NULL);
    }
}

/* The program's calls go on to whatever they reached before. Ours must not come back by appio's. */
static void follow(const struct object *papi, const struct role_import *theirs) {
    void **lasting = unwrapped_lasting(ours.last[theirs->name->role]->import.slot);
    struct opening opening = {0};
    void *target = *theirs->import.slot;
    if (object_contains(papi, target) || !target)
        target = object_first_function(theirs->name->name);
    if (target && opening_add(&opening, &served.library, lasting))
        store_release(*lasting, target);
    opening_close(&opening);
}

static void install(struct opening *opening, const struct object *papi,
                    const struct role_import *theirs, void *hook, bool lends) {
    const struct role_import *own = ours.last[theirs->name->role];
    store_release(*theirs->import.slot, hook);
    if (own)
        point_relocation(opening, papi, &theirs->import,
                         lends && !own->import.relocation->r_info ? own->import.slot : NULL);
}

bool hooked_install(const struct object *papi, const struct hook hooks[HOOK_ROLES],
                    enum hooked_copy copy) {
    struct found found;
    struct opening opening = {0};
    find_roles(papi, &found);
    if (!ours.count)
        find_roles(&served.library, &ours);
    bool open = true;
    for (unsigned i = 0; open && i < found.count; i++)
        open = opening_add(&opening, papi, found.all[i].import.slot);
    if (open && copy != HOOKED_OTHER)
        lend_own_slots(&opening);

    /* From the end, where the slots are that calls go through. */
    for (unsigned i = found.count, watched = 0; open && i-- > 0;) {
        const struct role_import *theirs = &found.all[i];
        enum hook_role role = theirs->name->role;
        bool is_last = theirs == found.last[role];
        bool is_shared = copy == HOOKED_EMBEDDED || theirs->name->unless;
        void *hook = is_shared ? hooks[role].shared : hooks[role].own;
        if (is_last && is_shared && ours.last[role])
            follow(papi, theirs);
        install(&opening, papi, theirs, hook, is_last && copy != HOOKED_OTHER);
        if (copy != HOOKED_OTHER && role != HOOK_GETTID && watched < HOOKS_WATCHED) {
            served_hooks[watched] = hook;
            hooked.slots[watched++] = theirs->import.slot;
            hooked.sum += (uintptr_t)hook;
        }
    }
    opening_close(&opening);
    return open;
}

bool hooked_is_in_place(void) {
    for (unsigned i = 0; i < HOOKS_WATCHED && hooked.slots[i] != &nothing; i++)
        if (load_relaxed(*hooked.slots[i]) == served_hooks[i])
            return true;
    return false;
}

void hooked_forget(void) {
    hooked = (struct hooked){.slots = {FOUR, FOUR}};
}

/* The tool's function is not called, as it may lead back to the hook. */
void hooked_take_back(void) {
    int saved_errno = errno;
    struct hold hold;
    struct opening opening = {0};
    lock_take(&served.writing, &hold);
    for (unsigned i = 0; i < HOOKS_WATCHED && hooked.slots[i] != &nothing; i++)
        if (opening_add(&opening, &served.papi.object, hooked.slots[i]))
            store_release(*hooked.slots[i], served_hooks[i]);
    opening_close(&opening);
    lock_release(&hold);
    errno = saved_errno;
}
