#include "attach/redirect.h"

#include "arch/jump.h"
#include "attach/maps.h"
#include "base/system.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define NOT_CODE "PAPI's functions are not in one read-only segment of code" JUMP_ADVICE
#define SHARED_CODE                                                                                \
    "the linker merged two PAPI functions; link without identical code folding (--icf)"
#define FORBIDDEN                                                                                  \
    "a security policy forbids changing code; lift PR_SET_MDWE, MemoryDenyWriteExecute or "        \
    "SELinux's execmem rule for this program"
#define NO_MEMORY "there is no memory to change PAPI's code in; raise the memory limits"

struct range {
    uintptr_t start, end;
};

static const ElfW(Phdr) *
    code_segment(const struct object *object, uintptr_t start, uintptr_t end) {
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        uintptr_t segment = object->base + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags == (PF_R | PF_X) && segment <= start &&
            end <= segment + header->p_filesz)
            return header;
    }
    return NULL;
}

/* The whole segment, since a part would stay a mapping of its own. PAPI and profilers take the
 * program's code to be one mapping. */
static struct range pages_of(const struct object *object, const ElfW(Phdr) * segment) {
    uintptr_t start = object->base + segment->p_vaddr, page = system_page_size();
    return (struct range){start & -page, (start + segment->p_filesz + page - 1) & -page};
}

static const char *find_span(const struct redirection *list, size_t count, struct range *result) {
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)list[i].function, end = start + list[i].size;
        if (end < start)
            return NOT_CODE;
        low = start < low ? start : low;
        high = end > high ? end : high;
        for (size_t j = 0; j < i; j++) {
            uintptr_t other = (uintptr_t)list[j].function;
            if (other < end && start < other + list[j].size)
                return SHARED_CODE;
        }
    }
    *result = (struct range){low, high};
    return NULL;
}

static const char *protect(struct range pages, int protection) {
    if (mprotect((void *)pages.start, pages.end - pages.start, protection) == 0)
        return NULL;
    return errno == ENOMEM ? NO_MEMORY : FORBIDDEN;
}

/* The code stays executable throughout. Other threads may be running from the same pages, and a
 * policy that refuses this would also refuse to make them executable again. */
static const char *write_jumps(const struct redirection *list, size_t count,
                               const struct jump *jumps, struct range code, int protection) {
    const char *refusal = protect(code, protection | PROT_WRITE);
    if (!refusal) {
        for (size_t i = 0; i < count; i++)
            *list[i].original = (void *)jumps[i].trampoline;
        __atomic_thread_fence(__ATOMIC_RELEASE);
        for (size_t i = 0; i < count; i++) {
            memcpy(jumps[i].site, jumps[i].patch, jumps[i].patch_length);
            code_changed(jumps[i].site, jumps[i].patch_length);
        }
    }
    /* After a refusal too, since mprotect can fail half way. */
    protect(code, protection);
    return refusal;
}

static const char *redirect(const struct object *object, const struct redirection *list,
                            size_t count, struct trampolines *result) {
    struct range code;
    const char *refusal = find_span(list, count, &code);
    if (refusal)
        return refusal;
    const ElfW(Phdr) *segment = code_segment(object, code.start, code.end);
    if (!segment)
        return NOT_CODE;

    /* Below the object, because a program's heap grows from its end. */
    uintptr_t page = system_page_size();
    size_t bytes = (count * sizeof(struct jump) + page - 1) & -page;
    uintptr_t start = object->start & -page, below = start > bytes ? start - bytes : 0;
    struct jump *jumps = maps_allocate_near(code.start, code.end, jump_reach, below, bytes);
    if (!jumps)
        return JUMP_TOO_FAR;
    *result = (struct trampolines){jumps, bytes};

    for (size_t i = 0; i < count && !refusal; i++)
        refusal =
            jump_prepare(&jumps[i], list[i].function, list[i].size, (uintptr_t)list[i].replacement);
    if (refusal)
        return refusal;

    int protection = code_protection(object->base, object->headers, object->header_count);
    code_changed(jumps, count * sizeof *jumps);
    refusal = protect((struct range){(uintptr_t)jumps, (uintptr_t)jumps + bytes}, protection);
    return refusal ? refusal
                   : write_jumps(list, count, jumps, pages_of(object, segment), protection);
}

const char *redirect_entries(const struct object *object, const struct redirection *list,
                             size_t count, struct trampolines *result) {
    int saved_errno = errno;
    *result = (struct trampolines){0};
    const char *refusal = count ? redirect(object, list, count, result) : NULL;
    if (refusal)
        redirect_release(result);
    errno = saved_errno;
    return refusal;
}

/* One jump is proof enough, and a debugger may have put breakpoints on the others. */
bool redirect_is_in_place(const struct object *object, const struct trampolines *trampolines) {
    const struct jump *jumps = trampolines->memory;
    for (size_t i = 0; i < trampolines->bytes / sizeof *jumps && jumps[i].site; i++) {
        uintptr_t site = (uintptr_t)jumps[i].site;
        if (code_segment(object, site, site + jumps[i].patch_length) &&
            memcmp(jumps[i].site, jumps[i].patch, jumps[i].patch_length) == 0)
            return true;
    }
    return false;
}

void redirect_release(struct trampolines *trampolines) {
    int saved_errno = errno;
    if (trampolines->memory)
        munmap(trampolines->memory, trampolines->bytes);
    *trampolines = (struct trampolines){0};
    errno = saved_errno;
}
