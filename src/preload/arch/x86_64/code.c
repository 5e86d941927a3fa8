#include "arch/jump.h"

#include <sys/mman.h>

int code_protection(uintptr_t base, const ElfW(Phdr) * headers, size_t count) {
    (void)base, (void)headers, (void)count;
    return PROT_READ | PROT_EXEC;
}

/* The CPU notices by itself, but Valgrind takes a file's code to be constant. This is its client
 * request, which does nothing elsewhere. */
void code_changed(const void *start, size_t bytes) {
    enum { DISCARD_TRANSLATIONS = 0x1002 };
    uintptr_t request[6] = {DISCARD_TRANSLATIONS, (uintptr_t)start, bytes}, answer = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
                     "xchgq %%rbx, %%rbx"
                     : "+d"(answer)
                     : "a"(request)
                     : "cc", "memory");
}

bool code_has_shadow_stack(void) {
    uintptr_t pointer = 0;
    /* rdsspq %rax: a no-op without a shadow stack, and unknown to older assemblers. */
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer != 0;
}
