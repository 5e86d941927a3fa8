/* What a loaded image gives away, without its file. */
#include "attach/symtab.h"

#include "base/hints.h"

#include <string.h>

/* What PAPI_library_init and PAPI_start pull in: the overflow signal, software multiplexing, the
 * perf_event component and the reading of /proc/cpuinfo. _FORTIFY_SOURCE renames none of them. */
static const char needs[][24] = {
    "__libc_current_sigrtmin", "setitimer", "sigprocmask", "syscall", "getpagesize", "rewind",
};

static bool note_need(const char *name, void *found) {
    for (unsigned i = 0; i < COUNT_OF(needs); i++)
        if (name[0] == needs[i][0] && name[1] == needs[i][1] && strcmp(name, needs[i]) == 0)
            *(unsigned *)found |= 1U << i;
    return false;
}

/* A sanitizer defines some of libc, and an import whose address is taken is hashed like a
 * definition. */
bool symtab_may_hold_papi(const struct object *object) {
    unsigned found = 0;
    object_any_need(object, note_need, &found);
    for (unsigned i = 0; found && i < COUNT_OF(needs); i++)
        if (!(found & 1U << i) && !object_hashes(object, needs[i]))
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
