/* A loaded ELF object, read from its dynamic section. Unlike dlsym, these look-ups need no libdl,
 * allocate nothing and leave dlerror alone. */
#pragma once

#include "base/hints.h"
#include "base/named_function.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
    const char *path; /* Empty for the program itself. */
    uintptr_t base, start, end;
    const ElfW(Phdr) * headers;
    size_t header_count;
    const ElfW(Sym) * symbols;
    const char *strings, *soname;
    const uint32_t *gnu_hash, *sysv_hash;
    struct {
        const ElfW(Rela) * entries;
        size_t count;
    } relocations[2];
};

/* A place where an object keeps the address of a function that it calls. */
struct import {
    const char *name;
    void **slot;
    const ElfW(Rela) * relocation;
    bool unbound; /* Bound lazily, and not yet called. */
};

/* glibc's own definition, whoever wraps it; NULL with another libc. This calls no function. */
void *object_libc_function(const char *name);
#define LIBC(name, ...)                                                                            \
    ({                                                                                             \
        static __typeof__(name) *found;                                                            \
        if (!load_relaxed(found))                                                                  \
            store_relaxed(found, (__typeof__(found))object_libc_function(#name));                  \
        load_relaxed(found) ? load_relaxed(found)(__VA_ARGS__) : name(__VA_ARGS__);                \
    })

/* dl_iterate_phdr, past the host's wrappers: those may be stale, or not ready. */
int object_iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context);

/* Visits the objects in load order, until `visit` returns true. The loader's list is locked
 * meanwhile, so `visit` must not call dlopen or dlsym. */
void object_for_each(bool (*visit)(const struct object *, void *context), void *context);

/* Changes whenever an object is loaded or unloaded. */
uint64_t object_list_version(void);

bool object_containing(const void *address, struct object *result);
bool object_of_program(struct object *result);
bool object_contains(const struct object *object, const void *address);
void *object_function(const struct object *object, const char *name);

/* Whether its hash table has the name, defined or not. */
bool object_hashes(const struct object *object, const char *name);

/* Visits the names that it needs from others, and perhaps more, until `visit` returns true. */
bool object_any_need(const struct object *object, bool (*visit)(const char *name, void *context),
                     void *context);

/* The loaded segment that has `flags` and takes these addresses from the file, or NULL. */
const ElfW(Phdr) *
    object_segment(const struct object *object, uintptr_t address, size_t size, unsigned flags);

bool object_has_thread_storage(const struct object *object);

/* Visits the functions that the object exports under names with this prefix. */
void object_for_each_function(const struct object *object, const char *prefix,
                              void (*visit)(const char *name, void *address, size_t size, void *),
                              void *context);

/* Takes the page faults on the object's code now, and not in a measured region. */
void object_touch_code(const struct object *object);

/* The first definition in an object loaded after this library. */
void *object_next_function(const char *name);

/* The first definition in any object. */
void *object_first_function(const char *name);

/* The former, for each function of a table, in one pass over the objects. */
void object_next_functions(struct named_function *wanted);

/* Steps through the imports. `*cursor` starts at 0. */
bool object_next_import(const struct object *object, size_t *cursor, struct import *result);
bool object_imports(const struct object *object, const char *name);
