#include "arch/jump.h"

#include <sys/mman.h>

const size_t jump_reach = SIZE_MAX;

const char *jump_prepare(struct jump *jump, uint8_t *function, size_t size, uintptr_t replacement) {
    (void)jump, (void)function, (void)size, (void)replacement;
    return JUMP_UNSUPPORTED;
}

int code_protection(uintptr_t base, const ElfW(Phdr) * headers, size_t count) {
    (void)base, (void)headers, (void)count;
    return PROT_READ | PROT_EXEC;
}

void code_changed(const void *start, size_t bytes) {
    (void)start, (void)bytes;
}
