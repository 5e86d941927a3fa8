#include "attach/redirect.h"

#include "arch/jump.h"
#include "attach/maps.h"
#include "attach/opening.h"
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

static bool is_code(const struct object *object, uintptr_t start, uintptr_t end) {
    const ElfW(Phdr) *segment = object_segment(object, start, end - start, PF_R | PF_X);
    return segment && !(segment->p_flags & PF_W);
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

static const char *why_not_protected(void) {
    return errno == ENOMEM ? NO_MEMORY : FORBIDDEN;
}

/* The code stays executable throughout. Other threads may be running from the same pages, and a
 * policy that refuses this would also refuse to make them executable again. */
static const char *write_jumps(const struct object *object, const struct redirection *list,
                               size_t count, const struct jump *jumps) {
    struct opening opening = {0};
    const char *refusal = NULL;
    for (const struct jump *jump = jumps; jump < jumps + count && !refusal; jump++)
        if (!opening_add(&opening, object, jump->site) ||
            !opening_add(&opening, object, jump->site + jump->patch_length - 1))
            refusal = why_not_protected();
    for (size_t i = 0; i < count && !refusal; i++)
        *list[i].original = (void *)jumps[i].trampoline;
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (size_t i = 0; i < count && !refusal; i++) {
        memcpy(jumps[i].site, jumps[i].patch, jumps[i].patch_length);
        code_changed(jumps[i].site, jumps[i].patch_length);
    }
    opening_close(&opening);
    return refusal;
}

static const char *redirect(const struct object *object, const struct redirection *list,
                            size_t count, struct trampolines *result) {
    struct range code;
    const char *refusal = find_span(list, count, &code);
    if (refusal)
        return refusal;
    if (!is_code(object, code.start, code.end))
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
    return mprotect(jumps, bytes, protection) == 0 ? write_jumps(object, list, count, jumps)
                                                   : why_not_protected();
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
        if (is_code(object, site, site + jumps[i].patch_length) &&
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
