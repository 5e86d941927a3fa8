/* What a loaded image gives away, without its file. */
#include "attach/symtab.h"

#include "base/hints.h"

#include <string.h>

/* What PAPI_library_init and PAPI_start pull in: the overflow signal, software multiplexing, the
 * perf_event component and the reading of /proc/cpuinfo. _FORTIFY_SOURCE renames none of them. */
static const char needs[][24] = {
    "__libc_current_sigrtmin", "setitimer", "sigprocmask", "syscall", "getpagesize", "rewind",
};

static unsigned need_bit(const char *name) {
#pragma GCC unroll 6
    for (unsigned i = 0; i < COUNT_OF(needs); i++)
        if (name[0] == needs[i][0] && name[1] && name[2] == needs[i][2] &&
            strcmp(name, needs[i]) == 0)
            return 1U << i;
    return 0;
}

static unsigned undefined_needs(const struct object *object, uint32_t end) {
    unsigned found = 0;
    for (const ElfW(Sym) *symbol = object->symbols + 1; symbol < object->symbols + end; symbol++)
        if (symbol->st_shndx == SHN_UNDEF)
            found |= need_bit(object->strings + symbol->st_name);
    return found;
}

static unsigned relocated_needs(const struct object *object) {
    unsigned found = 0;
    struct import import;
    for (size_t cursor = 0; object_next_import(object, &cursor, &import);)
        found |= need_bit(import.name);
    return found;
}

/* Defined or not: a sanitizer defines some of libc, and an import whose address is taken is hashed
 * like a definition. */
static bool is_hashed(const struct object *object, const char *name) {
    if (!object->gnu_hash)
        return object_function(object, name) != NULL;
    const uint32_t *header = object->gnu_hash;
    const uint32_t *buckets = header + 4 + (size_t)header[2] * 2, *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        uint32_t chained = chains[index - header[1]];
        if ((chained | 1) == (hash | 1))
            return true;
        if (chained & 1)
            break;
    }
    return false;
}

bool symtab_may_hold_papi(const struct object *object) {
    /* Undefined symbols precede the hashed ones; a System V table counts all. When nothing is
     * hashed, GNU ld leaves the count at 1. */
    const uint32_t *header = object->gnu_hash ? object->gnu_hash : object->sysv_hash;
    unsigned found =
        header && header[1] > 1 ? undefined_needs(object, header[1]) : relocated_needs(object);
    for (unsigned i = 0; found && i < COUNT_OF(needs); i++)
        if (!(found & 1U << i) && !is_hashed(object, needs[i]))
            return false;
    return found != 0;
}

/* Not memmem: a host's AddressSanitizer would intercept it, and report the gaps between strings. */
__attribute__((no_sanitize_address)) static bool holds_message(const char *bytes, size_t size) {
    static const char text[] =
        "Event exists, but cannot be counted due to hardware resource limits";
    for (size_t at = 0; at + sizeof text <= size; at++) {
        size_t matched = 0;
        while (text[matched] && bytes[at + matched] == text[matched])
            matched++;
        if (!text[matched] && bytes + at != text)
            return true;
    }
    return false;
}

bool symtab_image_mentions_papi(const struct object *object) {
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        if (header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_W)) == PF_R &&
            holds_message((const char *)(object->base + header->p_vaddr), header->p_filesz))
            return true;
    }
    return false;
}
