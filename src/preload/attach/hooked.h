/* Puts hooks into PAPI's libc imports, out of the reach of other tools that rewrite imports.
 *
 * Such a tool, GOTCHA for one, finds a slot through its relocation. So each hooked slot's
 * relocation is pointed at our own import of that function, by which the hook makes its real calls.
 * The tool then wraps those, and the hook stays on top. */
#pragma once

#include "attach/object.h"
#include "base/hints.h"

enum hook_role {
    HOOK_SYSCALL,
    HOOK_IOCTL,
    HOOK_READ,
    HOOK_MMAP,
    HOOK_MUNMAP,
    HOOK_CLOSE,
    HOOKS_NEEDED, /* With only some of those in place, counts would be wrong. */
    HOOK_READ_CHK = HOOKS_NEEDED,
    HOOK_GETTID,
    HOOK_ROLES,
};

/* For an import that PAPI has to itself, and for one that the program's calls pass through too. */
struct hook {
    void *own, *shared;
};

enum hooked_copy { HOOKED_OTHER, HOOKED_LIBRARY, HOOKED_EMBEDDED };

/* Whether every hook that is needed would be in place. */
bool hooked_would_cover(const struct object *papi);

/* Installs all the hooks, or none. One thread at a time. */
bool hooked_install(const struct object *papi, const struct hook hooks[HOOK_ROLES],
                    enum hooked_copy copy);

/* For the served copy. One that was loaded again at the same address has fresh imports. */
bool hooked_is_in_place(void);
void hooked_forget(void);

/* The served copy's slots, and the sum of their hooks. */
enum { HOOKS_WATCHED = 8 };
extern INTERNAL struct hooked {
    void **slots[HOOKS_WATCHED];
    uintptr_t sum;
} hooked;

COLD void hooked_take_back(void);

/* Before a call into PAPI. A tool may know a slot from the file, or from before we came. */
ALWAYS_INLINE void hooks_keep(void) {
    uintptr_t sum = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < HOOKS_WATCHED; i++)
        sum += (uintptr_t)load_relaxed(*hooked.slots[i]);
    if (unlikely(sum != hooked.sum))
        hooked_take_back();
}
