#define _GNU_SOURCE
#include "patch.h"

#include "intercept.h"

#include <string.h>
#include <sys/mman.h>

enum { RDPMC_BYTES = 2, JUMP_BYTES = 5, STUB_BYTES = 64, MAX_STUBS = 4096 };

/* Like the instruction, it changes only rax and rdx. */
void rdpmc_entry(void);
__asm__(".pushsection .text\n"
        "rdpmc_entry:\n"
        "    pushfq\n"
        "    .irp r, rcx, rsi, rdi, r8, r9, r10, r11, rbp\n"
        "    push %\\r\n"
        "    .endr\n"
        "    mov %rsp, %rbp\n"
        "    and $-16, %rsp\n"
        "    sub $512, %rsp\n"
        "    fxsave (%rsp)\n"
        "    mov %ecx, %edi\n"
        "    call patched_rdpmc\n"
        "    fxrstor (%rsp)\n"
        "    mov %rbp, %rsp\n"
        "    mov %rax, %rdx\n"
        "    shr $32, %rdx\n"
        "    mov %eax, %eax\n"
        "    .irp r, rbp, r11, r10, r9, r8, rdi, rsi, rcx\n"
        "    pop %\\r\n"
        "    .endr\n"
        "    popfq\n"
        "    ret\n"
        ".popsection");

/* The length of a move, shift or small arithmetic on registers alone; otherwise 0. */
static int movable_length(const unsigned char *code) {
    int prefix = (code[0] & 0xf0) == 0x40;
    if (code[prefix + 1] < 0xc0)
        return 0;
    if (code[prefix] == 0x89)
        return prefix + 2;
    return code[prefix] == 0xc1 || code[prefix] == 0x83 ? prefix + 3 : 0;
}

static unsigned char *emit(unsigned char *at, const void *bytes, size_t length) {
    return mempcpy(at, bytes, length);
}

static void emit_jump(unsigned char *at, const unsigned char *target) {
    int32_t distance = (int32_t)(target - (at + JUMP_BYTES));
    emit(emit(at, "\xe9", 1), &distance, sizeof distance);
}

/* NULL if there is none within a jump of the site. */
static unsigned char *new_stub(const unsigned char *site) {
    static unsigned char *stubs;
    static size_t used;
    if (!stubs)
        stubs = real_mmap(NULL, (size_t)MAX_STUBS * STUB_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    intptr_t distance = (intptr_t)stubs - (intptr_t)site;
    if (stubs == MAP_FAILED || used == MAX_STUBS || distance > 1 << 30 || distance < -(1 << 30))
        return NULL;
    return stubs + STUB_BYTES * used++;
}

bool patch_rdpmc(unsigned char *site) {
    int length = RDPMC_BYTES;
    while (length < JUMP_BYTES) {
        int more = movable_length(site + length);
        if (more == 0)
            return false;
        length += more;
    }
    unsigned char *stub = new_stub(site), *page = site - (uintptr_t)site % PAGE_BYTES;
    size_t span = site + JUMP_BYTES - page;
    if (!stub || mprotect(page, span, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;

    void (*entry)(void) = rdpmc_entry;
    unsigned char *at = emit(stub, "\x48\x8d\x64\x24\x80", 5); /* Step over the red zone. */
    at = emit(emit(at, "\x48\xb8", 2), &entry, sizeof entry);  /* movabs $entry, %rax */
    at = emit(at, "\xff\xd0", 2);                              /* call *%rax */
    at = emit(at, "\x48\x8d\xa4\x24\x80\0\0\0", 8);            /* And back. */
    emit_jump(emit(at, site + RDPMC_BYTES, length - RDPMC_BYTES), site + length);
    emit_jump(site, stub);
    mprotect(page, span, PROT_READ | PROT_EXEC);
    return true;
}
