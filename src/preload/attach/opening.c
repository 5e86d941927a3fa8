#include "attach/opening.h"

#include "arch/jump.h"
#include "attach/maps.h"
#include "base/hints.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel ORs the word with 0, atomically, or fails with EFAULT. */
static bool is_writable(uintptr_t address) {
    uintptr_t word = address & -sizeof(uint32_t);
    return LIBC(syscall, SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

static bool protect(const struct opened *range, int more) {
    return LIBC(syscall, SYS_mprotect, range->start, range->end - range->start,
                range->protection | more) == 0;
}

/* Code is opened by the whole mapping, since a part would stay a mapping of its own. PAPI and
 * profilers take the program's code to be one. */
static struct opened range_around(const struct object *object, uintptr_t address) {
    uintptr_t page = (uintptr_t)LIBC(getpagesize, );
    const ElfW(Phdr) *code = object_segment(object, address, 1, PF_X);
    if (!code)
        return (struct opened){address & -page, (address & -page) + page, PROT_READ};
    uintptr_t start = object->base + code->p_vaddr;
    struct opened range = {start & -page, (start + code->p_filesz + page - 1) & -page,
                           code_protection(object->base, object->headers, object->header_count)};
    maps_narrow(address, &range.start, &range.end);
    return range;
}

bool opening_add(struct opening *opening, const struct object *object, const void *place) {
    uintptr_t address = (uintptr_t)place;
    for (unsigned i = 0; i < opening->count; i++)
        if (opening->ranges[i].start <= address && address < opening->ranges[i].end)
            return true;
    if (is_writable(address))
        return true;
    if (errno != EFAULT || opening->count == COUNT_OF(opening->ranges))
        return false;
    opening->ranges[opening->count] = range_around(object, address);
    return protect(&opening->ranges[opening->count++], PROT_WRITE);
}

void opening_close(struct opening *opening) {
    while (opening->count)
        protect(&opening->ranges[--opening->count], 0);
}

bool object_redirect(const struct object *object, import_choice *choose, const void *context) {
    struct opening opening = {0};
    struct import import;
    bool open = true;
    for (size_t cursor = 0; open && object_next_import(object, &cursor, &import);)
        open = !choose(&import, context) || opening_add(&opening, object, import.slot);
    for (size_t cursor = 0; open && object_next_import(object, &cursor, &import);) {
        void *target = choose(&import, context);
        if (target)
            store_release(*import.slot, target);
    }
    opening_close(&opening);
    return open;
}
