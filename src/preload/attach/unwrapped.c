#include "attach/unwrapped.h"

#include "attach/opening.h"
#include "base/hints.h"

static struct {
    bool listed, swapped;
    unsigned count;
    struct object library;
    struct wrapped {
        void **slot, *other;
    } imports[128];
} wrapped;

/* DMTCP's getpid gives other numbers, and those must be the same at every call. */
static void list_wrapped(void) {
    struct object libc;
    const void *own_getpid = object_libc_function("getpid");
    wrapped.listed = true;
    if (!object_containing(own_getpid, &libc) ||
        !object_containing((const void *)list_wrapped, &wrapped.library))
        return;
    struct import import;
    for (size_t cursor = 0; object_next_import(&wrapped.library, &cursor, &import);) {
        void *own =
            object_contains(&libc, *import.slot) ? NULL : object_function(&libc, import.name);
        if (own && own != *import.slot && own != own_getpid &&
            wrapped.count < COUNT_OF(wrapped.imports))
            wrapped.imports[wrapped.count++] = (struct wrapped){import.slot, own};
    }
}

static void swap(void) {
    struct opening opening;
    opening.count = 0;
    unsigned ready = 0;
    while (ready < wrapped.count &&
           opening_add(&opening, &wrapped.library, wrapped.imports[ready].slot))
        ready++;
    for (unsigned i = 0; ready == wrapped.count && i < ready; i++) {
        struct wrapped *import = &wrapped.imports[i];
        import->other = __atomic_exchange_n(import->slot, import->other, __ATOMIC_RELAXED);
    }
    wrapped.swapped ^= ready == wrapped.count;
    opening_close(&opening);
}

void unwrapped_begin(void) {
    if (!wrapped.listed)
        list_wrapped();
    if (!wrapped.swapped)
        swap();
}

void unwrapped_end(void) {
    if (wrapped.swapped)
        swap();
}

void **unwrapped_lasting(void **slot) {
    for (unsigned i = 0; wrapped.swapped && i < wrapped.count; i++)
        if (wrapped.imports[i].slot == slot)
            return &wrapped.imports[i].other;
    return slot;
}
